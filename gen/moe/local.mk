gen_sources += \
	gen/moe/family.c gen/moe/family.h \
	gen/moe/layer.c gen/moe/moe.h \
	gen/moe/routing.c
