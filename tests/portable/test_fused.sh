# shellcheck shell=bash
# The portable kernel's fused epilogues, in the emulator and in the real compilers.
. "$SOURCE_DIR/tests/support/tap.sh"

# emulate ARCH SHAPE KEYS OPTION...
emulate() {
    need c++
    expect_exit 0 gemmill check gemm "$2" --emulate --arch "$1" --json \
        --config "family=portable,$3" "${@:4}"
    expect_json 'all(.status == "ok")'
}

# Each finds B's up rows in its own way. A half of B ends within a tile.
test_every_main_loop_gates() {
    local keys=tile=64x64x128,warps=2x2,split=1
    emulate sm_90a 70x150x272 $keys --format fp8-row --activation swiglu --bias
    emulate sm_89 20x300x272 $keys --b fp8-128x128 --activation geglu
    emulate sm_89 20x448x272 $keys --b fp8-128x128 --activation swiglu # a scale for each warp
    emulate sm_80 20x150x160 $keys --b nvfp4 --activation swiglu-clamped
    emulate sm_80 70x96x200 $keys --format bf16 --sparse --activation swiglu
    emulate gfx942 70x96x200 $keys --format int8-row --sparse --activation geglu-tanh --add
}

test_persistent_blocks_stage_one_tile_after_another() {
    local keys=tile=32x48x64,warps=1x1x2,stages=2,split=1,schedule=persistent
    emulate sm_80 150x301x136 $keys --sms 1 --format bf16 --activation gelu --bias --add
}

test_a_tile_leaves_as_codes() {
    emulate sm_89 40x300x100 tile=32x256x64,split=1 --activation swiglu --out-format fp8-1x128
    emulate gfx942 40x77x100 tile=32x96x64,split=1 --format fp16 --add --out-format mxfp8
}

# The tile has no part in it. The up rows begin within a vector of partial sums.
test_the_reduction_of_split_k_finishes_the_result() {
    emulate sm_90a 5x302x600 tile=16x16x64,split=9 --activation swiglu --bias --add \
        --out-format fp8-1x128
    emulate gfx942 6x72x600 tile=16x32x64,split=2 --format bf16 --activation geglu --out-dtype fp32
}

test_blocks_of_a_go_with_rows_of_b() {
    emulate sm_89 20x50x300 split=1 --a fp8-1x128 --b fp8-row --bias
    emulate gfx942 20x50x300 split=2 --a fp8-1x128-fnuz --b fp8-tensor-fnuz
}

# expect_no_spills ARCH SHAPE OPTION...
expect_no_spills() {
    expect_exit 0 gemmill compile gemm "$2" --arch "$1" --config family=portable --json \
        --activation swiglu --bias --add "${@:3}"
    expect_json 'all(.spill_bytes == 0)'
}

test_chosen_nvidia_configs_do_not_spill() {
    need_nvrtc
    expect_no_spills sm_80 4096x5184x4096 --format int8-row --out-format fp8-tensor
    expect_no_spills sm_89 4096x8192x4096 --format fp16 --sparse
    expect_no_spills sm_120 8x1030x16384 --out-format fp8-1x128
    # The last resort, for which the estimate of registers is overruled.
    expect_no_spills sm_100 3000x4130x1001 --b fp8-128x128 --out-format fp8-1x128
}

test_chosen_amd_configs_do_not_spill() {
    need_hiprtc
    expect_no_spills gfx942 4096x8192x4096 --format fp8-row-fnuz --out-format fp8-1x128-fnuz
}

run_tests
