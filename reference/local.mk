libharness_a_SOURCES += \
	reference/activation.c reference/activation.h \
	reference/cast.c reference/cast.h \
	reference/element.c reference/element.h \
	reference/gemm.c reference/gemm.h \
	reference/layer.c reference/layer.h \
	reference/operand.c reference/operand.h \
	reference/prologue.c reference/prologue.h \
	reference/sparse.c reference/sparse.h
