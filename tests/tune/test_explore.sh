# shellcheck shell=bash
# Lists of configs, edited sources, explanations and plots, on the simulated GPU.
. "$SOURCE_DIR/tests/tune/simulated.sh"

stages() {
    printf "$few,stages=%s\n" "$@"
}

test_every_config_gets_a_row_whatever_becomes_of_it() {
    { stages 2 3 4 6 999 && echo nonsense && stages 8; } >configs
    SIMULATED_WRONG=stages=2 SIMULATED_HANGS=stages=3 SIMULATED_FAULTS=stages=4 SIMULATED_ABORTS=stages=6 \
        expect_exit 2 gemmill bench "${small[@]}" --config - --json <configs
    expect_json 'map(.status) == ["wrong", "hung", "faulted", "faulted", "invalid", "invalid", "ok"]'
    expect_json 'map(has("us")) == [false, false, false, false, false, false, true]'
    expect_json '.[5].config == "nonsense" and (.[5].message | contains("line 6"))'
    expect_json '.[6] | .stages == 8 and .tile == "32x32x32" and .schedule == "persistent" and .blocks == 1
        and .registers > 0 and .shared_bytes == 32768 and .waves > 0 and .predicted_us > 0 and .read_us > 0'
}

test_a_long_list_is_timed_without_the_peers_and_keeps_its_order() {
    gemmill configs gemm 64x128x256 >ranking
    head -n 40 ranking >configs
    expect_exit 0 gemmill bench gemm 64x128x256 --config - --no-check --json <configs
    expect_json 'all(.status == "unchecked" and .us > 0 and .read_us == null and .compared == null)'
    jq -r .config stdout | cmp - configs
}

# On this GPU the neighbour takes 100 us, and so does the bare read.
test_as_called_has_a_neighbour_after_every_launch_and_the_kernel_of_a_band() {
    expect_exit 0 gemmill bench "${small[@]}" --config "$few,stages=2" --json
    local alone
    alone=$(field us)
    expect_exit 0 gemmill bench "${small[@]}" --config "$few,stages=2" --json --as-called
    expect_json "length == 1 and (.[0] | .m == 32 and (.us - $alone | round) == 100 and (.read_us | round) == 200)"
    expect_exit 0 gemmill compile gemm 1..32x32x256 --format bf16 --config "$few,stages=2" --json
    expect_json 'all(.cached)'
    echo "$few,stages=2" | expect_exit 0 gemmill bench "${small[@]}" --config - --json --as-called
    expect_json "(.[0].us - $alone | round) == 100"
    expect_refusal "--as-called" bench "${small[@]}" --as-called --once
}

test_csv_has_a_column_for_each_key() {
    stages 2 | expect_exit 0 gemmill bench "${small[@]}" --config - --no-check --csv
    python3 -c 'import csv; row = next(csv.DictReader(open("stdout"))); print(row["stages"], row["warps"], row["status"])' >cells
    expect_equal "$(cat cells)" "2 1x1 unchecked"
}

test_a_list_of_configs_may_come_from_an_editor_a_spreadsheet_or_json() {
    stages 2 | gemmill gen "${small[@]}" --config - --json >wanted
    local form
    for form in 's/$/\r/' 's/.*/"&"/' 's/,/, /g' 's/,/\t/g; s/$/\t\t/' 's/=/ = /g; s/$/ # best/' 's/.*/\U&/' \
        's/^/config\n\n# ours\n/' 's/.*/{"us":1,"config":"&"}/' 's/^/\xEF\xBB\xBF/'; do
        stages 2 | sed "$form" | gemmill gen "${small[@]}" --config - --json | cmp - wanted
    done
    expect_refusal "has no config" bench "${small[@]}" --config - </dev/null
    expect_refusal "need a file" bench gemm --shapes - --config - </dev/null
}

