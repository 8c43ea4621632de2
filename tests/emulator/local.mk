# The tests of this folder; tests/local.mk says how to add one.
script_tests += \
	tests/emulator/test_command.sh \
	tests/emulator/test_faults.py \
	tests/emulator/test_hopper.py \
	tests/emulator/test_hopper_epilogues.py \
	tests/emulator/test_hopper_groups.py \
	tests/emulator/test_hopper_packed.py \
	tests/emulator/test_instructions.py \
	tests/emulator/test_mfma.py \
	tests/emulator/test_moe.py \
	tests/emulator/test_random.py
EXTRA_DIST += tests/emulator/command.py
