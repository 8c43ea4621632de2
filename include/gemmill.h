/* gemmill: low-precision GPU matrix kernels, generated for one shape and data type.
 *
 * Open a context on a device, plan a problem once, then launch the plan as often as you like.
 * docs/c-interface.md has the grammar of problems and the names of buffers.
 *
 * The library has no global state, never prints and never aborts. Every `error` may be NULL.
 *
 * No struct will change its size. Later fields will come out of `reserved`, and 0 in them will mean
 * what happens today. */
#ifndef GEMMILL_H
#define GEMMILL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version may add other failures. */
typedef enum gemmill_status {
    GEMMILL_OK = 0,
    GEMMILL_FAILED = 1, /* the work failed: no GPU, no compiler, no memory, a driver error */
    GEMMILL_INVALID = 2 /* the request breaks a rule, which the message names */
} gemmill_status;

/* Written only when a call does not return GEMMILL_OK. The message is for people to read. */
typedef struct gemmill_error {
    gemmill_status status;
    char message[1020];
} gemmill_error;

typedef struct gemmill_context gemmill_context;
typedef struct gemmill_plan gemmill_plan;

/* One operand of a launch. Fields after `data` may be left zero. */
typedef struct gemmill_buffer {
    const char *name;      /* such as "a" or "a.scale"; docs/c-interface.md lists them */
    const void *data;      /* a device address */
    int64_t row_stride;    /* in elements; 0 means dense */
    int64_t column_stride; /* in elements; 0 means 1. Only scales and vectors may differ */
    int64_t rows, columns; /* unless both are 0, a launch that needs another shape is refused */
    const char *tag;       /* packed weights only: the tag that the plan which packed them gave */
    int64_t reserved[5];   /* must be 0 */
} gemmill_buffer;

/* What a plan expects of one buffer. The strings are static, but for a name from epilogue-args,
 * which is valid as long as the plan. */
typedef struct gemmill_buffer_info {
    const char *name;
    const char *element; /* such as "e4m3", "e8m0", "bf16" or "byte" */
    int64_t rows, columns;
    int64_t row_stride; /* the smallest that a launch accepts, in elements */
    uint64_t bytes;     /* at that stride. A buffer of no bytes may be left out of a launch */
    int32_t alignment;  /* of the address and the row stride, in bytes */
    int32_t written;    /* 1 if a launch writes it */
    const char *tag;    /* of a packed layout, or NULL. Store it with the weights */
    int64_t reserved[5];
} gemmill_buffer_info;

/* One of the formats. The strings are static. */
typedef struct gemmill_format_info {
    const char *name;
    const char *element;
    const char *scale;                 /* the element of its scales, or NULL if it has none */
    int32_t block_rows, block_columns; /* what one scale covers; 0 means a whole side */
    int64_t reserved[4];
} gemmill_format_info;

/* A side of a tensor at any size: `times`, multiplied by ceil(extent[i] / per[i]) for each per[i]
 * that is not 0, and then `plus`. The extents are m, n, k, or rows, cols, whether or not they are
 * ranges. */
typedef struct gemmill_formula {
    int32_t times;
    int32_t per[6];
    int32_t plus;
} gemmill_formula;

/* As gemmill_buffer_info, but for every size of a problem at once. */
typedef struct gemmill_tensor_info {
    const char *name;
    const char *element;
    gemmill_formula rows, columns;
    int32_t alignment;
    int32_t written;
    const char *tag;
    char given_name[16]; /* for one of epilogue-args, `name` points here */
    int64_t reserved[2];
} gemmill_tensor_info;

/* The least that one problem takes. */
typedef struct gemmill_bound {
    double operations; /* two for each multiply and add of a matrix product */
    double bytes;      /* each input read once, and each result written once */
    double seconds;    /* at the GPU's peaks, whichever binds */
    int64_t reserved[5];
} gemmill_bound;

/* One step of a layer, in seconds. In bf16 it takes bf16_gemm_s + other_s, and in low precision
 * lowp_gemm_s + other_s + overhead_s. */
