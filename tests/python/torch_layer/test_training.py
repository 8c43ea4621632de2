"""convert_to_training, and the gradients of its layers."""

import copy
import warnings
from dataclasses import replace
from functools import partial

import torch
from common import BACKEND, DEVICE, Case, gemmill, needs, needs_gpu, normal, reloaded
from gemmill._torch.training.recipes import fastest_way, find_recipe
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, TOKENS = 64, 21

# The formats of activations, weights and gradients.
RECIPES = {
    "tensorwise": ("fp8-tensor", "fp8-tensor", "fp8-tensor-e5m2"),
    "rowwise": ("fp8-row",) * 3,
    "rowwise_with_gw_hp": ("fp8-row",) * 3,
    "blockwise": ("fp8-1x128", "fp8-128x128", "fp8-1x128"),
    "mxfp8": ("mxfp8",) * 3,
}


def every_layer(module, name):
    return True


def converted(model, recipe="rowwise"):
    model = gemmill.convert_to_training(copy.deepcopy(model), recipe, every_layer)
    layers = [each for each in model.modules() if isinstance(each, nn.Linear)]
    assert layers and all(each.recipe.name == recipe for each in layers)
    assert all(type(each) is gemmill.TrainingLinear for each in layers)
    return model


def dense(k=WIDTH, n=WIDTH, dtype=torch.bfloat16):
    return nn.Linear(k, n, device=DEVICE, dtype=dtype)


def step(model, x, dy, forward=None):
    """The result, and the gradients of the input and of each parameter."""
    x = x.detach().requires_grad_()
    y = (model if forward is None else forward)(x)
    return [y.detach(), *torch.autograd.grad(y, [x, *model.parameters()], dy)]


def rounded(matrix, format, pow2):
    """Through that format and back, with PyTorch alone."""
    top, dtype = (57344, torch.float8_e5m2) if "e5m2" in format else (448, torch.float8_e4m3fn)
    (rows, columns), result = matrix.shape, matrix.float().clone()
    blocks = {"row": (1, columns), "1x128": (1, 128), "128x128": (128, 128), "mxfp8": (1, 32)}
    down, across = blocks.get(format.removeprefix("fp8-"), (rows, columns))
    for strip in result.split(across, 1):
        for block in [strip] if down == 1 else strip.split(down):
            scale = top / block.abs().amax(1 if down == 1 else (0, 1), keepdim=True).double()
            scale = (scale.log2().floor().exp2() if pow2 or format == "mxfp8" else scale).float()
            block.copy_((block * scale).clamp(-top, top).to(dtype).float() / scale)
    return result


def expected_step(recipe, layer, x, dy):
    as_x, as_w, as_dy = (
        partial(rounded, format=each, pow2="rowwise" in recipe) for each in RECIPES[recipe]
    )
    w, bias = layer.weight.detach(), layer.bias.detach()
    dw = dy.t().float() @ x.float() if "hp" in recipe else as_dy(dy.t()) @ as_x(x.t()).t()
    return as_x(x) @ as_w(w).t() + bias, as_dy(dy) @ as_w(w.t()).t(), dw, dy.float().sum(0)


class TrainingCase(Case):
    def assert_all_near(self, actual, expected, tolerance=2**-7):
        for ours, theirs in zip(actual, expected, strict=True):
            self.assert_near(ours, theirs, tolerance)

    def assert_all_same(self, actual, expected):
        for ours, theirs in zip(actual, expected, strict=True):
            self.assert_same_bits(ours.contiguous(), theirs.contiguous())

    def assert_follows(self, recipe, layer, tokens):
        """Rows differ in size, so a scale along the wrong side would show."""
        n, k = layer.weight.shape
        x, dy = (normal(tokens, each) * normal(tokens, 1).exp() for each in (k, n))
        self.assert_all_near(step(layer, x, dy), expected_step(recipe, layer, x, dy))


