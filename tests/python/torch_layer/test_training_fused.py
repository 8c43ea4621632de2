"""TrainingMLP, TrainingNormLinear and the backward prologues, against autograd in fp32."""

import copy

import torch
from common import BACKEND, DEVICE, ON_GPU, Case, gemmill, needs_gpu, normal, thorough, values_of
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint

FEATURES, WIDTH, TOKENS = 64, 32, 21
IN_FP8 = 0.15  # A gradient passes through up to seven casts, some of them to e5m2.


def shaken(module, dtype):
    """With gains that are not 1, and biases that are not 0."""
    for each in module.parameters():
        if each.dim() == 1:
            each.data += torch.randn_like(each) / 4
    return module.to(DEVICE, dtype)


def mlp(recipe="rowwise", *, bias=False, last=True, residual=True, dtype=torch.bfloat16):
    norm, post_norm = nn.RMSNorm(FEATURES), nn.RMSNorm(FEATURES) if last else None
    linears = nn.Linear(FEATURES, 2 * WIDTH, bias), nn.Linear(WIDTH, FEATURES, bias)
    layer = gemmill.TrainingMLP(norm, *linears, recipe, residual=residual, post_norm=post_norm)
    return shaken(layer, dtype)


def norm_linear(recipe, norm=nn.RMSNorm, features=FEATURES, bias=False):
    layer = gemmill.TrainingNormLinear(norm(features), nn.Linear(features, 2 * WIDTH, bias), recipe)
    return shaken(layer, torch.bfloat16)


def unfused(layer, x):
    def linear(part, x):
        return functional.linear(x, part.weight, part.bias)

    if isinstance(layer, gemmill.TrainingNormLinear):
        return linear(layer.linear, layer.norm(x))
    gate, up = linear(layer.gate_up, layer.norm(x)).chunk(2, -1)
    y = linear(layer.down, functional.silu(gate) * up) + (x if layer.residual else 0)
    return y if layer.post_norm is None else layer.post_norm(y)


def step(function, layer, x, dy):
    """The result and all gradients, by name."""
    inputs = {"x": x.detach().requires_grad_(), **dict(layer.named_parameters())}
    inputs = {name: each for name, each in inputs.items() if each.requires_grad}
    y = function(inputs["x"])
    gradients = torch.autograd.grad(y, [*inputs.values()], dy.to(y.dtype))
    return {"y": y, **dict(zip(inputs, gradients, strict=True))}


