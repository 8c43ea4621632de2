# shellcheck shell=bash
# Dequantized weights in the emulator, with the configs and options that take their rarer paths.
. "$SOURCE_DIR/tests/support/tap.sh"

# emulate_each FAMILY: for each line of input, which has a target, a shape, a config and options.
emulate_each() {
    need c++
    local arch shape keys options
    while read -r arch shape keys options; do
        echo "$arch $shape $keys $options"
        # shellcheck disable=SC2086
        expect_exit 0 gemmill check gemm "$shape" --emulate --arch "$arch" --json \
            --config "family=$1,$keys" $options
        expect_json 'all(.status == "ok")'
    done
}

test_hopper_k_blocks_and_groups_need_not_nest() {
    emulate_each hopper <<'END'
sm_90a 9x70x933 tile=16x64x64,split=3 --b int4-g128-zp --align 16
sm_90a 9x300x933 tile=16x256x192 --a bf16 --b fp8-128x128 --align 16 --bias
sm_90a 9x70x0..1100 tile=16x64x512 --a fp16 --b int4-g32 --align 16
END
}

test_hopper_finds_the_scales_of_up_rows() {
    emulate_each hopper <<'END'
sm_90a 150x200x320 tile=144x128x64 --a fp16 --b int4-g64-zp --activation swiglu
sm_90a 9x400x256 tile=16x64x128 --a fp16 --b fp8-128x128 --activation swiglu
END
}

test_portable_cuts_k_both_ways() {
    local keys=tile=16x32x256,warps=1x2x2,split=3
    emulate_each portable <<END
sm_80 5x41x1067 $keys --b int4-g64-zp --packed
sm_90a 5x41x1067 $keys --a fp8-1x128-e5m2 --b mxfp4 --packed --align 16
gfx942 21x41x1067 $keys --a fp8-row-fnuz --b mxfp4 --packed --bias
END
}

test_portable_takes_the_shallowest_k_block() {
    emulate_each portable <<'END'
sm_89 20x50x0..75 tile=32x32x32 --a fp8-tensor --b mxfp4 --packed --accum fast
gfx942 20x50x0..75 tile=32x32x32 --a fp8-tensor-fnuz --b mxfp4 --packed
sm_80 20x50x0..75 tile=32x32x32 --a mxfp8 --b nvfp4 --packed --scale-layout blocked
END
}

test_portable_finds_the_scales_of_up_rows() {
    emulate_each portable <<'END'
sm_89 9x96x200 tile=16x64x128 --a fp16 --b int4-row-zp --packed --activation swiglu --out-format mxfp8
gfx942 9x96x200 tile=16x64x128 --a fp8-1x128-fnuz --b mxfp4 --packed --activation geglu --add
sm_80 9x300x200 tile=16x32x64 --a bf16 --b fp8-128x128 --activation swiglu
END
}

test_int8_weights_take_either_type() {
    emulate_each hopper <<'END'
sm_90a 9x70x200 split=1 --a bf16 --b int8-row --align 16
sm_90a 9x70x200 split=1 --a fp16 --b int8-row --align 16
END
    emulate_each portable <<'END'
gfx942 9x70x201 split=1 --a bf16 --b int8-row
END
}

run_tests
