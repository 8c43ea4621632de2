unit_tests += tests/cast/test_verify tests/cast/test_problem tests/cast/test_values \
	tests/cast/test_offsets
script_tests += tests/cast/test_command.sh tests/cast/test_faults.py tests/cast/test_groups.py \
	tests/cast/test_random.py
EXTRA_DIST += tests/cast/run.h
