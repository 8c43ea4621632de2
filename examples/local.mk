if HAVE_CUDA_RUNTIME
examples = examples/batches examples/exported examples/gated_mlp examples/norm_gradient
endif
check_PROGRAMS += $(examples)

# As a user would build it: the public header and library alone.
examples_batches_CPPFLAGS = -I$(srcdir)/include -isystem $(CUDA_HOME)/include
examples_batches_LDADD = libgemmill.la -L$(CUDA_HOME)/lib64 -lcudart
examples_batches_LDFLAGS = -no-install -R$(CUDA_HOME)/lib64

examples_gated_mlp_CPPFLAGS = $(examples_batches_CPPFLAGS)
examples_gated_mlp_LDADD = $(examples_batches_LDADD)
examples_gated_mlp_LDFLAGS = $(examples_batches_LDFLAGS)

examples_norm_gradient_CPPFLAGS = $(examples_batches_CPPFLAGS)
examples_norm_gradient_LDADD = $(examples_batches_LDADD)
examples_norm_gradient_LDFLAGS = $(examples_batches_LDFLAGS)

# The header comes with the C file. Nothing of gemmill's is linked.
examples/layer.c: gemmill
	$(AM_V_GEN)GEMMILL_CACHE=examples/cache GEMMILL_TEMPLATES= ./gemmill export gemm 1..4096x4096x4096 \
		--out-dtype fp32 --gpu h100 --untuned --name layer -o examples > /dev/null
	$(AM_V_at)rm -r examples/cache

$(examples_exported_OBJECTS): examples/layer.c
examples_exported_SOURCES = examples/exported.c
nodist_examples_exported_SOURCES = examples/layer.c
examples_exported_CPPFLAGS = -Iexamples -isystem $(CUDA_HOME)/include
examples_exported_LDADD = -L$(CUDA_HOME)/lib64 -lcudart
examples_exported_LDFLAGS = -no-install -R$(CUDA_HOME)/lib64
CLEANFILES += examples/layer.c examples/layer.h

EXTRA_DIST += examples/parallel.sh examples/persistent.sh examples/sweep.sh examples/tune.slurm \
	examples/generate.py \
	examples/embeddings.py examples/experts.py examples/gated_mlp.py examples/llama_block.py \
	examples/train_distributed.py examples/train_transformer.py
