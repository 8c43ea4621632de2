# shellcheck shell=bash
# Tuning, sweeps and an exported launcher, on a GPU.
. "$SOURCE_DIR/tests/gpu/gpu.sh"

export GEMMILL_TUNING=tuning.txt
problem=(gemm 512x512x2048 --format bf16)
pins=family=portable,tile=64x64x32,warps=2x2,schedule=non-persistent,split=1,group=1

# Templates in which 3 stages are fast and wrong, 4 hang, and 6 fault.
sabotage() {
    gemmill templates -o templates >/dev/null
    sed -i '/^ *const Place place;$/i\
    if (GM_STAGES == 3) return;\
    while (GM_STAGES == 4) __syncthreads();\
    if (GM_STAGES == 6) *(volatile int *)64 = 1;' templates/portable/kernel.cu.m4
    expect_text templates/portable/kernel.cu.m4 volatile
    export GEMMILL_TEMPLATES=templates
}

test_tune_skips_candidates_that_are_wrong_hang_or_fault() {
    need_gpu
    sabotage
    expect_exit 0 gemmill tune "${problem[@]}" --config "$pins" --exhaustive --json
    expect_rows ok 1
    expect_text stderr "stages=3,schedule=non-persistent,split=1,group=1 (wrong)" \
        "stages=4,schedule=non-persistent,split=1,group=1 (hung)" "stages=6,schedule=non-persistent,split=1,group=1 (faulted)"
    grep -q '"config":"[^"]*stages=[28],' stdout || fail "$(cat stdout)"
}

test_a_sweep_gives_each_config_its_status() {
    need_gpu
    sabotage
    printf "$pins,stages=%s\n" 3 6 4 2 >configs
    expect_exit 1 gemmill bench "${problem[@]}" --config - --json <configs
    expect_equal "$(grep -o '"status":"[a-z]*"' stdout | cut -d'"' -f4 | xargs)" "wrong faulted hung ok"
}

test_a_tuned_range_is_used_by_plans() {
    need_gpu
    expect_exit 0 gemmill tune gemm 9..24x1024x1024 --format bf16 --budget 8 --json
    expect_text stdout '"m":"17..' '"untuned_us":'
    expect_exit 0 gemmill check gemm 20x1024x1024 --format bf16 --json
    expect_text stdout '"chosen_by":"table"'
}

test_a_generated_source_runs_once() {
    need_gpu
    gemmill gen "${problem[@]}" -o kernel.cu
    expect_exit 0 gemmill bench --source kernel.cu --once --json
    expect_rows ok 1
}

test_the_exported_example_gets_its_sums() {
    need_gpu
    [[ -x $BUILD_DIR/examples/exported ]] || skip "the example needs the CUDA toolkit"
    [[ $(gemmill doctor) == *sm_90a* ]] || skip "the example was exported for Hopper"
    expect_exit 0 "$BUILD_DIR/examples/exported"
    expect_equal "$(cat stdout)" "$(printf 'M = %s: the last element of D is 1024\n' 1 16 300 4096)"
}

run_tests
