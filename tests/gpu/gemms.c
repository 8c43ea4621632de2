/* The cases that are products. */
#include "tests/support/test.h"

#include <string.h>

#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/lowering.h"
#include "gen/gemm/portable/portable.h"
#include "gen/pack/prepass.h"
#include "tests/gpu/cases.h"

#define RAGGED "m=333,n=520,k=1179,align=16,"
#define SMALL "m=9,n=140,k=171,align=16,"

typedef struct row {
    const char *group;
    const char *problem; /* less "op=gemm," */
    const char *config;  /* less the family */
    test_check *check;
} row;

/* One for each main loop and pre-pass. */
static const char *const kinds[] = {"a=fp8-row,b=fp8-row",
                                    "b=fp8-128x128",
                                    "b=mxfp4",
                                    "a=mxfp8,b=mxfp8",
                                    "a=mxfp8,b=mxfp4,mx=folded",
                                    "sparse=1",
                                    "b=int4-g128-zp,packed=1",
                                    "a=fp8-row,b=mxfp4,packed=1"};

static const row every_kind[] = {
    {"ragged", "m=8352,n=1536,k=4096", "", test_check_both},
    {"ragged", "m=1,n=2304,k=2048", "", test_check_both},
    {"ragged", "m=257,n=257,k=131,align=16", "", test_check_both},
    {"empty", "m=130,n=136,k=0,bias=1", "", test_check_both},
    {"empty", "m=0..16,n=0..300,k=0..700,align=16", "", test_check_both},
    {"accumulator", "m=64,n=128,k=16384,out=fp32", "", test_check_positive},
};

/* Each kind has a kernel of each of these configs, and the checks share it. */
static const char probed_shape[] = "m=133,n=264,k=659,align=16,bias=1";
static const gm_family *const probed_families[] = {&gm_hopper_family, &gm_portable_family};
static const char *const probed_configs[][2] = {
    {"split=3,cluster=1x1,schedule=non-persistent",
     "split=1,cluster=2x1,stages=2,schedule=persistent"},
    {"stages=2,split=1", "tile=16x32x256,warps=1x2x2,split=2"}};
static const row probes[] = {{"small", .check = test_check_both},
                             {"special", .check = test_check_special_values},
                             {"repeat", .check = test_check_repeats},
                             {"far", .check = test_check_far_rows}};

