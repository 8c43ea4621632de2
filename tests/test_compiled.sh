# shellcheck shell=bash
# The machine code of the Hopper kernels that are chosen, whichever they are.
. "$SOURCE_DIR/tests/support/tap.sh"

# expect_fast_code INSTRUCTION ARGUMENT...: of each kernel that `gemmill compile gemm` then makes.
expect_fast_code() {
    need_nvrtc
    need nvdisasm
    local instruction=$1 binary
    shift
    expect_exit 0 gemmill compile gemm "$@" --gpu h100 --json -o kernels
    expect_json 'all(.status == "ok" and .spill_bytes == 0 and .slow_paths == 0)'
    for binary in kernels/*; do
        echo "$binary"
        nvdisasm --print-code --no-dataflow "$binary" >code
        expect_text code "$instruction" UTMALDG
        expect_no_text code ' STL' ' LDL'
    done
}

expect_fast_format() {
    printf 'm,n,k\n16,8192,8192\n4096,4096,4096\n' >shapes.csv
    expect_fast_code "$@" --shapes shapes.csv
}

test_decode() {
    expect_fast_code QGMMA --preset decode
}

test_prefill() {
    expect_fast_code QGMMA --preset prefill
}

test_ragged() {
    expect_fast_code QGMMA --preset ragged
}

test_non_persistent() {
    expect_fast_format QGMMA --config schedule=non-persistent
}

test_ping_pong() {
    expect_fast_format QGMMA --accum fast --bias --config schedule=ping-pong
}

test_fast_accumulation() {
    expect_fast_format QGMMA --format fp8-tensor --accum fast --bias
}

test_bf16() {
    expect_fast_format HGMMA --format bf16
}

test_fp16() {
    expect_fast_format HGMMA --format fp16 --out-dtype fp32 --bias
}

test_int8() {
    expect_fast_format IGMMA --format int8-row --out-dtype fp16
}

test_sparse_fp8() {
    expect_fast_format QGMMA.SP --sparse --format fp8-tensor
}

test_sparse_bf16() {
    expect_fast_format HGMMA.SP --sparse --format bf16
}

test_a_cluster_multicasts() {
    expect_fast_format MULTICAST --config cluster=1x2
}

run_tests
