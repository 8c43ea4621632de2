/* Instructions on one thread's registers. */
#include <math.h>
#include <string.h>

#include "harness/emulator/instruction.h"
#include "harness/emulator/memory.h"
#include "reference/element.h"

/* shared_base is the emulator's own. */
static const char *const special_names[] = {"tid.x",    "ntid.x",          "laneid",     "ctaid.x",
                                            "nctaid.x", "cluster_ctarank", "shared_base"};

int gm_special_find(const char *name) {
    for (size_t i = 0; i < GM_COUNT(special_names); i++)
        if (strcmp(special_names[i], name) == 0)
            return (int)i;
    return -1;
}

uint32_t gm_special_value(const gm_thread *thread, int index) {
    const gm_block *block = thread->block;
    const uint32_t values[GM_COUNT(special_names)] = {(uint32_t)thread->index,
                                                      (uint32_t)thread->machine->block_threads,
                                                      (uint32_t)thread->lane,
                                                      block->index,
                                                      thread->machine->launch->blocks,
                                                      block->rank,
                                                      block->rank << GM_RANK_SHIFT |
                                                          GM_SHARED_START};
    return values[index];
}

/* Either side may be a list of equal parts, lowest first. */
static void move(gm_thread *thread) {
    const int bits = gm_opcode_has(thread, "64") ? 64 : gm_opcode_has(thread, "32") ? 32 : 16;
    uint64_t value = 0;
    for (int i = 0, parts = gm_term_count(thread, 1); i < parts; i++)
        value |= (gm_get(thread, 1, i) & UINT64_MAX >> (64 - bits / parts)) << (i * bits / parts);
    for (int i = 0, parts = gm_term_count(thread, 0); i < parts; i++)
        gm_put(thread, 0, i, value >> (i * bits / parts) & UINT64_MAX >> (64 - bits / parts));
}

static void select_by_predicate(gm_thread *thread) {
    gm_put(thread, 0, 0, gm_get(thread, gm_get(thread, 3, 0) ? 1 : 2, 0));
}

static void compare(gm_thread *thread) {
    const bool equal = gm_get32(thread, 1, 0) == gm_get32(thread, 2, 0);
    gm_put(thread, 0, 0, equal == gm_opcode_has(thread, ".eq"));
}

/* Between floating-point types. A pair is made of two sources, high half first, or of a pair. */
static void convert(gm_thread *thread) {
    int count;
    int source_count;
    const gm_element *to = gm_opcode_element(thread, 1, &count);
    const gm_element *from = gm_opcode_element(thread, 0, &source_count);
    uint64_t result = 0;
    for (int i = 0; i < count; i++) {
        const uint64_t source = source_count == 2 ? gm_get(thread, 1, 0) >> (8 * from->bytes * i)
                                                  : gm_get(thread, count - i, 0);
        uint32_t code =
            gm_encode(to, gm_decode(from, (uint32_t)source & UINT32_MAX >> (32 - 8 * from->bytes)));
        if (gm_opcode_has(thread, ".satfinite") && isinf(gm_decode(to, code)))
            code--;
        result |= (uint64_t)code << (8 * to->bytes * i);
    }
    gm_put(thread, 0, 0, result);
}

