# shellcheck shell=bash
# --epilogue in the commands: emulated, compiled for both vendors, tuned and exported.
. "$SOURCE_DIR/tests/tune/simulated.sh"

simulated=$GEMMILL
GEMMILL=$BUILD_DIR/gemmill

# Every function that docs/epilogues.md lists. The arguments' names are words of the kernel, of
# m4 and of the exported launcher.
every_function='expf(-x * x) + exp2f(at) + expm1f(at) + logf(params) + log2f(params) + log10f(params)
    + log1pf(m4_dnl) + powf(x, 2.f) + sqrtf(at) + rsqrtf(at) + cbrtf(x) + hypotf(x, at) + sinf(x) + cosf(x)
    + tanf(at / 2) + asinf(at / 2) + acosf(at / 2) + atanf(x) + sinhf(at) + coshf(at) + tanhf(x) + asinhf(x)
    + acoshf(1 + at) + atanhf(at / 2) + floorf(x) + ceilf(x) + truncf(x) + roundf(x) + rintf(x) + fmodf(x, 3.f)
    + erff(x) + erfcf(x) + fmaf(x, params, m4_dnl) + fabsf(x) + copysignf(at, x) + fminf(x, 1.f) + fmaxf(x, 0.f)
    + abs(row - col) + min(row, col) + max(x, 0.f) + min(6, max(x, 0)) + isnan(x) + isinf(x) + isfinite(x) + (row == col ? -INFINITY : 0.f)'
everything=(--epilogue-args 'at:scalar,params:col,m4_dnl:row' --epilogue "$every_function")

test_both_families_agree_with_the_host() {
    need c++
    expect_exit 0 gemmill check gemm 1..37x72x128 --out-dtype fp32 "${everything[@]}" --emulate
    expect_exit 0 gemmill check gemm 37x140x64 --format bf16 --gpu mi300x --emulate \
        --activation swiglu --add --out-format mxfp8 --epilogue-args g:col,r:row --epilogue 'x > r ? x * g : col - row'
}

test_a_kernel_that_computes_something_else_fails() {
    need c++
    gemmill gen gemm 9x24x64 --epilogue-args g:col --epilogue 'fmaxf(x, 0.f) * g' >kernel.cu
    sed -i 's/^fmaxf(x, 0.f) \* g/1.02f * &/' kernel.cu
    expect_exit 1 gemmill check --source kernel.cu --emulate
    expect_text stderr "but should be"
}

test_the_heading_remakes_the_source_and_tells_a_gated_grid() {
    gemmill gen gemm 64x512x128 --activation geglu --config tile=64x128x128,cluster=1x1 "${everything[@]}" >kernel.cu
    expect_text kernel.cu "for each 64x64 of D" "// the buffer 'm4_dnl'"
    eval "$(sed -n '2,3s|^//||p' kernel.cu)" | cmp - kernel.cu
}

test_an_error_is_shown_against_the_users_text() {
    need c++
    expect_refusal "x * gain" check gemm 8x8x64 --epilogue 'x * gain' --emulate
    expect_text stderr "epilogue:1:5: error"
    need_nvrtc
    expect_refusal 'epilogue(1): error: identifier "gain" is undefined' compile gemm 8x8x64 --epilogue 'x * gain'
}

test_hiprtc_has_the_functions_and_shows_errors() {
    need_hiprtc
    local amd=(compile gemm 8x8x64 --format bf16 --gpu mi300x)
    expect_exit 0 gemmill "${amd[@]}" --batch-invariant "${everything[@]}"
    expect_refusal "epilogue:1:5: error" "${amd[@]}" --epilogue 'x * gain'
}

test_exported_code_has_the_buffers_and_refuses_an_overlap() {
    need_nvrtc
    need cc
    expect_exit 0 gemmill export gemm 8x256x64 --format bf16 --activation swiglu --add --out-format mxfp8 \
        --batch-invariant "${everything[@]}" -o .
    expect_text kernels.h "params; /* fp32, 1 by ceil_div(n, 2)" "c; /* bf16, m by ceil_div(n, 2)" \
        "d_scale; /* e8m0, m by ceil_div(n, 64), written"
    cat >main.c <<'END'
#include "kernels.c"
#include <stdio.h>
int main(void) {
    static _Alignas(16) char memory[1 << 16];
    const kernels_buffer any = {.data = memory};
    const kernels_buffers buffers = {.a = any, .b = any, .c = any, .d = {.data = memory + 16},
                                     .d_scale = any, .at = any, .params = any, .m4_dnl = any};
    puts(kernels_launch(&(kernels_module){0}, 8, 256, 64, &buffers, NULL));
}
END
    cc -std=c11 -Wall -Wextra -Werror main.c -o main -ldl
    expect_exit 0 ./main
    expect_text stdout "c overlaps d"
}

test_a_tuning_holds_the_hash_and_serves_that_expression_alone() {
    need c++
    GEMMILL=$simulated
    local one=(--config "$few,stages=2")
    expect_exit 0 gemmill tune "${small[@]}" "${one[@]}" --epilogue 'fmaxf(x, 1.f) * 2'
    expect_text tuning.txt ",epilogue=#"
    expect_no_text tuning.txt fmaxf
    expect_exit 0 gemmill compile "${small[@]}" --epilogue 'fmaxf(x,  1.f) * 2' --json
    expect_json '.[0].chosen_by == "table"'
    expect_exit 0 gemmill compile "${small[@]}" "${one[@]}" --epilogue 'fmaxf(x, 1.f) * 3' --json
    expect_json '.[0] | .chosen_by != "table" and (.cached | not)'
    expect_refusal "cannot compile the epilogue" tune "${small[@]}" "${one[@]}" --epilogue no_such_name
}

run_tests
