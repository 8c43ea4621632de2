# shellcheck shell=bash
# gemmill tune, on a GPU whose times are made up and whose results are the emulator's.
. "$SOURCE_DIR/tests/tune/simulated.sh"

shape=(gemm 64x128x256)

# The config at that place in the cost model's ranking.
ranked() {
    gemmill configs "${shape[@]}" >ranking
    sed -n "$1p" ranking
}

test_the_fastest_config_is_found_stored_and_used() {
    local fast
    fast=$(ranked 50)
    SIMULATED_FAST=$fast expect_exit 0 gemmill tune "${shape[@]}" --json
    expect_json "length == 1 and (.[0] | .config == \"$fast\" and .rank == 50 and .tried == 64 and .stored
        and .untuned_config == \"$(ranked 1)\" and .untuned_ratio > 1.3 and .previous_us == null)"
    expect_text stderr "Longest search" "1 tuned now"
    expect_equal "$(entries | cut -d' ' -f1,3,4,7)" "h100 64 $fast all:64"
    expect_exit 0 gemmill bench "${shape[@]}" --json
    expect_json ".[0] | .config == \"$fast\" and .chosen_by == \"table\" and .cached"
    expect_exit 0 gemmill compile "${shape[@]}" --untuned --json
    expect_json ".[0] | .config == \"$(ranked 1)\" and .chosen_by == \"model\""
}

test_a_second_run_tries_nothing_and_an_exhaustive_one_only_the_rest() {
    SIMULATED_FAST=$(ranked 100) && export SIMULATED_FAST
    expect_exit 0 gemmill tune "${shape[@]}" --json
    local first
    first=$(field config)
    expect_exit 0 gemmill tune "${shape[@]}" --json
    expect_json ".[0] | .tried == 0 and .config == \"$first\""
    expect_exit 0 gemmill tune "${shape[@]}" --exhaustive --json
    expect_json '.[0] | .rank == 100 and .tried <= .configs - 62 and .previous_ratio > 1.3'
    expect_text stderr "The untuned pick's time over" "The previous pick's time over"
    expect_text tuning.txt "all:$(wc -l <ranking)"
}

test_a_sparse_gemm_has_entries_of_its_own() {
    expect_exit 0 gemmill tune "${shape[@]}" --sparse --budget 0.001 --json
    expect_json '.[0].stored'
    expect_exit 0 gemmill configs "${shape[@]}" --sparse --explain --json
    expect_json '.[0].chosen_by == "table"'
    expect_exit 0 gemmill configs "${shape[@]}" --explain --json
    expect_json '.[0].chosen_by == "model"'
}

test_an_edited_template_is_timed_again_and_meanwhile_the_entry_serves() {
    expect_exit 0 gemmill tune "${small[@]}" "${pinned[@]}" --json
    gemmill templates -o edited >/dev/null
    echo 'm4_dnl an edit' >>edited/macros.m4
    export GEMMILL_TEMPLATES=edited
    expect_exit 0 gemmill compile "${small[@]}" --json
    expect_json '.[0].chosen_by == "table"'
    local before
    before=$(entries | cut -d' ' -f6)
    expect_exit 0 gemmill tune "${small[@]}" "${pinned[@]}" --json
    expect_json '.[0].tried == 5'
    [[ $(entries | wc -l) == 1 && $(entries | cut -d' ' -f6) != "$before" ]]
}

test_a_range_that_is_tuned_again_displaces_the_entries_of_other_templates() {
    local range
    expect_exit 0 gemmill tune gemm 1..128x32x64 --format bf16 "${pinned[@]}"
    entries >fresh
    for range in 1..16 17..64 100..200 7; do
        awk -v m=$range 'NR == 1 { $3 = m; $6 = "00000000000000ab"; print "# for " m; print }' fresh
    done >stale
    cat <(echo gemmill-tuning 1) stale >tuning.txt
    expect_exit 0 gemmill tune gemm 1..128x32x64 --format bf16 "${pinned[@]}"
    expect_equal "$(entries | grep 00000000000000ab | cut -d' ' -f3 | xargs)" "7 129..200"
    expect_equal "$(entries | grep -v 00000000000000ab | cut -d' ' -f3)" "$(cut -d' ' -f3 fresh)"
    expect_equal "$(grep -c '^# for' tuning.txt)" 4
}

