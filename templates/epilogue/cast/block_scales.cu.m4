// ==== Cast: results leave as codes, with the bits that a cast of the stored results would give ====

// The bits of a magnitude order as integers do, with NaN on top. What lies past D's edge does not count.
DEVICE u32 magnitude_at(float x, Position at) {
    const u32 cols = d_cols(at.params);
    return cols % BLOCK == 0 || at.col < cols ? bits_of(absolute(x)) : 0;
}

// Rounding keeps the order, so only the largest magnitude is rounded.
DEVICE Scale block_scale_for(u32 amax) { return Rule::scale_for(bits_of(widen(narrow(float_of(amax))))); }

// `at` is the first element of the block.
DEVICE void store_block_scale(Scale scale, Position at) {
    const StridedMatrix<ScaleCode> scales = at.params.d_scale;
    if (at.is_inside())
        store_global(scales.data + at.row * scales.row_stride + at.col / BLOCK * scales.column_stride, scale.code);
}