static const row every_family[] = {
    {"ragged", "m=1,n=1,k=16", "", test_check_both},
    {"ragged", "m=2304,n=1,k=2048", "", test_check_both},
    {"ragged", "m=257,n=257,k=144,bias=1", "", test_check_both},
    {"ragged", "m=129,n=136,k=1,align=16", "", test_check_both},
    {"ragged", "m=333,n=129,k=131,align=16,bias=1", "", test_check_both},
    {"ragged", "m=70,n=203,k=77,a=bf16,b=bf16,align=16", "", test_check_both},
    {"empty", "m=0,n=128,k=128", "", test_check_both},
    {"empty", "m=128,n=0,k=128", "", test_check_both},
    {"empty", "m=130,n=136,k=0", "", test_check_both},
    {"empty", "m=3,n=1000,k=0,a=int8-row,b=int8-row,bias=1", "", test_check_both},
    {"empty", "m=0..16,n=272,k=0..300,align=16,bias=1,activation=swiglu,out-format=fp8-1x128", "",
     test_check_both},
    {"empty", "m=0..16,n=0..264,k=0..300,align=16,bias=1,activation=gelu,add=1", "",
     test_check_both},
    {"range", "m=0..1500,n=520,k=1040,bias=1", "", test_check_both},
    {"range", "m=100,n=0..700,k=256", "", test_check_both},
    {"range", "m=136,n=264,k=0..3000,align=16,bias=1", "", test_check_both},
    {"range", "m=1..100,n=1..300,k=1..900,a=fp16,b=fp16,align=16", "", test_check_both},
    {"accumulator", "m=2048,n=2048,k=16384,out=fp32", "", test_check_positive},
    {"accumulator", "m=128,n=128,k=16384,out=fp32,accum=fast", "", test_check_positive},
    {"accumulator", "m=128,n=128,k=16384,out=fp32,a=bf16,b=bf16", "", test_check_positive},
    {"accumulator", "m=128,n=128,k=16384,out=fp32,a=fp16,b=fp16", "", test_check_positive},
    /* Enough to overflow a sum in 32-bit integers. */
    {"accumulator", "m=16,n=16,k=4194304,out=fp32,a=int8-row,b=int8-row", "", test_check_positive},
    /* More than 2^31 elements in D, in A and in B; more than 65535 tiles along M and along N. */
    {"large", "m=65545,n=32776,k=32", "", test_check_exact},
    {"large", "m=131201,n=1,k=16400", "", test_check_exact},
    {"large", "m=1,n=131201,k=16400", "", test_check_exact},
    {"large", "m=16777217,n=1,k=16", "", test_check_exact},
    {"large", "m=1,n=16777217,k=16", "", test_check_exact},
    {"sparse", "m=1,n=1,k=32,sparse=1", "", test_check_both},
    {"sparse", "m=333,n=129,k=131,align=16,bias=1,sparse=1", "", test_check_both},
    {"sparse", "m=70,n=203,k=77,a=bf16,b=bf16,sparse=1", "", test_check_both},
    {"sparse", "m=0..1500,n=520,k=1056,bias=1,sparse=1", "", test_check_both},
    {"sparse", "m=1..100,n=1..300,k=1..900,a=fp16,b=fp16,align=16,sparse=1", "", test_check_both},
    {"sparse", "m=16,n=16,k=4194304,out=fp32,a=int8-row,b=int8-row,sparse=1", "",
     test_check_positive},
    {"large", "m=1,n=262401,k=16416,sparse=1", "", test_check_exact},
    {"small", "m=3,n=67,k=200,a=bf16,b=bf16,out=fp32", "", test_check_both},
    {"special", SMALL "a=fp8-row-e5m2,b=fp8-tensor-e5m2", "", test_check_special_values},
    {"special", SMALL "a=bf16,b=bf16,out=fp32", "", test_check_special_values},
    {"special", SMALL "a=fp16,b=fp16,sparse=1", "", test_check_special_values},
    /* The pre-pass: more than 2^31 elements in the workspace, and more than 65535 blocks. */
    {"large", "m=131201,n=1,k=16416,a=mxfp4,b=mxfp4,mx=folded", "", test_check_exact},
    {"large", "m=4194369,n=1,k=32,a=mxfp8,b=mxfp8,scale-layout=blocked", "", test_check_exact},
    {"tile", RAGGED "b=fp8-128x128,bias=1", "", test_check_both},
    {"tile", RAGGED "a=fp8-1x128-e5m2,b=fp8-1x128,out=fp32", "", test_check_both},
    {"tile", "m=2100,n=2312,k=656,b=fp8-128x128", "", test_check_both},
    {"tile", "m=2100,n=2312,k=2576,b=fp8-128x128", "", test_check_both},
    {"tile", "m=5,n=1280,k=8192,b=fp8-128x128", "", test_check_both},
    {"tile", RAGGED "b=fp8-128x128-fnuz", "", test_check_both},
    {"weights", RAGGED "b=mxfp4,bias=1", "", test_check_both},
    {"weights", "m=2100,n=2312,k=672,b=mxfp4,scale-layout=blocked", "", test_check_both},
    {"weights", "m=5,n=1280,k=8192,b=nvfp4", "", test_check_both},
    {"weights", RAGGED "a=bf16,b=fp8-row,out=fp32", "", test_check_both},
    {"weights", "m=70,n=203,k=77,b=mxfp4", "", test_check_both},
    {"exact", "m=16,n=1280,k=8192,a=mxfp8,b=mxfp8", "", test_check_both},
    {"exact", RAGGED "a=mxfp4,b=mxfp6-e2m3,scale-layout=blocked", "", test_check_both},
    {"exact", "m=130,n=136,k=0,a=mxfp8,b=mxfp8,bias=1", "", test_check_both},
    {"folded", RAGGED "a=mxfp8,b=mxfp8,mx=folded", "", test_check_both},
    {"folded", "m=3,n=136,k=40000,a=mxfp4,b=mxfp4,mx=folded", "", test_check_both},
    {"ragged", "m=70,n=203,k=80,a=mxfp4,b=mxfp4,align=2", "", test_check_both},
    {"nan", SMALL "b=fp8-128x128", "", test_check_nans},
    {"nan", SMALL "a=mxfp8,b=mxfp8,out=fp32", "", test_check_nans},
    {"nan", SMALL "a=mxfp8,b=mxfp4,mx=folded", "", test_check_nans},
    {"nan", SMALL "b=mxfp4,packed=1", "", test_check_nans},
    {"nan", SMALL "b=int4-g128-zp,packed=1", "", test_check_nans},
    {"extreme", SMALL "b=mxfp4,packed=1,out=fp32", "", test_check_extreme_scales},
    {"extreme", SMALL "a=mxfp8,b=mxfp8,out=fp32", "", test_check_extreme_scales},
    {"extreme", SMALL "b=mxfp4,out=fp32", "", test_check_extreme_scales},
    {"casts", SMALL "a=mxfp8,b=mxfp4,mx=folded", "", test_check_after_casts},
    {"workspace", SMALL "a=mxfp8,b=mxfp8,out=fp32", "", test_check_workspace},
};