test_a_folder_of_variants_has_a_manifest() {
    printf '%s\n' 32x32x64 1..9x32x64 >shapes.csv
    stages 2 3 4 | expect_exit 0 gemmill gen gemm --shapes shapes.csv --format bf16 --config - -o out
    expect_equal "$(find out -name '*.cu' | wc -l) $(jq '.version, (.kernels | length)' out/manifest.json | xargs)" "6 1 6"
    local file config
    read -r file config < <(jq -r '.kernels[4] | "\(.file) \(.config)"' out/manifest.json)
    gemmill gen gemm 1..9x32x64 --format bf16 --config "$config" | cmp - "out/$file"
    stages 2 3 4 | expect_exit 0 gemmill gen "${small[@]}" --config - -o out --shard 2/2
    expect_equal "$(jq -r '.kernels[].config' out/manifest-2-of-2.json | grep -o 'stages=.')" stages=3
}

test_an_edited_source_is_what_runs() {
    gemmill gen gemm 1..32x32x64 --format bf16 "${pinned[@]}" -o kernel.cu
    expect_exit 0 gemmill bench --source kernel.cu --json
    expect_json '.[0] | .m == 32 and .status == "ok" and .tile == "32x32x32" and .us > 0'
    sed 's/^ *const Place place;$/return; &/' kernel.cu >lazy.cu
    expect_exit 1 gemmill bench gemm 7x32x64 --format bf16 --source lazy.cu --json
    expect_json '.[0] | .m == 7 and .status == "wrong" and .us == null'
    expect_exit 0 gemmill bench --source lazy.cu --no-check --json
    expect_json '.[0] | .status == "unchecked" and .us > 0'
    echo '#error' >>lazy.cu
    expect_exit 1 gemmill bench --source lazy.cu --json
    expect_json '.[0].status == "failed"'
}

test_a_source_that_does_not_match_the_request_is_refused() {
    gemmill gen "${small[@]}" "${pinned[@]}" -o kernel.cu
    expect_refusal "cannot run 33x32x256" bench gemm 33x32x256 --source kernel.cu
    expect_refusal "options differ" bench --source kernel.cu --format fp16
    expect_refusal "options differ" bench --source kernel.cu --config warps=2x2
    expect_refusal "cannot read absent.cu" bench --source absent.cu
    sed 1,3d kernel.cu >headless.cu
    expect_refusal "lacks the heading" bench --source headless.cu
    sed 's/Params/Unused/g' kernel.cu >old.cu
    expect_refusal "generate it again with the command in its heading, and redo your edit" \
        bench --source old.cu
    gemmill gen "${small[@]}" --gpu a100 -o other.cu
    expect_refusal "generated for sm_80" bench --source other.cu
}

test_every_command_refuses_an_odd_n_for_a_gated_activation() {
    local command
    for command in gen configs compile check bench tune "export -o out"; do
        # shellcheck disable=SC2086
        expect_refusal "n=33 is odd" $command gemm 32x33x256 --activation swiglu
    done
    expect_refusal "try n=64" gen gemm 32x47x256 --activation swiglu --format mxfp4 --packed
}

test_once_makes_a_single_launch() {
    SIMULATED_LOG=launches expect_exit 0 gemmill bench "${small[@]}" --once --json
    expect_json '.[0] | .status == "ok" and .compared > 0 and .us == null'
    expect_equal "$(wc -l <launches)" 1
}

test_templates_are_written_whole_and_an_edit_is_never_replaced() {
    expect_exit 0 gemmill templates -o mine
    diff -r mine "$SOURCE_DIR/templates"
    echo 'm4_dnl mine' >>mine/macros.m4
    expect_exit 0 gemmill templates -o mine
    expect_text stderr "mine/macros.m4 is not the built-in one"
    expect_text mine/macros.m4 'm4_dnl mine'
    expect_refusal "-o FOLDER" templates
}

