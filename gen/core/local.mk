gen_sources += \
	gen/core/band.c gen/core/band.h \
	gen/core/base.c gen/core/base.h \
	gen/core/bound.c gen/core/bound.h \
	gen/core/buffer.c gen/core/buffer.h \
	gen/core/cast.c gen/core/cast.h \
	gen/core/composite.c gen/core/composite.h \
	gen/core/composition.c gen/core/composition.h \
	gen/core/config.c gen/core/config.h \
	gen/core/expression.c gen/core/expression.h \
	gen/core/family.c gen/core/family.h \
	gen/core/file.c gen/core/file.h \
	gen/core/format.c gen/core/format.h gen/core/fusion.h \
	gen/core/gpu.c gen/core/gpu.h \
	gen/core/grouping.h \
	gen/core/key_table.c \
	gen/core/keys.c gen/core/keys.h \
	gen/core/launch.c gen/core/launch.h \
	gen/core/layout.c gen/core/layout.h \
	gen/core/m4.c gen/core/m4.h \
	gen/core/operation.h \
	gen/core/packing.c gen/core/packing.h \
	gen/core/parse.c gen/core/parse.h \
	gen/core/problem.c gen/core/problem.h \
	gen/core/prologue.h \
	gen/core/prune.c gen/core/prune.h \
	gen/core/router.h \
	gen/core/search.c gen/core/search.h \
	gen/core/source.c gen/core/source.h \
	gen/core/sparsity.c gen/core/sparsity.h \
	gen/core/templates.c gen/core/templates.h \
	gen/core/tensor.c gen/core/tensor.h \
	gen/core/text.c gen/core/text.h
