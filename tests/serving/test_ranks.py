"""Tensor and expert parallelism, on two ranks."""

import unittest

import checkpoints as c
from engines import GPUS, Case, start

TWO = {"tensor_parallel_size": 2, "enforce_eager": True}


@unittest.skipIf(GPUS == 1, "one GPU")
class TwoRanks(Case):
    def check(self, checkpoint, **options):
        folder, model, bound = checkpoint
        return self.assert_serves(start(folder, **TWO | options), model, bound).problems

    def test_llama(self):
        self.check(c.dense("llama"), enforce_eager=False)

    def test_groups_that_the_ranks_share(self):
        self.check(c.gptq("llama"))

    def test_mixture(self):
        self.check(c.dense("qwen3_moe"))

    def test_blocks_that_the_ranks_share(self):
        """Of an expert's three blocks, the first rank has one."""
        [layer] = [each for each in self.check(c.fp8_blocks("qwen3_moe")) if "op=moe" in each]
        self.assertIn("width=128,experts=4", layer)

    def test_expert_parallelism(self):
        problems = self.check(c.gptq("qwen3_moe"), enable_expert_parallel=True)
        [layer] = [each for each in problems if "op=moe" in each]
        self.assertIn("width=384,experts=2", layer)

    def test_expert_parallelism_while_casting(self):
        """The first rank's layer is complete before the other's experts have gone by."""
        self.check(c.dense("qwen3_moe"), enable_expert_parallel=True)

    def test_shared_experts(self):
        self.check(c.dense("deepseek_v3"))

    def test_gpt_oss(self):
        self.check(c.gpt_oss_mxfp4())
        self.check(c.gpt_oss_mxfp4(), enable_expert_parallel=True)
