# The tests of this folder; tests/local.mk says how to add one.
unit_tests += tests/moe/test_layer
script_tests += tests/moe/test_command.sh
tests_moe_test_layer_SOURCES = tests/moe/test_layer.c tests/moe/checks.c tests/moe/checks.h
