#include "cli/commands/quantize/stream.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "cli/commands/quantize/draft.h"
#include "cli/commands/quantize/int4.h"
#include "gen/core/buffer.h"
#include "reference/cast.h"
#include "reference/element.h"
#include "reference/sparse.h"

/* A thread takes a strip of rows, and casts it as one chunk or, if it is too wide, as several. */
enum {
    USUAL_ELEMENTS = 1 << 17, /* stays in the L2 cache from the read to the write */
    MOST_ELEMENTS = 1 << 21,
    MOST_ROWS = 1 << 14,
    TRANSPOSED_ROWS = 1 << 9, /* each read is this many elements */
    CUT = 128,                /* a multiple of it divides no block, and no tile of blocked scales */
    MOST_SCALE_BYTES = MOST_ELEMENTS / 16 + 4 * MOST_ROWS,
    COPY_BYTES = 1 << 19
};

/* Only the pages that a tensor's chunks touch take up memory. */
typedef struct gm_buffers {
    uint32_t values[MOST_ELEMENTS];
    /* In turn: the values untransposed, the values pruned, and the kept codes or the packed zero
     * points. */
    uint32_t scratch[MOST_ELEMENTS];
    uint32_t amax[MOST_ROWS];
    gm_range ranges[MOST_ROWS];
    uint32_t scales[MOST_SCALE_BYTES / 4];
    uint8_t zeros[MOST_SCALE_BYTES / 2];
    uint8_t codes[2 * MOST_ELEMENTS];
    uint8_t nibbles[MOST_ELEMENTS / 8 + MOST_ROWS];
    uint8_t blocked[2 * MOST_SCALE_BYTES]; /* padding less than doubles the rows */
} gm_buffers;

typedef struct findings {
    uint32_t amax;
    gm_energy energy;
} findings;

/* In the input, from one row of the codes to the next, and from one column to the next. */
typedef struct element_strides {
    int64_t row, column;
} element_strides;

typedef struct task {
    gm_stream *stream;
    const gm_stored_tensor *tensor;
    int64_t copy_offset; /* negative to read the tensor without copying it */
    const gm_cast_job *job;
    gm_cast_shape shape;
    element_strides strides;
    bool reads_columns; /* and transposes them */
    int64_t chunk_rows, chunk_columns;
    uint32_t tensor_amax;
} task;

typedef gemmill_status step(const task *self, int64_t index, gm_buffers *buffers, findings *found,
                            gemmill_error *error);

static int thread_count(int64_t steps) {
#ifdef _OPENMP
    return (int)gm_min(gm_min(omp_get_max_threads(), GM_MOST_THREADS), gm_max(steps, 1));
#else
    return steps > 0;
#endif
}

/* Runs steps 0 to `count` - 1 in any order, until one fails. They begin in order, and all that
 * have begun end, so the failure that is reported is the first. */
static gemmill_status run_steps(const task *self, step *run, int64_t count, findings *total,
                                gemmill_error *error) {
    _Atomic int64_t next = 0;
    gemmill_status status = GEMMILL_OK;
    int64_t first_failed = count;
    const int threads = thread_count(count);
    gm_buffers **buffers = self->stream->buffers;
    for (int thread = 0; thread < threads; thread++) {
        buffers[thread] = buffers[thread] ? buffers[thread] : malloc(sizeof **buffers);
        if (!buffers[thread])
            return gm_no_memory(error);
    }
    *total = (findings){0};
#pragma omp parallel for if (threads > 1) num_threads(thread_count(GM_MOST_THREADS))
    for (int thread = 0; thread < threads; thread++) {
        findings found = {0};
        gemmill_error fault = {GEMMILL_OK, ""};
        int64_t index = next++;
        while (index < count && gm_check_signals(&fault) == GEMMILL_OK &&
               run(self, index, buffers[thread], &found, &fault) == GEMMILL_OK)
            index = next++;
        next = count;
#pragma omp critical(findings)
        {
            total->amax = (uint32_t)gm_max(total->amax, found.amax);
            total->energy.signal += found.energy.signal;
            total->energy.noise += found.energy.noise;
            if (index < first_failed) {
                first_failed = index;
                status = fault.status;
                *error = fault;
            }
        }
    }
    return status;
}

