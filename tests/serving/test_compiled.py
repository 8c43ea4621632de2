"""A Llama under vLLM's compiler, and on a GPU in its CUDA graphs."""

import checkpoints
from engines import Case, start

# The run at start-up has the most tokens, so the requests are in another band than it.
TWO_BANDS = {"max_num_batched_tokens": 64}


class Compiled(Case):
    def assert_planned(self, result, *keys):
        """For both bands."""
        found = [each for each in result.problems if all(key in each for key in keys)]
        for band in "=1..32", "=33..128":
            self.assertTrue(any(band in each for each in found), (keys, result.problems))

    def test_each_format_has_its_own_graph_in_the_cache(self):
        folder, model, _ = checkpoints.dense("llama")
        first = self.assert_serves(start(folder, **TWO_BANDS), model, checkpoints.FP8)
        self.assert_planned(first, "prologue=rmsnorm", "residual=1")
        self.assert_planned(first, "activation=swiglu", "out-format=fp8-1x128")
        self.assert_planned(first, "a=fp8-1x128", "b=fp8-row")

        other = start(folder, {"GEMMILL_FORMAT": "int4-g128"}, **TWO_BANDS)
        cached = start(folder, **TWO_BANDS)
        result = self.assert_serves(other, checkpoints.gptq("llama").model, checkpoints.EXACT)
        self.assert_planned(result, "activation=swiglu", "b=int4-g128")
        self.assertEqual([each for each in result.problems if "fp8" in each], [])
        again = self.assert_serves(cached, model, checkpoints.FP8)
        self.assertEqual(again.problems, first.problems)
