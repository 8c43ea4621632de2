unit_tests += tests/scaled/test_pairs tests/scaled/test_peers tests/scaled/test_values
script_tests += tests/scaled/test_compiled.sh tests/scaled/test_faults.py tests/scaled/test_random.py \
	tests/scaled/test_weights.sh
check_PROGRAMS += tests/scaled/fold_error

scaled_checks = tests/scaled/checks.c tests/scaled/checks.h tests/scaled/rounding.c
tests_scaled_test_values_SOURCES = tests/scaled/test_values.c $(scaled_checks)