static gemmill_status scan_and_copy(const task *self, int64_t index, gm_buffers *buffers,
                                    findings *found, gemmill_error *error) {
    const gm_stored_tensor *tensor = self->tensor;
    const int64_t first = index * COPY_BYTES;
    const int64_t size = gm_min(COPY_BYTES, tensor->bytes - first);
    GM_TRY(gm_read_at(self->stream->input, tensor->offset + first, buffers->values, size, error));
    const gm_element *element = tensor->dtype->element;
    if (gm_is_wide(tensor->dtype))
        found->amax =
            (uint32_t)gm_max(found->amax, gm_amax(element, buffers->values, size / element->bytes));
    if (self->copy_offset < 0)
        return GEMMILL_OK;
    gm_progress_advance(self->stream->progress, size);
    return gm_write_at(self->stream->output, self->copy_offset + first, buffers->values, size,
                       error);
}

gemmill_status gm_stream_scan(gm_stream *stream, const gm_stored_tensor *tensor,
                              int64_t copy_offset, uint32_t *amax, gemmill_error *error) {
    gm_stored_tensor whole = *tensor;
    if (tensor->slice.stack) {
        whole.offset = tensor->slice.expert_offset;
        whole.bytes = tensor->slice.expert_bytes;
    }
    const task self = {.stream = stream, .tensor = &whole, .copy_offset = copy_offset};
    findings found;
    GM_TRY(run_steps(&self, scan_and_copy, gm_ceil_div(whole.bytes, COPY_BYTES), &found, error));
    *amax = found.amax;
    return GEMMILL_OK;
}

/* `rows` runs of `width` bytes, dense in memory and `pitch` apart in a file. */
typedef struct rectangle {
    int64_t offset, pitch, rows, width;
} rectangle;

enum { READ, WRITE };

static gemmill_status transfer(const task *self, int direction, rectangle area, void *data,
                               gemmill_error *error) {
    if (area.width == area.pitch)
        area = (rectangle){area.offset, 0, 1, area.rows * area.width};
    for (int64_t row = 0; row < area.rows; row++) {
        const int64_t offset = area.offset + row * area.pitch;
        char *run = (char *)data + row * area.width;
        GM_TRY(direction == READ
                   ? gm_read_at(self->stream->input, offset, run, area.width, error)
                   : gm_write_at(self->stream->output, offset, run, area.width, error));
    }
    return GEMMILL_OK;
}

/* `result` is `rows` by `columns`. A few rows of the source at a time stay in the L1 cache. */
static inline void transpose(const char *source, int64_t rows, int64_t columns, int64_t bytes,
                             char *result) {
    enum { STEP = 16 };
    for (int64_t left = 0; left < columns; left += STEP)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = left; column < gm_min(left + STEP, columns); column++)
                memcpy(result + (row * columns + column) * bytes,
                       source + (column * rows + row) * bytes, (size_t)bytes);
}

/* As `transfer`, from runs in which only every `spacing`-th element is wanted. */
static gemmill_status read_spaced(const task *self, rectangle area, int64_t spacing, char *data,
                                  gemmill_error *error) {
    if (spacing == 1)
        return transfer(self, READ, area, data, error);
    char run[1 << 14];
    const int64_t bytes = self->tensor->dtype->element->bytes;
    const int64_t most = (int64_t)sizeof run / spacing;
    for (int64_t row = 0; row < area.rows; row++) {
        for (int64_t done = 0; done < area.width; done += most) {
            const int64_t size = gm_min(most, area.width - done);
            GM_TRY(gm_read_at(self->stream->input, area.offset + row * area.pitch + done * spacing,
                              run, (size - bytes) * spacing + bytes, error));
            for (int64_t at = 0; at < size; at += bytes)
                memcpy(data + row * area.width + done + at, run + at * spacing, (size_t)bytes);
        }
    }
    return GEMMILL_OK;
}

/* Fills the values of the chunk whose corner, in the codes, is at `top` and `left`. */
static gemmill_status read_chunk(const task *self, int64_t top, int64_t left, gm_buffers *buffers,
                                 gm_chunk *chunk, gemmill_error *error) {
    GM_TRY(gm_check_signals(error));
    const int64_t bytes = chunk->cast->wide->bytes;
    const element_strides strides = self->strides;
    const int64_t corner =
        self->tensor->offset + (top * strides.row + left * strides.column) * bytes;
    chunk->columns = gm_min(self->chunk_columns, self->shape.columns - left);
    if (!self->reads_columns)
        return read_spaced(
            self, (rectangle){corner, strides.row * bytes, chunk->rows, chunk->columns * bytes},
            strides.column, (char *)buffers->values, error);
    GM_TRY(read_spaced(
        self, (rectangle){corner, strides.column * bytes, chunk->columns, chunk->rows * bytes},
        strides.row, (char *)buffers->scratch, error));
    /* A constant size lets each copy be one instruction. */
    if (bytes == 2)
        transpose((char *)buffers->scratch, chunk->rows, chunk->columns, 2,
                  (char *)buffers->values);
    else
        transpose((char *)buffers->scratch, chunk->rows, chunk->columns, 4,
                  (char *)buffers->values);
    return GEMMILL_OK;
}

