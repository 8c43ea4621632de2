libharness_a_SOURCES += \
	reference/activation.c reference/activation.h \
	reference/cast.c reference/cast.h \
	reference/cxx.c reference/cxx.h \
	reference/element.c reference/element.h \
	reference/expression.c reference/expression.h \
	reference/gemm.c reference/gemm.h \
	reference/groups.c reference/groups.h \
	reference/int4.c reference/int4.h \
	reference/layer.c reference/layer.h \
	reference/moe.c reference/moe.h \
	reference/operand.c reference/operand.h \
	reference/packing.c reference/packing.h \
	reference/prologue.c reference/prologue.h \
	reference/shuffle.c reference/shuffle.h \
	reference/sparse.c reference/sparse.h

# What an epilogue is compiled against at check time. The command carries it.
CLEANFILES += interval_header.c
EXTRA_DIST += reference/interval.hh

interval_header.c: reference/interval.hh
	$(AM_V_GEN){ echo 'const char gm_interval_header[] = {'; \
		od -An -v -tu1 $(srcdir)/reference/interval.hh | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; } > $@.tmp
	$(AM_V_at)mv $@.tmp $@
