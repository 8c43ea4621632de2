gen_sources += \
	gen/gemm/hopper/cost.c gen/gemm/hopper/cost.h gen/gemm/hopper/cost_memory.c \
	gen/gemm/hopper/dequantize.c \
	gen/gemm/hopper/emit.c \
	gen/gemm/hopper/family.c \
	gen/gemm/hopper/hopper.h \
	gen/gemm/hopper/layout.c \
	gen/gemm/hopper/memory.c \
	gen/gemm/hopper/packed.c \
	gen/gemm/hopper/registers.c \
	gen/gemm/hopper/search.c \
	gen/gemm/hopper/stores.c \
	gen/gemm/hopper/traffic.c \
	gen/gemm/hopper/widths.c
