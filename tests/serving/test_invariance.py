"""vLLM's batch-invariant mode."""

import checkpoints
import torch
from engines import Case, start


class Invariance(Case):
    def test_a_request_has_the_same_bits_in_any_batch(self):
        folder, model, bound = checkpoints.dense("qwen3_moe")
        started = start(folder, {"VLLM_BATCH_INVARIANT": "1"}, enforce_eager=True)
        result = self.assert_serves(started, model, bound)
        products = [each for each in result.problems if "op=gemm" in each or "op=moe" in each]
        self.assertTrue(products and all("batch-invariant=1" in each for each in products))
        self.assertTrue(torch.equal(result.in_company, result.log_probabilities))
