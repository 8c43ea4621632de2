EXTRA_DIST += benchmarks/casts.csv benchmarks/held-out.csv benchmarks/measured.jsonl \
	benchmarks/cells.py benchmarks/figures.py benchmarks/headlines.py benchmarks/measure.py \
	benchmarks/plots.py benchmarks/records.py benchmarks/render.py benchmarks/runs.py \
	benchmarks/4-bit.csv benchmarks/gate-up.csv benchmarks/opticks.txt benchmarks/perplexity.py \
	benchmarks/deepgemm.py benchmarks/humming.py benchmarks/race.py \
	benchmarks/humming_layers.py benchmarks/moe.py benchmarks/moe_inputs.py benchmarks/moe_sides.py \
	benchmarks/training.py benchmarks/training_figures.py benchmarks/training_sides.py \
	benchmarks/tables.py benchmarks/README.md benchmarks/compare.py benchmarks/targets.csv \
	benchmarks/targets.py benchmarks/cost_model/fit.py benchmarks/cost_model/model.c \
	benchmarks/cost_model/sample.py benchmarks/serving.py benchmarks/whole_models.py \
	benchmarks/model_figures.py
script_tests += tests/test_figures.py tests/test_targets.py

.PHONY: figures
figures: python
	$(srcdir)/benchmarks/figures.py update --build . measured

check_PROGRAMS += benchmarks/cost_model/sweep
benchmarks_cost_model_sweep_SOURCES = benchmarks/cost_model/sweep.c benchmarks/cost_model/stock.c \
	benchmarks/cost_model/stock.h
benchmarks_cost_model_sweep_LDADD = $(gemmill_LDADD)
