script_tests += tests/python/test_manual.sh tests/python/test_tools.py tests/python/test_torch.sh
EXTRA_DIST += tests/python/foreign tests/python/install tests/python/torch_layer

check_DATA += python
