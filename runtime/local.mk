runtime_sources = \
	runtime/api.h \
	runtime/backend.c runtime/backend.h \
	runtime/builder.c runtime/builder.h \
	runtime/cache.c runtime/cache.h \
	runtime/context.c runtime/context.h \
	runtime/driver.c runtime/driver.h \
	runtime/launch.c \
	runtime/library.c runtime/library.h \
	runtime/parallel.c runtime/parallel.h \
	runtime/plan.c runtime/plan.h \
	runtime/prepare.c \
	runtime/dispatch.c runtime/dispatch.h \
	runtime/rtc.c runtime/rtc.h \
	runtime/selection.c runtime/selection.h \
	runtime/stages.c runtime/stages.h \
	runtime/trim.c runtime/trim.h \
	runtime/tuning.c runtime/tuning.h \
	runtime/verdict.c \
	runtime/cuda/api.h runtime/cuda/cuda.h \
	runtime/cuda/backend.c runtime/cuda/clusters.c runtime/cuda/context.c \
	runtime/cuda/device.c runtime/cuda/nvrtc.c \
	runtime/hip/api.h runtime/hip/hip.h \
	runtime/hip/backend.c runtime/hip/device.c runtime/hip/hiprtc.c

# These hold the compilers' options.
compiler_sources = runtime/cuda/nvrtc.c runtime/hip/hiprtc.c