class Fused(Case):
    def assert_trains(self, layer, x=None, function=None):
        x = normal(3, TOKENS // 3, FEATURES) if x is None else x
        dy, exact = normal(*x.shape[:-1], FEATURES), copy.deepcopy(layer).float()
        expected = step(lambda x: unfused(exact, x), exact, x.float(), dy)
        actual = step(layer if function is None else function, layer, x, dy)
        self.assertEqual(actual.keys(), expected.keys())
        for name, each in actual.items():
            with self.subTest(name):
                self.assert_near(each, expected[name], IN_FP8)
        return actual

    def assert_same_step(self, layer, function, tokens=TOKENS):
        given = normal(tokens, FEATURES), normal(tokens, FEATURES)
        expected = step(layer, layer, *given)
        for name, each in step(function, layer, *given).items():
            self.assert_same_bits(each, expected[name])

    def test_the_layer_of_profile(self):
        self.assert_trains(mlp())

    def test_other_recipes(self):
        """A whole MLP has twice the kernels to compile."""
        for recipe in "tensorwise", "rowwise_with_gw_hp", "blockwise", "mxfp8":
            with self.subTest(recipe):
                layer = mlp(recipe) if ON_GPU else norm_linear(recipe)
                traced = torch.compile(layer, fullgraph=True, backend="eager")
                self.assert_trains(layer, function=traced)

    def test_biases_and_no_last_norm(self):
        self.assert_trains(mlp(bias=True, last=False))

    def test_layernorm_with_its_bias(self):
        self.assert_trains(norm_linear("rowwise", nn.LayerNorm))

    @thorough
    def test_no_residual_and_a_frozen_part(self):
        layer = mlp(last=False, residual=False)
        layer.down.requires_grad_(False)
        self.assertNotIn("down.weight", self.assert_trains(layer))

    def test_any_token_count(self):
        layer = mlp()
        self.assertEqual(layer(normal(FEATURES)).shape, (FEATURES,))
        empty = step(layer, layer, normal(0, FEATURES), normal(0, FEATURES))
        self.assertEqual(empty["y"].shape, (0, FEATURES))
        self.assertFalse(any(each.any() for each in empty.values()))

    @needs_gpu
    def test_a_count_that_is_compiled_in(self):
        self.assert_trains(mlp(), normal(2048, FEATURES))

    @thorough
    def test_autocast_keeps_an_fp32_residual_stream(self):
        layer = mlp(last=False, dtype=torch.float32)
        x = normal(TOKENS, FEATURES, dtype=torch.float32) * 4096
        with torch.autocast(DEVICE.type, torch.bfloat16), torch.no_grad():
            y = layer(x)
        self.assertEqual(y.dtype, torch.float32)
        self.assert_near(y - x, unfused(layer, x) - x, IN_FP8)

    def test_fp32_parameters_and_input_train_under_autocast(self):
        layer = mlp(dtype=torch.float32)
        x = normal(TOKENS, FEATURES, dtype=torch.float32)
        results = self.assert_trains(layer, x, torch.autocast(DEVICE.type, torch.bfloat16)(layer))
        self.assertEqual({each.dtype for each in results.values()}, {torch.float32})

    def test_checkpointing_changes_no_bit(self):
        layer = norm_linear("rowwise")
        self.assert_same_step(layer, lambda x: checkpoint(layer, x, use_reentrant=False))

    def test_it_compiles_whole_for_any_token_count(self):
        layer = mlp()
        compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=BACKEND)
        step(compiled, layer, normal(TOKENS, FEATURES), normal(TOKENS, FEATURES))
        with torch.compiler.set_stance("fail_on_recompile"):
            self.assert_same_step(layer, compiled, TOKENS + 2)

    def test_what_is_not_finite_stays_visible(self):
        layer = mlp()
        for spoiled, value in (0, "inf"), (1, "nan"):
            given = normal(TOKENS, FEATURES), normal(TOKENS, FEATURES)
            given[spoiled][3, 5] = float(value)
            results = step(layer, layer, *given)
            self.assertEqual(results.pop("y").isfinite().all().item(), spoiled == 1)
            self.assertFalse(any(each.isfinite().all() for each in results.values()))

    def test_a_child_that_is_hooked_or_replaced_is_called(self):
        layer, x = norm_linear("rowwise"), normal(TOKENS, FEATURES)
        prune.l1_unstructured(layer.linear, "weight", 0.5)
        layer.linear.weight_orig.data.neg_()
        y = layer(x)
        self.assert_near(y, unfused(layer, x), IN_FP8)
        self.assertIs(type(layer.linear), gemmill.TrainingLinear)
        layer = mlp()
        expected = unfused(layer, x)
        layer.down = nn.Sequential(layer.down)
        self.assert_near(layer(x), expected, IN_FP8)

    def test_it_is_converted_for_another_recipe_and_for_inference(self):
        layer, x = norm_linear("blockwise"), normal(TOKENS, FEATURES)
        twin = gemmill.TrainingNormLinear(layer.norm, copy.deepcopy(layer.linear), "rowwise")
        gemmill.convert_to_training(layer, "rowwise", lambda module, name: True)
        self.assert_same_bits(layer(x), twin(x))
        self.assert_near(gemmill.convert(layer, "fp8-row")(x), twin(x), IN_FP8)

    def test_refusals(self):
        layer, x = mlp(), normal(TOKENS, FEATURES).requires_grad_()
        norm, gate_up, down, make = layer.norm, layer.gate_up, layer.down, gemmill.TrainingMLP

        def twice():
            torch.autograd.grad(layer(x).sum(), x, create_graph=True)

        self.assert_refusals(
            [
                (NotImplementedError, "no second derivative", twice),
                (ValueError, "one of tensorwise, rowwise", lambda: make(norm, gate_up, down, "x")),
                (TypeError, "norm is a Training", lambda: make(down, gate_up, down, "rowwise")),
                (ValueError, "down takes 64", lambda: make(norm, gate_up, gate_up, "rowwise")),
                (ValueError, "multiple of 8", lambda: make(norm, nn.Linear(64, 6), down, "mxfp8")),
                (ValueError, r"must have \(..., 64\)", lambda: layer(x[:, 1:])),
            ]
        )


class BackwardPrologues(Case):
    def test_a_norm_gives_both_gradients(self):
        x, dy, residual = (normal(5, FEATURES) for _ in range(3))
        weight = normal(FEATURES)
        exact = [each.float().requires_grad_() for each in (x, weight)]
        y = functional.rms_norm(exact[0], (FEATURES,), exact[1], 1e-6)
        dx, dweight = torch.autograd.grad(y, exact, dy.float())
        q, found, y = gemmill.cast_rmsnorm(x, weight=weight, residual=residual, dy=dy)
        self.assert_near(y, dx + residual)
        self.assert_near(found, dweight, 1e-5)
        self.assert_near(values_of(q), y, 0.04)

    def test_swiglu_gives_the_gradients_side_by_side(self):
        both, dy = normal(5, 2 * WIDTH), normal(5, WIDTH)
        exact = both.float().requires_grad_()
        (functional.silu(exact[:, :WIDTH]) * exact[:, WIDTH:]).backward(dy.float())

        def gradient(both, dy):
            return gemmill.cast_swiglu(*both.chunk(2, 1), dy=dy, both=True, keep=True)

        q, transposed, y = torch.compile(gradient, fullgraph=True, backend="aot_eager")(both, dy)
        self.assert_near(y, exact.grad)
        self.assert_near(values_of(q), y, 0.04)
        self.assert_near(values_of(transposed), y.t(), 0.04)
        with self.assertRaisesRegex(ValueError, r"dy has the shape \(5, 64\)"):
            gradient(both, both)
