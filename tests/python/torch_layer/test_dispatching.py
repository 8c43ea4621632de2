"""convert on a model that accelerate has spread over devices."""

import copy
import warnings

from common import DEVICE, Case, gemmill, needs
from models import logits, tiny

LAYER = "model.layers.0"


def dispatched(model):
    """With the hooks that several GPUs would need."""
    from accelerate import dispatch_model

    names = ["model.embed_tokens", "model.rotary_emb", LAYER, "model.norm", "lm_head"]
    return dispatch_model(copy.deepcopy(model), dict.fromkeys(names, DEVICE), force_hooks=True)


def hook_of(model, name):
    return getattr(model.get_submodule(name), "_hf_hook", None)


@needs("transformers")
@needs("accelerate")
class Dispatching(Case):
    def test_new_layers_keep_their_hooks_and_whole_blocks_are_fused(self):
        for kind in "qwen3", "qwen2-moe":
            plain = tiny(kind).to(DEVICE)
            model = dispatched(plain)
            hook = hook_of(model, "lm_head")
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                gemmill.convert(model, "fp8-row", include=["lm_head"])
            self.assertIs(hook_of(model, "lm_head"), hook)
            self.assertTrue(model.get_submodule(f"{LAYER}.self_attn").fused_layers())
            gemmill.convert(plain, "fp8-row", include=["lm_head"])
            self.assert_same_bits(logits(model), logits(plain))

    def test_a_layer_on_another_device_than_its_parent_is_called(self):
        model = dispatched(tiny("llama").to(DEVICE))
        hook, calls = hook_of(model, f"{LAYER}.mlp.up_proj"), []
        hook.execution_device = DEVICE.type  # Another name stands for another device.
        hook.post_forward = lambda layer, result: calls.append(type(layer)) or result
        logits(gemmill.convert(model, "fp8-row"))
        self.assertEqual(calls, [gemmill.Linear])

    def test_a_forward_that_was_set_beneath_a_hook_stays(self):
        plain = tiny("llama").to(DEVICE)
        plain.model.layers[0].mlp.forward = lambda x: -x
        model = gemmill.convert(dispatched(plain), "fp8-row")
        self.assert_same_bits(logits(model), logits(gemmill.convert(plain, "fp8-row")))
