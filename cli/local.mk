libcli_a_SOURCES += \
	cli/gpu_job.c cli/gpu_job.h \
	cli/job.c cli/job.h \
	cli/json.c cli/json.h \
	cli/key_options.c cli/key_options.h \
	cli/mean.h \
	cli/meter.c cli/meter.h \
	cli/options.c cli/options.h \
	cli/output.c cli/output.h \
	cli/report.c cli/report.h \
	cli/request.c cli/request.h cli/request_shapes.c cli/request_shapes.h \
	cli/request_stages.c cli/request_stages.h \
	cli/summary.c cli/summary.h \
	cli/variants.c cli/variants.h

include cli/commands/local.mk
include cli/input/local.mk
