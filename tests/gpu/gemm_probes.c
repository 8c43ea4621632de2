/* Epilogues and kinds of weights under the sanitizers, repeated, with special values and with far
 * rows. test_cases.c names any template that these and the other probes leave out. */
#include "tests/support/test.h"

#include <string.h>

#include "tests/gpu/cases.h"

#define EDGES "m=133,n=264,k=272,align=16,"
#define GATED_EDGES "m=133,n=528,k=272,align=16,"
#define LAST_TILES "m=2400,n=1160,k=384,groups=21,"
#define REFILLED "family=hopper,tile=32x64x128,stages=2,cluster=2x1,split=1,swap=1"
#define GROUPED_GATE "m=700,n=2000,k=256,groups=9,activation=swiglu,out-format=fp8-1x128"

/* A row takes the first so many of these. */
static const struct {
    const char *group;
    test_check *check;
} probes[] = {{"small", test_check_both},
              {"repeat", test_check_repeats},
              {"special", test_check_special_values},
              {"far", test_check_far_rows}};
enum { RACES = 2, VALUES, ALL };

typedef struct row {
    int probe_count;
    const char *keys, *config;
} row;

/* One with `add` and no out-format also runs in place. */
static const row every_family[] = {
    {ALL, EDGES "bias=1,activation=gelu,add=1", ""},
    {ALL, GATED_EDGES "bias=1,activation=swiglu,out-format=fp8-1x128", ""},
    {ALL, GATED_EDGES "activation=swiglu-clamped,interleaved=1,add=1,out-format=mxfp8", ""},
    {ALL,
     EDGES "activation=relu,out-format=fp8-tensor,epilogue-args=alpha:scalar,g:col,r:row,"
           "epilogue=alpha*tanhf(x/30.f)*g+r",
     ""},
    {ALL, "m=9,n=302,k=659,align=16,activation=geglu,add=1,out-format=fp8-1x128", "split=3"},
    {ALL, EDGES "b=int4-g64-zp", ""},
    {RACES, "m=133,n=131,k=272,align=16,add=1", ""},
    {VALUES, EDGES "b=mxfp4,packed=1", ""},
    {VALUES, EDGES "b=nvfp4", ""},
    {RACES, EDGES "a=bf16,b=int8-row", ""},
    {RACES, EDGES "a=fp16,b=fp8-128x128", ""},
    {RACES, EDGES "bias=1,batch-invariant=1", ""},
    {RACES, "m=70,n=203,k=77,a=bf16,b=bf16,batch-invariant=1", ""},
    {RACES, "m=70,n=203,k=77", ""},
};

static const row in_hopper[] = {
    /* Blocks that share an amax, over several tiles each. */
    {RACES, GROUPED_GATE, "family=hopper,tile=64x128x128,cluster=1x2,stages=8,swap=0"},
    {RACES, GROUPED_GATE, "family=hopper,tile=64x128x128,cluster=1x2,stages=8,swap=1"},
    /* Results that wait in registers while a block begins its next tile. */
    {RACES, "m=1540,n=1928,k=72,a=bf16,b=bf16",
     "family=hopper,tile=128x192x64,stages=4,cluster=1x1,schedule=persistent,split=1,swap=0"},
    /* Scales in stages that are filled again, while another block shares the operands. */
    {RACES, "m=133,n=264,k=659,align=16,b=int4-g128,packed=1", REFILLED},
    {RACES, "m=133,n=264,k=659,align=16,b=fp8-128x128", REFILLED},
    /* The last tiles of groups, at each width of each main loop, and with warpgroups that idle. */
    {VALUES, LAST_TILES "a=bf16,b=bf16", "family=hopper,tile=120x128x64,swap=1"},
    {RACES, LAST_TILES "b=fp8-128x128", "family=hopper,tile=160x128x128,swap=1"},
    {RACES, LAST_TILES "a=fp8-row,b=mxfp4,packed=1", "family=hopper,tile=256x128x128"},
    {RACES, LAST_TILES "b=int4-g128,packed=1", "family=hopper,tile=128x128x128"},
    {VALUES, LAST_TILES "b=fp8-128x128,add=1", "family=hopper,tile=192x128x128,swap=0,cluster=2x1"},
    {RACES, LAST_TILES "a=bf16,b=bf16", "family=hopper,tile=128x192x64,swap=0,cluster=1x2"},
};

void test_list_gemm_probes(test_cases *cases) {
    for (const row *each = every_family; each < every_family + GM_COUNT(every_family); each++)
        for (int i = 0; i < each->probe_count; i++)
            test_cases_add_gemm(cases, probes[i].group, probes[i].check, each->keys, each->config);
    if (strcmp(cases->gpu.arch, "sm_90a") != 0)
        return;
    for (const row *each = in_hopper; each < in_hopper + GM_COUNT(in_hopper); each++)
        for (int i = 0; i < each->probe_count; i++) {
            test_case *item =
                test_cases_add(cases, probes[i].group, probes[i].check, "op=gemm,%s", each->keys);
            gm_append(item->config.text, sizeof item->config.text, "%s", each->config);
        }
}