/* Each runs on both schedules. The shapes of "config" have more tiles than a GPU has SMs. */
static const row hopper_only[] = {
    {"config", "m=2001,n=2312,k=656", "tile=128x128x128,cluster=1x1,split=1,swap=0",
     test_check_both},
    {"config", "m=2001,n=2312,k=656", "tile=128x128x128,cluster=2x1,stages=2,group=3",
     test_check_both},
    {"config", "m=2001,n=2312,k=656,bias=1", "tile=128x192x128,cluster=1x2,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=656", "tile=128x128x128,cluster=2x2,swap=0", test_check_both},
    {"config", "m=2100,n=2311,k=656,bias=1", "tile=64x64x256,cluster=4x1,swap=0", test_check_both},
    {"config", "m=2100,n=2312,k=656", "tile=256x128x128,swap=0", test_check_both},
    {"config", "m=2100,n=2312,k=656", "tile=192x96x128,swap=0", test_check_both},
    {"config", "m=2100,n=2312,k=656,accum=fast", "tile=128x256x128,cluster=2x1,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=328,a=bf16,b=bf16", "tile=128x256x64,cluster=2x1,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=2080,accum=fast,bias=1", "tile=192x128x128,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=1152,b=mxfp4", "tile=256x128x64,cluster=1x2", test_check_both},
    {"config", "m=2100,n=2312,k=640,b=fp8-128x128,bias=1", "tile=128x128x128,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=1424,b=fp8-128x128,out=fp32", "tile=128x224x128,stages=5,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=448,a=bf16,b=bf16", "tile=128x224x64,stages=5,swap=0",
     test_check_both},
    {"config", "m=1001,n=2312,k=656,bias=1", "tile=96x128x128,cluster=1x2,swap=1", test_check_both},
    {"config", "m=1025,n=2312,k=656,bias=1", "tile=136x128x128,cluster=2x1,split=1,swap=1",
     test_check_both},
    {"config", "m=600,n=2312,k=1040", "tile=88x128x128,cluster=1x1,split=2,swap=1",
     test_check_both},
    {"config", "m=2100,n=2312,k=656,bias=1", "tile=128x104x128,cluster=1x2,swap=0",
     test_check_both},
    {"config", "m=5,n=20001,k=656,bias=1", "tile=8x64x128,split=1,swap=1", test_check_both},
    {"config", "m=13,n=5000,k=2064,bias=1", "tile=16x64x128,split=3,swap=1", test_check_both},
    {"config", "m=33,n=5000,k=2064", "tile=48x128x128,split=8,swap=1", test_check_both},
    {"config", "m=600,n=1208,k=1040", "tile=128x64x128,cluster=2x1,split=4,swap=0",
     test_check_both},
    {"config", "m=600,n=1208,k=1040,a=int8-row,b=int8-row", "tile=64x96x128,split=2,swap=0",
     test_check_both},
    {"sparse", "m=2100,n=2312,k=336,a=bf16,b=bf16,sparse=1", "tile=192x256x64,cluster=2x1",
     test_check_both},
    {"sparse", "m=2100,n=2312,k=672,sparse=1", "tile=96x192x256,cluster=1x2", test_check_both},
    {"sparse", "m=2100,n=2312,k=672,accum=fast,sparse=1", "tile=128x64x128,cluster=2x2",
     test_check_both},
    {"sparse", "m=13,n=5000,k=2080,bias=1,sparse=1", "tile=16x64x512,split=3", test_check_both},
    /* More parts than K has blocks, and none at all. */
    {"config", "m=16,n=5000,k=144", "tile=16x64x128,split=4,swap=1", test_check_both},
    {"config", "m=16,n=5000,k=0,bias=1", "tile=16x64x128,split=4,swap=1", test_check_both},
    {"accumulator", "m=16,n=16,k=4194304,out=fp32,a=int8-row,b=int8-row", "split=1",
     test_check_positive},
    {"large", "m=4194369,n=1,k=16", "tile=64x8x128,swap=0", test_check_exact},
    {"large", "m=1,n=524297,k=16", "tile=64x8x128,swap=0", test_check_exact},
    {"repeat", "m=600,n=1032,k=656", "tile=64x32x128,cluster=2x2,split=1,swap=0",
     test_check_repeats},
    {"repeat", "m=16,n=5000,k=2064,out=fp32", "tile=16x64x128,split=8,swap=1", test_check_repeats},
    {"small", "m=130,n=136,k=528,bias=1", "tile=128x64x128,cluster=2x1,split=1,stages=2,swap=0",
     test_check_both},
    {"small", "m=9,n=130,k=1040", "tile=16x64x128,cluster=1x1,split=3,stages=2,swap=1",
     test_check_both},
};

