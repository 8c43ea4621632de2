# shellcheck shell=bash
# What NVRTC makes of the Hopper kernel's fused epilogues.
. "$SOURCE_DIR/tests/support/tap.sh"

test_the_largest_tiles_do_not_spill() {
    need_nvrtc
    local tile swap options
    while read -r tile swap options; do
        # shellcheck disable=SC2086
        expect_exit 0 gemmill compile gemm 4096x8192x4096 $options --gpu h100 --json \
            --config "family=hopper,tile=$tile,swap=$swap"
        expect_json 'all(.spill_bytes == 0)'
    done <<'EOF'
192x128x128 0 --activation gelu --bias
256x128x128 0 --add
192x128x128 0 --add --out-format fp8-1x128
128x256x128 0 --activation swiglu --out-format fp8-1x128
128x256x64 0 --format bf16 --activation swiglu-clamped --bias
128x256x128 1 --activation geglu --out-format mxfp8 --add
EOF
}

test_gelu_takes_one_special_function_a_value() {
    need_nvrtc
    need nvdisasm
    expect_exit 0 gemmill compile gemm 128x128x128 --activation gelu --gpu h100 -o kernel \
        --config family=hopper,tile=64x64x128,split=1,cluster=1x1,schedule=non-persistent
    expect_equal "$(nvdisasm -c kernel | grep -c MUFU)" 32
}

run_tests
