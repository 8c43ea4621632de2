// ==== Row sums: the gradients of the rows' weights ====

// A weight's gradient is a sum along its row. In the step that reads x first, each warp across the gate's columns
// writes its part of that to the workspace. A last kernel adds the parts in order, so no atomics are needed.
constexpr u32 WARP_COLS = FRAGMENT_COLS * LANES_ACROSS;

DEVICE u32 count_row_parts(const Params &params) {
    const u32 parts = ceil_div(params.cols / 2, WARP_COLS);
    return m4_ifelse(GM_WHOLE_ROWS, 1, «min_u32(parts, WARPS_ACROSS)», parts);
}

DEVICE float *row_part(const Params &params, u32 part) { return params.row_parts.data + part * params.row_parts.row_stride; }

// What one thread adds to the gradients of its rows' weights.
struct RowSums {
    float rows[FRAGMENT_ROWS] = {};

    // The whole warp must call it. Each lane ends up with another row, so that the stores fill their sectors.
    DEVICE void store(const Params &params, Coord at) {
        const u32 part = at.col / WARP_COLS, lane = thread_index() % LANES_ACROSS;
        if (part >= count_row_parts(params))
            return;
#pragma unroll
        for (u32 apart = 1; apart < LANES_ACROSS; apart *= 2)
#pragma unroll
            for (float &sum : rows)
                sum += float_of(lane_xor(bits_of(sum), apart));
#pragma unroll
        for (u32 first = 0; first < FRAGMENT_ROWS; first += LANES_ACROSS) {
            float own = rows[first];
#pragma unroll
            for (u32 i = 1; i < LANES_ACROSS && first + i < FRAGMENT_ROWS; i++)
                own = lane == i ? rows[first + i] : own;
            if (const u32 row = first + lane; row < FRAGMENT_ROWS && has_line<Rowwise>(at.row + row, extents_of(params)))
                store_global(row_part(params, part) + at.row + row, own);
        }
    }
};

m4_define(«GM_FIRST_LOAD», «load_values_and_sum»)m4_dnl
m4_define(«GM_CASTING_LOAD», m4_ifelse(GM_MEASURES_FIRST, 1, «load_values», «load_values_and_sum»))m4_dnl
m4_define(«GM_BEGIN_SUMS», «        RowSums sums;»)m4_dnl
m4_define(«GM_STORE_SUMS», «        sums.store(params, at);»)m4_dnl
m4_define(«GM_AND_SUMS», ««, sums»»)m4_dnl
