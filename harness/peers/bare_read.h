/* A kernel that reads the weights and does nothing else: the yardstick for small M. */
#ifndef GM_BARE_READ_H
#define GM_BARE_READ_H

#include "harness/trial.h"

typedef struct gm_bare_read {
    const gemmill_context *context;
    gm_module module;
    const gm_trial *trial; /* set it before enqueueing */
    int idle_groups;       /* the same: so many stacked matrices are left unread, at the end */
} gm_bare_read;

/* Compiles for every architecture of the GPU table. */
extern const char gm_bare_read_source[];

/* The device must have been entered. */
gemmill_status gm_bare_read_open(gm_bare_read *read, gemmill_context *context,
                                 gemmill_error *error);
void gm_bare_read_close(gm_bare_read *read);

/* `indices` are those of sparse weights, or empty. It may write a byte at `sink`. */
gemmill_status gm_bare_read_launch(const gm_bare_read *read, const gm_buffer *weights,
                                   const gm_buffer *indices, uint64_t sink, void *stream,
                                   gemmill_error *error);

/* The same for the trial's B. */
gm_enqueue gm_bare_read_enqueue;

#endif
