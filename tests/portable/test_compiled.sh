# shellcheck shell=bash
# What the real compilers make of the portable kernel. None of this needs a GPU.
. "$SOURCE_DIR/tests/support/tap.sh"

# Sets $drawn to a number from 1 to $1. Bash's own generator differs between versions.
draw() {
    seed=$(((seed * 1103515245 + 12345) % 2147483648))
    drawn=$((seed / 256 % $1 + 1))
}

# expect_no_spills ARCH COUNT FORMAT...: for the configs chosen for seeded random problems.
expect_no_spills() {
    local arch=$1 count=$2 formats=("${@:3}") outputs=(bf16 fp16 fp32) i seed drawn
    seed=$(cksum <<<"$arch" | cut -d' ' -f1)
    for ((i = 0; i < count; i++)); do
        local shape='' options=(--format "${formats[i % ${#formats[@]}]}")
        for _ in m n k; do
            draw 20000
            shape+=x$drawn
        done
        draw 3
        options+=(--out-dtype "${outputs[drawn - 1]}")
        draw 8
        options+=(--align $((drawn > 4 ? 16 : 1 << (drawn - 1))))
        draw 2
        ((drawn == 1)) || options+=(--bias)
        echo "${shape#x} --arch $arch ${options[*]}"
        expect_exit 0 gemmill compile gemm "${shape#x}" --arch "$arch" "${options[@]}" \
            --config family=portable --json
        expect_json 'all(.spill_bytes == 0)'
    done
}

test_chosen_nvidia_configs_do_not_spill() {
    need_nvrtc
    expect_no_spills sm_80 3 bf16 fp16 int8-row
    local arch
    for arch in sm_89 sm_90a sm_100 sm_120; do
        expect_no_spills $arch 4 fp8-row bf16 int8-row fp8-tensor-e5m2
    done
}

test_fast_accumulation_does_not_spill_on_sm_100() {
    need_nvrtc
    expect_exit 0 gemmill compile gemm 135x5248x7296 --arch sm_100 --accum fast --out-dtype fp32 --json
    expect_json 'all(.spill_bytes == 0)'
}

test_chosen_amd_configs_do_not_spill() {
    need_hiprtc
    expect_no_spills gfx942 15 fp8-row-fnuz fp8-tensor-fnuz bf16 fp16 int8-row
    expect_exit 0 gemmill compile gemm 1..16384x8192x8192 --arch gfx942 --format fp8-row-fnuz --json
    expect_json 'all(.spill_bytes == 0)'
}

# build ARCH FORMAT [KEYS [OPTION...]]: leaves the binary in the file kernel.
build() {
    expect_exit 0 gemmill compile gemm 4096x4096x4096 --arch "$1" --format "$2" -o kernel --json \
        --config "family=portable${3:+,$3}" "${@:4}"
    expect_json 'all(.spill_bytes == 0)'
}

test_sass_has_matrix_instructions_and_wide_accesses() {
    need_nvrtc
    need nvdisasm
    local arch format instruction
    while read -r arch format instruction; do
        build "$arch" "$format"
        nvdisasm -c kernel >listing
        expect_text listing "$instruction" LDGSTS.E.BYPASS.LTC128B.128 LDSM.16.M88.4
        grep -qE 'STG\.E\.(64|128)' listing || fail "no wide store for $format on $arch"
        expect_no_text listing STG.E.U16
    done <<'END'
sm_80 bf16 HMMA.16816.F32.BF16
sm_80 int8-row IMMA.16832.S8.S8
sm_89 fp8-row QMMA.16832.F32.E4M3.E4M3
sm_100 fp16 HMMA.16816.F32
sm_120 fp8-row-e5m2 QMMA.16832.F32.E5M2.E5M2
END
}

# A shuffle in the loop would be the compiler's stand-in for an instruction that the GPU lacks.
test_sparse_sass_has_sparse_instructions() {
    need_nvrtc
    need nvdisasm
    local arch format instruction
    while read -r arch format instruction; do
        build "$arch" "$format" "" --sparse
        nvdisasm -c kernel >listing
        expect_text listing "$instruction" LDGSTS.E.BYPASS.LTC128B.128
        expect_no_text listing STG.E.U16 SHFL.UP SHFL.DOWN
    done <<'END'
sm_80 bf16 HMMA.SP.16832.F32.BF16
sm_89 fp8-row QMMA.SP.16864.F32.E4M3.E4M3
sm_100 fp8-row-e5m2 HMMA.SP.16832.F32
sm_120 int8-row IMMA.SP.16864.S8.S8
END
}

