# shellcheck shell=bash
# An edited source in check, compile and export. test_explore.sh has it in bench.
. "$SOURCE_DIR/tests/tune/simulated.sh"

# Writes kernel.cu, and lazy.cu, which stores nothing.
generate() {
    gemmill gen gemm 1..32x32x64 --format bf16 "${pinned[@]}" "$@" -o kernel.cu
    sed 's/^ *const Place place;$/return; &/' kernel.cu >lazy.cu
}

test_check_runs_the_edit_on_the_gpu() {
    generate
    expect_exit 0 gemmill check --source kernel.cu --json
    expect_json 'map([.m, .status, .compared]) == [[1, "ok", 32], [32, "ok", 1024]]'
    expect_exit 1 gemmill check gemm 7x32x64 --source lazy.cu --json
    expect_json 'map([.m, .status]) == [[7, "wrong"]]'
}

test_check_emulates_the_edit_on_the_gpu_of_its_heading() {
    generate --gpu a100
    expect_refusal "the GPU present" check --source kernel.cu
    GEMMILL=$BUILD_DIR/gemmill
    expect_exit 0 gemmill check gemm 7x32x64 --source kernel.cu --emulate --json
    grep -q sm_80 stderr
    expect_exit 1 gemmill check gemm 7x32x64 --source lazy.cu --emulate --json
    expect_json '.[0] | .status == "wrong" and (.message | contains("was not written"))'
    expect_refusal "cannot serve the h100" check --source kernel.cu --emulate --gpu h100
}

test_the_heading_may_hold_an_expression() {
    generate --epilogue-args alpha:scalar,g:col --epilogue 'fmaxf(x / g, alpha)'
    expect_exit 0 gemmill compile --source kernel.cu --epilogue 'fmaxf(x / g, alpha)'
    expect_exit 0 gemmill export --source kernel.cu -o out
    expect_text out/kernels.h alpha
    expect_refusal "options differ" compile --source kernel.cu --epilogue 'x / g'
}

test_compile_and_export_take_the_edit_and_leave_the_cache_alone() {
    generate
    expect_exit 0 gemmill compile --source kernel.cu -o kernel.bin
    expect_exit 0 gemmill compile --source lazy.cu -o lazy.bin
    expect_exit 1 cmp -s kernel.bin lazy.bin
    expect_exit 0 gemmill export --source lazy.cu -o lazy --json
    expect_json "map([.m, .bytes]) == [[\"1..32\", $(wc -c <lazy.bin)]]"
    test ! -e cache || test -z "$(find cache -type f)"
    echo '#error' >>lazy.cu
    expect_exit 1 gemmill export --source lazy.cu -o broken
    test ! -e broken
}

run_tests
