// ==== Groups: each is a GEMM of its own, on a view of the buffers ====

constexpr u32 GROUPS = GM_GROUPS;

struct Group {
    u32 index;
    u32 first_row, rows; // of D
    u32 k_begin, k_end;  // in elements
};

// The Params of that group alone: its rows count from 0, and end at m. Tensor maps and the columns of
// the operands stay those of all groups.
DEVICE Params params_of(Params params, Group group) {
    [[maybe_unused]] const u32 m = params.m, n = params.n;
GM_FOR_EACH(«GM_GROUP_VIEWS», «    params.$1.data += i64($2) * params.$3;»)
GM_FOR_EACH(«GM_GROUP_SCALARS», «    params.$1.stride = 0;»)
GM_IF(GM_RAGGED_GROUPS)
    params.m = group.rows;
GM_END
    return params;
}