test_kernels_that_cut_k_do_not_spill_and_move_partial_sums_wide() {
    need_nvrtc
    need nvdisasm
    local keys
    for keys in tile=128x128x64,warps=2x4,stages=6,split=7 tile=16x32x256,warps=1x1x4,stages=4,split=16; do
        expect_exit 0 gemmill compile gemm 128x512x6656 --arch sm_90a --format bf16 -o kernel --json \
            --config family=portable,$keys,schedule=non-persistent
        expect_json 'all(.spill_bytes == 0)'
        nvdisasm -c kernel >listing
        expect_text listing STG.E.128
        expect_equal "$(grep -c LDG.E.128 listing)" "${keys##*=}"
    done
}

test_a_small_m_prefetches_only_where_a_kernel_can_start_early() {
    local keys=family=portable,tile=16x32x256,warps=1x1x4,stages=4,split=1
    expect_exit 0 gemmill gen gemm 4x4096x2048 --arch sm_90a --format bf16 --config $keys -o source
    expect_text source prefetch_operands bytes_to_read
    expect_exit 0 gemmill gen gemm 4x4096x2048 --arch sm_80 --format bf16 --config $keys -o source
    expect_no_text source prefetch_operands
}

# A step is 128 HMMA, 32 LDSM and 12 LDGSTS, with two additions for each of those 12 addresses.
# With four stages the warps drift, which takes a few more for the stage's own barrier.
test_the_main_loop_has_little_else() {
    need_nvrtc
    need nvdisasm
    local stages wait most
    while read -r stages wait most; do
        build sm_90a bf16 "tile=256x128x64,warps=4x2,stages=$stages,schedule=non-persistent"
        nvdisasm -c kernel | awk '
            /^\.L_x_/ { labels[substr($1, 1, length($1) - 1)] = count; next }
            !/^ +\/\*/ { next }
            { lines[++count] = $0 }
            /HMMA/ && !multiplies { multiplies = count }
            multiplies && match($0, /\.L_x_[0-9]+/) {
                target = substr($0, RSTART, RLENGTH)
                if (!(target in labels) || labels[target] >= multiplies) next
                for (i = labels[target] + 1; i <= count; i++) print lines[i]
                multiplies = -1
            }' >loop
        expect_text loop "$wait"
        expect_equal "$(grep -c HMMA loop) $(grep -c LDSM loop) $(grep -c LDGSTS.E loop)" "128 32 12"
        (($(wc -l <loop) <= most)) || fail "the loop has $(wc -l <loop) instructions"
    done <<'END'
3 BAR.SYNC 260
4 SYNCS.PHASECHK 270
END
}

test_amd_code_has_matrix_instructions_and_wide_accesses() {
    need_hiprtc
    need llvm-objdump-19
    local format instruction
    while read -r format instruction; do
        build gfx942 "$format"
        llvm-objdump-19 -d kernel >listing
        expect_text listing "$instruction" global_load_dwordx4 ds_write_b128 ds_read_b128
        expect_no_text listing scratch_ flat_ ds_read2 ds_write2 global_store_short
    done <<'END'
fp8-row-fnuz v_mfma_f32_16x16x32_fp8_fp8
int8-row v_mfma_i32_16x16x32_i8
bf16 v_mfma_f32_16x16x16_bf16
fp16 v_mfma_f32_16x16x16_f16
END
}

test_sparse_amd_code_keeps_its_sums_in_place() {
    need_hiprtc
    need llvm-objdump-19
    local format instruction
    while read -r format instruction; do
        build gfx942 "$format" "" --sparse
        llvm-objdump-19 -d kernel >listing
        expect_text listing "$instruction" global_load_dwordx4 ds_write_b128 ds_read_b128
        expect_no_text listing scratch_ flat_ v_accvgpr global_store_short
    done <<'END'
fp8-row-fnuz v_smfmac_f32_16x16x64_fp8_fp8
int8-row v_smfmac_i32_16x16x64_i8
bf16 v_smfmac_f32_16x16x32_bf16
fp16 v_smfmac_f32_16x16x32_f16
END
}

run_tests
