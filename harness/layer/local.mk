libharness_a_SOURCES += \
	harness/layer/auxiliary.c harness/layer/auxiliary.h \
	harness/layer/data.c \
	harness/layer/verify.c harness/layer/verify.h \
	harness/layer/profile.c harness/layer/profile.h \
	harness/layer/run.c harness/layer/run.h
