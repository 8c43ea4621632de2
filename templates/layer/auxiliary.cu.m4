// ==== Two small kernels that only a profiled layer needs ====

struct alignas(16) Eight {
    u16 values[8];
};

// Transposes bf16 for GEMMs that take only row-major operands. A block takes 128x128 and a thread
// 8x8, so nothing passes between threads. Rows are padded to 16 bytes.
KERNEL(256, 1) gemmill_transpose(const Params params) {
    const u32 rows = params.rows, cols = params.cols;
    const auto &from = params.from;
    const auto &to = params.to;
    const u32 across = ceil_div(cols, 128), thread = thread_index();
    const u32 top = block_index() / across * 128 + thread / 8 % 16 * 8;
    const u32 left = block_index() % across * 128 + thread / 128 * 64 + thread % 8 * 8;
    Eight held[8] = {};
#pragma unroll
    for (u32 i = 0; i < 8; i++)
        if (top + i < rows && left < cols)
            held[i] = load_global(reinterpret_cast<const Eight *>(from.data + (top + i) * from.row_stride + left));
#pragma unroll
    for (u32 j = 0; j < 8; j++) {
        Eight column;
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            column.values[i] = held[i].values[j];
        u16 *start = to.data + (left + j) * to.row_stride + top;
        if (left + j < cols && top + 8 <= rows) {
            store_global(reinterpret_cast<Eight *>(start), column);
        } else if (left + j < cols) {
#pragma unroll
            for (u32 i = 0; i < 8; i++)
                if (top + i < rows)
                    store_global(start + i, column.values[i]);
        }
    }
}

// What delayed scaling keeps for one tensor. Magnitudes are held as their bits, which order them
// with NaN above all.
struct DelayedScale {
    float scale;
    u32 amax;
    float largest;
    u32 history[GM_HISTORY];
};

// Ends a step: a thread adds its tensor's largest magnitude to the history, and sets the next scale.
KERNEL(64, 1) gemmill_rescale(const Params params) {
    if (thread_index() >= params.rows)
        return;
    DelayedScale *state = reinterpret_cast<DelayedScale *>(params.states) + thread_index();
    u32 history[GM_HISTORY] = {load_global(&state->amax)};
#pragma unroll
    for (u32 i = 1; i < GM_HISTORY; i++)
        history[i] = load_global(&state->history[i - 1]);
    u32 most = 0x2B8CBCCC; // 1e-12
#pragma unroll
    for (u32 i = 0; i < GM_HISTORY; i++) {
        store_global(&state->history[i], history[i]);
        most = max_u32(history[i], most);
    }
    float amax;
    memcpy(&amax, &most, sizeof amax);
    store_global(&state->scale, amax / load_global(&state->largest));
}