/* Each has enough tiles that both warpgroups of a block get some. */
#define PING_PONG "schedule=ping-pong,"
static const row ping_pong[] = {
    {"config", "m=4100,n=2312,k=656,accum=fast,bias=1",
     PING_PONG "tile=128x192x128,cluster=1x2,swap=0", test_check_both},
    {"config", "m=2100,n=2311,k=72,a=bf16,b=bf16", PING_PONG "tile=128x64x64,cluster=2x2,swap=0",
     test_check_both},
    {"config", "m=2100,n=2312,k=2064,a=int8-row,b=int8-row,out=fp32",
     PING_PONG "tile=96x64x256,stages=2,swap=1", test_check_both},
    {"empty", "m=2100,n=2312,k=0,accum=fast,bias=1", PING_PONG "tile=128x64x128", test_check_both},
    {"range", "m=0..3000,n=2312,k=0..700,align=16,accum=fast", PING_PONG "tile=128x128x128",
     test_check_both},
    {"repeat", "m=1300,n=2312,k=656,accum=fast,bias=1",
     PING_PONG "tile=128x64x128,cluster=1x2,swap=0", test_check_repeats},
    {"small", "m=64,n=6400,k=272,accum=fast,bias=1",
     PING_PONG "tile=64x8x128,cluster=1x1,stages=2,swap=0", test_check_both},
};

/* A block so large that an SM has only one lets its warps drift. */
#define DRIFTING "tile=128x256x32,warps=2x4,stages=4,schedule=non-persistent"
static const row drifting[] = {
    {"config", "m=2100,n=2312,k=656,a=bf16,b=bf16", DRIFTING, test_check_both},
    {"range", "m=136,n=264,k=0..700,a=bf16,b=bf16,align=16", DRIFTING, test_check_both},
    {"repeat", "m=600,n=1032,k=656,a=bf16,b=bf16", DRIFTING, test_check_repeats},
    {"small", "m=130,n=136,k=464,a=bf16,b=bf16", DRIFTING, test_check_both},
};

#define PACKED ",align=16,packed=1"
static const row packed_in_hopper[] = {
    {"packed", "m=2100,n=2312,k=712,b=int4-g32-zp,scale-dtype=fp16" PACKED,
     "tile=256x128x64,cluster=1x2", test_check_both},
    {"packed", "m=600,n=2311,k=601,a=fp16,b=int4-row" PACKED, "tile=96x192x128", test_check_both},
    {"packed", "m=600,n=2312,k=640,a=fp16,b=int4-g64-zp,scale-dtype=fp16" PACKED,
     "tile=128x256x128", test_check_both},
    {"packed", "m=29,n=20000,k=2080,b=int4-g128,add=1" PACKED, "tile=32x64x512,split=2",
     test_check_both},
    {"packed", "m=7,n=20000,k=1056,b=nvfp4,activation=swiglu" PACKED, "tile=8x64x512,split=1",
     test_check_both},
    {"packed", "m=300,n=2312,k=672,b=mxfp4" PACKED, "tile=24x256x256", test_check_both},
    {"packed", "m=2100,n=2312,k=672,a=fp8-row,b=mxfp4,bias=1" PACKED, "tile=256x128x128",
     test_check_both},
    {"packed", "m=13,n=20000,k=2080,a=fp8-1x128,b=mxfp4" PACKED, "tile=16x64x512", test_check_both},
    {"packed", "m=2100,n=2312,k=672,a=fp8-row,b=mxfp4,accum=fast" PACKED, "tile=256x128x128",
     test_check_both},
    {"range", "m=0..40,n=0..700,k=0..1100,b=int4-g128-zp" PACKED, "tile=16x64x512",
     test_check_both},
    {"repeat", "m=16,n=20000,k=2048,b=int4-g128" PACKED, "tile=16x64x512,split=2",
     test_check_repeats},
    /* A sender is a tile ahead of its owner, whose loads queue behind the copies of scales. */
    {"repeat", "m=5150,n=256,k=135,a=fp16,b=int4-g32,out=fp16" PACKED,
     "tile=32x192x64,stages=17,split=2,schedule=persistent", test_check_repeats},
    {"small", "m=9,n=130,k=1056,b=mxfp4" PACKED, "tile=16x64x512,stages=2,split=2",
     test_check_both},
};