typedef struct gemmill_estimate {
    double bf16_gemm_s, lowp_gemm_s;
    double other_s;      /* norms and activations, as they run in bf16 */
    double overhead_s;   /* the casts, less what fusing them saves of other_s */
    double speedup;      /* the time in bf16 over that in low precision */
    const char *warning; /* why to doubt the estimate, or NULL. The string is static */
    int64_t reserved[6];
} gemmill_estimate;

/* A scaling recipe: the formats in which training multiplies. The strings are static. */
typedef struct gemmill_recipe_info {
    const char *name;
    const char *activation, *weight, *gradient;
    int32_t pow2;                 /* 1 if its casts have the key pow2 */
    int32_t delayed;              /* 1 if scales come from earlier steps */
    int32_t wide_weight_gradient; /* 1 if the weight's gradient is a GEMM in 16 bits */
    int32_t reserved[9];
} gemmill_recipe_info;

typedef void gemmill_warning_handler(const char *message, void *user);

/* Hears that `done` of `total` kernels are compiled. It returns 0 to go on. */
typedef int gemmill_progress_handler(size_t done, size_t total, void *user);

/* The library's version, such as "0.1.0". */
const char *gemmill_version(void);

/* Binds one device: NVIDIA's, in all its CUDA contexts, or if CUDA sees none, AMD's. `options` is
 * NULL, or any of these pairs, parted by commas:
 *   device=N            which device; the first by default
 *   sms=N               plan for at most N SMs, for a program whose other kernels hold the rest
 *   dependent-launch=0  start no kernel before the one before it has ended */
gemmill_status gemmill_open(const char *options, gemmill_context **context, gemmill_error *error);

/* Unloads the context's kernels. Destroy its plans, and finish their launches and graphs, first.
 * This, gemmill_plan_destroy and gemmill_free take NULL. */
void gemmill_close(gemmill_context *context);

/* If the calling thread's CUDA context or that of `stream` has fewer SMs than `context` plans for,
 * as a green context may, the smaller count. Otherwise 0. Planning heeds the thread's unasked; this
 * serves a program that keeps a plan for each count. It may be called during a capture. */
int gemmill_sm_limit(const gemmill_context *context, void *stream);

/* The known GPU that the context's device is, or is most like, as other functions take it for
 * `gpu`: a static name such as "h100". */
const char *gemmill_context_gpu(const gemmill_context *context);

/* Warnings are dropped until this is called. The handler runs on the thread that is planning, and
 * must not call gemmill with the same context. */
void gemmill_set_warning_handler(gemmill_context *context, gemmill_warning_handler *handler,
                                 void *user);

/* Plans a problem such as "op=gemm,m=1..4096,n=8192,k=8192,a=fp8-row,b=fp8-row". `config` is NULL,
 * or the keys to pin, such as "schedule=persistent". The other keys come from a tuning table
 * (docs/tuning.md), or else from the cost model. May run m4, compile and load; it compiles on all
 * usable cores, in threads that end before it returns. Thread-safe. */
gemmill_status gemmill_plan_create(gemmill_context *context, const char *problem,
                                   const char *config, gemmill_plan **plan, gemmill_error *error);

/* Compiles and loads the kernels of all these problems, so that planning them with no config
 * compiles nothing. That fills the cores better than one plan after another does, and a kernel that
 * several share is compiled once. `handler` may be NULL. It runs on the calling thread, and only if
 * there is something to compile. If it stops the work, the result is GEMMILL_FAILED, and what was
 * compiled stays in the cache. Thread-safe. */
gemmill_status gemmill_prepare(gemmill_context *context, const char *const *problems, size_t count,
                               gemmill_progress_handler *handler, void *user, gemmill_error *error);

/* The band that holds an M. Kernels are chosen a band at a time, so a program that cannot know its
 * largest M may plan each band when it first meets it, and gets the kernels that one plan for all
 * would have. An M under 1 gives 0 and 0. Either pointer may be NULL. */
void gemmill_band(int64_t m, int64_t *low, int64_t *high);

/* Its kernels stay loaded until the context closes, so graphs that captured it remain valid. */
void gemmill_plan_destroy(gemmill_plan *plan);

/* The problem's canonical text, valid as long as the plan. */
const char *gemmill_plan_problem(const gemmill_plan *plan);

/* Below, `extents` has one value for each range in the problem, in the order m, n, k, or rows,
 * cols. Those of op=moe are tokens, hidden and width. */