test_candidates_that_are_wrong_hang_fault_or_die_are_skipped() {
    SIMULATED_FAST=stages=2 SIMULATED_WRONG=stages=2 SIMULATED_HANGS=stages=3,schedule=persistent \
        SIMULATED_FAULTS=stages=4,schedule=persistent SIMULATED_ABORTS=stages=6,schedule=persistent \
        expect_exit 0 gemmill tune "${small[@]}" "${pinned[@]}" --json
    expect_json '.[0] | .status == "ok" and .rejected == 4 and (.config | test("stages=8"))'
    expect_text stderr "stages=2,schedule=persistent,split=1,group=1 (wrong)" "group=1 (hung)" \
        "stages=4,schedule=persistent,split=1,group=1 (faulted)" "stages=6,schedule=persistent,split=1,group=1 (faulted)"
    expect_no_text tuning.txt stages=2,schedule=persistent
}

test_a_wrong_candidate_is_skipped_for_a_fused_grouped_or_packed_gemm() {
    local options
    for options in '--activation swiglu --add --out-format mxfp8 --format bf16' \
        '--groups 3 --grouping masked --format bf16' '--format int4-g32 --packed'; do
        # shellcheck disable=SC2086
        SIMULATED_FAST=stages=2 SIMULATED_WRONG=stages=2 expect_exit 0 gemmill tune gemm 8x64x128 \
            $options --config family=portable,tile=16x64x64,warps=1x2,schedule=persistent,split=1,group=1 --json
        expect_json '.[0] | .stored and .rejected == 1 and (.config | test("stages=2") | not)'
    done
}

test_nothing_is_stored_if_every_candidate_is_wrong() {
    SIMULATED_WRONG=family expect_exit 1 gemmill tune "${small[@]}" "${pinned[@]}" --json
    expect_json '.[0] | .status == "failed" and (.message | contains("none of the"))'
    [[ ! -s tuning.txt ]]
}

test_a_pinned_result_never_replaces_a_faster_one() {
    SIMULATED_FAST=$(ranked 9) && export SIMULATED_FAST
    expect_exit 0 gemmill tune "${shape[@]}"
    expect_exit 0 gemmill tune "${shape[@]}" --config "$(ranked 20)" --json
    expect_json ".[0] | .config == \"$(ranked 20)\" and .stored == false and .previous_ratio < 1"
    expect_equal "$(entries | cut -d' ' -f4)" "$SIMULATED_FAST"
    expect_text tuning.txt all:64
    SIMULATED_FAST=$(ranked 20) expect_exit 0 gemmill tune "${shape[@]}" --config "$(ranked 20)" --json
    expect_equal "$(entries | cut -d' ' -f4)" "$(ranked 20)"
}

test_ctrl_c_stores_the_search_so_far_and_the_next_run_goes_on() {
    SIMULATED_FAST=$(ranked 7) && export SIMULATED_FAST
    printf '%s\n' 64x128x256 16x64x128 >shapes.csv
    # A shell ignores SIGINT in a background job, as the tests may be.
    SIMULATED_STOPS=$(ranked 30) expect_exit 130 env --default-signal=INT "$GEMMILL" tune gemm --shapes shapes.csv --json
    expect_json 'length == 1 and .[0].rank == 7 and .[0].tried == 30'
    expect_text tuning.txt "$SIMULATED_FAST" all:30
    expect_exit 0 gemmill tune gemm --shapes shapes.csv --json
    expect_json 'length == 2 and .[0].rank == 7 and .[0].tried == 36 and .[1].tried > 0'
}

test_a_budget_ends_the_search_and_the_next_run_goes_deeper() {
    expect_exit 0 gemmill tune "${shape[@]}" --budget 0.001 --json
    expect_json '.[0].tried == 1'
    expect_exit 0 gemmill tune "${shape[@]}" --budget 500 --json
    expect_json '.[0].tried == .[0].configs'
}

test_a_range_is_tuned_for_each_part_of_its_plan() {
    expect_exit 0 gemmill tune gemm 1..100x32x64 --format bf16 "${pinned[@]}" --json
    expect_json 'map(.m) | join(" ") | test("^1[.].*32 33[.].*100$")'
    local intervals
    intervals=$(jq -r .m stdout | xargs)
    expect_equal "$(entries | cut -d' ' -f3 | xargs)" "$intervals"
    expect_exit 0 gemmill compile gemm 1..100x32x64 --format bf16 --json
    expect_json 'all(.chosen_by == "table" and .cached)'
    expect_exit 0 gemmill tune gemm 1..100x32x64 --format bf16 "${pinned[@]}" --json
    expect_json 'all(.tried == 0)'
    expect_equal "$(jq -r .m stdout | xargs)" "$intervals"
}

