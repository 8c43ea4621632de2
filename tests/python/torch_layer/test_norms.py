"""A converted model's RMSNorms run in one kernel, wherever that computes what they do."""

import copy
from unittest import mock

import torch
from common import DEVICE, Case, gemmill, needs, normal, reloaded
from gemmill._torch.hf import norms
from gemmill._torch.hf.norms import FusedNorm, fuse_norm
from gemmill._torch.warming import list_needs
from models import logits, quietly, tiny
from torch import nn


def llama_norm(dtype=torch.bfloat16, eps=1e-2):
    """transformers' own, and a fused copy."""
    from transformers.models.llama.modeling_llama import LlamaRMSNorm

    plain = LlamaRMSNorm(64, eps).to(DEVICE, dtype).requires_grad_(False)
    plain.weight.copy_(normal(1, 64)[0])
    fused = copy.deepcopy(plain)
    fuse_norm(fused, 64)
    return plain, fused


@needs("transformers")
class Norms(Case):
    def test_those_of_tokens_and_of_heads_are_fused(self):
        block = {"input_layernorm", "post_attention_layernorm"}
        for name, expected in [
            ("llama", block),
            ("qwen3-moe", block | {"q_norm", "k_norm"}),
            ("gemma3", set()),
        ]:
            modules = gemmill.convert(tiny(name).to(DEVICE), "fp8-row").named_modules()
            fused = {path.split(".")[-1] for path, each in modules if isinstance(each, FusedNorm)}
            self.assertEqual(fused, expected, name)

    def test_the_kernel_gives_the_modules_values(self):
        for dtype in torch.bfloat16, torch.float16:
            plain, fused = llama_norm(dtype)
            wide = normal(6, 192).to(dtype) / 8
            for x in wide[:, :64].contiguous(), wide.view(2, 3, 3, 64)[:, :, 1:], wide[0, :64]:
                expected = plain(x)
                with mock.patch.object(torch, "rsqrt", side_effect=AssertionError):
                    self.assertEqual(fused(x).dtype, dtype)
                    self.assert_near(fused(x), expected, 0.01)

    def test_it_follows_its_weight_and_eps_and_survives_saving(self):
        plain, fused = llama_norm()
        x = normal(5, 64)
        fused(x)
        for each in plain, fused:
            each.weight, each.variance_epsilon = nn.Parameter(-each.weight, False), 4.0
        self.assert_near(fused(x), plain(x), 0.01)
        self.assert_same_bits(reloaded(fused, weights_only=False)(x), fused(x))

    def test_what_the_kernel_does_not_serve_runs_in_pytorch(self):
        plain, fused = llama_norm()
        x = normal(5, 64)
        with mock.patch.object(norms, "shortcut", side_effect=AssertionError):
            for each in x.float(), x.half(), x[:0], x[:, :1]:
                self.assert_same_bits(fused(each), plain(each))
            self.assertTrue(fused(x.clone().requires_grad_()).requires_grad)
            self.assert_same_bits(torch.compile(fused, backend="eager")(x), plain(x))
            with mock.patch.object(type(plain), "forward", lambda _, x: -x):
                self.assert_same_bits(fused(x), -x)
            self.assertTrue(fused.requires_grad_()(x).requires_grad)

    def test_gradients_pass_through_vmap_and_a_trace(self):
        x, dy = normal(5, 64), normal(5, 64)

        def gradients(norm):
            with quietly():
                traced = torch.jit.trace(norm, x)
            y = x.clone().requires_grad_()
            return [torch.autograd.grad(f(y) + y, y, dy)[0] for f in (torch.vmap(norm), traced)]

        for pair in zip(*map(gradients, llama_norm()), strict=True):
            self.assert_near(*pair, 0.01)

    def test_its_input_keeps_its_name(self):
        from transformers.models.llama4.modeling_llama4 import Llama4TextRMSNorm

        norm, x = Llama4TextRMSNorm(64).to(DEVICE, torch.bfloat16), normal(5, 64)
        expected = norm(x=x)
        fuse_norm(norm, 64)
        self.assertIsInstance(norm, FusedNorm)
        self.assert_same_bits(norm(x=x), expected)

    def test_warm_up_covers_one_that_is_unfrozen(self):
        model = gemmill.convert(tiny("llama").to(DEVICE), "fp8-row")
        frozen = set(list_needs(model, 1, 1))
        self.assertEqual(set(list_needs(model.requires_grad_(), 1, 1)), frozen)

    def test_a_model_with_a_wrapped_projection_converts_again(self):
        model = tiny("llama").to(DEVICE)
        attention = gemmill.convert(model, "fp8-row").model.layers[0].self_attn
        expected = logits(model)
        attention.q_proj = nn.Sequential(attention.q_proj)
        model.extra = nn.Linear(64, 64).to(DEVICE, torch.bfloat16)
        self.assertIsInstance(gemmill.convert(model, "fp8-row").extra, gemmill.Linear)
        self.assert_near(logits(model), expected)

    def test_another_formula_is_left_alone(self):
        from transformers.models.gemma.modeling_gemma import GemmaRMSNorm

        for module, width in (GemmaRMSNorm(64), 64), (nn.RMSNorm(64), 64), (llama_norm()[0], 32):
            fuse_norm(module, width)
            self.assertNotIsInstance(module, FusedNorm)
