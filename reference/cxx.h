/* The system's C++ compiler, which makes shared objects of epilogues and of emulated kernels. */
#ifndef GM_REFERENCE_CXX_H
#define GM_REFERENCE_CXX_H

#include "gen/core/templates.h"
#include "gen/core/text.h"

/* `purpose` says in a message what needs it, such as "the emulator". */
gemmill_status gm_cxx_find(const char *purpose, char *path, size_t size, gemmill_error *error);

typedef struct gm_cxx_job {
    const char *program, *purpose;
    const gm_template *headers; /* a row of NULLs ends them */
    const char *source;
    const char *original; /* what that was made from, with any expression as the user wrote it */
} gm_cxx_job;

/* Fills `image`, which starts zeroed and which the caller frees on success. */
gemmill_status gm_cxx_build(const gm_cxx_job *job, gm_text *image, gemmill_error *error);

#endif
