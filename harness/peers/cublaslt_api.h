/* The parts of cuBLASLt that the harness calls, declared as in runtime/cuda/api.h. */
#ifndef GM_CUBLASLT_API_H
#define GM_CUBLASLT_API_H

#include "runtime/cuda/api.h"

#define GM_CUBLASLT_CONSTANTS(C)                                                                   \
    C(CUDA_R_32F, 0)                                                                               \
    C(CUDA_R_16F, 2)                                                                               \
    C(CUDA_R_8I, 3)                                                                                \
    C(CUDA_R_16BF, 14)                                                                             \
    C(CUDA_R_8F_E4M3, 28)                                                                          \
    C(CUDA_R_8F_E5M2, 29)                                                                          \
    C(CUBLAS_OP_T, 1)                                                                              \
    C(CUBLAS_COMPUTE_32F, 68)                                                                      \
    C(CUBLASLT_EPILOGUE_RELU, 2)                                                                   \
    C(CUBLASLT_EPILOGUE_GELU, 32)                                                                  \
    C(CUBLASLT_EPILOGUE_BIAS, 4)                                                                   \
    C(CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                              \
    C(CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                              \
    C(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                                            \
    C(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                                        \
    C(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 17)                                                    \
    C(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, 18)                                                    \
    C(CUBLASLT_MATMUL_DESC_FAST_ACCUM, 25)                                                         \
    C(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 26)                                                     \
    C(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, 31)                                                       \
    C(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, 32)                                                       \
    C(CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, 3)                                               \
    C(CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F, 4)                                                  \
    C(CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, 5)                                              \
    C(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                                       \
    C(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                                              \
    C(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)

enum { GM_CUBLASLT_CONSTANTS(GM_VENDOR_CONSTANT) };

typedef struct gm_lt_heuristic {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
} gm_lt_heuristic;

// clang-format off
#define GM_CUBLASLT_FUNCTIONS(F)                                                                   \
    F(size_t, cublasLtGetVersion, (void))                                                          \
    F(const char *, cublasLtGetStatusName, (int))                                                  \
    F(int, cublasLtCreate, (void **))                                                              \
    F(int, cublasLtDestroy, (void *))                                                              \
    F(int, cublasLtMatmulDescCreate, (void **, int, int))                                          \
    F(int, cublasLtMatmulDescDestroy, (void *))                                                    \
    F(int, cublasLtMatmulDescSetAttribute, (void *, int, const void *, size_t))                    \
    F(int, cublasLtMatrixLayoutCreate, (void **, int, uint64_t, uint64_t, int64_t))                \
    F(int, cublasLtMatrixLayoutDestroy, (void *))                                                  \
    F(int, cublasLtMatrixLayoutSetAttribute, (void *, int, const void *, size_t))                  \
    F(int, cublasLtMatmulPreferenceCreate, (void **))                                              \
    F(int, cublasLtMatmulPreferenceDestroy, (void *))                                              \
    F(int, cublasLtMatmulPreferenceSetAttribute, (void *, int, const void *, size_t))              \
    F(int, cublasLtMatmulAlgoGetHeuristic, (void *, void *, void *, void *, void *, void *,        \
                                            void *, int, gm_lt_heuristic *, int *))                \
    F(int, cublasLtMatmul, (void *, void *, const void *, const void *, void *, const void *,      \
                            void *, const void *, const void *, void *, void *, void *,            \
                            const void *, void *, size_t, void *))
// clang-format on

#endif
