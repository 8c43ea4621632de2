gen_sources += \
	gen/cast/blocking.c \
	gen/cast/emit.c \
	gen/cast/family.h \
	gen/cast/groups.c gen/cast/groups.h \
	gen/cast/layout.c \
	gen/cast/lowering.c gen/cast/lowering.h \
	gen/cast/norm.c gen/cast/norm.h \
	gen/cast/passes.c gen/cast/passes.h \
	gen/cast/problem.c gen/cast/problem.h \
	gen/cast/prologue_problem.c gen/cast/prologue_problem.h \
	gen/cast/search.c \
	gen/cast/stack.c gen/cast/stack.h \
	gen/cast/strips.c gen/cast/strips.h
