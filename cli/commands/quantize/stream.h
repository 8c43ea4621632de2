/* Moves one tensor from file to file through buffers of a fixed size, on several threads. */
#ifndef GM_STREAM_H
#define GM_STREAM_H

#include "cli/commands/quantize/io.h"
#include "cli/commands/quantize/progress.h"

enum { GM_MOST_THREADS = 8 };

typedef struct gm_stream {
    const gm_caster *caster;
    gm_progress *progress;
    gm_file input, output;
    struct gm_buffers *buffers[GM_MOST_THREADS]; /* each thread's, once it has needed them */
} gm_stream;

/* A 2-D tensor that is not empty, and the offsets in the output of one orientation of its cast. */
typedef struct gm_cast_job {
    const gm_stored_tensor *tensor;
    gm_cast cast;
    gm_orientation orientation;
    float given_scale;
    uint32_t shared_amax;           /* in place of the tensor's own, unless it is 0 */
    const gm_element *stored_scale; /* the format's, or in place of fp32 a narrower wide type */
    bool tensor_scale_divides;      /* its reciprocal is stored */
    int64_t codes, scales, tensor_scale;
    int64_t zeros; /* INT4 is stored as int4.h says, in an output that starts zeroed */
    gm_sparsity sparsity;
    int64_t indices;
} gm_cast_job;

gemmill_status gm_stream_cast(gm_stream *stream, const gm_cast_job *job, gm_energy *energy,
                              gemmill_error *error);

/* Reads a tensor for its largest magnitude, which is as gm_amax() gives it, or 0 if the tensor is
 * not wide. It also copies the tensor to `copy_offset`, unless that is negative. For a slice it
 * reads the whole expert, so that gate and up get one tensor scale. */
gemmill_status gm_stream_scan(gm_stream *stream, const gm_stored_tensor *tensor,
                              int64_t copy_offset, uint32_t *amax, gemmill_error *error);

void gm_stream_free(gm_stream *stream);

#endif
