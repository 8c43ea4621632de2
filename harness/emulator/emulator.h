/* The emulator: a back end that runs a kernel's own source on the CPU, to check it with no GPU. */
#ifndef GM_EMULATOR_H
#define GM_EMULATOR_H

#include "runtime/context.h"

/* It runs kernels, but cannot time them. */
extern const gm_backend gm_emulator_backend;

/* GEMMILL_CXX, else the first of c++, g++ and clang++ on the PATH. The error says what to install.
 */
gemmill_status gm_emulator_find_compiler(char *path, size_t size, gemmill_error *error);

/* A context on a model of `gpu`. Fails if there is no C++ compiler. */
gemmill_status gm_emulator_open(const gm_gpu *gpu, gemmill_context **context, gemmill_error *error);

/* All of that GPU, though its context may plan for only a part. */
const gm_gpu *gm_emulated_gpu(const gm_device *device);

/* Names the only global memory that the next launches may touch. */
void gm_emulator_confine(gm_device *device, const gm_operands *operands);

/* One confined launch with no context, for which it needs no compiler. `image` is the handle of a
 * module of the emulator's, and the operands lie in memory that a child process shares. */
gemmill_status gm_emulator_run(const gm_gpu *gpu, gm_text *image, const gm_launch *launch,
                               const gm_operands *operands, gemmill_error *error);

#endif
