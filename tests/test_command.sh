# shellcheck shell=bash
# The command line: exit statuses, messages, and output for programs.
. "$SOURCE_DIR/tests/support/tap.sh"

shape=(gemm 64x128x256 --gpu h100)

test_help_and_version_go_to_the_output() {
    local command
    for command in "" gen compile configs check bench doctor; do
        expect_exit 0 gemmill ${command:+"$command"} --help
        expect_text stdout "Usage: gemmill $command"
    done
    [[ $(gemmill --version) =~ ^gemmill\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    expect_refusal Usage:
}

test_an_invalid_request_exits_with_2_in_every_command() {
    local command
    for command in gen compile configs check bench; do
        expect_refusal "write MxNxK" "$command" gemm 64x128
        expect_refusal "at most 2147483647" "$command" gemm 2147483648x1x16
        expect_refusal "unknown format 'fp7'" "$command" "${shape[@]}" --format fp7
        expect_refusal "try stages=2" "$command" "${shape[@]}" --config family=hopper,stages=1
        [[ ! -s stdout ]]
    done
}

test_unknown_names_list_the_known() {
    expect_refusal "known: gen, compile" generate "${shape[@]}"
    expect_refusal "known: gemm" gen conv 1x1x16
    expect_refusal "h200" gen gemm 1x1x16 --gpu h1000
    expect_refusal "sm_90a" gen gemm 1x1x16 --arch sm_35
    expect_refusal "decode" configs gemm --preset decod
    expect_refusal "unrecognized option" gen "${shape[@]}" --frobnicate
}

# Cut to what the system takes, each path would name the file or folder "cut".
test_a_path_that_is_too_long_is_refused_and_not_cut() {
    local long
    long=$(printf './%.0s' {1..2046})cut
    echo '{"model_type": "llama"}' >./cut
    expect_refusal "too long" configs gemm --model "$long-off" --tokens 1
    GEMMILL_TUNING=$long-off expect_exit 0 gemmill gen "${shape[@]}"
    expect_text stderr "too long"
    rm cut
    expect_exit 1 gemmill gen "${shape[@]}" -o "$long-off/"
    expect_text stderr "too long"
    expect_exit 1 gemmill export "${shape[@]}" -o "$long-off"
    expect_text stderr "too long"
    expect_exit 1 gemmill templates -o "$long-off"
    expect_text stderr "too long"
    GEMMILL_CACHE=$long-off gemmill doctor | grep '^cache .*too long'
    [[ ! -e cut ]]
}

test_what_does_not_fit_is_refused_and_not_dropped() {
    echo '{"model_type": "llama"}' >config.json
    expect_refusal "too long" configs gemm --model . --tokens "1..$(printf '0%.0s' {1..43})16"
    gemmill gen "${shape[@]}" | sed "s/gemmill gen /&$(printf 'word %.0s' {1..64})/" >kernel.cu
    expect_refusal "more than 64 words" bench --source kernel.cu
}

test_blanks_around_a_value_do_not_count() {
    cmp <(gemmill gen "${shape[@]}" --a 'bf16 ' --b ' bf16') <(gemmill gen "${shape[@]}" --format bf16)
}

test_no_option_is_ignored() {
    expect_refusal "not both" gen "${shape[@]}" --format bf16 --a bf16
    expect_refusal "not both" gen "${shape[@]}" --arch sm_90a
    expect_refusal "not both" gen "${shape[@]}" --json --csv
    expect_refusal "exactly one" configs "${shape[@]}" --preset decode
    expect_refusal "exactly one" gen gemm
    expect_refusal "given twice" gen "${shape[@]}" --gpu h200
    expect_refusal "empty value" gen "${shape[@]}" --config ''
    expect_refusal "unexpected argument '1x1x16'" gen "${shape[@]}" 1x1x16
    expect_refusal "FP8 only" gen "${shape[@]}" --format bf16 --accum fast
    expect_refusal "option" configs "${shape[@]}" -o file
    expect_refusal "option" doctor --bias
    expect_refusal "-o FOLDER" gen gemm --preset decode
    expect_refusal "unexpected argument 'gen'" --help gen
    expect_refusal "unexpected argument '--json'" --version --json
}

test_a_dash_does_not_become_a_file() {
    local command
    for command in gen compile export tune; do
        expect_refusal "not the standard output" "$command" "${shape[@]}" -o -
    done
    expect_refusal "not the standard output" templates -o -
    [[ ! -e ./- ]]
}

test_each_option_changes_the_kernel() {
    local option
    for option in --out-dtype=bf16 --out-dtype=fp16 --out-dtype=fp32 --bias --accum=fast \
        --a=fp8-row-e5m2 --b=fp8-row-e5m2 --format={bf16,fp16,int8-row}; do
        gemmill gen "${shape[@]}" "$option" | grep -v '^//' | cksum
    done >sums
    expect_equal "$(sort -u sums | wc -l)" 10
}

test_a_missing_tool_exits_with_1_and_says_what_to_install() {
    GEMMILL_M4='' PATH=/nonexistent "$GEMMILL" gen "${shape[@]}" 2>stderr && fail "gen ran without m4"
    expect_text stderr "install GNU m4"
    GEMMILL_M4=/nonexistent expect_exit 0 gemmill configs "${shape[@]}"
    export GEMMILL_NVRTC=/nonexistent
    expect_exit 0 gemmill gen "${shape[@]}"
    expect_exit 1 gemmill compile gemm --preset decode --gpu h100
    expect_text stderr "pip install nvidia-cuda-nvrtc"
    expect_equal "$(wc -l <stderr)" 1
}

test_no_gpu_exits_with_1() {
    export CUDA_VISIBLE_DEVICES='' HIP_VISIBLE_DEVICES=-1
    local command
    for command in check bench; do
        expect_exit 1 gemmill "$command" gemm --preset decode
        expect_text stderr "no GPU"
        expect_equal "$(wc -l <stderr) $(wc -c <stdout)" "1 0"
    done
}

test_doctor_reports_what_is_missing_and_succeeds() {
    GEMMILL_NVRTC=/nonexistent expect_exit 0 gemmill doctor --json
    expect_json 'any(.part == "m4" and .status == "ok")'
    expect_json 'any(.part == "nvrtc" and .status == "missing" and (.detail | contains("install")))'
}

test_gen_gives_one_source_by_every_route() {
    gemmill gen "${shape[@]}" >printed.cu
    gemmill gen "${shape[@]}" -o written.cu
    cmp printed.cu written.cu
    gemmill gen "${shape[@]}" -o /dev/stdout | cmp - printed.cu
    need jq
    gemmill gen "${shape[@]}" --json | jq -j .source | cmp - printed.cu
}

test_output_that_cannot_be_written_exits_with_1() {
    expect_exit 1 gemmill gen "${shape[@]}" -o absent/kernel.cu
    expect_text stderr "cannot write absent/kernel.cu"
    expect_exit 1 gemmill gen "${shape[@]}" -o /dev/full
    gemmill configs "${shape[@]}" >/dev/full 2>stderr && fail "a full output went unnoticed"
    expect_text stderr "cannot write"
}

test_a_refusal_leaves_the_old_file() {
    echo old >kernel.cu
    expect_exit 2 gemmill gen "${shape[@]}" --config tile=1x1x1 -o kernel.cu
    expect_equal "$(cat kernel.cu)" old
}

test_each_line_of_configs_is_a_config() {
    expect_exit 0 gemmill configs "${shape[@]}"
    gemmill gen "${shape[@]}" >default.cu
    gemmill gen "${shape[@]}" --config "$(head -n 1 stdout)" | cmp - default.cu
    gemmill gen "${shape[@]}" --config "$(tail -n 1 stdout)" >last.cu
    expect_text last.cu "$(tail -n 1 stdout)"
}

test_compile_has_flat_rows() {
    need_nvrtc
    expect_exit 0 gemmill compile "${shape[@]}" --json
    expect_json 'length == 1 and (.[0] | [.m, .n, .k, .status] == [64, 128, 256, "ok"]
        and .registers > 0 and .shared_bytes > 0 and .spill_bytes == 0 and .seconds >= 0
        and (.config | contains("tile=")) and all(.[]; type != "object" and type != "array"))'
    expect_exit 0 gemmill compile "${shape[@]}" --csv -o kernel.bin
    expect_equal "$(wc -l <stdout) $(head -c 4 kernel.bin | tail -c 3)" "2 ELF"
    expect_text stdout name,m,n,k,status,kernel,workspace,registers, ,64,128,256,ok, ,true,kernel.bin,
}

test_one_invalid_shape_does_not_stop_a_list() {
    printf 'm,n,k\n1,8,16\n2,8,17\n3,8,32\n' >shapes.csv
    expect_exit 2 gemmill gen gemm --shapes shapes.csv --gpu h100 --config family=hopper --json -o out
    expect_json 'map(.status) == ["ok", "invalid", "ok"] and (.[1].message | contains("k=17"))'
    expect_equal "$(find out -name '*.cu' | wc -l)" 2
}

test_names_stay_text() {
    cat >shapes.csv <<'NAMES'
name,m,n,k
"»)m4_errprint(injected)",1,8,16
"=1+1",2,8,16
"../""up"", */ #error",3,8,16
NAMES
    expect_exit 0 gemmill gen gemm --shapes shapes.csv --gpu h100 -o out --csv
    expect_text stdout "'=1+1,2,8,16" '"../""up"", */ #error",3,8,16'
    cat out/*.cu >sources
    expect_no_text sources injected '#error'
    expect_equal "$(find . -name 'gemm_*' -path './out/*' | wc -l)" 3
    expect_exit 0 gemmill gen gemm --shapes shapes.csv --gpu h100 -o out --json
    expect_json '.[1].name == "=1+1" and .[2].name == "../\"up\", */ #error"'
    expect_refusal comma gen "${shape[@]}" --a fp8-row,bias=1
}

run_tests
