"""Quantized checkpoints under vLLM's compiler, whose graphs our pass rewrites."""

import checkpoints as c
from engines import Case, start


class Fusion(Case):
    def check(self, checkpoint, *wanted, **options):
        """Each of `wanted` has keys that one of the problems must have."""
        folder, model, bound = checkpoint
        problems = self.assert_serves(start(folder, **options), model, bound).problems
        for keys in wanted:
            self.assertTrue(any(keys <= {*each.split(",")} for each in problems), (keys, problems))

    def test_blocks(self):
        norm = {"prologue=rmsnorm", "format=fp8-1x128"}
        self.check(c.fp8_blocks("llama"), norm, {"activation=swiglu", "b=fp8-128x128"})

    def test_fixed_input_scales_in_fp16(self):
        self.check(c.fp8_static("llama"), {"activation=swiglu", "a=fp8-tensor"}, dtype="float16")

    def test_scales_of_e8m0(self):
        self.check(c.from_quantize("llama", "mxfp4", c.EXACT), {"activation=swiglu", "b=mxfp4"})
