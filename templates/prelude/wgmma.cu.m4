m4_dnl The primitives of the tensor cores, for the pair of types that a kernel uses. Its mma has an overload for
m4_dnl each number of columns in GM_MMA_WIDTHS.
m4_define(«GM_MMA_VALUES», «m4_eval(GM_MMA_N / 2)»)m4_define(«GM_MMA_SHAPE», «m64n«»GM_MMA_N«»k«»GM_MMA_K»)m4_dnl
m4_define(«GM_OPERAND», «%$1»)m4_dnl
m4_define(«GM_LATER_OPERAND», «%m4_eval(GM_MMA_VALUES + $1)»)m4_dnl
m4_define(«GM_ACCUMULATOR», «"+GM_MMA_CONSTRAINT"(d[$1])»)m4_dnl
// What the tensor cores accumulate in.
using MmaAccumulator = GM_MMA_TYPE;

// Describes an operand in shared memory: rows of 64 or 128 bytes along K, swizzled as TMA leaves them.
// Adding n to a descriptor moves it 16 n bytes on.
template <u32 ROW_BYTES = 128> DEVICE u64 mma_descriptor(Shared address) {
    constexpr u64 SWIZZLE = 128 / ROW_BYTES, EIGHT_ROWS = 8 * ROW_BYTES;
    return SWIZZLE << 62 | EIGHT_ROWS / 16 << 32 | address % (1 << 18) / 16;
}

// Comes before a warpgroup's first mma, and after any other use of the accumulators.
DEVICE void mma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

GM_IF(GM_DEQUANTIZES)
// A warpgroup starts d = x y^T, plus d if ADD, over 32 bytes of K. x has 64 rows. Lane l of warp w holds
//   in x[i], word 4 (i / 2) + l % 4 of row 16 w + l / 4 + 8 (i % 2);
//   in d[i], row 16 w + l / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (l % 4) + i % 2.
GM_FOR_EACH(«GM_MMA_WIDTHS», «m4_define(«GM_MMA_N», $1)m4_dnl
template <bool ADD> DEVICE void mma(MmaAccumulator (&d)[GM_MMA_VALUES], const u32 (&x)[4], u64 y) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.GM_MMA_SHAPE.f32.m4_ifelse(GM_MMA_IS_FP8, 1, e4m3, GM_Y_PTX).GM_Y_PTX "
        "{GM_LIST(GM_MMA_VALUES, «GM_OPERAND», 12, « "
        "»)}, "
        "{GM_LIST(4, «GM_LATER_OPERAND», 4)}, GM_LATER_OPERAND(4), GM_LATER_OPERAND(5), 1, 1«»m4_ifelse(GM_MMA_IS_FP8, 0, «, 0»);"
        : GM_LIST(GM_MMA_VALUES, «GM_ACCUMULATOR», 6, «
          »)
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "l"(y), "n"(int(ADD)));
}»)
GM_END
GM_IF(GM_SPARSE)
// A warpgroup starts d = x y^T, plus d if ADD, over 64 bytes of y and the 32 that x keeps. x has 64
// rows. Lane l of warp w holds, in d[i], row 16 w + l / 4 + 8 (i / 2 % 2) and column
// 8 (i / 4) + 2 (l % 4) + i % 2. Its `indices` have a nibble for each four of K, lowest first:
GM_IF(GM_MMA_K == 64)
// those of row 16 w + l / 4 + 8 (l % 2), from column 32 (l / 2 % 2) on. SELECTOR is 0.
GM_ELSE
// those of row 16 w + l / 4 from column 16 (l % 2) on, and then of the row 8 below. Only the lanes
// with l / 2 % 2 = SELECTOR count.
GM_END
GM_FOR_EACH(«GM_MMA_WIDTHS», «m4_define(«GM_MMA_N», $1)m4_dnl
template <bool ADD, int SELECTOR> DEVICE void mma(MmaAccumulator (&d)[GM_MMA_VALUES], u64 x, u64 y, u32 indices) {
    asm volatile(
        "wgmma.mma_async.sp.sync.aligned.GM_MMA_SHAPE.GM_MMA_PTX.GM_X_PTX.GM_Y_PTX "
        "{GM_LIST(GM_MMA_VALUES, «GM_OPERAND», 12, « "
        "»)}, "
        "GM_LIST(5, «GM_LATER_OPERAND», 5)GM_MMA_TAIL;"
        : GM_LIST(GM_MMA_VALUES, «GM_ACCUMULATOR», 6, «
          »)
        : "l"(x), "l"(y), "r"(indices), "n"(SELECTOR), "n"(int(ADD)));
}»)
GM_END
GM_IF(!GM_DEQUANTIZES && !GM_SPARSE)
// A warpgroup starts d = x y^T, plus d if ADD, over 32 bytes of K. x has 64 rows. Lane l of warp w
// holds, in d[i], row 16 w + l / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (l % 4) + i % 2.
GM_FOR_EACH(«GM_MMA_WIDTHS», «m4_define(«GM_MMA_N», $1)m4_dnl
template <bool ADD> DEVICE void mma(MmaAccumulator (&d)[GM_MMA_VALUES], u64 x, u64 y) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.GM_MMA_SHAPE.GM_MMA_PTX.GM_X_PTX.GM_Y_PTX "
        "{GM_LIST(GM_MMA_VALUES, «GM_OPERAND», 12, « "
        "»)}, "
        "GM_LIST(3, «GM_LATER_OPERAND», 3)GM_MMA_TAIL;"
        : GM_LIST(GM_MMA_VALUES, «GM_ACCUMULATOR», 6, «
          »)
        : "l"(x), "l"(y), "n"(int(ADD)));
}»)
GM_END

// Closes a group of mmas.
DEVICE void mma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until all but the last PENDING groups are done.
template <int PENDING> DEVICE void mma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of the accumulators across this point.
template <int COUNT> DEVICE void mma_pin(MmaAccumulator (&d)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : GM_ACCUMULATOR(i) :: "memory");
}

GM_IF(GM_DEQUANTIZES)
// The same for a first operand, which must be ready before mma_fence.
DEVICE void mma_pin(u32 (&x)[4]) {
    asm volatile("" : "+r"(x[0]), "+r"(x[1]), "+r"(x[2]), "+r"(x[3]) :: "memory");
}

GM_END
GM_IF(GM_SPARSE)
// The same for indices, which must be ready before mma_fence.
DEVICE void mma_pin(u32 &indices) { asm volatile("" : "+r"(indices) :: "memory"); }

GM_END
