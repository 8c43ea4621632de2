// ==== Quantizer: columnwise one scale for each group, and rowwise one for all their rows ====

// No tile writes the scale of what is empty, so every scale starts as that.
KERNEL(THREADS, 1) gemmill_cast_clear(const Params all) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_GROUP
    if (thread_index() != 0)
        return;
    store_global(params.amax, 0u);
    store_global(params.qt_scale.data, Rule::scale_for(0).code);
GM_IF(GM_BOTH)
    if (block_index() == 0) {
        store_global(params.row_amax, 0u);
        store_global(params.tensor_scale, tensor_scale_for(0));
    }
GM_END
}

DEVICE void record_tile_amax(const Params &params, const Fragment &fragment, Coord) {
    const u32 amax = amax_of_area<TILE_ROWS, TILE_COLS>(fragment);
    if (thread_index() != 0)
        return;
    record_amax(params.amax, amax);
GM_IF(GM_BOTH)
    record_amax(params.row_amax, amax);
GM_END
}

struct Quantizer {
    Scale of_group;
GM_IF(GM_BOTH)
    Scale of_all;
GM_END

    DEVICE Quantizer(const Params &params) {
        of_group = Rule::scale_for(load_global(params.amax));
GM_IF(GM_BOTH)
        of_all = Rule::scale_for(load_global(params.row_amax));
        if (block_index() == 0 && thread_index() == 0)
            store_global(params.tensor_scale, float_of(of_all.code));
GM_END
    }

    template <class O> DEVICE void quantize(const Params &params, const Fragment &fragment, Coord at, Scale scale) const {
#pragma unroll
        for (u32 line = 0; line < O::LINES; line++)
            store_codes<O>(params, fragment, at, line, scale);
    }

    DEVICE void run(const Params &params, const Fragment &fragment, Coord at) const {
GM_IF(GM_BOTH)
        quantize<Rowwise>(params, fragment, at, of_all);
GM_END
        quantize<Columnwise>(params, fragment, at, of_group);
        if (at.row == 0 && at.col == 0)
            store_global(params.qt_scale.data, of_group.code);
    }
};

