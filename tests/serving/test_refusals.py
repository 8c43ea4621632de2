"""What cannot be served gives one message, at start-up."""

import logging
import unittest

import checkpoints
from checkpoints import edited
from engines import Case, in_new_process, start


def _with_changed_hook(change):
    """Changes this vLLM as a later one might. Returns what loading logs, and what asking raises."""
    from vllm.model_executor.layers import fused_moe, linear, quantization
    from vllm.plugins import load_general_plugins

    quantization.get_quantization_config("fp8")  # vLLM's own methods are imported as they are.
    if change == "arguments":
        linear.LinearMethodBase.apply = lambda self, layer, x, scale: None
    elif change == "class":
        del fused_moe.FusedMoEMethodBase
    else:
        del quantization.register_quantization_config
        with unittest.TestCase().assertLogs("gemmill", logging.WARNING) as logged:
            load_general_plugins()
        return logged.records[0].getMessage()
    load_general_plugins()
    try:
        quantization.get_quantization_config("gemmill")()
    except ValueError as refusal:
        return str(refusal)


def _without(word):
    return lambda tensors: {n: t for n, t in tensors.items() if word not in n}


class Refusals(Case):
    def check(self, cases):
        for message, started in cases.items():
            with self.subTest(message):
                self.assertRegex(started.result(), message)

    def test_other_hooks(self):
        reasons = {
            "arguments": r"its LinearMethodBase.apply takes \(layer, x, scale\)",
            "class": "cannot import name 'FusedMoEMethodBase'",
            "registry": "cannot import name 'register_quantization_config'",
        }
        pattern = r"^--quantization gemmill does not work with vLLM 0\.26\.0: {}.*written for"
        self.check(
            {pattern.format(v): in_new_process(_with_changed_hook, k) for k, v in reasons.items()}
        )

    def test_formats_and_schemes_that_we_lack(self):
        plain, other = (checkpoints.dense("llama").folder for _ in range(2))
        checkpoints.set_scheme(other, {"quant_method": "hqq"})
        wide = checkpoints.gptq("llama").folder
        checkpoints.set_scheme(wide, {"quant_method": "gptq", "bits": 8, "group_size": 128})
        self.check(
            {
                "GEMMILL_FORMAT is 'fp9', but must be": start(plain, {"GEMMILL_FORMAT": "fp9"}),
                "cannot read the quant_method 'hqq'": start(other),
                r"serve model.layers.0.self_attn.qkv_proj: .* have 8 bits": start(wide),
            }
        )

    def test_damaged_checkpoints(self):
        def with_long_keys(tensors):
            return {n: tensors[n.replace("k_proj", "q_proj")].clone() for n in tensors}

        edits = {
            "qkv_proj: the checkpoint lacks some of its weights": _without("v_proj"),
            "k_proj.weight is quantized, but has no scale": _without("k_proj.weight_scale"),
            r"k_proj has the shape \(128, 128\)": with_long_keys,
        }
        folders = {k: edited(checkpoints.fp8_blocks("llama"), v) for k, v in edits.items()}
        self.check({message: start(folder) for message, folder in folders.items()})

    def test_weights_that_never_arrive(self):
        folder = edited(checkpoints.dense("llama"), _without("1.mlp.down_proj"))
        self.check({"1.mlp.down_proj: the checkpoint lacks its weights": start(folder)})

    def test_options(self):
        folder = checkpoints.dense("qwen3_moe").folder
        self.check(
            {
                "cannot offload weights": start(folder, cpu_offload_gb=1),
                "cannot serve experts with --enable-lora": start(folder, enable_lora=True),
            }
        )