test_explain_says_why_and_why_not() {
    gemmill configs gemm 4096x4096x4096 >ranking
    expect_exit 0 gemmill configs gemm 4096x4096x4096 --explain --untuned
    expect_text stdout "$(head -n 1 ranking)" "fastest of $(wc -l <ranking) configs" waves arithmetic "  schedule "
    expect_exit 0 gemmill configs gemm 16x4096x4095 --explain
    expect_text stdout "hopper family is ruled out" memory
    expect_refusal "shared memory" configs gemm 4096x4096x4096 --explain --config tile=128x128x128,stages=30
}

test_waves_count_the_tiles_over_the_blocks_that_fit() {
    local schedule
    for schedule in persistent non-persistent; do
        expect_exit 0 gemmill configs gemm 4224x1024x4096 --json \
            --config "tile=128x128x128,stages=5,cluster=1x1,split=1,swap=0,schedule=$schedule"
        expect_json '.[0].waves == 2'
    done
}

test_a_heat_map_shows_the_best_time_of_each_tile() {
    need gnuplot
    gemmill configs gemm 64x128x256 >ranking
    head -n 40 ranking | expect_exit 0 gemmill bench gemm 64x128x256 --config - --no-check --json --plot map.svg
    expect_text map.svg "tile N" ">$(jq -s 'map(.us) | min | round' stdout)<"
    expect_exit 0 gemmill configs gemm 64x128x256 --plot map.png
    expect_equal "$(head -c 4 map.png | tail -c 3)" PNG
}

test_names_stay_text_in_a_plot() {
    need gnuplot
    cat >shapes.csv <<'NAMES'
name,m,n,k
"`touch run`",8,32,64
"'); system('touch run'); #",8,32,64
"100%s a_b^c <&> @x \",8,32,64
NAMES
    expect_exit 0 gemmill bench gemm --shapes shapes.csv --plot "it's \`touch run\`.svg"
    [[ ! -e run ]]
    # shellcheck disable=SC2016
    expect_text ./*.svg '`touch run`' '100%s a_b^c &lt;&amp;> @x' read_ratio
}

test_a_plot_that_cannot_be_drawn_is_refused_before_any_work() {
    expect_refusal ".svg or .png" bench "${small[@]}" --plot map.jpg
    expect_refusal "not both" bench "${small[@]}" --plot map.svg --once
    PATH=/absent expect_exit 1 gemmill bench "${small[@]}" --plot map.svg
    expect_text stderr "needs gnuplot"
    mkdir folder.svg
    ln -s folder.svg link.svg
    for path in absent/map.svg folder.svg link.svg; do
        expect_exit 1 gemmill bench "${small[@]}" --plot "$path"
        expect_text stderr "cannot write $path"
        [[ ! -s stdout ]]
    done
}

test_the_sweep_example_draws_its_tiles() {
    need gnuplot
    expect_exit 0 "$SOURCE_DIR/examples/sweep.sh" 8x8x128
    expect_equal "$(grep -c ,ok, sweep.csv)" 12
    [[ -s sweep.svg ]]
}

test_a_file_that_someone_else_wrote_is_never_replaced() {
    local file
    for file in main.c main.h manifest.json; do
        local request=(export "${small[@]}" --name main -o "in-$file")
        [[ $file != *.json ]] || request=(gen "${small[@]}" -o "in-$file")
        mkdir "in-$file"
        echo mine >"in-$file/$file"
        expect_refusal "$file was not written by gemmill" "${request[@]}"
        expect_equal "$(cat "in-$file"/*)" mine
        rm "in-$file/$file"
        expect_exit 0 gemmill "${request[@]}"
        expect_exit 0 gemmill "${request[@]}"
    done
    expect_refusal "--name part1" export "${small[@]}" --shard 1/2 -o parts
}

test_no_name_makes_an_export_clash_with_its_own_launcher() {
    expect_exit 0 gemmill export "${small[@]}" --name X -o .
    local endings
    endings=$(grep -oh '\bX_[a-z_]*' X.[ch] | cut -c2- | sort -u | paste -sd'|')
    expect_equal "$(grep -owhE "\w+($endings)" X.[ch] | grep -v ^X_ | sort -u)" ""
}

test_an_exports_name_means_nothing_to_m4() {
    local name suffix
    expect_exit 0 gemmill export "${small[@]}" --name usual -o .
    for name in m4_dnl GM_IF divert NAME; do
        expect_exit 0 gemmill export "${small[@]}" --name "$name" -o .
        for suffix in c h; do
            sed "s/usual/$name/g" "usual.$suffix" | cmp - "$name.$suffix"
        done
    done
}

test_rows_of_csv_can_be_fed_back_as_a_list() {
    stages 2 3 | gemmill gen "${small[@]}" --config - --json >wanted
    # Its rows span many lines, since each holds a source.
    stages 2 3 | gemmill gen "${small[@]}" --config - --csv | gemmill gen "${small[@]}" --config - --json | cmp - wanted
    { echo 'us;Config' && stages 2 3 | sed 's/^/1,5;/'; } | gemmill gen "${small[@]}" --config - --json | cmp - wanted
    { echo us,config && stages 2 | sed s/^/1,/; } >unquoted.csv
    expect_refusal "line 2 has more cells" gen "${small[@]}" --config - --json <unquoted.csv
}

test_titles_and_blank_rows_do_not_change_a_list_of_configs() {
    stages 2 3 >bare
    gemmill gen "${small[@]}" --config - --json <bare >wanted
    { echo us,config,note && sed 's/.*/1.5,"&",/' bare; } >table
    local list form
    for list in bare table; do
        for form in '1s/^/My sweep\n/' '1s/^/Tile sweep,,\n2024-05-01,,\n,,\n/' '1s/^/sep=,\n/' 's/^/\n,,\n/' \
            's/$/\n# 1,"stages=4"/' 's/.*/\U&\r/' 's/,/;/g' 's/,/|/g' 's/,/\t/g'; do
            sed "$form" $list | gemmill gen "${small[@]}" --config - --json | cmp - wanted
        done
        tr '\n' '\r' <$list | gemmill gen "${small[@]}" --config - --json | cmp - wanted
    done
    { echo 'Sweep at M=32' && head -n 2 table && echo 'Config;#' && stages 3; } |
        gemmill gen "${small[@]}" --config - --json | cmp - wanted
}

