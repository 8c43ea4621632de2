/* The kernels of `pack` and `unpack`. Those for 4-bit layouts are in templates/pack/4bit/, and
 * folding is a GEMM's pre-pass on its own. */
#ifndef GM_PACK_FAMILY_H
#define GM_PACK_FAMILY_H

#include "gen/core/family.h"

extern const gm_family gm_pack_family;

#endif