static void *narrow(const float *scales, int64_t count, const gm_element *element,
                    uint8_t *result) {
    for (int64_t i = 0; i < count; i++) {
        const uint16_t code = (uint16_t)gm_encode(element, scales[i]);
        memcpy(result + i * 2, &code, sizeof code);
    }
    return result;
}

/* Of one row of tiles of blocked scales, for so many columns of values. */
static int64_t tile_row_bytes(const gm_format *format, int64_t columns) {
    return gm_scale_buffer(format, GM_BLOCKED_SCALES, 1, columns).columns;
}

/* The chunk has the scales of `own`, from `row` and `column` on. That row begins a word. */
static gemmill_status write_zeros(const task *self, int64_t row, int64_t column, gm_cast_shape own,
                                  gm_buffers *buffers, gemmill_error *error) {
    gm_pack_zero_points(buffers->zeros, own.scale_rows, own.scale_columns, buffers->scratch);
    const int64_t pitch = self->shape.scale_columns * GM_WORD_BYTES;
    const int64_t offset = gm_packed_words(row) * pitch + column * GM_WORD_BYTES;
    return transfer(self, WRITE,
                    (rectangle){self->job->zeros + offset, pitch, gm_packed_words(own.scale_rows),
                                own.scale_columns * GM_WORD_BYTES},
                    buffers->scratch, error);
}

static gemmill_status write_scales(const task *self, int64_t top, int64_t left, gm_buffers *buffers,
                                   const gm_chunk *chunk, gemmill_error *error) {
    const gm_format *format = chunk->cast->format;
    /* Of the chunks under one scale, the first writes it. */
    if (!format->scale || (top > 0 && !format->block_rows) || (left > 0 && !format->block_columns))
        return GEMMILL_OK;
    const gm_cast_shape own =
        gm_cast_shape_of(chunk->cast, GM_ROWWISE, chunk->rows, chunk->columns);
    const int64_t row = format->block_rows ? top / format->block_rows : 0;
    const int64_t column = format->block_columns ? left / format->block_columns : 0;
    if (format->zero_points)
        GM_TRY(write_zeros(self, row, column, own, buffers, error));
    if (chunk->cast->scale_layout == GM_PLAIN_SCALES) {
        const gm_element *stored = self->job->stored_scale;
        const int64_t bytes = stored->bytes;
        const int64_t count = own.scale_rows * own.scale_columns;
        void *scales = stored == format->scale
                           ? chunk->scales
                           : narrow(chunk->scales, count, stored, buffers->blocked);
        const int64_t pitch = self->shape.scale_columns * bytes;
        return transfer(self, WRITE,
                        (rectangle){self->job->scales + row * pitch + column * bytes, pitch,
                                    own.scale_rows, own.scale_columns * bytes},
                        scales, error);
    }
    gm_to_blocked(own.scale_rows, own.scale_columns,
                  (gm_strided){chunk->scales, own.scale_columns, 1}, buffers->blocked);
    const int64_t pitch = tile_row_bytes(format, self->shape.columns);
    const int64_t offset = row / GM_SCALE_TILE_ROWS * pitch + tile_row_bytes(format, left);
    return transfer(self, WRITE,
                    (rectangle){self->job->scales + offset, pitch,
                                gm_ceil_div(own.scale_rows, GM_SCALE_TILE_ROWS),
                                tile_row_bytes(format, chunk->columns)},
                    buffers->blocked, error);
}

static gm_codes shaped_like(const gm_chunk *chunk, const gm_element *element, const void *data) {
    return (gm_codes){element, (void *)data, chunk->rows, chunk->columns, chunk->columns};
}

/* The values are validated, not their codes, where a small one may have become zero. */
static gm_sparse_verdict verdict_of(const gm_chunk *chunk, int64_t top, int64_t left) {
    const gm_codes values = shaped_like(chunk, chunk->cast->wide, chunk->values);
    const gm_sparse_verdict within = gm_reference_validate(&values);
    return within == GM_NO_OFFENCE ? within : within + gm_verdict_at(top, left);
}

/* Casts the two largest values of each group. `scratch` has room for the values, which stay as they
 * are, so that the chunk's noise includes what was dropped. Pruning changes no largest magnitude.
 */
