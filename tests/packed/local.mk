unit_tests += tests/packed/test_emulated tests/packed/test_reference
tests_packed_test_emulated_SOURCES = tests/packed/test_emulated.c tests/packed/checks.c \
	tests/packed/checks.h
