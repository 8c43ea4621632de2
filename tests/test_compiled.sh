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

# Their main loops have code for several widths, which must not cost registers.
test_groups() {
    local format
    printf 'm,n,k,groups\n2048,4096,7168,32\n65536,1536,2048,128\n' >shapes.csv
    for format in "--format fp8-128x128" "--a fp8-row --b mxfp4 --packed" \
        "--format int4-g128 --packed"; do
        rm -rf kernels
        # shellcheck disable=SC2086
        expect_fast_code GMMA --shapes shapes.csv $format
    done
}

test_a_cluster_multicasts() {
    expect_fast_format MULTICAST --config cluster=1x2
}

# The emulator fuses nothing, so only the code can show that a compiler had no choice: each scaled
# promotion is one fused multiply-add, and a bias is never part of one.
test_a_batch_invariant_kernel_fuses_the_same_operations_in_every_config() {
    need_nvrtc
    need nvdisasm
    local options
    for options in "16x256x512 --gpu h100 --config swap=1" "4096x4096x512 --gpu h100 --config swap=0" \
        "200x250x520 --gpu l40s"; do
        # shellcheck disable=SC2086
        set -- gemmill compile gemm $options --batch-invariant --out-dtype fp32 -o kernel
        expect_exit 0 "$@" --format fp8-128x128
        nvdisasm -c kernel >listing
        expect_text listing FFMA
        expect_no_text listing FADD
        expect_exit 0 "$@" --bias
        nvdisasm -c kernel >listing
        expect_no_text listing FFMA
    done
}

# An arrival can overtake the loads before it, which the emulator does not model.
test_split_k_reads_a_message_before_it_lets_the_next_be_sent() {
    need_nvrtc
    need nvdisasm
    local tile
    for tile in 16x64x128 128x128x128; do
        expect_exit 0 gemmill compile gemm 1024x20000x512 --gpu h100 -o kernel \
            --config "tile=$tile,cluster=1x1,split=2,schedule=persistent"
        nvdisasm -c kernel | grep -oE 'LDS\.128|MEMBAR|SYNCS\.ARRIVE\.TRANS64\.RED' >order
        expect_equal "$(uniq order | grep -B 2 SYNCS | xargs)" 'LDS.128 MEMBAR SYNCS.ARRIVE.TRANS64.RED'
    done
}

run_tests
