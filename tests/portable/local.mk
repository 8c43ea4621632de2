unit_tests += tests/portable/test_choice tests/portable/test_fused_choice \
	tests/portable/test_group_choice
script_tests += \
	tests/portable/test_compiled.sh \
	tests/portable/test_edges.sh \
	tests/portable/test_fused.sh \
	tests/portable/test_groups.sh \
	tests/portable/test_layout.sh \
	tests/portable/test_split.sh
EXTRA_DIST += tests/portable/host_primitives.hh tests/portable/inspect_layout.hh
