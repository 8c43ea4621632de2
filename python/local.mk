EXTRA_DIST += pyproject.toml $(python_sources)
python_sources = python/gemmill/py.typed \
	python/gemmill/__init__.py \
	python/gemmill/__main__.py \
	python/gemmill/_contexts.py \
	python/gemmill/_emulation.py \
	python/gemmill/_files.py \
	python/gemmill/_library.py \
	python/gemmill/_progress.py \
	python/gemmill/_tools.py \
	python/gemmill/_torch/building.py \
	python/gemmill/_torch/hf/adapters.py \
	python/gemmill/_torch/hf/casting.py \
	python/gemmill/_torch/hf/devices.py \
	python/gemmill/_torch/hf/exporting.py \
	python/gemmill/_torch/hf/naming.py \
	python/gemmill/_torch/hf/pretrained.py \
	python/gemmill/_torch/hf/quantizer.py \
	python/gemmill/_torch/hf/reading.py \
	python/gemmill/_torch/hf/saving.py \
	python/gemmill/_torch/placing.py \
	python/gemmill/_torch/schemes/experts.py \
	python/gemmill/_torch/schemes/stacks.py \
	python/gemmill/_torch/schemes/undescribed.py \
	python/gemmill/_torch/schemes/writing.py \
	python/gemmill/_transformers.py \
	python/gemmill/_vllm/__init__.py \
	python/gemmill/_vllm/config.py \
	python/gemmill/_vllm/experts.py \
	python/gemmill/_vllm/fusion.py \
	python/gemmill/_vllm/hooks.py \
	python/gemmill/_vllm/linear.py \
	python/gemmill/_vllm/method.py \
	python/gemmill/_vllm/shards.py \
	python/gemmill/_vllm/startup.py \
	python/gemmill/_torch/__init__.py \
	python/gemmill/_torch/cast_op.py \
	python/gemmill/_torch/casts.py \
	python/gemmill/_torch/checkpoint_tensors.py \
	python/gemmill/_torch/checkpoints.py \
	python/gemmill/_torch/choosing.py \
	python/gemmill/_torch/converting.py \
	python/gemmill/_torch/dequantizing.py \
	python/gemmill/_torch/device.py \
	python/gemmill/_torch/epilogues.py \
	python/gemmill/_torch/expert_weights.py \
	python/gemmill/_torch/experts.py \
	python/gemmill/_torch/formats.py \
	python/gemmill/_torch/functional.py \
	python/gemmill/_torch/fused_gemm.py \
	python/gemmill/_torch/fusing.py \
	python/gemmill/_torch/gemm.py \
	python/gemmill/_torch/gradients.py \
	python/gemmill/_torch/grouped_gemm.py \
	python/gemmill/_torch/hf/__init__.py \
	python/gemmill/_torch/hf/activations.py \
	python/gemmill/_torch/hf/classes.py \
	python/gemmill/_torch/hf/dispatching.py \
	python/gemmill/_torch/hf/experts.py \
	python/gemmill/_torch/hf/fused.py \
	python/gemmill/_torch/hf/implementation.py \
	python/gemmill/_torch/hf/norms.py \
	python/gemmill/_torch/integers.py \
	python/gemmill/_torch/internals.py \
	python/gemmill/_torch/launch.py \
	python/gemmill/_torch/loading.py \
	python/gemmill/_torch/marks.py \
	python/gemmill/_torch/merging.py \
	python/gemmill/_torch/modules.py \
	python/gemmill/_torch/moe.py \
	python/gemmill/_torch/padding.py \
	python/gemmill/_torch/prologue_op.py \
	python/gemmill/_torch/prologues.py \
	python/gemmill/_torch/quantized.py \
	python/gemmill/_torch/registry.py \
	python/gemmill/_torch/rehearsing.py \
	python/gemmill/_torch/restoring.py \
	python/gemmill/_torch/scaled_gemm.py \
	python/gemmill/_torch/scaled_grouped_gemm.py \
	python/gemmill/_torch/schemes/__init__.py \
	python/gemmill/_torch/schemes/compressed_tensors.py \
	python/gemmill/_torch/schemes/fp8.py \
	python/gemmill/_torch/schemes/gptq_awq.py \
	python/gemmill/_torch/schemes/method.py \
	python/gemmill/_torch/schemes/modelopt.py \
	python/gemmill/_torch/schemes/scaled.py \
	python/gemmill/_torch/shortcut.py \
	python/gemmill/_torch/stored.py \
	python/gemmill/_torch/training/__init__.py \
	python/gemmill/_torch/training/activations.py \
	python/gemmill/_torch/training/converting.py \
	python/gemmill/_torch/training/expert_gemms.py \
	python/gemmill/_torch/training/experts.py \
	python/gemmill/_torch/training/frozen.py \
	python/gemmill/_torch/training/frozen_experts.py \
	python/gemmill/_torch/training/fused.py \
	python/gemmill/_torch/training/fused_functions.py \
	python/gemmill/_torch/training/gemms.py \
	python/gemmill/_torch/training/hf_experts.py \
	python/gemmill/_torch/training/linear.py \
	python/gemmill/_torch/training/operands.py \
	python/gemmill/_torch/training/projection.py \
	python/gemmill/_torch/training/recipes.py \
	python/gemmill/_torch/training/routing.py \
	python/gemmill/_torch/training/stages.py \
	python/gemmill/_torch/unpacking.py \
	python/gemmill/_torch/values.py \
	python/gemmill/_torch/warming.py \
	python/gemmill/_torch/weights.py

# The package as a wheel has it, for the tests and for PYTHONPATH.
.PHONY: python
python: gemmill libgemmill.la gemmill-emulator libgemmill-emulated.so
	$(AM_V_GEN)rm -rf site && $(MKDIR_P) site/gemmill/bin
	$(AM_V_at)cp -R $(srcdir)/python/gemmill site && chmod -R u+w site
	$(AM_V_at)cp gemmill gemmill-emulator site/gemmill/bin
	$(AM_V_at)cp -L .libs/libgemmill.so libgemmill-emulated.so site/gemmill
	$(AM_V_at)$(MKDIR_P) site/gemmill.dist-info
	$(AM_V_at)printf 'Metadata-Version: 2.1\nName: gemmill\nVersion: $(VERSION)\n' \
		>site/gemmill.dist-info/METADATA
	$(AM_V_at)$(SED) -n '/^\[project\.entry-points/,/^$$/{s/project\.entry-points\.//; s/"//g; p;}' \
		$(srcdir)/pyproject.toml >site/gemmill.dist-info/entry_points.txt