class Gradients(TrainingCase):
    def test_each_recipe_at_any_token_count_with_no_new_kernel(self):
        for recipe in RECIPES:
            with self.subTest(recipe):
                layer = converted(dense(), recipe)
                self.assert_follows(recipe, layer, TOKENS)
                plans = len(gemmill._contexts.plans)
                self.assert_follows(recipe, layer, 1)
                self.assertEqual(len(gemmill._contexts.plans), plans)

    def test_no_tokens_give_gradients_of_zero(self):
        for recipe in "tensorwise", "rowwise_with_gw_hp", "mxfp8":
            y, dx, dw, dbias = step(converted(dense(), recipe), *[normal(2, 0, WIDTH)] * 2)
            self.assertEqual((y.shape, dx.shape), ((2, 0, WIDTH),) * 2)
            self.assertFalse(dw.any() or dbias.any())

    def test_odd_sides_and_several_blocks_of_tokens(self):
        self.assert_follows("blockwise", converted(dense(27, 37), "blockwise"), 133)

    @needs_gpu
    def test_large_layers(self):
        for recipe in RECIPES:
            with self.subTest(recipe):
                layer = converted(dense(384, 384), recipe)
                for tokens in 1101, 8200:
                    self.assert_follows(recipe, layer, tokens)

    def test_mx_is_folded_where_that_is_faster_and_exact_otherwise(self):
        recipe = find_recipe("mxfp8")
        ways = [fastest_way(recipe, gpu, 8192, 4096, 4096).folded for gpu in ("h100", "a100")]
        self.assertEqual(ways, [True, False])
        layer = converted(dense(), "mxfp8")
        layer.recipe = replace(layer.recipe, folded=not layer.recipe.folded)
        self.assert_follows("mxfp8", layer, TOKENS)

    @needs("torchao")
    def test_they_agree_with_torchao(self):
        from torchao.float8 import Float8LinearConfig, convert_to_float8_training
        from torchao.float8.float8_linear import Float8Linear

        x, dy = normal(32, WIDTH), normal(32, WIDTH)
        for recipe in "tensorwise", "rowwise", "rowwise_with_gw_hp":
            with self.subTest(recipe):
                plain = nn.Sequential(dense())
                nn.init.zeros_(plain[0].bias)  # torchao rounds the product before it adds one.
                config = replace(Float8LinearConfig.from_recipe_name(recipe), emulate=True)
                theirs = convert_to_float8_training(copy.deepcopy(plain), config=config)
                self.assertIsInstance(theirs[0], Float8Linear)
                self.assert_all_near(step(converted(plain, recipe), x, dy), step(theirs, x, dy))

    @needs("torchao")
    def test_mx_agrees_with_torchao(self):
        from torchao.prototype.mx_formats.config import ScaleCalculationMode
        from torchao.prototype.mx_formats.mx_tensor import MXTensor

        def mx(matrix):
            how = torch.float8_e4m3fn, 32, ScaleCalculationMode.RCEIL
            return MXTensor.to_mx(matrix.contiguous().cpu(), *how).dequantize(torch.float32)

        layer, x, dy = converted(dense(), "mxfp8"), normal(32, WIDTH), normal(32, WIDTH)
        w, (_, dx, dw, _) = layer.weight.detach(), step(layer, x, dy)
        self.assert_near(dx.cpu(), mx(dy) @ mx(w.t()).t())
        self.assert_near(dw.cpu(), mx(dy.t()) @ mx(x.t()).t())

    def test_nan_and_infinity_stay_visible(self):
        for recipe in RECIPES:
            with self.subTest(recipe):
                layer, x, dy = converted(dense(), recipe), normal(7, WIDTH), normal(7, WIDTH)
                with_nan, with_infinity = x.clone(), dy.clone()
                with_nan[3, 5], with_infinity[3, 5] = torch.nan, torch.inf
                y, _, dw, _ = step(layer, with_nan, dy)
                self.assertFalse(y[3].isfinite().any() or dw[:, 5].isfinite().any())
                _, dx, dw, _ = step(layer, x, with_infinity)
                self.assertFalse(dx[3].isfinite().any() or dw[5].isfinite().any())
                layer.weight.data[3, 5] = -torch.inf
                y, dx, *_ = step(layer, x, dy)
                self.assertFalse(y[:, 3].isfinite().any() or dx[:, 5].isfinite().any())

    def test_a_second_derivative_raises(self):
        layer, x = converted(dense()), normal(TOKENS, WIDTH).requires_grad_()
        with self.assertRaisesRegex(NotImplementedError, "no second derivative"):
            torch.autograd.grad(layer(x).sum(), x, create_graph=True)