static gemmill_status cast_pruned(const gm_caster *caster, gm_chunk *chunk, void *scratch,
                                  gemmill_error *error) {
    const gm_codes values = shaped_like(chunk, chunk->cast->wide, chunk->values);
    const gm_codes pruned = shaped_like(chunk, chunk->cast->wide, scratch);
    gm_reference_prune(&values, &pruned);
    chunk->values = scratch;
    const gemmill_status status = caster->cast(caster, chunk, error);
    chunk->values = values.data;
    return status;
}

static gemmill_status write_sparse_chunk(const task *self, int64_t top, int64_t left,
                                         gm_buffers *buffers, const gm_chunk *chunk,
                                         gemmill_error *error) {
    const gm_codes codes = shaped_like(chunk, chunk->cast->format->element, chunk->codes);
    const int64_t columns = gm_kept_columns(chunk->columns);
    gm_reference_compress(
        &codes, false, &(gm_codes){codes.element, buffers->scratch, chunk->rows, columns, columns},
        &(gm_nibbles){.data = buffers->nibbles,
                      .row_stride = gm_plain_index_bytes(chunk->columns)});
    const int64_t bytes = codes.element->bytes;
    int64_t pitch = gm_kept_columns(self->shape.columns) * bytes;
    const rectangle kept = {self->job->codes + top * pitch + gm_kept_columns(left) * bytes, pitch,
                            chunk->rows, columns * bytes};
    pitch = gm_plain_index_bytes(self->shape.columns);
    const rectangle nibbles = {self->job->indices + top * pitch + gm_plain_index_bytes(left), pitch,
                               chunk->rows, gm_plain_index_bytes(chunk->columns)};
    GM_TRY(transfer(self, WRITE, kept, buffers->scratch, error));
    GM_TRY(transfer(self, WRITE, nibbles, buffers->nibbles, error));
    return write_scales(self, top, left, buffers, chunk, error);
}

static gemmill_status write_chunk(const task *self, int64_t top, int64_t left, gm_buffers *buffers,
                                  const gm_chunk *chunk, gemmill_error *error) {
    const gm_format *format = chunk->cast->format;
    const int64_t pitch =
        gm_round_up(self->shape.row_bytes, gm_is_int4(format) ? GM_WORD_BYTES : 1);
    const rectangle codes = {self->job->codes + top * pitch + gm_code_bytes(format->element, left),
                             pitch, chunk->rows, gm_code_bytes(format->element, chunk->columns)};
    GM_TRY(transfer(self, WRITE, codes, chunk->codes, error));
    if (format->scaling == GM_TWO_LEVEL && top == 0 && left == 0) {
        const float scale =
            self->job->tensor_scale_divides ? 1 / chunk->tensor_scale : chunk->tensor_scale;
        GM_TRY(gm_write_at(self->stream->output, self->job->tensor_scale, &scale, sizeof scale,
                           error));
    }
    return write_scales(self, top, left, buffers, chunk, error);
}

static gemmill_status measure_rows(const task *self, int64_t top, gm_buffers *buffers,
                                   gm_chunk *chunk, gemmill_error *error) {
    const gm_element *wide = chunk->cast->wide;
    memset(buffers->amax, 0, (size_t)chunk->rows * sizeof *buffers->amax);
    memset(buffers->ranges, 0, (size_t)chunk->rows * sizeof *buffers->ranges);
    for (int64_t left = 0; left < self->shape.columns; left += self->chunk_columns) {
        GM_TRY(read_chunk(self, top, left, buffers, chunk, error));
        for (int64_t row = 0; row < chunk->rows; row++) {
            const char *values = (const char *)chunk->values + row * chunk->columns * wide->bytes;
            if (gm_is_int4(chunk->cast->format))
                gm_extend_range(wide, values, chunk->columns, &buffers->ranges[row]);
            else
                buffers->amax[row] =
                    (uint32_t)gm_max(buffers->amax[row], gm_amax(wide, values, chunk->columns));
        }
    }
    return GEMMILL_OK;
}

static gemmill_status cast_and_write(const task *self, int64_t top, int64_t left,
                                     gm_buffers *buffers, gm_chunk *chunk, findings *found,
                                     gemmill_error *error) {
    const gm_caster *caster = self->stream->caster;
    const gm_sparsity sparsity = self->job->sparsity;
    GM_TRY(sparsity == GM_SPARSE_BY_PRUNING ? cast_pruned(caster, chunk, buffers->scratch, error)
                                            : caster->cast(caster, chunk, error));
    const gm_energy energy = gm_chunk_energy(chunk);
    found->energy.signal += energy.signal;
    found->energy.noise += energy.noise;
    GM_TRY((sparsity ? write_sparse_chunk : write_chunk)(self, top, left, buffers, chunk, error));
    gm_progress_advance(self->stream->progress,
                        chunk->rows * chunk->columns * chunk->cast->wide->bytes);
    return GEMMILL_OK;
}

