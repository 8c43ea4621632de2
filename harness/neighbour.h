/* The small ordinary kernel that follows every launch that is timed as called. Back to back, a
 * kernel's start overlaps the end of the one before it. In a model, other kernels prevent that. */
#ifndef GM_NEIGHBOUR_H
#define GM_NEIGHBOUR_H

#include "harness/graph.h"

/* Open if its module has a handle. */
typedef struct gm_neighbour {
    const gemmill_context *context;
    gm_module module;
    uint64_t values;
} gm_neighbour;

/* An add on 4096 floats. It compiles for every architecture of the GPU table. */
extern const char gm_neighbour_source[];

/* The device must have been entered. */
gemmill_status gm_neighbour_open(gm_neighbour *neighbour, gemmill_context *context,
                                 gemmill_error *error);

/* Also safe on one that is zeroed, or failed to open. */
void gm_neighbour_close(gm_neighbour *neighbour);

/* gm_graph_record, with the neighbour after every launch unless it is NULL. */
gemmill_status gm_graph_record_with(const gm_neighbour *neighbour, const gemmill_context *context,
                                    gm_enqueue *enqueue, void *user, int count, void **graph,
                                    gemmill_error *error);

#endif