class InUse(TrainingCase):
    def setUp(self):
        super().setUp()
        self.model, self.x, self.dy = (
            converted(nn.Sequential(dense())),
            *(normal(3, 7, WIDTH) for _ in "xy"),
        )

    def test_autocast_with_master_weights_of_fp32(self):
        layer, x, dy = converted(dense(dtype=torch.float32)), self.x[0], self.dy[0]
        results = step(layer, x.float(), dy, torch.autocast(DEVICE.type, torch.bfloat16)(layer))
        self.assertEqual([each.dtype for each in results], [torch.bfloat16, *[torch.float32] * 3])
        self.assert_all_near(results, expected_step("rowwise", layer, x, dy))

    def test_gradients_accumulate_and_a_changed_weight_is_cast_again(self):
        before = step(self.model, self.x, torch.ones_like(self.x))[2:]
        for _ in range(2):
            self.model(self.x).sum().backward()
        self.assert_all_same([each.grad / 2 for each in self.model.parameters()], before)
        torch.optim.SGD(self.model.parameters(), 0.01).step()
        self.assert_follows("rowwise", self.model[0], TOKENS)

    def test_each_gradient_may_be_the_only_one(self):
        layer, x = self.model[0], self.x.clone()
        leaves = x, *layer.parameters()
        for leaf, expected in zip(leaves, step(layer, x, self.dy)[1:], strict=True):
            for each in leaves:
                each.requires_grad_(each is leaf)
            self.assert_all_same(torch.autograd.grad(layer(x), leaf, self.dy), [expected])

    def test_activation_checkpointing(self):
        expected = step(self.model, self.x, self.dy)[2:]
        for reentrant in False, True:
            self.model.zero_grad()
            x = self.x.clone().requires_grad_()
            checkpoint(self.model, x, use_reentrant=reentrant).backward(self.dy)
            self.assert_all_same([each.grad for each in self.model.parameters()], expected)

    def test_views_and_a_result_that_is_changed_in_place(self):
        layer, x, dy = self.model[0], self.x.flatten(0, 1), self.dy.flatten(0, 1)
        expected = step(layer, x, dy)
        self.assert_all_same(step(layer, x.repeat(1, 2)[:, WIDTH:], dy), expected)
        plans = len(gemmill._contexts.plans)
        self.assert_all_same(step(layer, *(t.t().contiguous().t() for t in (x, dy))), expected)
        self.assertEqual(len(gemmill._contexts.plans), plans)
        self.assert_all_same(step(layer, x, dy, lambda x: layer(x).mul_(1)), expected)

    def saved_bytes(self, model, forward=None):
        """Of what is kept for the backward pass, besides parameters."""
        kept = {}
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: kept.setdefault(each.untyped_storage().data_ptr(), each), lambda each: each
        ):
            (model if forward is None else forward)(normal(32, WIDTH).requires_grad_())
        for each in model.parameters():
            kept.pop(each.data_ptr(), None)
        return sum(each.untyped_storage().nbytes() for each in kept.values())

    def test_only_the_cast_of_the_input_is_saved(self):
        layer, cast_bytes = self.model[0], 32 * WIDTH + 4 * WIDTH
        self.assertEqual(self.saved_bytes(layer), cast_bytes)
        # Inductor divides a step into its two passes as this back end does.
        how = {"backend": "aot_eager_decomp_partition", "fullgraph": True}
        self.assertEqual(self.saved_bytes(layer, torch.compile(layer, **how)), cast_bytes)
        self.assertEqual(self.saved_bytes(layer.requires_grad_(False)), 0)

    def test_torch_compile_with_changing_token_counts(self):
        def forward(x):
            return checkpoint(self.model, self.model(x), use_reentrant=False)

        compiled = torch.compile(forward, fullgraph=True, dynamic=True, backend=BACKEND)
        for tokens, stance in (5, "default"), (21, "fail_on_recompile"), (32, "default"):
            given = self.model, normal(tokens, WIDTH), normal(tokens, WIDTH)
            with torch.compiler.set_stance(stance):
                self.assert_all_near(step(*given, compiled), step(*given, forward))

    def test_a_trained_model_is_saved_whole_and_converted_for_inference(self):
        twin = reloaded(self.model, weights_only=False)
        self.assert_same_bits(twin(self.x).detach(), self.model(self.x).detach())
        gemmill.convert(twin, "bf16").load_state_dict(self.model.state_dict())
        self.assertIs(type(twin[0]), gemmill.Linear)

    @needs("transformers")
    def test_conv1d(self):
        from transformers.pytorch_utils import Conv1D

        layer, twin = self.model[0], Conv1D(WIDTH, WIDTH).to(DEVICE, torch.bfloat16)
        twin.load_state_dict({"weight": layer.weight.t(), "bias": layer.bias})
        y, dx, dw, dbias = step(
            gemmill.convert_to_training(twin, "rowwise", every_layer), *(self.x, self.dy)
        )
        self.assert_all_same([y, dx, dw.t(), dbias], step(layer, self.x, self.dy))


