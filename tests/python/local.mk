script_tests += tests/python/test_torch_a_to_o.sh tests/python/test_torch_p_to_z.sh \
	tests/python/test_manual.sh tests/python/test_tools.py
EXTRA_DIST += tests/python/foreign tests/python/install tests/python/test_torch.sh \
	tests/python/torch_layer tests/serving

check_DATA += python
