// Leaves a view only the group's columns of the operands. They begin with a block of 128, so they keep
// their alignment and their scales. They may end within a k-block, as any K may.
DEVICE Params cut_k(Params params, Group group) {
    params.a.data += u64(group.k_begin) * ELEMENT_BYTES;
    params.b.data += u64(group.k_begin) * ELEMENT_BYTES;
GM_IF(GM_TILE_SCALED)
    params.a_block_scales.data += group.k_begin / 128 * params.a_block_scales.column_stride;
    params.b_block_scales.data += group.k_begin / 128 * params.b_block_scales.column_stride;
GM_END
    params.k = group.k_end - group.k_begin;
    return params;
}

