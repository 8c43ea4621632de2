// Compiles only if gemmill's own declarations agree with NVIDIA's headers. A macro picks which.
#include <type_traits>

#include "harness/peers/cublaslt_api.h"
#include "harness/peers/cusparselt_api.h"

// We write void for what is opaque, and int for an enumeration.
template <class Ours, class Theirs> constexpr bool passes_alike() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using OurTarget = std::remove_pointer_t<Ours>;
        using TheirTarget = std::remove_pointer_t<Theirs>;
        if constexpr (std::is_void_v<OurTarget>)
            return true;
        else
            return passes_alike<OurTarget, TheirTarget>();
    } else {
        return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
               std::is_class_v<Ours> == std::is_class_v<Theirs> &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> &&
               sizeof(Ours) == sizeof(Theirs); // NOLINT(bugprone-sizeof-expression)
    }
}

template <class Ours, class Theirs> constexpr bool calls_alike = false;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool calls_alike<OurResult(Ours...), TheirResult(Theirs...)> = [] {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return passes_alike<OurResult, TheirResult>() && (passes_alike<Ours, Theirs>() && ...);
    return false;
}();

static_assert(calls_alike<int(void **, int), unsigned(struct opaque **, unsigned)>);
static_assert(!calls_alike<int(int), int(int, int)> && !calls_alike<int(int), int(int64_t)>);
static_assert(!calls_alike<int(int *), int(size_t *)> && !calls_alike<int(void *), int(size_t)>);

#define SAME_FUNCTION(result, name, parameters)                                                    \
    static_assert(calls_alike<result parameters, decltype(name)>, #name);
#define SAME_CONSTANT(name, value) static_assert((name) == (value), #name);
#define SAME_PLACE(Ours, ours, Theirs, theirs)                                                     \
    static_assert(sizeof(Ours) == sizeof(Theirs) &&                                                \
                  offsetof(Ours, ours) == offsetof(Theirs, theirs));

#ifdef CHECK_DRIVER
#include <cuda.h>
GM_CUDA_FUNCTIONS(SAME_FUNCTION)
GM_CUDA_GREEN_FUNCTIONS(SAME_FUNCTION)
GM_CUDA_CONSTANTS(SAME_CONSTANT)
SAME_PLACE(gm_cu_resource, sms, CUdevResource, sm.smCount)
SAME_PLACE(gm_cu_launch_attribute, value, CUlaunchAttribute, value)
SAME_PLACE(gm_cu_launch_config, block, CUlaunchConfig, blockDimX)
SAME_PLACE(gm_cu_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes)
SAME_PLACE(gm_cu_launch_config, stream, CUlaunchConfig, hStream)
SAME_PLACE(gm_cu_launch_config, attributes, CUlaunchConfig, attrs)
SAME_PLACE(gm_cu_launch_config, attribute_count, CUlaunchConfig, numAttrs)
static_assert(sizeof(CUtensorMap) == 128);
#endif

#ifdef CHECK_NVRTC
#include <nvrtc.h>
GM_NVRTC_FUNCTIONS(SAME_FUNCTION)
#endif

#ifdef CHECK_CUBLASLT
#include <cublasLt.h>
GM_CUBLASLT_FUNCTIONS(SAME_FUNCTION)
GM_CUBLASLT_CONSTANTS(SAME_CONSTANT)
SAME_PLACE(gm_lt_heuristic, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize)
SAME_PLACE(gm_lt_heuristic, state, cublasLtMatmulHeuristicResult_t, state)
#endif

#ifdef CHECK_CUSPARSELT
#include <cusparseLt.h>
GM_CUSPARSELT_FUNCTIONS(SAME_FUNCTION)
GM_CUSPARSELT_CONSTANTS(SAME_CONSTANT)
template <class... Theirs>
constexpr bool fit = ((sizeof(Theirs) <= sizeof(gm_sparse_object) &&
                       alignof(Theirs) <= alignof(gm_sparse_object)) &&
                      ...);
static_assert(fit<cusparseLtHandle_t, cusparseLtMatDescriptor_t, cusparseLtMatmulDescriptor_t,
                  cusparseLtMatmulAlgSelection_t, cusparseLtMatmulPlan_t>);
#endif