/* Each weight is rounded once, in both families. */
#define ROUNDED "m=40,n=264,k=201,align=16,out=fp32,"
static const row roundings[] = {
    {"rounding", ROUNDED "a=bf16,b=int4-g32-zp,scale-dtype=fp16", "", test_check_rounding},
    {"rounding", ROUNDED "a=fp16,b=int4-row", "", test_check_rounding},
    {"rounding", ROUNDED "a=fp16,b=int4-g128-zp,packed=1", "", test_check_rounding},
    {"rounding", ROUNDED "a=fp16,b=fp8-1x128", "", test_check_rounding},
    {"rounding", ROUNDED "a=fp16,b=mxfp4,packed=1", "", test_check_rounding},
    {"rounding", ROUNDED "a=bf16,b=int8-row", "", test_check_both},
    {"rounding", ROUNDED "a=fp16,b=int8-row", "", test_check_both},
};

static const row fused_in_hopper[] = {
    {"fused", "m=2001,n=2320,k=656,bias=1,activation=swiglu-clamped",
     "tile=192x128x128,swap=0,cluster=2x1", test_check_both},
    {"fused", "m=2001,n=4624,k=656,activation=swiglu,out-format=fp8-1x128",
     "tile=128x256x128,swap=0", test_check_both},
    {"fused", "m=21,n=4624,k=2064,activation=swiglu,out-format=fp8-1x128",
     "tile=24x256x128,swap=1,split=3", test_check_both},
    {"fused", "m=2001,n=9364,k=656,activation=swiglu,out-format=fp8-1x128",
     "tile=192x128x128,swap=0,cluster=1x2", test_check_both},
    {"repeat", "m=1200,n=4624,k=272,out-format=fp8-1x128", "tile=256x64x128,swap=0,cluster=1x2",
     test_check_repeats},
    {"fused", "m=200,n=4624,k=656,activation=swiglu,add=1,out-format=fp8-1x128",
     "tile=80x256x128,swap=1", test_check_both},
    {"fused", "m=600,n=2312,k=656,b=mxfp4,add=1,out-format=mxfp8,align=16", "tile=128x128x64",
     test_check_both},
    {"fused", "m=600,n=2336,k=640,a=bf16,b=bf16,sparse=1,activation=geglu", "tile=128x256x64",
     test_check_both},
    {"fused", "m=2001,n=2324,k=656,b=fp8-128x128,activation=geglu-tanh", "tile=128x128x128,swap=0",
     test_check_both},
    {"fused", "m=2001,n=2312,k=656,add=1,out=fp32,activation=gelu",
     "tile=128x136x128,swap=0,cluster=1x2", test_check_both},
    {"fused", "m=2001,n=2312,k=656,a=bf16,b=bf16,add=1", "tile=136x128x64,swap=1,split=2",
     test_check_both},
    {"fused", "m=2001,n=2312,k=656,a=fp8-1x128,b=fp8-row,add=1", "tile=256x128x128,swap=0",
     test_check_both},
    {"fused", "m=13,n=5000,k=2064,add=1,activation=silu", "tile=16x64x128,swap=1,split=3",
     test_check_both},
    {"fused",
     "m=1..300,n=1024,k=512,epilogue-args=alpha:scalar,g:col,r:row,epilogue=alpha*tanhf(x/"
     "30.f)*g+r",
     "", test_check_both},
    {"fused", "m=21,n=1024,k=512,out-format=fp8-1x128,epilogue=x+1", "tile=24x128x128,swap=1",
     test_check_both},
};

