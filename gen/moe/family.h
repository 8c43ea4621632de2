/* The families of kernels for route and combine. Each has a single config. */
#ifndef GM_MOE_FAMILY_H
#define GM_MOE_FAMILY_H

#include "gen/core/family.h"

extern const gm_family gm_route_family, gm_combine_family;

#endif
