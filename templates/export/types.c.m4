/* NAME.h has the interface. Here are the types, the calls of the driver, each kernel's launch
 * description, the launcher, and last the kernels' binaries. */
#include "NAME.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = GM_AXES, KERNELS = GM_KERNEL_COUNT, MAX_STEPS = GM_MAX_STEPS, MAX_PARTS = GM_MAX_PARTS };

struct matrix {
    int64_t rows, columns;
    int element_bytes, alignment;
    bool strided, written;
    const char *tag;
    uint64_t address;
    int64_t row_stride, column_stride;
};

/* Everything that one launch works on. */
struct call {
    _Alignas(64) char params[GM_MAX_PARAMS_BYTES]; /* the one argument of every step */
    const struct driver *driver;
    int result; /* the driver's first failure, or 0 */
    bool has_work;
    int64_t extents[AXES];
GM_FOR_EACH(«GM_BUFFERS», «    struct matrix $3;»)
    struct matrix workspace, parts[MAX_PARTS];
};

struct step {
    const char *function;
    unsigned threads, shared_bytes, cluster_blocks;
    int64_t span[AXES]; /* the part of each axis that one cluster takes; 0 for all */
    int64_t pad[AXES];  /* unless 0, the grid covers the extent rounded up to a multiple of this */
    int64_t splits;     /* the clusters that one span takes */
    int64_t spare_spans; /* more along the rows, since a group may end within one */
    int64_t extra_spans; /* more at every size */
    int64_t least_rows;  /* a launch with fewer leaves the step out */
    int64_t max_clusters;
    bool pdl; /* programmatic dependent launch: it may start before its predecessor ends */
};

struct kernel {
    const unsigned char *image;
    void (*describe)(struct call *call, GM_EXTENT_PARAMETERS);
    void (*fill_params)(struct call *call);
    int step_count;
    struct step steps[MAX_STEPS];
};

/* Shapes that one kernel serves. */
struct route {
    int64_t low[AXES], high[AXES];
    int kernel;
    bool needs_workspace;
};

static int64_t ceil_div(int64_t value, int64_t unit) {
    return (value + unit - 1) / unit;
}

static int64_t round_up(int64_t value, int64_t unit) {
    return unit ? ceil_div(value, unit) * unit : value;
}

static int64_t min(int64_t first, int64_t second) {
    return first < second ? first : second;
}