test_a_spent_budget_leaves_the_other_parts_to_the_next_run() {
    local ask=(tune gemm 25..40x32x64 --format bf16 "${pinned[@]}" --budget 0.001 --json)
    expect_exit 0 gemmill "${ask[@]}"
    expect_json 'map([.m, .tried > 0]) == [["25..32", true], ["33..40", false]]'
    expect_text stderr "did not reach 1 "
    expect_exit 0 gemmill "${ask[@]}"
    expect_json 'map(.tried > 0) == [false, true]'
    expect_exit 0 gemmill "${ask[@]}"
    expect_json '.[0].tried > 0'
}

test_a_split_that_wins_is_stored_and_gets_a_fallback() {
    local ask=(gemm 1..8x32x1024 --format bf16 --json)
    SIMULATED_FAST=split=4 expect_exit 0 gemmill tune "${ask[@]}" --config "$few,split=4"
    expect_json '.[0] | .stored and .rejected == 0'
    expect_exit 0 gemmill compile "${ask[@]}"
    expect_json 'map([.kernel, .workspace, .chosen_by]) == [[1, "needed", "table"], [2, "absent", "model"]]'
    expect_exit 0 gemmill compile "${ask[@]}" -o kernel
    expect_json 'map(.workspace) == ["unused"]'
}

test_a_kernel_that_serves_two_parts_is_exported_once() {
    local each
    echo gemmill-tuning 1 >tuning.txt
    for each in 1..4:2 5..8:3 9..16:2; do
        echo "h100 op=gemm,m=*,n=32,k=64,a=bf16,b=bf16 ${each%:*} $few,stages=${each#*:} 1 0000000000000000 all:1"
    done >>tuning.txt
    expect_exit 0 gemmill export gemm 1..16x32x64 --format bf16 -o out --json
    expect_json 'map([.m, .kernel, .bytes > 0]) == [["1..4", 1, true], ["5..8", 2, true], ["9..16", 1, false]]'
    expect_equal "$(grep -c 'image_.*= {' out/kernels.c)" 2
}

test_a_limit_on_sms_has_entries_of_its_own() {
    expect_exit 0 gemmill tune "${small[@]}" "${pinned[@]}" --gpu h100 --sms 100 --json
    expect_equal "$(entries | cut -d' ' -f1)" h100-on-100sm
    expect_exit 0 gemmill bench "${small[@]}" --sms 100 --json
    expect_json '.[0] | .chosen_by == "table" and .cached'
    expect_exit 0 gemmill compile "${small[@]}" --sms 132 --json
    expect_json '.[0].chosen_by == "model"'
    expect_refusal "sms=0" tune "${small[@]}" --sms 0
    expect_refusal "present is the h100 " tune "${small[@]}" --gpu h200 --sms 100
}

test_a_cast_is_tuned_like_a_gemm() {
    expect_exit 0 gemmill tune cast 1..40x128 --format mxfp8 --json
    expect_json '.[0] | .status == "ok" and .cols == 128 and .tried > 1'
    expect_exit 0 gemmill compile cast 7x128 --format mxfp8 --json
    expect_json '.[0].chosen_by == "table"'
}

test_a_gemm_of_two_steps_is_tuned_like_any_other() {
    expect_exit 0 gemmill tune gemm 1..16x64x256 --format mxfp8 --mx folded --json
    expect_json '.[0] | .status == "ok" and .rejected == 0 and .tried > 1'
}

test_one_bad_shape_does_not_stop_a_list() {
    printf '%s\n' 0x32x64 8x8x17 8x32x64 >shapes.csv
    expect_exit 2 gemmill tune gemm --shapes shapes.csv --config family=hopper --json
    expect_json 'map(.status) == ["ok", "invalid", "ok"] and .[0].tried == 0 and .[2].tried > 0'
}

test_shards_of_a_list_share_one_table() {
    need parallel
    printf '%s\n' 8x32x64 16x32x64 24x32x64 32x32x64 40x32x64 >shapes.csv
    expect_exit 0 "$SOURCE_DIR/examples/parallel.sh" 3 tune gemm --shapes shapes.csv --format bf16 "${pinned[@]}"
    expect_equal "$(entries | cut -d' ' -f3 | xargs)" "8 16 24 32 40"
}

