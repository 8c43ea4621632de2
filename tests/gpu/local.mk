# These skip without a GPU. tests/gpu/run runs them all on several cores.
gpu_programs = tests/gpu/test_kernels tests/gpu/test_launch
unit_tests += $(gpu_programs) tests/gpu/test_cases
script_tests += tests/gpu/test_cast_command.sh tests/gpu/test_command.sh tests/gpu/test_emulator.sh \
	tests/gpu/test_profile.sh tests/gpu/test_sanitizer.sh tests/gpu/test_tune.sh
script_tests += tests/gpu/test_examples.sh
EXTRA_DIST += tests/gpu/gpu.sh tests/gpu/pack tests/gpu/run

gpu_device = tests/gpu/device.c tests/gpu/device.h
gpu_invariance = tests/gpu/invariance.c tests/gpu/invariance.h
gpu_cases = tests/gpu/cases.c tests/gpu/cases.h tests/gpu/casts.c tests/gpu/checks.c \
	tests/gpu/checks.h tests/gpu/gemms.c tests/gpu/random.c tests/gpu/random.h \
	tests/gpu/gemm_probes.c tests/gpu/grouped_gemms.c tests/gpu/invariant_gemms.c $(gpu_invariance) \
	tests/gpu/same_bits.c tests/gpu/sparse.c tests/scaled/checks.c tests/scaled/rounding.c \
	tests/gpu/expert_layers.c tests/moe/checks.c \
	tests/gpu/packed.c tests/packed/checks.c tests/sparse/checks.c
tests_test_invariance_SOURCES = tests/test_invariance.c $(gpu_invariance)
tests_gpu_test_cases_SOURCES = tests/gpu/test_cases.c $(gpu_cases)
tests_gpu_test_kernels_SOURCES = tests/gpu/test_kernels.c $(gpu_cases) $(gpu_device)
tests_gpu_test_launch_SOURCES = tests/gpu/test_launch.c tests/gpu/contexts.c tests/gpu/contexts.h \
	$(gpu_device)

.PHONY: gpu-kit
gpu-kit: gemmill python benchmarks/cost_model/sweep $(gpu_programs) $(examples)
	$(AM_V_GEN)$(srcdir)/tests/gpu/pack $@ gemmill benchmarks/cost_model/sweep $(gpu_programs) $(examples)
	$(AM_V_at)cp -R site $@

clean-local:
	rm -rf gpu-kit site