class Converting(Case):
    def model(self):
        with torch.device("meta"):
            shapes = {"up": (4096, 14336), "router": (4096, 8), "down": (14336, 4096)}
            layers = [{name: nn.Linear(*each) for name, each in shapes.items()} for _ in range(4)]
            return nn.ModuleList(map(nn.ModuleDict, layers))

    def converted_names(self, model):
        return {name for name, each in model[0].items() if type(each) is gemmill.TrainingLinear}

    def test_the_roofline_chooses_and_a_summary_names_the_rest(self):
        summary = r"8 of 12 layers.*\n  0.router, 1.router, 2.router and 1 more: 4096 -> 8 .* 0\.\d"
        with self.assertWarnsRegex(UserWarning, summary):
            model = gemmill.convert_to_training(self.model(), "rowwise")
        self.assertEqual(self.converted_names(model), {"up", "down"})
        with self.assertWarnsRegex(UserWarning, "0 of 12 layers train in rowwise, at 64 tokens"):
            model = gemmill.convert_to_training(self.model(), "rowwise", tokens=64)
        self.assertEqual(self.converted_names(model), set())

    def test_a_filter_decides_in_its_place(self):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = gemmill.convert_to_training(
                self.model(), "rowwise", lambda module, name: name != "0.up"
            )
        self.assertEqual(self.converted_names(model), {"router", "down"})

    def test_parameters_and_the_state_stay(self):
        model = self.model()
        before = model.state_dict(keep_vars=True)
        self.assertIs(gemmill.convert_to_training(model, "mxfp8", every_layer), model)
        after = model.state_dict(keep_vars=True)
        self.assertEqual([*after], [*before])
        self.assertTrue(all(after[name] is each for name, each in before.items()))

    def test_a_subclass_is_left_and_named(self):
        model = nn.MultiheadAttention(8, 2)
        with self.assertWarnsRegex(UserWarning, "out_proj: a NonDynamicallyQuantizableLinear"):
            gemmill.convert_to_training(model, "rowwise", every_layer)

    def test_amd_has_its_own_fp8(self):
        self.assertEqual(find_recipe("tensorwise", "mi300x").gradient, "fp8-tensor-fnuz")

    def test_refusals(self):
        convert, layer = partial(gemmill.convert_to_training, self.model()), converted(dense())
        self.assert_refusals(
            [
                (
                    ValueError,
                    f"'delayed', but must be one of {', '.join(RECIPES)}$",
                    lambda: convert("delayed"),
                ),
                (ValueError, "tokens is 0", lambda: convert("rowwise", tokens=0)),
                (TypeError, "filter is 'up'", lambda: convert("rowwise", "up")),
                (TypeError, "model is a str", lambda: gemmill.convert_to_training("a", "rowwise")),
                (
                    ValueError,
                    "no nn.Linear",
                    lambda: gemmill.convert_to_training(nn.GELU(), "rowwise"),
                ),
                (ValueError, r"must have \(..., 64\)", lambda: layer(normal(3, 8))),
                (TypeError, "input is torch.float64", lambda: layer(normal(3, WIDTH).double())),
                (ValueError, "on the device", lambda: layer(normal(3, WIDTH).to("meta"))),
            ]
        )
