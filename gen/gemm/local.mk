gen_sources += \
	gen/gemm/epilogue.c gen/gemm/epilogue.h \
	gen/gemm/gemm.c gen/gemm/gemm.h \
	gen/gemm/groups.c gen/gemm/groups.h \
	gen/gemm/invariance.c gen/gemm/invariance.h \
	gen/gemm/lowering.c gen/gemm/lowering.h \
	gen/gemm/mean_group.c gen/gemm/mean_group.h \
	gen/gemm/pairs.c gen/gemm/pairs.h \
	gen/gemm/result.c gen/gemm/result.h
