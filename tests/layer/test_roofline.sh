# shellcheck shell=bash
# gemmill roofline. test_estimate.c has the models themselves.
. "$SOURCE_DIR/tests/support/tap.sh"

test_json_and_csv_keep_torchao_s_digits() {
    set -- roofline 4096x4096x4096 --gpu h100 --recipe tensorwise --no-fuse --estimator torchao
    expect_exit 0 gemmill "$@" --json
    expect_json '.[0] | (.speedup - 1.257394914814052 | fabs) < 1e-13 and
        (.bf16_gemm_s / (.lowp_gemm_s + .overhead_s) - .speedup | fabs) < 1e-13'
    expect_exit 0 gemmill "$@" --csv
    expect_text stdout ,bf16_gemm_s,lowp_gemm_s,overhead_s, ,1.25739491481405,
    expect_exit 0 gemmill "$@"
    expect_text stdout '534.5 us' 1.26x
}

test_the_figures_that_it_prints_are_those_that_it_uses() {
    local figures
    expect_exit 0 gemmill roofline linear --gpu h200 --json
    mv stdout before
    read -r -a figures < <(grep -e --tbps stderr)
    expect_exit 0 gemmill roofline linear --gpu h200 --json "${figures[@]}"
    cmp before stdout
    expect_exit 0 gemmill roofline linear --gpu h200 --json --tbps 1
    expect_exit 1 cmp before stdout
}

test_a_size_is_the_layer_s_own_or_given() {
    expect_exit 0 gemmill roofline linear --gpu h100 --m 77 --json
    expect_json '.[0] | [.m, .n, .k] == [77, 8192, 4096]'
    expect_exit 0 gemmill roofline 1x2x3 linear --gpu h100 --json
    expect_json '.[0] | [.m, .n, .k] == [1, 2, 3]'
}

test_a_list_goes_on_past_a_bad_shape() {
    printf 'name;K;M;N\nempty;8;0;8\nlarge;8192;8192;8192\nsmall;64;64;64\n' >shapes.csv
    expect_exit 2 gemmill roofline --shapes shapes.csv --gpu h100 --json
    expect_json 'map(.status) == ["invalid", "ok", "ok"] and .[1].name == "large"'
    expect_text stderr 'pays for 1 of 2 shapes'
}

test_the_advice_for_a_model_can_be_followed() {
    local advice
    echo '{"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}' >config.json
    expect_exit 2 gemmill roofline --model config.json
    read -r -a advice < <(sed 's/.*as in: //' stderr)
    expect_exit 0 gemmill roofline "${advice[@]}" --gpu h100
}

test_the_heat_map_shows_each_speedup() {
    need gnuplot
    expect_exit 0 gemmill roofline --preset sweep --gpu h100 --plot sweep.svg
    expect_text sweep.svg 'K = 256' 'K = 32768' ">$(sed -n '$s/.* \(.*\)x$/\1/p' stdout)<"
    expect_exit 0 gemmill roofline --preset llama --gpu h100 --plot llama.svg
    expect_text llama.svg 7168x8192
    ln -s one.svg link.svg
    expect_exit 0 gemmill roofline 3000x5000x4096 --gpu h100 --plot link.svg
    [[ -L link.svg ]]
    expect_text one.svg '>3000<' '>5000<' '>65536<' 'breaks even'
}

test_a_heat_map_of_too_many_shapes_says_so() {
    need gnuplot
    seq 40 | sed 's/.*/&x&x&/' >shapes.txt
    expect_exit 0 gemmill roofline --shapes shapes.txt --gpu h100 --plot many.svg
    expect_text stderr 'the plot has room'
}

test_bad_requests() {
    expect_refusal 'name a layer or a shape' roofline
    expect_refusal 'known: h100' roofline linear --gpu v100
    expect_refusal 'known: tensorwise' roofline linear --recipe int4
    expect_refusal 'known: linear' roofline gemm 8x8x8
    expect_refusal 'known: gemmill, torchao' roofline linear --estimator mine
    expect_refusal 'is not a shape' roofline 8x8
    expect_refusal 'second shape' roofline 8x8x8 9x9x9
    expect_refusal 'or else a shape' roofline 8x8x8 --m 4
    expect_refusal 'not both' roofline linear --fuse --no-fuse
    expect_refusal 'such as 0.7' roofline linear --lowp-share 70
    expect_refusal '.svg or .png' roofline linear --plot map.pdf
    expect_refusal 'unrecognized option' roofline linear --format bf16
}

run_tests
