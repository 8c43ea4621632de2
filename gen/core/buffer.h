/* A tensor at one size and address, and the checking of those that a caller gives. */
#ifndef GM_BUFFER_H
#define GM_BUFFER_H

#include "gen/core/tensor.h"

typedef struct gm_buffer {
    const gm_element *element; /* NULL if the problem has no such buffer */
    int64_t rows, columns;
    int alignment;
    bool strided, written;
    const char *tag; /* of a packed layout, or NULL */
    uint64_t address;
    int64_t row_stride, column_stride; /* in elements */
} gm_buffer;

/* With the smallest strides allowed, and no address. A NULL tensor gives one with no element. */
gm_buffer gm_tensor_at(const gm_tensor *tensor, gm_size size);

/* The same for a matrix that belongs to no problem, and for its scales. */
gm_buffer gm_matrix_buffer(const gm_element *element, int64_t rows, int64_t columns, int alignment);
gm_buffer gm_strided_buffer(const gm_element *element, int64_t rows, int64_t columns);
gm_buffer gm_scale_buffer(const gm_format *format, gm_scale_layout layout, int64_t rows,
                          int64_t columns);

/* Makes 1x128 scales column-major, as GEMMs read them fastest and as PyTorch and cuBLASLt have
 * them. */
void gm_lay_out_scales(const gm_format *format, gm_buffer *scales);

/* A whole workspace, as one row of bytes. */
gm_buffer gm_workspace_of(int64_t bytes);
gm_buffer gm_workspace_at(const gm_workspace *workspace, gm_size size);

/* From the first element to the end of the last row's stride, or if column-major the last column's.
 * It stops growing at 2^62. */
uint64_t gm_buffer_bytes(const gm_buffer *buffer);

/* Of its elements alone, without what the strides pass over. */
double gm_dense_bytes(const gm_buffer *buffer);

/* The same, summed over those that are not written. */
double gm_bytes_read(const gm_buffer buffers[GM_BUFFERS]);

/* Everything that one launch works on. */
typedef struct gm_operands {
    gm_size size;
    gm_buffer buffers[GM_BUFFERS];
    bool idle; /* every result is empty, so buffers may be missing and no kernel may run */
} gm_operands;

/* One of the operands' buffers, or a part of their workspace. */
gm_buffer gm_operand_buffer(const gm_operands *operands, const gm_workspace *workspace,
                            gm_buffer_id id);

/* Fills in the problem's ranges from `extents`, and checks them. */
gemmill_status gm_size_resolve(const gm_problem *problem, const int64_t *extents, size_t count,
                               gm_size *size, gemmill_error *error);

/* Whether a caller's buffers, which are yet to be checked, have a workspace with an address. */
bool gm_gives_workspace(const gemmill_buffer *given, size_t count);

/* Matches a caller's buffers to the problem's tensors and a workspace, and checks them. A
 * stride along a side of one element is replaced, by 0 in a strided buffer. */
gemmill_status gm_operands_bind(const gm_problem *problem, const gm_tensors *tensors,
                                int64_t workspace_bytes, gm_size size, const gemmill_buffer *given,
                                size_t count, gm_operands *operands, gemmill_error *error);

#endif
