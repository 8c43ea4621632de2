struct Source : Passes {
    // Y's passes fetch its kept values and then their indices. In one of them, threads may differ.
    DEVICE bool has_indices(u32 pass) const {
        return pass >= X_PASSES && top(pass) + PASS_ROWS > KEPT_ROWS && top(pass) + row >= KEPT_ROWS;
    }

    // What a k-block takes of the row that this thread's chunk comes from, and where in that the chunk lies.
    DEVICE u32 row_bytes(u32 pass) const {
        return pass < X_PASSES ? ROW_BYTES : has_indices(pass) ? INDEX_ROW_BYTES : KEPT_BYTES;
    }
    DEVICE u32 offset(u32 pass) const { return (row * ROW_BYTES + byte) & (row_bytes(pass) - 1); }

    // The last index row is padded with valid indices.
    DEVICE const u8 *index_row_start(u32 index, Work work) const {
        return params.b_indices.data + min_u32(index, (work.col_end - 1) / 16) * params.b_indices.row_stride;
    }

    DEVICE void seek(Work work) {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            const u32 slot = top(pass) + row;
            if (pass < X_PASSES)
                chunks[pass] = row_start(params.a, work.row + slot, work.row_end, TILE_ROWS) + byte;
            else if (has_indices(pass))
                chunks[pass] =
GM_IF(GM_HALVES == 2)
                    index_row_start(gate_or_up_row(work, (slot - KEPT_ROWS) / INDEX_STAGE_ROWS * 16) / 16, work) + offset(pass);
GM_ELSE
                    index_row_start(work.col / 16 + (slot - KEPT_ROWS) / INDEX_STAGE_ROWS, work) + offset(pass);
GM_END
            else
                chunks[pass] = row_start(params.b, GM_Y_ROW(dealt_col(kept_slot(slot, byte))), work.col_end, TILE_COLS) +
                               offset(pass);
GM_IF(GM_SPLITS > 1)
            chunks[pass] += skipped(work) * row_bytes(pass);
GM_END
        }
    }

    DEVICE const u8 *take(u32 pass) {
        chunks[pass] += row_bytes(pass);
        return chunks[pass] - row_bytes(pass);
    }
GM_IF(GM_RESIDUE)

    // How many bytes of this thread's chunk, from `from` on, the residue has.
    DEVICE u32 present(u32 pass, u32 from, u32 most) const {
        const u32 end = pass < X_PASSES ? residue_bytes() : ceil_div(params.k % TILE_K, 4) * 2 * ELEMENT_BYTES;
        const u32 start = offset(pass) + from;
        return has_indices(pass) ? most : end > start ? min_u32(end - start, most) : 0;
    }

    // Good until the first `take`. Zeros are not valid indices, so an index tile that is past K is replaced
    // by the residue's first.
    DEVICE const u8 *residue_chunk(u32 pass) const {
        const u32 index_tile = offset(pass) / INDEX_TILE_BYTES;
        const bool past_k = has_indices(pass) && index_tile * INDEX_TILE_K >= params.k % TILE_K;
        return chunks[pass] + u64(params.k / TILE_K) * row_bytes(pass) - (past_k ? index_tile * INDEX_TILE_BYTES : 0);
    }
GM_END
};

