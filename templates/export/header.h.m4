/* Compile the C file as C11. It needs nothing of gemmill's or of a toolkit, and opens the driver
 * itself (before glibc 2.34, link with -ldl). Its kernels serve these shapes:
 *
GM_FOR_EACH(«GM_SHAPES», « *     m4_format(«%-28s», $1) rows aligned to bytes:$2»)
 *
GM_IF(GM_COMPOSITE)
 * Compile and link the C file of each stage too. The extents m, n and k are the three of such a shape.
 *
GM_END
 * A function that can fail returns NULL, or else a message, which is static. */
#ifndef NAME_H_INCLUDED
#define NAME_H_INCLUDED

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NAME_module NAME_module;

typedef struct NAME_buffer {
    const void *data;      /* a device address */
    int64_t row_stride;    /* in elements; 0 means dense */
    int64_t column_stride; /* in elements; 0 means 1. Only scales and vectors may differ */
    const char *tag;       /* packed weights only: the tag that was stored with them */
} NAME_buffer;

/* A buffer of no bytes may be left zero. ceil_div(x, y) is x / y, rounded up. */
typedef struct NAME_buffers {
GM_FOR_EACH(«GM_BUFFERS», «    NAME_buffer $1; /* $2 */»)
    NAME_buffer workspace; /* NAME_workspace_bytes bytes, aligned to GM_MAX_ALIGN, written */
} NAME_buffers;

/* Loads the kernels on the calling thread's current device, where they must also be launched. */
const char *NAME_load(NAME_module **module);

/* Finish its launches and graphs first. */
void NAME_unload(NAME_module *module);

/* A workspace may be dirty, and serves one launch at a time. A launch that gives none takes a
 * kernel that needs none, if the problem can do without. */
uint64_t NAME_workspace_bytes(GM_EXTENT_PARAMETERS);

/* Enqueues the work on `stream` (NULL is the legacy default stream). Never allocates or
 * synchronizes; safe under graph capture and from many threads. */
const char *NAME_launch(const NAME_module *module, GM_EXTENT_PARAMETERS,
    const NAME_buffers *buffers, void *stream);

#ifdef __cplusplus
}
#endif

#endif
