"""vLLM when gemmill was not asked for."""

import os
import sys

import checkpoints
import torch
from engines import Case, in_new_process, start


def _after_loading_plugins():
    os.environ["GEMMILL_FORMAT"] = "nonsense"
    from vllm import envs
    from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
    from vllm.plugins import load_general_plugins

    factors = envs.compile_factors()
    load_general_plugins()
    return {
        "is registered": "gemmill" in QUANTIZATION_METHODS,
        "left CUDA alone": not torch.cuda.is_initialized(),
        "opened no device": not sys.modules["gemmill._contexts"]._contexts,
        "imported no method": "gemmill._vllm.method" not in sys.modules,
        "left the cache's key alone": envs.compile_factors() == factors,
    }


class Inert(Case):
    def test_the_plugin_only_registers_its_name(self):
        facts = in_new_process(_after_loading_plugins).result()
        self.assertEqual(facts, dict.fromkeys(facts, True))

    def test_vllm_serves_a_folder_from_quantize_by_itself(self):
        folder, model, bound = checkpoints.from_quantize("llama", "fp8-row", checkpoints.FP8_INPUTS)
        settings = {"with no plugin": {"VLLM_PLUGINS": "cpu_platform"}, "beside the plugin": {}}
        started = {
            name: start(folder, variables, quantization=None, enforce_eager=True)
            for name, variables in settings.items()
        }
        for name, each in started.items():
            with self.subTest(name):
                self.assertEqual(self.assert_serves(each, model, bound).problems, [])
