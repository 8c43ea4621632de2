struct Source : Passes {
    DEVICE void seek(Work work) {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            const u32 slot = top(pass) + row;
            if (pass < X_PASSES)
                chunks[pass] = row_start(params.a, work.row + slot, work.row_end, TILE_ROWS) + byte;
            else
                chunks[pass] = row_start(params.b, GM_Y_ROW(dealt_col(slot)), work.col_end, TILE_COLS) + byte;
GM_IF(GM_SPLITS > 1)
            chunks[pass] += skipped(work) * ROW_BYTES;
GM_END
        }
    }

    DEVICE const u8 *take(u32 pass) {
        chunks[pass] += ROW_BYTES;
        return chunks[pass] - ROW_BYTES;
    }
GM_IF(GM_RESIDUE)

    // Where this thread's chunk lies in its row.
    DEVICE u32 offset(u32) const { return byte; }

    // How many of that chunk's bytes, from `from` on, the residue has.
    DEVICE u32 present(u32, u32 from, u32 most) const {
        return residue_bytes() > byte + from ? min_u32(residue_bytes() - (byte + from), most) : 0;
    }

    // Good until the first `take`.
    DEVICE const u8 *residue_chunk(u32 pass) const { return chunks[pass] + u64(params.k / TILE_K) * ROW_BYTES; }
GM_END
};

