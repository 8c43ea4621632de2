unit_tests += tests/packed/test_reference
