libharness_a_SOURCES += \
	harness/bench.c harness/bench.h \
	harness/cast_bench.c harness/cast_verify.c \
	harness/cast_groups.c harness/cast_groups.h \
	harness/check.c harness/check.h \
	harness/column.h \
	harness/dataset.c harness/dataset.h \
	harness/fused_bench.c harness/fused_bench.h \
	harness/gemm_bench.c harness/gemm_data.c harness/gemm_verify.c \
	harness/graph.c harness/graph.h \
	harness/grouped_data.c \
	harness/loose_module.c harness/loose_module.h \
	harness/moe_bench.c harness/moe_data.c harness/moe_verify.c \
	harness/neighbour.c harness/neighbour.h \
	harness/operations.c harness/operations.h \
	harness/out_format.c harness/out_format.h \
	harness/pack_verify.c harness/packed_data.c \
	harness/prologue_verify.c \
	harness/testbed.c harness/testbed.h \
	harness/routing.c harness/routing.h \
	harness/sparse_bench.c harness/sparse_bench.h \
	harness/sparse_verify.c \
	harness/timer.c harness/timer.h \
	harness/trial.c harness/trial.h \
	harness/verify.c harness/verify.h

include harness/emulator/local.mk
include harness/layer/local.mk
include harness/peers/local.mk
