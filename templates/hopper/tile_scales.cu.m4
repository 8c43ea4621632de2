// ==== Tile scales: each atom has its own, and they travel through the pipeline with it ====

// One scale covers X_SCALE_ROWS rows of X. The pipeline has an entry for every X_GRAIN rows of a tile, which
// never straddle two blocks. Likewise for Y. Weights may have no such scales, and then 0 rows.
constexpr u32 X_SCALE_ROWS = GM_X_SCALE_ROWS, X_GRAIN = GM_X_GRAIN;
constexpr u32 Y_SCALE_ROWS = GM_Y_SCALE_ROWS, Y_GRAIN = GM_Y_GRAIN;
constexpr u32 X_ENTRIES = TILE_ROWS / X_GRAIN, Y_ENTRIES = TILE_COLS / Y_GRAIN;

DEVICE Shared x_entries(Pipeline pipeline, u32 atom) {
    return SHARED(tile_scales) + 4 * (pipeline.stage * Y_ATOMS + atom) * (X_ENTRIES + Y_ENTRIES);
}

DEVICE Shared y_entries(Pipeline pipeline, u32 atom) { return x_entries(pipeline, atom) + 4 * X_ENTRIES; }

// A lane's part in copying one operand's entries: every 32nd. It goes word by word rather than by TMA,
// so that scales may have any strides and alignment. Rows past the edge get zeros.
template <u32 ENTRIES, u32 GRAIN, u32 SCALE_ROWS> struct EntrySource {
    static_assert(ENTRIES <= 32 || SCALE_ROWS == 1);
    StridedMatrix<const float> next; // starts at the lane's first entry of the next atom
    u32 rows_left;

    DEVICE EntrySource(StridedMatrix<const float> scales, u32 tile_origin, u32 extent, u32 column, u32 lane)
        : next(scales) {
        const u32 row = tile_origin + lane * GRAIN;
        next.data += row / SCALE_ROWS * scales.row_stride + column * scales.column_stride;
        rows_left = extent - min_u32(row, extent);
    }

    DEVICE void copy(Shared to, bool within_k, u32 lane) {
        const float *from = next.data;
#pragma unroll
        for (u32 entry = 0; entry < ENTRIES; entry += 32, from += 32 * next.row_stride)
            copy_word(to + 4 * (entry + lane), from, within_k && entry < rows_left,
                      entry + 32 <= ENTRIES || entry + lane < ENTRIES);
        next.data += next.column_stride;
    }
};

// The same for the two halves of a gated tile, whose blocks of scales need not line up.
template <u32 ENTRIES, u32 GRAIN, u32 SCALE_ROWS> struct GatedEntrySource {
    StridedMatrix<const float> next; // starts at the next atom's column
    u32 origin, end;

    DEVICE GatedEntrySource(StridedMatrix<const float> scales, u32 tile_origin, u32 extent, u32 column, u32)
        : next(scales), origin(tile_origin), end(extent) {
        next.data += column * scales.column_stride;
    }

    DEVICE void copy(Shared to, bool within_k, u32 lane) {
#pragma unroll 1
        for (u32 entry = lane; entry < ENTRIES; entry += 32) {
            const u32 row = gated_row(origin, entry * GRAIN);
            copy_word(to + 4 * entry, next.data + row / SCALE_ROWS * next.row_stride, within_k && row < end);
        }
        next.data += next.column_stride;
    }
};

m4_dnl GM_SCALED_SIDES lists the operands that have tile scales: X or Y, the same in lower case, their axis, and their source.
struct TileScaleSource {
GM_FOR_EACH(«GM_SCALED_SIDES», «    $4<$1_ENTRIES, $1_GRAIN, $1_SCALE_ROWS> $2_source;»)
    const Params &params;

    DEVICE TileScaleSource(const Params &params, Work work, u32 lane) :
GM_FOR_EACH(«GM_SCALED_SIDES», «        $2_source(params.GM_$1_NAME«»_block_scales, work.$3, work.$3_end, work.k_begin * Y_ATOMS, lane),»)
        params(params) {}

    DEVICE void copy(Pipeline pipeline, u32 k_block, u32 lane) {
#pragma unroll 1
        for (u32 atom = 0; atom < Y_ATOMS; atom++) {
            const bool within_k = atom == 0 || k_block * TILE_K + atom * 128 < params.k;
GM_FOR_EACH(«GM_SCALED_SIDES», «            $2_source.copy($2_entries(pipeline, atom), within_k, lane);»)
        }
    }
};
GM_APPEND(«GM_STAGE_SCALE_SOURCES», «TileScaleSource, tile_scales»)

// The scales of a thread's values in COLS columns of one MMA tile. Repeated entries share a register.
template <u32 COLS> struct AtomScales {
    float x[2], y[COLS / 4];

    DEVICE void load(Pipeline pipeline, u32 atom, u32 m, u32 col, Place place) {
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
            const u32 row = place.warp_row(m) + (X_GRAIN == 1 ? place.value_row(2 * i) : 0);
            x[i] = X_SCALE_ROWS ? load_shared<float>(x_entries(pipeline, atom) + 4 * (row / X_GRAIN)) : 1;
        }
#pragma unroll
        for (u32 i = 0; i < COLS / 4; i++) {
            const u32 within = Y_GRAIN == 1 ? place.value_col(i / 2 * 4 + i % 2) : i / 2 * 8;
            y[i] = Y_SCALE_ROWS ? load_shared<float>(y_entries(pipeline, atom) + 4 * ((col + within) / Y_GRAIN)) : 1;
        }
    }

    DEVICE float of_value(u32 i) const { return x[i / 2 % 2] * y[i / 4 * 2 + i % 2]; }
};

