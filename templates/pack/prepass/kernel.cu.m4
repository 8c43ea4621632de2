} // namespace prepass

// ==== Pre-pass: the grid goes through the rows of an MX matrix ====

KERNEL(prepass::THREADS, 1024 / prepass::THREADS) GM_PREPASS_KERNEL«»(const Params GM_ARGUMENT) {
GM_ENTER_GROUP
    const u32 rows = params.GM_PREPASS_ROWS, k = params.GM_PREPASS_K;
    const auto row_at = [&](u32 row) {
        const ScaleRow scales = ScaleRow::of(params.mx_scales, row, ceil_div(k, prepass::SCALE_K));
        return prepass::Row{params.mx_codes.data + row * params.mx_codes.row_stride, params.mx_scales, scales, k};
    };
    const auto &to = params.converted;
GM_IF(GM_DEPENDENT_LAUNCH && GM_PREPASS_PRECEDES_GEMM)
    release_next_kernel(); // the GEMM sets itself up meanwhile
GM_END
GM_AWAIT_PREVIOUS_KERNEL
GM_IF(GM_PREPASS_FOLDS)
    // A block folds a whole row.
    const auto &to_scales = params.converted_scales;
#pragma unroll 1
    for (u32 row = GM_BLOCK_INDEX; row < rows; row += GM_BLOCK_COUNT)
        prepass::fold(to.data + row * to.row_stride, to_scales.data + row * to_scales.stride, row_at(row));
GM_ELSE
    // A block dequantizes one round of a row.
    const u32 rounds = ceil_div(k, prepass::ROUND_K);
#pragma unroll 1
    for (u32 index = block_index(); index < rows * rounds; index += block_count()) {
        const u32 row = index / rounds;
        prepass::dequantize(to.data + row * to.row_stride, row_at(row), index % rounds * prepass::ROUND_K);
    }
GM_END
}