/* The config of the kernel that serves these extents when it is given its workspace, valid as long
 * as the plan. For op=moe, it is that of the first GEMM. */
gemmill_status gemmill_plan_config(const gemmill_plan *plan, const int64_t *extents,
                                   size_t extent_count, const char **config, gemmill_error *error);

/* How many buffers the plan has, the workspace included. */
size_t gemmill_plan_buffer_count(const gemmill_plan *plan);

/* Describes buffer number `index` at these extents. Their order may differ in another version. */
gemmill_status gemmill_plan_buffer(const gemmill_plan *plan, const int64_t *extents,
                                   size_t extent_count, size_t index, gemmill_buffer_info *info,
                                   gemmill_error *error);

/* Enqueues the work on `stream`, a CUstream, cudaStream_t or hipStream_t (NULL is the legacy
 * default stream of the current context; see docs/devices.md). Never compiles, allocates or
 * synchronizes; safe under graph capture and from many threads. A workspace that the problem can
 * do without may be left out, and then a kernel runs that needs none. */
gemmill_status gemmill_launch(const gemmill_plan *plan, const int64_t *extents, size_t extent_count,
                              const gemmill_buffer *buffers, size_t buffer_count, void *stream,
                              gemmill_error *error);

/* Waits for the device, and reads the buffer "verdict" that a launch of the plan wrote at that
 * device address. Weights that are not 2:4, or MXFP4 weights that FP8 cannot hold, give
 * GEMMILL_INVALID, with their first offending row and column in the message. docs/sparse.md and
 * docs/block-scales.md have the operations. Not for use during a capture. */
gemmill_status gemmill_read_verdict(const gemmill_plan *plan, const void *verdict,
                                    gemmill_error *error);

/* The source of one kernel that serves the whole problem on `gpu` ("h100" if NULL). Needs m4 but no
 * GPU. Release `*source` with gemmill_free. For op=moe, the refusal names the stages to ask for. */
gemmill_status gemmill_source(const char *problem, const char *config, const char *gpu,
                              char **source, gemmill_error *error);

void gemmill_free(void *memory);

/* The option of the gemmill command that sets a problem's key, without its dashes: "out-dtype" for
 * "out". The string is static; NULL if there is no such key. Unless `is_flag` is NULL, it receives
 * 1 if the key is 0 or 1 and its option takes no value, and else 0. */
const char *gemmill_key_option(const char *key, int *is_flag);

/* Describes the first `capacity` formats, and returns how many there are in all. */
size_t gemmill_formats(gemmill_format_info *formats, size_t capacity);

/* Describes the first `capacity` of the buffers that a plan of the problem would have on `gpu`
 * ("h100" if NULL), in the plan's order, and sets `*count` to how many there are in all. It leaves
 * out the workspace, which depends on the kernel. Needs no context, GPU or m4. */
gemmill_status gemmill_problem_tensors(const char *problem, const char *gpu,
                                       gemmill_tensor_info *tensors, size_t capacity, size_t *count,
                                       gemmill_error *error);

/* Why a model's tensor of this name, such as "lm_head.weight", is not quantized by default: a
 * static word such as "embedding" or "router". NULL if its name gives no reason. */
const char *gemmill_weight_role(const char *name);

/* The roofline functions only do arithmetic: they need no context, GPU or m4. `gpu` is NULL for the
 * h100, a name, or a name and figures that replace its own, such as "h100,tbps=2.4".
 * docs/roofline.md lists the keys. */

/* Describes the first `capacity` recipes, with the formats that they have on `gpu`, and sets
 * `*count` to how many there are in all. */
gemmill_status gemmill_recipes(const char *gpu, gemmill_recipe_info *recipes, size_t capacity,
                               size_t *count, gemmill_error *error);

/* For a problem without ranges. */
gemmill_status gemmill_roofline_problem(const char *problem, const char *gpu, gemmill_bound *bound,
                                        gemmill_error *error);

/* Whether low precision pays for a layer, such as "m=4096,n=4096,k=4096,recipe=rowwise". */
gemmill_status gemmill_roofline_layer(const char *layer, const char *gpu,
                                      gemmill_estimate *estimate, gemmill_error *error);

#ifdef __cplusplus
}
#endif

#endif
