"""convert on transformers' experts and Conv1D."""

import copy

import torch
from common import DEVICE, Case, gemmill, needs, normal, reloaded
from gemmill._torch.hf.experts import describe_experts
from models import logits, quietly, tiny
from torch import nn


def block_of(model):
    return next(each for each in model.modules() if hasattr(each, "experts"))


def random_experts(kind, **changes):
    """With weights that are large enough to reach gpt-oss's clamps."""
    model = tiny(kind, num_experts_per_tok=2, **changes).to(DEVICE).requires_grad_(False)
    for each in block_of(model).experts.parameters():
        each.normal_(0, 0.5)
    return model


def first(result):
    return result[0] if isinstance(result, tuple) else result


@needs("transformers")
class ConvertExperts(Case):
    def test_each_layout_computes_what_transformers_does(self):
        x = normal(1, 5, 64)
        for kind in ("mixtral", "gpt-oss", "llama4"):
            with self.subTest(kind):
                plain = random_experts(kind)
                ours = block_of(gemmill.convert(copy.deepcopy(plain), "bf16"))
                self.assertIs(type(ours.experts), gemmill.Experts)
                self.assert_near(first(ours(x)), first(block_of(plain)(x)), 0.02)

    def test_activations_are_known_by_their_values(self):
        with torch.device("meta"):
            experts = block_of(tiny("mixtral")).experts
            clamped = describe_experts(block_of(tiny("gpt-oss")).experts)
        self.assertEqual(
            [*clamped.keywords.values()], ["swiglu-clamped", 7.0, 1.702, 1, True], clamped
        )
        for function, gated, plain in [
            (nn.SiLU(), "swiglu", "silu"),
            (nn.GELU(), "geglu", "gelu"),
            (nn.GELU("tanh"), "geglu-tanh", "gelu-tanh"),
            (nn.ReLU(), None, "relu"),
            (nn.ReLU6(), None, None),
            (nn.PReLU(init=0), None, None),
        ]:
            experts.act_fn = function
            ungated = copy.deepcopy(experts)
            ungated.has_gate, ungated.up_proj = False, ungated.gate_up_proj
            del ungated.gate_up_proj
            layouts = map(describe_experts, (experts, ungated))
            found = [each and each.keywords["activation"] for each in layouts]
            self.assertEqual(found, [gated, plain])

    def test_what_has_no_kernel_stays_and_a_warning_has_its_share(self):
        for model, options, message in [
            (tiny("mixtral", hidden_act="relu6"), {}, "MixtralExperts"),
            (tiny("mixtral", intermediate_size=72), {"format": "mxfp4"}, "multiples of 32"),
            (tiny("mixtral"), {"sparse": True, "prune": True}, "experts have no kernel for sparse"),
        ]:
            experts = block_of(model.to(DEVICE)).experts
            left, total = (sum(each.numel() for each in m.parameters()) for m in (experts, model))
            with self.assertWarnsRegex(UserWarning, f"^{left / total:.0%} .*{message}"):
                gemmill.convert(model, **{"format": "fp8-row"} | options)
            self.assertIs(block_of(model).experts, experts)

    def test_experts_take_the_nearest_activations_and_may_be_excluded(self):
        model = gemmill.convert(tiny("mixtral").to(DEVICE), "fp8-row", "fp8-tensor")
        self.assertEqual(block_of(model).experts.activations, "fp8-row")
        model = gemmill.convert(tiny("mixtral").to(DEVICE), "fp8-row", exclude=["*.experts"])
        self.assertEqual(type(block_of(model).experts).__name__, "MixtralExperts")

    def test_conv1d_is_transposed(self):
        plain = tiny("gpt2", initializer_range=0.1).to(DEVICE)
        model = gemmill.convert(copy.deepcopy(plain), "fp8-row")
        self.assertIs(type(model.transformer.h[0].attn.c_proj), gemmill.Linear)
        self.assert_near(logits(model), logits(plain), 0.1)

    def test_a_state_with_dense_experts_or_conv1d_opens_whole(self):
        """Release 2ecd1ca saved such states."""
        for kind, dense in ("llama4", "*.experts"), ("gpt-oss", "*.experts"), ("gpt2", "*.c_*"):
            with self.subTest(kind):
                with quietly():
                    old = gemmill.convert(tiny(kind).to(DEVICE), "fp8-row", exclude=[dense])
                model = gemmill.convert(tiny(kind).to(DEVICE), "fp8-row")
                with self.assertWarnsRegex(UserWarning, "not quantized"):
                    model.load_state_dict(old.state_dict())
                self.assertEqual(model.state_dict().keys(), old.state_dict().keys())
                self.assert_same_bits(logits(model), logits(old))

    def test_a_converted_model_is_saved_whole_or_by_its_state(self):
        model, other = (gemmill.convert(tiny("llama4").to(DEVICE), "fp8-row") for _ in range(2))
        other.load_state_dict(model.state_dict())
        for each in other, reloaded(model, weights_only=False):
            self.assert_same_bits(logits(each), logits(model))


@needs("transformers")
class Implementation(Case):
    def test_it_computes_what_transformers_own_does(self):
        x = normal(1, 5, 64)
        for kind in ("mixtral", "gpt-oss"):
            with self.subTest(kind):
                model = random_experts(kind)
                block, state = block_of(model), copy.deepcopy(model.state_dict())
                expected = first(block(x))
                model.set_experts_implementation("gemmill")
                compiled = torch.compile(block, backend="aot_eager", fullgraph=True)
                self.assert_near(actual := first(block(x)), expected, 0.02)
                self.assertFalse(actual.equal(expected))
                self.assert_same_bits(first(compiled(x)), actual)
                torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)

    def test_an_unknown_activation_and_a_gradient_are_refused(self):
        model = tiny("mixtral", hidden_act="relu6", experts_implementation="gemmill").to(DEVICE)
        with self.assertRaisesRegex(ValueError, "no kernel for .* of MixtralExperts"):
            logits(model)
        model = tiny("mixtral", num_experts_per_tok=2, experts_implementation="gemmill").to(DEVICE)
        with self.assertRaisesRegex(NotImplementedError, "no gradient"):
            block_of(model)(normal(1, 5, 64)).sum().backward()
