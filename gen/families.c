/* Only the table, so that a program which links the library's insides can bring its own. */
#include "gen/families.h"

#include "gen/cast/family.h"
#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/portable/portable.h"
#include "gen/moe/family.h"
#include "gen/pack/family.h"
#include "gen/pack/sparse_family.h"

const gm_family *const gm_families[] = {&gm_hopper_family,   &gm_portable_family, &gm_cast_family,
                                        &gm_blocking_family, &gm_pack_family,     &gm_sparse_family,
                                        &gm_route_family,    &gm_combine_family,  NULL};
