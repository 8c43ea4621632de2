"""Mixtures of experts on one rank."""

import checkpoints as c
from engines import GPUS, Case, start


class Experts(Case):
    def test_mixtures(self):
        cases = {
            "bf16": (c.dense("qwen3_moe"), "fp8-row"),
            "compressed-tensors": (
                c.from_quantize("qwen3_moe", "fp8-row", c.FP8_INPUTS),
                "fp8-row",
            ),
            "gpt-oss": (c.gpt_oss_mxfp4(), "mxfp4"),
            "gpt-oss in bf16": (c.dense("gpt_oss"), "fp8-row"),
        }
        started = {
            name: start(each.folder, enforce_eager=not (GPUS or name == "bf16"))
            for name, (each, _) in cases.items()
        }
        for name, ((_, model, bound), format) in cases.items():
            with self.subTest(name):
                result = self.assert_serves(started[name], model, bound)
                layers = [each for each in result.problems if "op=moe" in each]
                self.assertTrue(layers and all(f"b={format}" in each for each in layers), layers)

    def test_activations_that_experts_lack_become_16_bits(self):
        folder, model, bound = c.mxfp8_on_both_sides("qwen3_moe")
        result = self.assert_serves(start(folder, enforce_eager=True), model, bound)
        layers = [each for each in result.problems if "op=moe" in each]
        self.assertTrue(layers and all("a=bf16,b=mxfp8" in each for each in layers), layers)

    def test_dummy_weights(self):
        result = start(c.gptq("qwen3_moe").folder, load_format="dummy", enforce_eager=True).result()
        self.assertTrue(result.log_probabilities.isfinite().all())
        self.assertTrue(any("op=moe" in each and "b=fp8-row" in each for each in result.problems))
