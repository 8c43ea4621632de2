// ==== Scale tiles: the scales of packed weights travel through the pipeline with their codes ====

// A tile has the scales of a warp's 16 rows over 128 of K, in TILE_GROUPS groups; or one for all of K.
constexpr u32 GROUP_K = m4_ifelse(GM_X_SCALE_K, 0, 128, GM_X_SCALE_K), TILE_GROUPS = GM_TILE_GROUPS;
constexpr u32 SCALE_TILE_BYTES = GM_SCALE_TILE_BYTES;
constexpr bool SCALES_VARY = m4_ifelse(GM_X_SCALE_K, 0, false, true);

// A stage has a strip of tiles for every 16 rows. A k-block of 64 uses half of its tile.
constexpr u32 STRIPS = TILE_ROWS / 16, STRIP_BYTES = GM_STRIP_BYTES;

DEVICE Shared scale_strip(Pipeline pipeline, u32 strip) {
    return SHARED(scale_tiles) + (pipeline.stage * STRIPS + strip) * STRIP_BYTES;
}

// Where a strip begins in global memory. Past the last row it repeats the last strip.
DEVICE const u8 *strip_source(const Params &params, Work work, u32 strip) {
    const u32 row = min_u32(GM_X_ROW(work.row, 16 * strip), work.row_end - 1);
    return params.b_scale_tiles.data + row / 16 * params.b_scale_tiles.row_stride;
}

DEVICE u32 strip_offset(u32 k_block) { return SCALES_VARY ? k_block * TILE_K / 128 * SCALE_TILE_BYTES : 0; }

DEVICE u32 strip_end(const Params &params) { return (SCALES_VARY ? ceil_div(params.k, 128) : 1) * SCALE_TILE_BYTES; }

// A lane's part in copying them: LANES lanes share a strip, and take 16 bytes at a time.
struct ScaleTileSource {
    static constexpr u32 LANES = 32 / STRIPS;
    const u8 *strip;
    u32 end;

    DEVICE ScaleTileSource(const Params &params, Work work, u32 lane)
        : strip(strip_source(params, work, lane / LANES)), end(strip_end(params)) {}

    DEVICE void copy(Pipeline pipeline, u32 k_block, u32 lane) const {
        const u32 first = lane % LANES * 16, offset = strip_offset(k_block) + first;
        const Shared to = scale_strip(pipeline, lane / LANES) + first;
#pragma unroll 4
        for (u32 i = 0; i < STRIP_BYTES; i += LANES * 16)
            copy_chunk(to + i, strip + offset + i, offset + i < end, lane < STRIPS * LANES && first + i < STRIP_BYTES);
    }
};
GM_APPEND(«GM_STAGE_SCALE_SOURCES», «ScaleTileSource, scale_tiles»)

// A small GEMM would begin by waiting for its first scales, so a thread for each strip has the L2 fetch them.
DEVICE void prefetch_scale_tiles(const Params &params, Work work) {
    const u32 first = strip_offset(work.k_begin), end = strip_end(params);
    if (thread_index() < STRIPS && first < end)
        prefetch_bulk(strip_source(params, work, thread_index()) + first, min_u32(STAGES * STRIP_BYTES, end - first));
}
GM_APPEND(«GM_CONSUMER_PREFETCHES», prefetch_scale_tiles(params, scheduler.work()))

// A span is the part of a k-block that lies under one tile.
constexpr u32 SPAN_K = TILE_K < 128 ? TILE_K : 128, SPAN_GROUPS = SPAN_K > GROUP_K ? SPAN_K / GROUP_K : 1;

// A lane's entries in that tile. Each has one group's scales of the lane's two rows.
struct Span {
    Shared tile;
    u32 entry; // the first

    DEVICE Span(Pipeline pipeline, u32 k_block, u32 first_k, u32 m, Place place)
        : tile(scale_strip(pipeline, place.warp_row(m) / 16) + SCALES_VARY * (first_k / 128) * SCALE_TILE_BYTES),
          entry(place.lane / 4 * TILE_GROUPS + k_block * TILE_K % 128 / GROUP_K) {}
};

