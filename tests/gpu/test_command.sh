# shellcheck shell=bash
# The command and the example, on a GPU.
. "$SOURCE_DIR/tests/gpu/gpu.sh"

test_check_agrees_with_the_peer() {
    need_gpu
    [[ $(gemmill doctor) == *sm_90a* ]] || skip "cuBLASLt has scales by row only on Hopper"
    has_part cublaslt || skip "no cuBLASLt"
    printf 'm,n,k\n16,1280,2048\n333,720,1008\n' >shapes.csv
    local options
    for options in --format=fp8-tensor --bias --format=bf16; do
        expect_exit 0 gemmill check gemm --shapes shapes.csv "$options" --json
        expect_rows ok 2
        expect_text stdout '"cublaslt_error":'
    done
}

test_bench_gives_every_figure() {
    need_gpu
    local way
    for way in --untuned --as-called --sms=100; do
        expect_exit 0 gemmill bench gemm 16x1280x2048 "$way" --json
        expect_rows ok 1
        expect_text stdout '"us":' '"tflops":' '"gbps":' '"roofline_share":' '"read_us":'
    done
}

test_bench_times_the_stages_of_an_expert_layer() {
    need_gpu
    local layer=(moe 16x512x256 --experts 8 --top-k 2 --json)
    expect_exit 0 gemmill bench "${layer[@]}" --skewed
    expect_rows ok 1
    expect_text stdout '"read_us":' '"route_us":' '"gate_up_us":' '"routing":"skewed"'
    expect_exit 0 gemmill bench "${layer[@]}" --no-check
    expect_rows unchecked 1
    expect_text stdout '"combine_us":'
    expect_exit 0 gemmill bench "${layer[@]}" --once
    expect_rows ok 1
}

test_a_sparse_bench_has_every_baseline() {
    need_gpu
    has_part cusparselt || skip "no cuSPARSELt"
    local format
    for format in bf16 fp8-row int8-row; do
        expect_exit 0 gemmill bench gemm 32x1280x2048 --sparse --format "$format" --bias --json
        expect_text stdout '"dense_us":' '"cusparselt":"ok"' '"cusparselt_us":'
    done
    GEMMILL_CUSPARSELT=/nonexistent expect_exit 0 gemmill bench gemm 32x1280x2048 --sparse
    expect_text stdout absent
}

test_a_fused_bench_has_every_baseline() {
    need_gpu
    expect_exit 0 gemmill bench gemm 32x1280x2048 --activation swiglu --out-format fp8-1x128 --json
    expect_text stdout '"plain_us":' '"unfused_us":'
    has_part cublaslt || skip "no cuBLASLt"
    expect_exit 0 gemmill bench gemm 32x1280x2048 --format bf16 --bias --activation gelu --as-called --json
    expect_text stdout '"plain_us":' '"cublaslt_us":'
}

test_a_filled_cache_needs_neither_m4_nor_a_compiler() {
    need_gpu
    expect_exit 0 gemmill compile gemm 1..64x264x528
    export GEMMILL_M4=/nonexistent GEMMILL_NVRTC=/nonexistent GEMMILL_HIPRTC=/nonexistent
    expect_exit 0 gemmill check gemm 1..64x264x528
    expect_exit 0 gemmill check gemm 7x264x528
    expect_exit 1 gemmill check gemm 7x264x1056
    expect_text stderr m4
}

test_operands_too_large_for_the_gpu_are_refused() {
    need_gpu
    expect_exit 1 gemmill check gemm 2000000x2000000x128
    expect_text stderr MiB
}

test_a_device_that_is_not_there_is_refused() {
    need_gpu
    expect_refusal device=99 check gemm 128x128x128 --device 99
}

test_the_example_gets_its_sums() {
    need_gpu
    [[ -x $BUILD_DIR/examples/batches ]] || skip "the example needs the CUDA toolkit"
    expect_exit 0 "$BUILD_DIR/examples/batches"
    expect_equal "$(cat stdout)" "$(printf 'M = %s: the last element of D is 1024\n' 1 16 300 4096)"
}

run_tests
