# The command, on a GPU that is made up of the emulator and invented times.
check_PROGRAMS += tests/tune/simulated
tests_tune_simulated_SOURCES = tests/tune/simulated.c cli/main.c
tests_tune_simulated_LDADD = $(gemmill_LDADD)
tests_tune_simulated_LDFLAGS = -Wl,--wrap=gm_backend_for_arch -Wl,--wrap=gm_backend_for_device \
	-Wl,--wrap=gm_backend_find -Wl,--wrap=gm_module_launch -Wl,--wrap=flock

unit_tests += tests/tune/test_shipped
tests_tune_test_shipped_SOURCES = tests/tune/test_shipped.c $(hip_fixture)

script_tests += tests/tune/test_explore.sh tests/tune/test_model.sh tests/tune/test_table.sh \
	tests/tune/test_groups.sh \
	tests/tune/test_source.sh tests/tune/test_expert_lists.sh tests/tune/test_tune.sh
EXTRA_DIST += tests/tune/simulated.sh
