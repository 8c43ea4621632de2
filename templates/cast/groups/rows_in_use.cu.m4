// ==== Rows in use: x ends where its last group does, and the blocks that are left over return ====

DEVICE Params rows_in_use(Params params) {
    params.rows = end_of_groups(params, GM_GROUPS);
    return params;
}

m4_define(«GM_ARGUMENT», «all»)m4_dnl
m4_define(«GM_ENTER_GROUP», «    const Params params = rows_in_use(all);»)m4_dnl
m4_define(«GM_ENTER_TILE», «GM_ENTER_GROUP
    if (const Coord tiles = count_tiles(extents_of(params)); block_index() >= tiles.row * tiles.col)
        return;»)m4_dnl
