gen_sources += \
	gen/pack/family.c gen/pack/family.h \
	gen/pack/prepass.c gen/pack/prepass.h \
	gen/pack/problem.c gen/pack/problem.h \
	gen/pack/sparse_family.c gen/pack/sparse_family.h \
	gen/pack/sparse_problem.c gen/pack/sparse_problem.h \
	gen/pack/weights.c gen/pack/weights.h
