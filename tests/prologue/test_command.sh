# shellcheck shell=bash
# Prologues on the command line: refusals, faults that the check must catch, and the machine code.
. "$SOURCE_DIR/tests/support/tap.sh"

test_refusals_name_the_rule() {
    expect_refusal 'known: none, layernorm, rmsnorm, swiglu' gen cast 4x4 --prologue gelu
    expect_refusal '--prologue does not apply to gemm' gen gemm 4x4x4 --prologue rmsnorm
    expect_refusal "'bias' applies to a cast whose prologue is layernorm" gen cast 4x4 --bias
    expect_refusal 'this one has swiglu' gen cast 4x4 --prologue swiglu --eps 1e-5
    expect_refusal 'this cast has none' gen cast 4x4 --keep
    expect_refusal 'this cast has none' gen cast 4x4 --backward
    expect_refusal 'prologue is swiglu, and this one has rmsnorm' gen cast 4x4 --prologue rmsnorm --row-weight
    expect_refusal 'a multiple of 8' gen cast 4x24 --prologue swiglu --backward
    expect_refusal 'the sum of the rows of dy' gen cast 4x4 --prologue layernorm --bias --backward
    expect_refusal 'eps=0: expected a number' gen cast 4x4 --prologue rmsnorm --eps 0
    expect_refusal "go with 'inverse'" gen cast 4x4 --prologue rmsnorm --inverse
    expect_refusal 'at most 32768 columns' gen cast 4x1..32769 --prologue layernorm
    expect_refusal "input's type, bf16" gen cast 4x4 --prologue swiglu --format fp16
    expect_refusal "'both' applies to scaled formats" gen cast 4x4 --prologue swiglu --format bf16 --both
    expect_refusal 'try lanes=1x32' gen cast 4x4 --prologue rmsnorm --config lanes=2x16
    expect_refusal 'try each=1x32,warps=1x4' gen cast 4x4096 --prologue rmsnorm --config each=1x8,warps=1x1
    expect_refusal 'holds 8 columns' gen cast 4x4 --prologue rmsnorm --both --config each=8x16
}

test_the_heading_makes_the_source_again() {
    gemmill gen cast 1..70x200 --prologue layernorm --eps 0.1 --weight --bias --residual --keep >first
    expect_text first '--eps 0.1 --weight --bias --residual --keep'
    expect_heading_remakes first
    gemmill gen cast 70x200 --prologue rmsnorm --weight --backward --both >first
    expect_heading_remakes first
}

# caught MESSAGE TEMPLATE EDIT ARGUMENT...
caught() {
    rm -rf edited
    gemmill templates -o edited >/dev/null 2>&1
    sed -i "$3" "edited/$2.cu.m4"
    GEMMILL_TEMPLATES=edited expect_exit 1 gemmill check cast --emulate "${@:4}"
    expect_text stderr "$1"
}

test_planted_faults_are_caught() {
    need c++
    caught 'gemmill: 9x203: y[' cast/norm/statistics 's/ && has_element(at, i, extents))/)/' \
        9x203 --prologue layernorm --format bf16
    caught 'gemmill: 9x64: y[' prelude/numbers 's/1.44269504f/1.4426f/' \
        9x64 --prologue swiglu --in-dtype fp32 --keep
    caught 'drow_weight[0, 0] is' cast/row_sums 's/apart = 1;/apart = 2;/' \
        9x64 --prologue swiglu --row-weight --backward --format bf16
    caught 'drow_weight[0, 14] has the bits' cast/kernel/drow_weight 's/end_of_groups(params, GM_GROUPS)/params.rows/; s/total += load/if (row < 14) &/' \
        16x64 --prologue swiglu --row-weight --backward --groups 1 --keep
    # This one is not in the twin that writes y.
    caught 'has the bits' cast/source/normalized 's/statistics + at.row + row/statistics + at.row/' \
        16x64 --prologue rmsnorm --format mxfp8 --transpose
}

test_hopper_has_all_loads_in_flight_before_it_computes() {
    need_nvrtc
    need nvdisasm
    expect_exit 0 gemmill compile cast 4096x4096 --prologue swiglu --format mxfp8 --both --gpu h100 \
        --config each=8x8 -o cubin
    nvdisasm -c cubin | sed '/MUFU.EX2/,$d' >start
    expect_equal "$(grep -c 'LDG.E.128' start)" 16
}

test_a_norm_before_mx_leaves_an_sm_room_for_other_blocks() {
    need_nvrtc
    expect_exit 0 gemmill compile cast 8192x4096 --prologue rmsnorm --weight --format mxfp8 --both \
        --gpu h100 --json
    expect_json '.[0] | .spill_bytes == 0 and 2 * .registers * 32 *
        (.config | capture("warps=(?<a>[0-9]+)x(?<b>[0-9]+)") | (.a | tonumber) * (.b | tonumber)) <= 65536'
}

run_tests
