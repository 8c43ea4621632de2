m4_dnl The user's text never passes through m4. gen/core/source.c puts its function in place of USER_FUNCTION.
#ifndef INFINITY
#define INFINITY float_of(0x7f800000)
#endif

#ifdef __CUDACC__
// CUDA's own are ambiguous for max(x, 0).
__device__ inline float max(float a, int b) { return fmaxf(a, b); }
__device__ inline float max(int a, float b) { return fmaxf(a, b); }
__device__ inline float min(float a, int b) { return fminf(a, b); }
__device__ inline float min(int a, float b) { return fminf(a, b); }
#endif

GM_IF(GM_BATCH_INVARIANT && GM_CUDA)
// Compile with --fmad=false. Otherwise the compiler chooses which products to fuse with a sum, and may
// choose differently for each element.
GM_END
GM_IF(GM_BATCH_INVARIANT && !GM_CUDA)
// The compiler must not choose which products to fuse with a sum: it may choose differently for each element.
#pragma clang fp contract(off)
GM_END
USER_FUNCTION

// A position outside D takes the nearest one inside, so that no load needs a branch.
DEVICE float apply_expression(float x, Position at) {
    const Params &params = at.params;
    const u32 row = min_u32(at.row, params.m - 1), col = min_u32(at.col, d_cols(params) - 1);
GM_FOR_EACH(«GM_EXPRESSION_ARGS», «    const float $1 = load_global(params.$1$2);»)
    // x is rounded here, as in a kernel that passes it through memory. Or its last product could fuse with a sum.
    x = m4_ifelse(GM_CUDA, 1, «add_unfused(x, -0.0f)», opaque(x));
    return expression(x, row, col«»GM_EXPRESSION_ARG_NAMES);
}

