# shellcheck shell=bash
# The small cases of every family under each tool of compute-sanitizer.
. "$SOURCE_DIR/tests/gpu/gpu.sh"

PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

# sanitize TOOL SUMMARY MATCH SKIP
sanitize() {
    need_gpu
    need compute-sanitizer
    if ! compute-sanitizer --tool "$1" --error-exitcode 1 --print-limit 10 \
        --target-processes application-only "$BUILD_DIR/tests/gpu/test_kernels" "$3" "$4" >log 2>&1; then
        fail "$(grep -m 80 -B 1 -e '^=====' -e '^not ok' -A 3 log || tail -n 20 log)"
    fi
    expect_text log 'ok 1 - small:' "$2"
    expect_no_text log '# SKIP'
}

# Three parts, so that tests/gpu/run can give each a core.
variants='activation=|groups=|packed=|b=int4'
gemms=('^small: op=gemm' "$variants")
gemm_variants=("^small: op=gemm.*($variants)" '')
others=('^small:' op=gemm)

test_memcheck_of_gemms() {
    sanitize memcheck 'ERROR SUMMARY: 0 errors' "${gemms[@]}"
}

test_racecheck_of_gemms() {
    sanitize racecheck 'RACECHECK SUMMARY: 0 hazards' "${gemms[@]}"
}

test_synccheck_of_gemms() {
    sanitize synccheck 'ERROR SUMMARY: 0 errors' "${gemms[@]}"
}

test_memcheck_of_gemm_variants() {
    sanitize memcheck 'ERROR SUMMARY: 0 errors' "${gemm_variants[@]}"
}

test_racecheck_of_gemm_variants() {
    sanitize racecheck 'RACECHECK SUMMARY: 0 hazards' "${gemm_variants[@]}"
}

test_synccheck_of_gemm_variants() {
    sanitize synccheck 'ERROR SUMMARY: 0 errors' "${gemm_variants[@]}"
}

test_memcheck_of_the_others() {
    sanitize memcheck 'ERROR SUMMARY: 0 errors' "${others[@]}"
}

test_racecheck_of_the_others() {
    sanitize racecheck 'RACECHECK SUMMARY: 0 hazards' "${others[@]}"
}

test_synccheck_of_the_others() {
    sanitize synccheck 'ERROR SUMMARY: 0 errors' "${others[@]}"
}

run_tests