static const row fused_in_portable[] = {
    {"fused", "m=300,n=264,k=512,a=bf16,b=bf16,bias=1,activation=swiglu,add=1",
     "tile=256x128x64,warps=4x2,stages=4,split=1,schedule=non-persistent", test_check_both},
    {"fused", "m=333,n=520,k=1216,align=16,a=bf16,b=bf16,bias=1,activation=gelu,add=1",
     "tile=128x96x64,warps=2x2,stages=4,split=1,schedule=non-persistent", test_check_both},
    {"fused", RAGGED "activation=swiglu,out-format=fp8-1x128", "split=1,schedule=persistent",
     test_check_both},
    {"fused", RAGGED "b=fp8-128x128,activation=swiglu-clamped,out-format=mxfp8",
     "tile=16x64x256,warps=1x4x2,split=1", test_check_both},
    {"fused", "m=333,n=544,k=1179,align=16,sparse=1,activation=geglu,add=1", "split=1",
     test_check_both},
    {"fused", "m=9,n=302,k=1179,align=16,bias=1,activation=swiglu,add=1,out-format=fp8-1x128",
     "tile=16x32x64,split=9", test_check_both},
    {"fused", "m=70,n=203,k=301,a=fp8-1x128,b=fp8-row,add=1,out=fp32", "split=1", test_check_both},
};

/* K among blocks, among the warps of a block, and both. */
static const row cuts_of_k[] = {
    {"config", "m=128,n=2304,k=6664,a=bf16,b=bf16,bias=1", "tile=128x128x64,warps=2x4,split=7",
     test_check_both},
    {"config", "m=3,n=2311,k=2056,a=bf16,b=bf16", "tile=16x16x256,warps=1x1x8,split=1",
     test_check_both},
    {"config", "m=600,n=1208,k=1039,a=int8-row,b=int8-row",
     "tile=32x32x128,warps=1x2x2,split=3,schedule=persistent", test_check_both},
    {"range", "m=0..16,n=0..700,k=0..900,a=fp16,b=fp16,align=16,bias=1",
     "tile=16x32x128,warps=1x1x4,split=16", test_check_both},
    {"repeat", "m=16,n=1280,k=8192,a=bf16,b=bf16,out=fp32", "tile=16x32x256,warps=1x1x4,split=3",
     test_check_repeats},
};

static const char *const fp8_formats[] = {"fp8-row", "fp8-tensor", "fp8-row-e5m2",
                                          "fp8-tensor-e5m2"};
static const char *const operands[] = {"a=fp8-row,b=fp8-row",
                                       "a=fp8-row,b=fp8-row,accum=fast",
                                       "a=fp8-tensor,b=fp8-tensor",
                                       "a=int8-row,b=int8-row",
                                       "a=bf16,b=bf16",
                                       "a=fp16,b=fp16"};
static const char *const outputs[] = {"bf16", "fp16", "fp32"};

/* Not whether it finds a config: a case for which it finds none must fail, not vanish. */
static bool takes(const gm_family *family, const char *text, const gm_gpu *gpu) {
    const gm_problem problem = test_problem_of(text);
    return gm_family_accepts(&gm_portable_family, &problem, gpu, NULL) == GEMMILL_OK &&
           gm_family_accepts(family, &problem, gpu, NULL) == GEMMILL_OK;
}

static bool takes_several_configs(test_check *check) {
    return check == test_check_both || check == test_check_exact || check == test_check_positive;
}

/* Unless the family does not take the problem. It joins the last case if they can share work. */
static void add(test_cases *cases, const gm_family *family, row wanted) {
    gm_label problem = {""};
    gm_append(problem.text, sizeof problem.text, "op=gemm,%s", wanted.problem);
    if (!takes(family, problem.text, &cases->gpu))
        return;
    gm_label config = {""};
    gm_append(config.text, sizeof config.text, "family=%s%s%s", family->name,
              *wanted.config ? "," : "", wanted.config);
    test_case *last = &cases->items[gm_max(1, (int64_t)cases->count) - 1];
    if (last->check == wanted.check && takes_several_configs(wanted.check) &&
        strcmp(last->problem.text, problem.text) == 0 &&
        strlen(last->config.text) + 1 + strlen(config.text) < sizeof config.text)
        gm_append(last->config.text, sizeof config.text, " %s", config.text);
    else
        test_cases_add(cases, wanted.group, wanted.check, "%s", problem.text)->config = config;
}