test_stopping_gnu_parallel_lets_each_shard_store_its_search() {
    need parallel
    # This shard is slow to conclude, and like tune it heeds only the first signal. parallel
    # stops only the jobs that it has recorded, which it has done once it relays their output.
    cat >shard <<'SCRIPT'
#!/bin/bash
trap 'trap - TERM; sleep 1; touch stored; exit' TERM
echo started
until grep -q started log || ((SECONDS > 30)); do sleep 0.05; done
kill -INT "$PARALLEL_PID"
while :; do sleep 0.1; done
SCRIPT
    chmod +x shard
    GEMMILL=$PWD/shard env --default-signal=INT "$SOURCE_DIR/examples/parallel.sh" 1 tune >log || true
    [[ -e stored ]]
}

test_shards_of_one_shape_try_each_config_and_merge_to_the_fastest() {
    SIMULATED_FAST=$(ranked 101) && export SIMULATED_FAST SLURM_ARRAY_TASK_COUNT=3
    for SLURM_ARRAY_TASK_ID in 1 2 3; do
        export SLURM_ARRAY_TASK_ID
        expect_exit 0 "$SOURCE_DIR/examples/tune.slurm" "${shape[@]}" --exhaustive
    done
    expect_equal "$(grep -lF "$SIMULATED_FAST" shards/*)" shards/2.txt
    expect_exit 0 gemmill tune --merge shards/*.txt
    expect_equal "$(entries | cut -d' ' -f4)" "$SIMULATED_FAST"
    expect_equal "$(($(entries | grep -o ':[0-9]*' | tr : + | xargs)))" "$(wc -l <ranking)"
}

test_the_comparison_of_schedules_times_each_winner() {
    expect_exit 0 "$SOURCE_DIR/examples/persistent.sh" 8x8x64
    expect_text stdout schedule=persistent schedule=non-persistent
    expect_equal "$(grep -c ' ok ' stdout)" 2
}

test_bad_options_are_refused() {
    expect_refusal "I from 1 to N" tune "${shape[@]}" --shard 0/4
    expect_refusal "I from 1 to N" tune "${shape[@]}" --shard 5/4
    expect_refusal "seconds" tune "${shape[@]}" --budget soon
    expect_refusal "seconds" tune "${shape[@]}" --budget 0
    expect_refusal "not both" tune "${shape[@]}" --budget 5 --exhaustive
    local command
    for command in gen compile configs export; do
        expect_refusal "--device or --gpu" "$command" "${shape[@]}" --device 0 --gpu h100
        expect_refusal "--device or --arch" "$command" "${shape[@]}" --device 0 --arch sm_90a
    done
    expect_exit 0 gemmill gen "${shape[@]}" --shard 2/2
    expect_text stderr "nothing to do"
    expect_refusal "takes one --config" tune "${shape[@]}" --config -
    expect_refusal "takes no --exhaustive" tune --merge a.txt --exhaustive
    expect_refusal "name the tables" tune --merge
    expect_refusal "present is the h100" tune "${shape[@]}" --gpu h200
    SIMULATED_LOG=launches expect_exit 1 gemmill tune "${shape[@]}" -o folder/
    [[ ! -e launches ]]
    touch file
    expect_exit 1 gemmill tune "${shape[@]}" -o file/tuning.txt
    expect_text stderr "cannot write the tuning table"
}

test_with_no_operation_tune_stores_what_compile_then_takes() {
    local request=(--model . --tokens 8 --json)
    echo '{"model_type": "mistral3", "quantization_config": {"quant_method": "fp8"}, "text_config": {
        "model_type": "mistral", "dtype": "float16", "hidden_size": 32, "intermediate_size": 48,
        "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 32}}' >config.json
    expect_exit 2 gemmill tune "${request[@]}"
    expect_text stderr quantization_config --format
    expect_exit 0 gemmill tune "${request[@]}" --format fp16 --budget 0.01 --shard 2/4
    expect_json 'length == 1 and all(.stored)'
    expect_text tuning.txt 'n=32,k=32,a=fp16,b=fp16,out=fp16'
    expect_exit 0 gemmill compile "${request[@]}" --format fp16 --shard 2/4
    expect_json 'any(.chosen_by == "table")'
}

run_tests
