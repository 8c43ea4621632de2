"""convert_to_training on transformers' experts."""

import copy
import re
import warnings

import torch
from common import DEVICE, Case, gemmill, needs, normal, reloaded, thorough
from models import tiny
from test_convert_experts import block_of, first


def only_experts(_, name):
    return name.endswith("experts")


def mixture(kind):
    """Its experts have the shapes of those in test_training_experts, and share their kernels."""
    sizes = {"intermediate_size": 32, "moe_intermediate_size": 32, "num_experts_per_tok": 2}
    return tiny(kind, **sizes).to(DEVICE)


def step(block, x, dy):
    """A router's bias is left out: its few gradients are differences that mostly cancel."""
    parameters = [each for each in block.parameters() if each.dim() > 1]
    x = x.detach().requires_grad_()
    y = first(block(x)).view(x.shape)
    return y, *torch.autograd.grad(y, [x, *parameters], dy)


@needs("transformers")
class Mixtures(Case):
    def test_each_layout_has_transformers_gradients(self):
        given = normal(2, 20, 64), normal(2, 20, 64)
        for kind in "qwen3-moe", "gpt-oss", "llama4":
            with self.subTest(kind):
                plain = mixture(kind)
                ours = gemmill.convert_to_training(copy.deepcopy(plain), "rowwise", only_experts)
                self.assertEqual(block_of(ours).experts.recipe.name, "rowwise")
                torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=0, atol=0)
                results = [step(block_of(each), *given) for each in (ours, plain)]
                for actual, expected in zip(*results, strict=True):
                    self.assert_near(actual, expected, 0.12)
                    self.assertEqual(actual.stride(), expected.stride())

    @thorough
    def test_it_is_saved_whole_and_compiles_whole(self):
        model = gemmill.convert_to_training(mixture("gpt-oss"), "rowwise", only_experts)
        block = reloaded(block_of(model), weights_only=False)
        compiled, x = torch.compile(block, fullgraph=True, backend="eager"), normal(2, 20, 64)
        self.assert_same_bits(first(compiled(x)), first(block_of(model)(x)))

    def test_experts_stay_where_they_would_not_gain(self):
        sizes = {"hidden_size": 2048, "moe_intermediate_size": 768, "num_experts": 128}
        with torch.device("meta"):
            block = block_of(tiny("qwen3-moe", num_experts_per_tok=8, **sizes))
        with self.assertWarnsRegex(UserWarning, r"experts: the experts would be 0\.\d+ times"):
            gemmill.convert_to_training(block, "rowwise", tokens=512)
        with self.assertWarnsRegex(UserWarning, "experts train only in rowwise and blockwise"):
            gemmill.convert_to_training(block, "tensorwise", tokens=32768)
        self.assertFalse(hasattr(block.experts, "recipe"))
        gemmill.convert_to_training(block, "blockwise", tokens=32768)
        self.assertEqual(block.experts.recipe.name, "blockwise")

    def test_a_config_may_list_the_top_k_of_each_layer(self):
        sizes = {"hidden_size": 2048, "intermediate_size": 768, "num_experts": 128}
        reasons = []
        for top_k in 8, [8], 1:
            with torch.device("meta"):
                block = block_of(tiny("hunyuan", moe_topk=top_k, **sizes))
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                gemmill.convert_to_training(block, "rowwise", tokens=512)
            reasons += re.findall("the experts would be .*", str(caught[-1].message))
        self.assertEqual([each == reasons[0] for each in reasons], [True, True, False], reasons)