static gemmill_status cast_strip(const task *self, int64_t index, gm_buffers *buffers,
                                 findings *found, gemmill_error *error) {
    const gm_cast *cast = &self->job->cast;
    const bool rowwise = cast->format->block_rows && !cast->format->block_columns;
    const int64_t top = index * self->chunk_rows;
    const gm_element *stored = self->job->stored_scale;
    gm_chunk chunk = {.cast = cast,
                      .rows = gm_min(self->chunk_rows, self->shape.rows - top),
                      .values = buffers->values,
                      .amax = rowwise ? buffers->amax : &self->tensor_amax,
                      .ranges = buffers->ranges,
                      .given_scale = self->job->given_scale,
                      .narrow_scale = stored == cast->format->scale ? NULL : stored,
                      .codes = buffers->codes,
                      .scales = buffers->scales,
                      .zeros = buffers->zeros};
    if (rowwise)
        GM_TRY(measure_rows(self, top, buffers, &chunk, error));
    const bool already_read = rowwise && self->chunk_columns == self->shape.columns;
    /* A later chunk may offend in an earlier row. */
    gm_sparse_verdict verdict = GM_NO_OFFENCE;
    for (int64_t left = 0; left < self->shape.columns; left += self->chunk_columns) {
        if (!already_read)
            GM_TRY(read_chunk(self, top, left, buffers, &chunk, error));
        if (self->job->sparsity == GM_SPARSE_AS_GIVEN)
            verdict = gm_min(verdict, verdict_of(&chunk, top, left));
        if (verdict == GM_NO_OFFENCE)
            GM_TRY(cast_and_write(self, top, left, buffers, &chunk, found, error));
    }
    return gm_refuse_crowded(
        verdict, "add --prune to keep the two largest, or copy it with --exclude", error);
}

static void choose_chunks(task *self) {
    const gm_cast *cast = &self->job->cast;
    int64_t least =
        cast->format->block_rows > 1 || cast->scale_layout == GM_BLOCKED_SCALES ? CUT : 1;
    if (cast->format->zero_points)
        least = GM_NIBBLES_PER_WORD;
    if (self->reads_columns)
        least = TRANSPOSED_ROWS;
    const int64_t usual = gm_min(USUAL_ELEMENTS / self->shape.columns, MOST_ROWS);
    self->chunk_rows = gm_min(gm_max(usual / least, 1) * least, self->shape.rows);
    /* Blocked scales are padded to a whole tile of rows, however few there are. */
    const int64_t widest =
        MOST_ELEMENTS / gm_max(self->chunk_rows, cast->scale_layout == GM_BLOCKED_SCALES ? CUT : 1);
    self->chunk_columns = self->shape.columns <= widest ? self->shape.columns : widest / CUT * CUT;
}

gemmill_status gm_stream_cast(gm_stream *stream, const gm_cast_job *job, gm_energy *energy,
                              gemmill_error *error) {
    const gm_stored_tensor *tensor = job->tensor;
    task self = {.stream = stream,
                 .tensor = tensor,
                 .job = job,
                 .shape = gm_cast_shape_of(&job->cast, job->orientation, tensor->shape[0],
                                           tensor->shape[1])};
    const int64_t dense[] = {tensor->shape[1], 1};
    const int64_t *strides = tensor->slice.stack ? tensor->slice.strides : dense;
    const bool transposed = job->orientation == GM_COLUMNWISE;
    self.strides = (element_strides){strides[transposed], strides[!transposed]};
    self.reads_columns = transposed != (strides[1] > 1);
    choose_chunks(&self);
    const gm_scaling scaling = job->cast.format->scaling;
    self.tensor_amax = job->shared_amax;
    if ((scaling == GM_PER_TENSOR || scaling == GM_TWO_LEVEL) && !job->shared_amax)
        GM_TRY(gm_stream_scan(stream, tensor, -1, &self.tensor_amax, error));
    findings found;
    GM_TRY(
        run_steps(&self, cast_strip, gm_ceil_div(self.shape.rows, self.chunk_rows), &found, error));
    *energy = found.energy;
    return GEMMILL_OK;
}

void gm_stream_free(gm_stream *stream) {
    for (int thread = 0; thread < GM_MOST_THREADS; thread++)
        free(stream->buffers[thread]);
}
