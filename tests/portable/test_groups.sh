# shellcheck shell=bash
# The portable kernel's grouped GEMMs, in the emulator and in the real compilers. Each check takes
# every routing of harness/routing.h, so empty groups and malformed offsets too, with NaN as padding.
. "$SOURCE_DIR/tests/support/tap.sh"

# emulate ARCH SHAPE KEYS OPTION...
emulate() {
    need c++
    expect_exit 0 gemmill check gemm "$2" --emulate --arch "$1" --json \
        --config "family=portable,$3" "${@:4}"
    expect_json 'all(.status == "ok")'
}

alone=schedule=non-persistent
persistent=schedule=persistent

test_offsets_cut_the_rows_for_every_main_loop() {
    emulate sm_80 150x70x72 tile=32x32x32,$alone --groups 5 --format bf16 --bias
    emulate sm_89 90x150x272 tile=32x64x128,$persistent --groups 4 --b fp8-128x128 --sms 2
    emulate gfx942 100x40x160 tile=16x32x64,$alone --groups 6 --format int4-g32-zp --bias
}

test_each_group_has_its_own_packed_tiles_and_scales() {
    emulate sm_120 50x40x160 tile=16x32x64 --groups 3 --a fp8-row --b mxfp4 --packed
    emulate sm_80 20x40x160 tile=16x32x64 --groups 3 --grouping masked --b nvfp4 \
        --scale-layout blocked
}

test_masked_and_batched_groups_have_their_own_rows() {
    emulate gfx942 40x50x100 tile=16x32x64,$persistent --groups 5 --grouping masked --sms 3 \
        --format fp8-tensor-fnuz --expected-m 9 --bias
    emulate sm_90a 20x50x100 tile=16x32x64,$alone --groups 3 --grouping batched --format int8-row \
        --bias --add
}

# A group of 128 fills half of a k-block, and the last group ends anywhere.
test_offsets_cut_k() {
    emulate sm_89 40x50x720 tile=32x32x256,warps=2x2x2,$persistent --groups 4 --grouping k --sms 1 \
        --a fp8-1x128 --b fp8-1x128
    emulate gfx942 20x40x531 tile=16x32x64,$alone --groups 4 --grouping k --format fp16 --add \
        --out-dtype fp32
}

test_a_lane_fills_several_entries_of_the_table() {
    emulate sm_80 90x16x32 tile=16x16x32,$persistent --groups 1024 --format bf16 --sms 2
    emulate gfx942 90x16x32 tile=16x16x32,$alone --groups 70 --format bf16
}

test_a_fused_epilogue_sees_its_group() {
    emulate sm_89 70x300x100 tile=32x256x64,$persistent --groups 3 --sms 1 --bias --add \
        --activation swiglu --out-format fp8-1x128
    emulate sm_80 70x40x64 tile=32x32x32,$alone --groups 3 --format bf16 \
        --epilogue 'x * u + v * s + row' --epilogue-args u:row,v:col,s:scalar
}

test_gate_and_up_rows_may_be_interleaved() {
    local gate=(--activation swiglu-clamped --interleaved --bias)
    emulate sm_80 50x96x160 tile=16x64x64 --groups 3 --format mxfp4 --packed "${gate[@]}"
    emulate sm_89 20x302x272 tile=32x64x128,split=1 --b fp8-128x128 --out-format mxfp8 "${gate[@]}"
    emulate gfx942 20x96x200 tile=16x48x128,split=1 --format int8-row --sparse "${gate[@]}"
    emulate sm_89 5x302x600 tile=16x16x64,split=3 --add "${gate[@]}"
}

# expect_no_spills ARCH SHAPE KEYS OPTION...
expect_no_spills() {
    expect_exit 0 gemmill compile gemm "$2" --arch "$1" --config "family=portable,$3" --json "${@:4}"
    expect_json 'all(.spill_bytes == 0)'
}

test_chosen_nvidia_configs_do_not_spill() {
    need_nvrtc
    expect_no_spills sm_80 65536x1536x2048 $persistent --groups 1024 --format bf16 --activation swiglu
    expect_no_spills sm_120 512x4096x7168 $alone --groups 32 --grouping masked --b fp8-128x128
    expect_no_spills sm_100 2048x768x65536 $persistent --groups 128 --grouping k --bias
}

test_chosen_amd_configs_do_not_spill() {
    need_hiprtc
    expect_no_spills gfx942 32768x5760x2880 $alone --groups 32 --format mxfp4 --packed --bias \
        --activation swiglu-clamped --interleaved
    expect_no_spills gfx942 4096x1536x7168 $persistent --groups 8 --grouping batched \
        --format fp8-tensor-fnuz
}

run_tests
