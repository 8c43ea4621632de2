# shellcheck shell=bash
# Casts on the command line: their text, refusals and lists, and what they compile to.
. "$SOURCE_DIR/tests/support/tap.sh"

test_refusals_name_the_rule() {
    expect_refusal 'write ROWSxCOLS' gen cast 4x4x4
    expect_refusal 'cols=3000000000' gen cast 4x3000000000
    expect_refusal '--accum does not apply to cast' gen cast 4x4 --accum fast
    expect_refusal '--pow2 does not apply to gemm' gen gemm 4x4x4 --pow2
    expect_refusal '--format does not apply to to-blocked' gen to-blocked 4x4 --format mxfp8
    expect_refusal 'needs a scaled format' gen cast 4x4 --format bf16
    expect_refusal "'given-scale' applies to" gen cast 4x4 --given-scale
    expect_refusal "go with 'given-scale'" gen cast 4x4 --format fp8-tensor --given-scale --pow2
    expect_refusal "'pow2' applies to" gen cast 4x4 --format int4-row --pow2
    expect_refusal "'rounding' applies to" gen cast 4x4 --format int4-g32 --rounding floor
    expect_refusal "'prologue' applies to" gen cast 4x8 --format int4-g64-zp --prologue swiglu
    expect_refusal 'scale-dtype applies to the INT4' gen cast 4x4 --scale-dtype fp16
    expect_refusal 'no output type' gen cast 4x4 --out-dtype fp16
    expect_refusal 'no input type' gen cast 4x4 --inverse --in-dtype fp16
    expect_refusal "no config key 'stages'" gen cast 4x4 --config stages=2
    expect_refusal "no config key 'each'" gen gemm 4x4x16 --config each=8x8
    expect_refusal 'no kernel for op=cast' gen cast 4x4 --config family=portable
    expect_refusal 'has 64 lanes' gen cast 4x4 --arch gfx942 --config lanes=1x32
    expect_refusal 'from 8 to 16' gen cast 4x4 --format nvfp4 --config each=1x32
    expect_refusal 'covers 128' gen cast 4x4 --format fp8-1x128 --config each=1x8,lanes=4x8,warps=1x1
}

test_the_heading_makes_the_source_again() {
    gemmill gen cast 1..70x200 --in-dtype fp16 --both --pow2 --scale-ub 0.1 --align 16 >first
    expect_text first '--scale-ub 0.1 '
    expect_heading_remakes first
}

test_lists_have_rows_and_cols() {
    printf 'Layers\nname;Columns;ROWS\nup;4096.0;1..16\n' >table.csv
    expect_exit 0 gemmill gen cast --shapes table.csv --format mxfp4 --csv -o sources
    expect_text stdout name,rows,cols,status up,1..16,4096,ok sources/cast_1..16x4096_bf16_mxfp4.cu
    expect_exit 0 gemmill gen cast --shapes - --json <<<'3x5 # small'
    expect_text stdout '"rows":3,"cols":5,'
    printf 'm,n,k\n1,2,3\n' >gemms.csv
    expect_refusal rows,cols gen cast --shapes gemms.csv --json
    expect_exit 0 gemmill gen cast --preset llama --json
    expect_text stdout '"rows":16384,"cols":3584,'
}

# compiles ARCH
compiles() {
    local options
    for options in fp8-row 'fp8-row-fnuz --both' 'fp8-tensor-e5m2 --given-scale' fp8-1x128 \
        'mxfp8 --both --scale-layout blocked' mxfp4 'nvfp4 --in-dtype fp16' \
        'int8-row --in-dtype fp32' 'mxfp6-e2m3 --inverse --out-dtype fp16' \
        'int4-g128-zp --in-dtype fp16 --scale-dtype fp16'; do
        # shellcheck disable=SC2086 # each is several arguments
        expect_exit 0 gemmill compile cast 1..4096x4096 --arch "$1" --json --format $options
        expect_text stdout '"spill_bytes":0,'
    done
    expect_exit 0 gemmill compile to-blocked 300x9 --arch "$1"
}

test_nvidia_targets_compile_without_spills() {
    need_nvrtc
    for arch in sm_80 sm_89 sm_90a sm_120; do
        compiles $arch
    done
}

test_gfx942_compiles_without_spills() {
    need_hiprtc
    compiles gfx942
}

test_hopper_casts_move_16_bytes_and_convert_in_pairs() {
    need_nvrtc
    need nvdisasm
    expect_exit 0 gemmill compile cast 4096x4096 --format mxfp8 --gpu h100 --config each=2x16 -o cubin
    nvdisasm -c cubin >sass
    expect_text sass LDG.E.128 STG.E.128 F2FP.SATFINITE.E4M3 HMNMX2.BF16
}

run_tests
