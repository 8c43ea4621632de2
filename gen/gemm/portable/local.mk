gen_sources += \
	gen/gemm/portable/cost.c \
	gen/gemm/portable/emit.c \
	gen/gemm/portable/family.c \
	gen/gemm/portable/layout.c \
	gen/gemm/portable/portable.h \
	gen/gemm/portable/search.c \
	gen/gemm/portable/split.c \
	gen/gemm/portable/staging.c \
	gen/gemm/portable/tiles.c \
	gen/gemm/portable/traffic.c \
	gen/gemm/portable/weights.c
