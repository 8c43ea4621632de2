libcli_a_SOURCES += \
	cli/commands/quantize/architectures.c cli/commands/quantize/architectures.h \
	cli/commands/quantize/chunk.h cli/commands/quantize/cpu.c cli/commands/quantize/simd.h cli/commands/quantize/measure.c \
	cli/commands/quantize/inventory.c cli/commands/quantize/inventory.h \
	cli/commands/quantize/checkpoint.c cli/commands/quantize/checkpoint.h \
	cli/commands/quantize/command.c \
	cli/commands/quantize/compressed_tensors.c cli/commands/quantize/compressed_tensors.h \
	cli/commands/quantize/draft.c cli/commands/quantize/draft.h \
	cli/commands/quantize/folder.c cli/commands/quantize/folder.h \
	cli/commands/quantize/gpu.c cli/commands/quantize/gpu.h \
	cli/commands/quantize/ignore_list.c \
	cli/commands/quantize/index.c \
	cli/commands/quantize/int4.c cli/commands/quantize/int4.h \
	cli/commands/quantize/io.c cli/commands/quantize/io.h \
	cli/commands/quantize/model_config.c cli/commands/quantize/model_config.h \
	cli/commands/quantize/parts.c cli/commands/quantize/parts.h \
	cli/commands/quantize/progress.c cli/commands/quantize/progress.h \
	cli/commands/quantize/safetensors.c cli/commands/quantize/safetensors.h \
	cli/commands/quantize/selection.c cli/commands/quantize/selection.h \
	cli/commands/quantize/shard.c cli/commands/quantize/shard.h \
	cli/commands/quantize/stacks.c cli/commands/quantize/stacks.h \
	cli/commands/quantize/stream.c cli/commands/quantize/stream.h \
	cli/commands/quantize/tensor_scales.c cli/commands/quantize/tensor_scales.h