test_a_config_is_never_taken_for_a_title() {
    local first
    for first in stage=2 'stages 2' 'Stages: 2' stages=many; do
        { echo "$first" && stages 3; } | expect_exit 2 gemmill gen "${small[@]}" --config - --json
        expect_json 'map(.status) == ["invalid", "ok"] and (.[0].message | contains("line 1"))'
    done
    { stages 2 && echo name,config && stages 3 | sed 's/.*/config,"&"/'; } |
        expect_exit 0 gemmill gen "${small[@]}" --config - --json
    expect_json 'map(.config | match("stages=.").string) == ["stages=2", "stages=3"]'
    printf 'config,us\nstages=2,group=1\n' | expect_refusal "line 2 runs into the next cell" gen "${small[@]}" --config -
    printf 'us,config\n1;stages=2\n' | expect_refusal "line 2 ends before the column" gen "${small[@]}" --config -
}

# Keeping every row of these 60 shapes would take some 150 MiB.
test_a_plot_takes_no_memory_for_what_it_does_not_draw() {
    need gnuplot python3
    seq -f '%gx4096x4096' 4001 4060 >shapes.csv
    python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)' \
        "$GEMMILL" configs gemm --shapes shapes.csv --plot map.svg >mebibytes 2>stderr
    (($(cat mebibytes) < 64)) || fail "it took $(cat mebibytes) MiB"
    expect_text stderr "first 16 shapes"
    expect_text map.svg 4001x4096x4096 4016x4096x4096
    expect_no_text map.svg 4017x4096x4096
}

test_a_plot_is_drawn_though_the_rows_are_cut_short() {
    need gnuplot
    { gemmill configs gemm 4096x4096x4096 --json --plot map.svg || true; } | head -n 1 >/dev/null
    expect_text map.svg "tile N"
}

run_tests
