# Every test prints TAP, so that each case is counted. To add one, in its folder's fragment:
#
#   a cmocka program      unit_tests += tests/NAME          (built from tests/NAME.c)
#   a shell script        script_tests += tests/NAME.sh
#   a unittest module     script_tests += tests/NAME.py
unit_tests =
script_tests =

check_PROGRAMS = $(unit_tests)
check_DATA =
TESTS = $(script_tests) $(unit_tests)
EXTRA_DIST += $(script_tests) tests/support/run tests/support/tap.sh tests/support/unittest_tap.py

check_LIBRARIES = libtest.a
libtest_a_SOURCES = tests/support/counting.c tests/support/counting.h \
	tests/support/cublaslt.c tests/support/cublaslt.h tests/support/emulator.h \
	tests/support/buffers.h tests/support/job.h tests/support/test.c tests/support/test.h

AM_TESTS_ENVIRONMENT = export SOURCE_DIR='$(abs_srcdir)' BUILD_DIR='$(abs_builddir)';
TEST_EXTENSIONS = .sh .py
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/autotools/tap-driver.sh
LOG_COMPILER = $(srcdir)/tests/support/run
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = $(LOG_COMPILER)
PY_LOG_DRIVER = $(LOG_DRIVER)
PY_LOG_COMPILER = $(LOG_COMPILER)

unit_tests += tests/test_buffer tests/test_config tests/test_family tests/test_m4 tests/test_plan \
	tests/test_plan_cache tests/test_problem tests/test_reference tests/test_shape_list \
	tests/test_sparse_bench tests/test_invariance tests/test_keys tests/test_timer tests/test_verify \
	tests/test_cover tests/test_summary tests/test_verify_fused tests/test_expression \
	tests/test_verify_groups
unit_tests += tests/test_layer_lists
tests_test_verify_fused_SOURCES = tests/test_verify_fused.c tests/gpu/checks.c
script_tests += tests/test_cache.sh tests/test_command.sh tests/test_compiled.sh \
	tests/test_epilogues_compiled.sh tests/test_links.py \
	tests/test_examples.sh tests/test_generated.sh tests/test_library.sh \
	tests/test_structure.py tests/test_templates.sh tests/test_expression_command.sh
EXTRA_DIST += tests/declarations.cc

include tests/cast/local.mk
include tests/emulator/local.mk
include tests/gpu/local.mk
include tests/hip/local.mk
include tests/failures/local.mk
include tests/fuzz/local.mk
include tests/layer/local.mk
include tests/moe/local.mk
include tests/packed/local.mk
include tests/portable/local.mk
include tests/prologue/local.mk
include tests/python/local.mk
include tests/quantize/local.mk
include tests/released/local.mk
include tests/scaled/local.mk
include tests/sparse/local.mk
include tests/tune/local.mk