static float flushed(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

/* Closer than a GPU's, whose last bits differ from one make to another. */
static void approximate(gm_thread *thread) {
    const float value = flushed(gm_float_of(gm_get32(thread, 1, 0)));
    const float result = gm_opcode_has(thread, "ex2")   ? exp2f(value)
                         : gm_opcode_has(thread, "rcp") ? 1 / value
                                                        : 1 / sqrtf(value);
    gm_put(thread, 0, 0, gm_bits_of(flushed(result)));
}

static double half_of(const gm_thread *thread, int field, int half) {
    return gm_decode(gm_opcode_element(thread, 0, NULL),
                     gm_get32(thread, field, 0) >> 16 * half & 0xFFFF);
}

static void combine_pairs(gm_thread *thread, double (*combine)(double, double)) {
    uint32_t result = 0;
    for (int half = 0; half < 2; half++)
        result |= gm_encode(gm_opcode_element(thread, 0, NULL),
                            combine(half_of(thread, 1, half), half_of(thread, 2, half)))
                  << 16 * half;
    gm_put(thread, 0, 0, result);
}

static double product_of(double a, double b) {
    return a * b;
}

static void multiply_pairs(gm_thread *thread) {
    combine_pairs(thread, product_of);
}

static double difference_of(double a, double b) {
    return a - b;
}

static void subtract_pairs(gm_thread *thread) {
    combine_pairs(thread, difference_of);
}

/* As max.NaN.xorsign.abs has it. */
static double larger_of(double a, double b) {
    return isnan(a) || isnan(b) ? NAN
                                : copysign(fmax(fabs(a), fabs(b)), copysign(1, a) * copysign(1, b));
}

static void compare_pairs(gm_thread *thread) {
    combine_pairs(thread, larger_of);
}

static void min_pairs(gm_thread *thread) {
    combine_pairs(thread, fmin);
}

static void min_integers(gm_thread *thread) {
    const uint32_t a = gm_get32(thread, 1, 0);
    const uint32_t b = gm_get32(thread, 2, 0);
    gm_put(thread, 0, 0,
           (uint64_t)(gm_min(a >> 16, b >> 16) << 16 | gm_min(a & 0xFFFF, b & 0xFFFF)));
}

static void multiply_add_pairs(gm_thread *thread) {
    uint32_t result = 0;
    for (int half = 0; half < 2; half++)
        result |= gm_encode(gm_opcode_element(thread, 0, NULL),
                            half_of(thread, 1, half) * half_of(thread, 2, half) +
                                half_of(thread, 3, half))
                  << 16 * half;
    gm_put(thread, 0, 0, result);
}

/* Each nibble of the selector picks a byte or, with its top bit, that byte's sign. */
static void permute_bytes(gm_thread *thread) {
    const uint64_t bytes = gm_get32(thread, 1, 0) | (uint64_t)gm_get32(thread, 2, 0) << 32;
    uint32_t result = 0;
    for (int i = 0; i < 4; i++) {
        const uint32_t selector = gm_get32(thread, 3, 0) >> 4 * i;
        const uint32_t byte = bytes >> 8 * (selector & 7) & 0xFF;
        result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    gm_put(thread, 0, 0, result);
}

/* The last operand is the truth table. */
static void combine_bits(gm_thread *thread) {
    uint32_t result = 0;
    for (int row = 0; row < 8; row++) {
        uint32_t matches = gm_get32(thread, 4, 0) >> row & 1 ? UINT32_MAX : 0;
        for (int i = 0; i < 3; i++)
            matches &= row >> i & 1 ? gm_get32(thread, 3 - i, 0) : ~gm_get32(thread, 3 - i, 0);
        result |= matches;
    }
    gm_put(thread, 0, 0, result);
}

/* Threads take turns, so this is atomic. */
static void raise_global(gm_thread *thread) {
    uint32_t value;
    gm_global_read(thread, gm_get(thread, 0, 0), &value, sizeof value, sizeof value);
    value = (uint32_t)gm_max(value, gm_get32(thread, 1, 0));
    gm_global_write(thread, gm_get(thread, 0, 0), &value, sizeof value, sizeof value);
}

static void lower_global(gm_thread *thread) {
    uint64_t value;
    gm_global_read(thread, gm_get(thread, 0, 0), &value, sizeof value, sizeof value);
    value = gm_get(thread, 1, 0) < value ? gm_get(thread, 1, 0) : value;
    gm_global_write(thread, gm_get(thread, 0, 0), &value, sizeof value, sizeof value);
}

static void map_to_block(gm_thread *thread) {
    const uint32_t rank = gm_get32(thread, 2, 0);
    if (rank >= (uint32_t)thread->machine->block_count)
        gm_fault(thread, "names rank %u of a cluster of %d", rank, thread->machine->block_count);
    gm_put(thread, 0, 0, rank << GM_RANK_SHIFT | gm_get32(thread, 1, 0) % (1 << GM_RANK_SHIFT));
}

const gm_model gm_scalar_models[] = {
    {"mov.[bsuf]@(16|32|64)", GM_EACH_THREAD, move},
    {"selp.[bsuf]@(16|32|64)", GM_EACH_THREAD, select_by_predicate},
    {"setp.@(eq|ne).[bsu]32", GM_EACH_THREAD, compare},
    {"cvt?(.rn)?(.satfinite).@(f32|?(b)f16|e4m3|e5m2)?(x2).@(f32|?(b)f16|e4m3|e5m2)?(x2)",
     GM_EACH_THREAD, convert},
    {"@(ex2|rcp|rsqrt).approx.ftz.f32", GM_EACH_THREAD, approximate},
    {"mul?(.rn).?(b)f16x2", GM_EACH_THREAD, multiply_pairs},
    {"max.NaN.xorsign.abs.?(b)f16x2", GM_EACH_THREAD, compare_pairs},
    {"min.?(b)f16x2", GM_EACH_THREAD, min_pairs},
    {"min.u16x2", GM_EACH_THREAD, min_integers},
    {"fma.rn.?(b)f16x2", GM_EACH_THREAD, multiply_add_pairs},
    {"lop3.b32", GM_EACH_THREAD, combine_bits},
    {"sub?(.rn).?(b)f16x2", GM_EACH_THREAD, subtract_pairs},
    {"prmt.b32", GM_EACH_THREAD, permute_bytes},
    {"red.global.max.u32", GM_EACH_THREAD, raise_global},
    {"red.global.min.u64", GM_EACH_THREAD, lower_global},
    {"mapa.shared::cluster.u32", GM_EACH_THREAD, map_to_block},
    {0}};
