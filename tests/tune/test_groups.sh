# shellcheck shell=bash
# The commands on grouped GEMMs, on a GPU whose times are made up and whose results are the emulator's.
. "$SOURCE_DIR/tests/tune/simulated.sh"

grouped=(gemm 24x32x256 --format bf16 --groups 16)

test_bench_counts_the_groups_that_its_routing_uses() {
    local uniform work='def near(x): (. / x - 1 | fabs) < 0.001; .[0] |
        (.tflops * .us * 1e6 | near(2 * 24 * 32 * 256)) and
        ((.gbps * .us * 1e3) / (2 * (24 * (256 + 32) + .groups_in_use * 32 * 256) + 64) | near(1))'
    expect_exit 0 gemmill bench "${grouped[@]}" --json
    expect_json "$work"
    expect_json '.[0] | .routing == "uniform" and .groups_in_use < 16 and .read_us > 0 and .cublas_bf16_us == null'
    uniform=$(field groups_in_use)
    expect_exit 0 gemmill bench "${grouped[@]}" --skewed --json
    expect_json "$work"
    expect_json ".[0] | .routing == \"skewed\" and .groups_in_use < $uniform"
    expect_exit 0 gemmill bench "${grouped[@]}" --skewed --no-check --json
    expect_json ".[0] | .routing == \"skewed\" and .groups_in_use < $uniform"
}

test_skewed_routing_needs_offsets_or_counts() {
    expect_exit 2 gemmill bench "${small[@]}" --skewed
    expect_text stderr "--skewed" "--groups"
    expect_exit 2 gemmill bench "${grouped[@]}" --grouping batched --skewed
}

test_each_grouping_has_tuning_entries_of_its_own() {
    local range=(gemm 9..24x32x256 --format bf16)
    expect_exit 0 gemmill tune "${range[@]}" --groups 4 "${pinned[@]}" --json
    expect_json 'all(.stored)'
    expect_exit 0 gemmill compile "${range[@]}" --groups 4 --json
    expect_json 'all(.chosen_by == "table")'
    expect_exit 0 gemmill configs "${range[@]}" --groups 4 --grouping masked --explain --json
    expect_json 'all(.chosen_by == "model")'
    expect_exit 0 gemmill configs "${range[@]}" --explain --json
    expect_json 'all(.chosen_by == "model")'
}

# 128 rows at random use 81 of 128 groups, and each of those has two tiles.
test_the_waves_are_those_of_a_uniform_routing() {
    local options=(--format bf16 --groups 128 --config "$few" --explain)
    expect_exit 0 gemmill configs gemm 128x64x256 "${options[@]}"
    expect_text stdout "There are 162 work tiles"
    expect_exit 0 gemmill configs gemm 500x64x256 "${options[@]}" --grouping masked --expected-m 1
    expect_text stdout "There are 162 work tiles"
}

test_a_generated_source_names_its_groups_and_is_checked() {
    GEMMILL=$BUILD_DIR/gemmill # the simulated one has no --emulate
    expect_exit 0 gemmill gen gemm 5x32x64 --format bf16 --groups 3 --grouping masked -o kernel.cu
    expect_exit 0 gemmill check --source kernel.cu --emulate --json
    expect_json '.[0] | .status == "ok" and .compared == 3 * 5 * 32'
}

run_tests
