unit_tests += \
	tests/quantize/test_cast_options \
	tests/quantize/test_readers \
	tests/quantize/test_reference \
	tests/quantize/test_rounding \
	tests/quantize/test_stream \
	tests/quantize/test_vectors
script_tests += tests/quantize/test_bad_input.py tests/quantize/test_command.py tests/quantize/test_int4.py \
	tests/quantize/test_stacks.py
EXTRA_DIST += tests/quantize/casts.h tests/quantize/checkpoints.py
