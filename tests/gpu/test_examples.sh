# shellcheck shell=bash
# The examples of fused kernels, on a GPU.
. "$SOURCE_DIR/tests/gpu/gpu.sh"

test_the_gated_mlp_gets_its_result() {
    need_gpu
    [[ -x $BUILD_DIR/examples/gated_mlp ]] || skip "the example needs the CUDA toolkit"
    expect_exit 0 "$BUILD_DIR/examples/gated_mlp"
    expect_equal "$(cat stdout)" "The last element of x is 3.875"
}

run_tests
