# shellcheck shell=bash
# What the real compilers make of block-scaled kernels, and the tool that measures folding.
. "$SOURCE_DIR/tests/support/tap.sh"

# expect_no_spills ARCH OPTIONS...: for a large shape, a ragged one and a small M, in turn.
expect_no_spills() {
    local arch=$1 shapes=(4096x4096x4096 3001x5003x2307 16x8192x8192) options
    for options in "${@:2}"; do
        turn=$(((${turn:-0} + 1) % 3))
        echo "${shapes[turn]} --arch $arch $options"
        # shellcheck disable=SC2086
        expect_exit 0 gemmill compile gemm "${shapes[turn]}" --arch "$arch" $options --json
        expect_json 'all(.spill_bytes == 0 and .slow_paths == 0)'
    done
}

test_nvidia_kernels_do_not_spill() {
    need_nvrtc
    expect_no_spills sm_80 "--b mxfp4 --bias" "--b mxfp8"
    local arch
    for arch in sm_89 sm_90a sm_100 sm_120; do
        expect_no_spills $arch "--b fp8-128x128" "--b fp8-1x128" "--b nvfp4 --bias" \
            "--b mxfp8 --scale-layout blocked" "--b mxfp8 --mx folded"
    done
}

test_nvidia_kernels_for_weights_with_wide_scales_or_packing_do_not_spill() {
    need_nvrtc
    expect_no_spills sm_90a "--a fp16 --b int4-g32-zp --align 16" \
        "--b int4-g128-zp --scale-dtype fp16 --align 16" "--a bf16 --b fp8-128x128 --align 16"
    expect_no_spills sm_80 "--b int4-g128-zp --packed" "--a fp16 --b nvfp4 --packed"
    expect_no_spills sm_89 "--a fp8-1x128 --b mxfp4 --packed"
}

test_amd_kernels_do_not_spill() {
    need_hiprtc
    expect_no_spills gfx942 "--b fp8-128x128-fnuz" "--b fp8-1x128-fnuz" "--b nvfp4 --bias" \
        "--b mxfp8 --scale-layout blocked" "--a bf16 --b fp8-row" "--b mxfp8 --mx folded" \
        "--a fp16 --b int4-g64-zp --scale-dtype fp16" "--a fp8-row-fnuz --b mxfp4 --packed"
}

test_a_fold_moves_16_bytes_at_a_time() {
    need_nvrtc
    need nvdisasm
    expect_exit 0 gemmill compile pack 4096x8192 --format mxfp8 --mx folded --gpu h100 -o kernel
    nvdisasm -c kernel >listing
    expect_text listing LDG.E.128 STG.E.128 F2FP.SATFINITE.E4M3
    expect_no_text listing STG.E.U8
}

# The emulator cannot see a load that the compiler widens. These have no operand of 32 bits.
test_no_load_is_wider_than_its_rows_are_aligned() {
    need_nvrtc
    need nvdisasm
    local options
    for options in "gemm 16x16x256 --a mxfp4 --b mxfp4" "gemm 16x16x256 --a mxfp8 --b mxfp8" \
        "pack 16x256 --format mxfp4 --mx folded"; do
        # shellcheck disable=SC2086
        expect_exit 0 gemmill compile $options --align 2 --gpu h100 -o kernel
        nvdisasm -c kernel >listing
        expect_text listing LDG.E.U8
        expect_no_text listing 'LDG.E ' LDG.E.64 LDG.E.128
    done
}

# One row: a block that holds 1, and one that holds 2^-20, which e4m3 cannot keep beside it.
test_fold_error_counts_what_is_lost() {
    local header='{"w":{"dtype":"BF16","shape":[1,33],"data_offsets":[0,66]}}     '
    {
        printf '\x40\0\0\0\0\0\0\0%s\x80\x3f' "$header"
        head -c 62 /dev/zero
        printf '\x80\x35'
    } >w.safetensors
    "$BUILD_DIR/tests/scaled/fold_error" w.safetensors >table
    expect_equal "$(awk '$1 == "mxfp8" { print $2, $3, $4, $5, $6 }' table)" \
        "33 1 0.00e+00 9.54e-07 9.54e-07"
}

run_tests
