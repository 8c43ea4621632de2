# shellcheck shell=bash
# The portable kernel's two ways to cut K, in the emulator: among blocks, and among a block's warps.
. "$SOURCE_DIR/tests/support/tap.sh"

# emulate ARCH SHAPE KEYS OPTION...
emulate() {
    need c++
    expect_exit 0 gemmill check gemm "$2" --emulate --arch "$1" --json \
        --config "family=portable,$3" "${@:4}"
    expect_json 'all(.status == "ok")'
}

# Each cuts K both ways, into uneven ranges of which the first has the residue.
test_every_main_loop_on_nvidia() {
    local keys=tile=16x32x256,warps=1x2x2,split=3 options
    while read -ra options; do
        emulate sm_90a 5x41x1064 $keys --bias --align 16 "${options[@]}"
    done <<'END'
--format bf16
--format fp8-row
--b fp8-128x128
--b mxfp4
--a mxfp8 --b mxfp4
--a mxfp8 --b mxfp4 --mx folded
--format bf16 --sparse
--format fp8-row --sparse
END
}

test_every_main_loop_on_amd() {
    local keys=tile=16x32x256,warps=1x2x2,split=3 options
    while read -ra options; do
        emulate gfx942 21x41x1064 $keys --bias "${options[@]}"
    done <<'END'
--format int8-row
--b fp8-128x128-fnuz
--a mxfp8 --b mxfp4
--format fp16 --sparse
END
}

test_ranges_of_k_may_be_empty() {
    emulate sm_90a 9x20x0..100 tile=16x16x64,split=5,schedule=non-persistent --format bf16 --bias \
        --align 16
    emulate sm_80 9x20x40 tile=16x16x64,split=4 --b mxfp4
    emulate gfx942 9x20x0..70 tile=16x16x32,split=16 --format bf16
}

test_extents_may_come_at_launch() {
    emulate sm_89 0..70x0..270x1..300 tile=64x32x64,warps=2x1x2,split=2 --format fp8-row --bias
    emulate sm_100 1..16x35x512 tile=16x16x128,warps=1x1x4,split=2 --format fp16 --out-dtype fp32
}

test_persistent_blocks_take_several_ranges() {
    local keys=tile=32x16x64,warps=1x1x2,split=3,schedule=persistent
    emulate sm_80 40x40x456 $keys,stages=3 --format bf16
    emulate sm_80 40x40x455 $keys,stages=1 --format bf16
    emulate gfx942 40x72x456 $keys,stages=2 --format bf16
}

test_slices_need_no_workspace() {
    local keys=tile=16x16x256,warps=1x1x8,split=1
    emulate sm_90a 3x50x776 $keys --format bf16 --bias
    emulate sm_80 3x50x776 $keys --format int8-row
    expect_exit 0 gemmill gen gemm 3x50x776 --format bf16 --config family=portable,$keys -o kernel
    expect_no_text kernel workspace gemmill_reduce
}

test_drifting_warps_add_up_their_slices() {
    local keys=tile=128x128x64,warps=2x2x2,stages=4,split=2,schedule=non-persistent
    emulate sm_90a 100x130x712 $keys --format bf16
    expect_exit 0 gemmill gen gemm 100x130x712 --format bf16 --config family=portable,$keys -o kernel
    expect_text kernel stage_barriers
}

run_tests
