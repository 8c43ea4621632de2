gen_sources = \
	gen/choose.c gen/choose.h \
	gen/cover.c gen/cover.h \
	gen/describe.c \
	gen/families.c gen/families.h \
	gen/generate.c \
	gen/operations.c gen/operations.h \
	gen/weight_role.c

include gen/cast/local.mk
include gen/core/local.mk
include gen/gemm/local.mk
include gen/gemm/hopper/local.mk
include gen/gemm/portable/local.mk
include gen/moe/local.mk
include gen/pack/local.mk
include gen/roofline/local.mk