static void add_to_families(test_cases *cases, row wanted) {
    add(cases, &gm_hopper_family, wanted);
    add(cases, &gm_portable_family, wanted);
}

static void add_on_both_schedules(test_cases *cases, row wanted) {
    for (int i = 0; i < 2; i++) {
        gm_label config = {""};
        gm_append(config.text, sizeof config.text, "%s,schedule=%spersistent", wanted.config,
                  i ? "non-" : "");
        add(cases, &gm_hopper_family,
            (row){wanted.group, wanted.problem, config.text, wanted.check});
    }
}

static void add_kind(test_cases *cases, const char *kind) {
    for (size_t i = 0; i < GM_COUNT(every_kind); i++) {
        gm_label problem = {""};
        gm_append(problem.text, sizeof problem.text, "%s,%s", every_kind[i].problem, kind);
        add_to_families(cases, (row){every_kind[i].group, problem.text, "", every_kind[i].check});
    }
    gm_label problem = {""};
    gm_append(problem.text, sizeof problem.text, "%s,%s", probed_shape, kind);
    for (const row *probe = probes; probe < probes + GM_COUNT(probes); probe++)
        for (size_t family = 0; family < GM_COUNT(probed_families); family++)
            for (size_t i = 0; i < GM_COUNT(*probed_configs) && probed_configs[family][i]; i++)
                add(cases, probed_families[family],
                    (row){probe->group, problem.text, probed_configs[family][i], probe->check});
}

static void add_format(test_cases *cases, const char *problem) {
    add(cases, &gm_hopper_family, (row){"format", problem, "swap=0", test_check_both});
    add(cases, &gm_hopper_family, (row){"format", problem, "swap=1", test_check_both});
    add(cases, &gm_portable_family, (row){"format", problem, "", test_check_both});
}

static void add_formats(test_cases *cases) {
    for (size_t i = 0; i < GM_COUNT(operands) * GM_COUNT(outputs) * 2; i++) {
        gm_label problem = {""};
        gm_append(problem.text, sizeof problem.text, "m=150,n=200,k=400,%s,out=%s,bias=%zu",
                  operands[i / 2 / GM_COUNT(outputs)], outputs[i / 2 % GM_COUNT(outputs)], i % 2);
        add_format(cases, problem.text);
    }
    const size_t count = GM_COUNT(fp8_formats);
    for (size_t i = 0; i < count * count; i++) {
        if (i == 0 || i == count + 1)
            continue; /* listed above */
        gm_label problem = {""};
        gm_append(problem.text, sizeof problem.text, "m=40,n=200,k=400,a=%s,b=%s",
                  fp8_formats[i / count], fp8_formats[i % count]);
        add_format(cases, problem.text);
    }
}

void test_list_products(test_cases *cases) {
    for (size_t i = 0; i < GM_COUNT(kinds); i++)
        add_kind(cases, kinds[i]);
    for (size_t i = 0; i < GM_COUNT(every_family); i++)
        add_to_families(cases, every_family[i]);
    for (size_t i = 0; i < GM_COUNT(hopper_only); i++)
        add_on_both_schedules(cases, hopper_only[i]);
    for (size_t i = 0; i < GM_COUNT(ping_pong); i++)
        add(cases, &gm_hopper_family, ping_pong[i]);
    for (size_t i = 0; i < GM_COUNT(drifting) && gm_gpu_architecture(&cases->gpu)->cuda; i++)
        add(cases, &gm_portable_family, drifting[i]);
    for (size_t i = 0; i < GM_COUNT(cuts_of_k); i++)
        add(cases, &gm_portable_family, cuts_of_k[i]);
    for (size_t i = 0; i < GM_COUNT(roundings); i++)
        add_to_families(cases, roundings[i]);
    for (size_t i = 0; i < GM_COUNT(packed_in_hopper); i++)
        add(cases, &gm_hopper_family, packed_in_hopper[i]);
    for (size_t i = 0; i < GM_COUNT(fused_in_hopper); i++)
        add(cases, &gm_hopper_family, fused_in_hopper[i]);
    for (size_t i = 0; i < GM_COUNT(fused_in_portable); i++)
        add(cases, &gm_portable_family, fused_in_portable[i]);
    add_formats(cases);
}
