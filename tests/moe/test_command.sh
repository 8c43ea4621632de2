# shellcheck shell=bash
# The commands on an expert layer, on a GPU whose times are made up and whose results are the emulator's.
. "$SOURCE_DIR/tests/tune/simulated.sh"

layer=(moe 4x32x64 --experts 16 --top-k 2 --format bf16)

test_bench_times_each_stage_and_a_read_of_the_experts_in_use() {
    expect_exit 0 gemmill bench "${layer[@]}" --skewed --json
    expect_json '.[0] | .routing == "skewed" and .groups_in_use <= 8 and .read_us > 0 and
        ([.route_us, .gate_up_us, .down_us, .combine_us] | all(. > 0)) and
        ((.route_us + .gate_up_us + .down_us + .combine_us) / .us - 1 | fabs) < 0.05'
}

test_the_gemms_are_tuned_and_a_plan_takes_their_entries() {
    expect_exit 0 gemmill tune "${layer[@]}" "${pinned[@]}" --json
    expect_json 'map([.name, .m, .n, .k]) == [["gate_up", 8, 128, 32], ["down", 8, 32, 64]] and all(.stored)'
    expect_exit 0 gemmill compile "${layer[@]}" "${pinned[@]}" --json
    expect_json 'map([.name, .chosen_by == "table"]) ==
        [["route", false], ["gate_up", true], ["down", true], ["combine", false]]'
}

test_gen_writes_a_source_for_each_stage() {
    expect_exit 2 gemmill gen "${layer[@]}"
    expect_text stderr "each stage" "-o FOLDER"
    expect_exit 0 gemmill gen "${layer[@]}" -o sources --json
    expect_json 'map(.file | split("_")[0]) == ["sources/route", "sources/gemm", "sources/gemm", "sources/combine"]'
}

test_a_list_names_each_stage_and_an_invalid_shape_has_its_own_row() {
    printf 'name,tokens,hidden,width,experts,top-k\nbig,4,70000,64,2,2\nsmall,4,32,64,3,1\n' >layers.csv
    expect_exit 2 gemmill configs moe --shapes layers.csv --format bf16 --explain --json
    expect_json 'map([.name, .status]) == [["big", "invalid"], ["small.gate_up", "ok"], ["small.down", "ok"]]'
}

test_an_export_holds_one_shape() {
    printf '4x32x64\n8x32x64\n' >layers.txt
    expect_exit 2 gemmill export moe --shapes layers.txt --experts 2 --top-k 2 -o out
    expect_text stderr "holds one shape"
}

run_tests
