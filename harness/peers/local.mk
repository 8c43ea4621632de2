libharness_a_SOURCES += \
	harness/peers/bare_move.c harness/peers/bare_move.h \
	harness/peers/bare_read.c harness/peers/bare_read.h \
	harness/peers/cublaslt.c harness/peers/cublaslt.h \
	harness/peers/cublaslt_api.h \
	harness/peers/cusparselt.c harness/peers/cusparselt.h \
	harness/peers/cusparselt_api.h \
	harness/peers/elementwise.c harness/peers/elementwise.h
