"""Repeated eager calls skip the dispatcher, and nothing else may tell."""

import contextlib

import torch
from common import DEVICE, Case, gemmill, normal, through_the_ops, without_the_ops
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

BF16 = torch.bfloat16


def make_layer():
    return gemmill.convert(
        torch.nn.Sequential(torch.nn.Linear(64, 48)).to(DEVICE, BF16), "fp8-row"
    )[0]


def operands():
    a, b = gemmill.cast(normal(5, 64)), gemmill.cast(normal(48, 64))
    return a.codes, b.codes.t(), a.scale, b.scale.t()


def cast_through_the_ops(x):
    with through_the_ops():
        return gemmill.cast(x)


class Shortcut(Case):
    def assert_repeats(self, function, make_arguments, context=without_the_ops):
        function(*make_arguments())
        arguments = make_arguments()
        with context():
            repeated = function(*arguments)
        with through_the_ops():
            expected = function(*arguments)
        self.assertEqual((repeated.shape, repeated.dtype), (expected.shape, expected.dtype))
        self.assert_same_bits(repeated, expected)

    def test_a_repeated_call_launches_on_its_own_tensors(self):
        self.assert_repeats(lambda *given: gemmill.scaled_mm(*given, out_dtype=BF16), operands)
        self.assert_repeats(lambda layer, x: layer(x), lambda: (make_layer(), normal(2, 3, 64)))
        self.assert_repeats(
            lambda x: gemmill.dequantize(gemmill.cast(x, "fp8-tensor"), torch.float32),
            lambda: [normal(2, 3, 64)],
        )

    def test_a_call_that_copies_is_never_replayed_whole(self):
        self.assert_repeats(make_layer(), lambda: [normal(64, 5).t()], contextlib.nullcontext)
        self.assert_repeats(
            lambda x: gemmill.cast(x).codes,
            lambda: [normal(3, 2, 64).transpose(0, 1)],
            contextlib.nullcontext,
        )

    def test_arguments_that_were_one_tensor_may_be_two(self):
        a, b = gemmill.cast(normal(48, 64)), gemmill.cast(normal(48, 64))
        self.assert_repeats(gemmill.linear, lambda: (a, a))
        with through_the_ops():
            expected = gemmill.linear(a, b)
        self.assert_same_bits(gemmill.linear(a, b), expected)

    def test_another_layout_of_as_many_elements_is_told_apart(self):
        room = normal(5, 160)
        shifted = room.flatten()[1:321].view(5, 64)
        for x in (room.flatten()[:320].view(5, 64), shifted, room[:, :64], room[:, :64].half()):
            self.assert_same_bits(gemmill.cast(x).codes, cast_through_the_ops(x).codes)

    def test_modes_subclasses_and_the_profiler_still_see_the_op(self):
        op, given, seen = torch.ops.gemmill.scaled_mm.default, operands(), []

        def note(self, function, types, arguments=(), keywords=None):
            seen.append(function)
            return function(*arguments, **keywords or {})

        class Subclass(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, *rest, **keywords):
                seen.append(function)
                return super().__torch_function__(function, *rest, **keywords)

        gemmill.scaled_mm(*given, out_dtype=BF16)
        for mode in (
            type("Dispatch", (TorchDispatchMode,), {"__torch_dispatch__": note}),
            type("Function", (TorchFunctionMode,), {"__torch_function__": note}),
        ):
            with mode():
                gemmill.scaled_mm(*given, out_dtype=BF16)
        gemmill.scaled_mm(given[0].as_subclass(Subclass), *given[1:], out_dtype=BF16)
        self.assertEqual(seen.count(op), 3)
        with torch.autograd.profiler.profile() as profile:
            gemmill.scaled_mm(*given, out_dtype=BF16)
        self.assertIn(op.name(), [event.name for event in profile.function_events])

    def test_transforms_and_the_tracer_still_see_the_op(self):
        given = operands()

        def multiply(*given):
            return gemmill.scaled_mm(*given, out_dtype=BF16)

        expected = multiply(*given)
        with without_the_ops(), self.assertRaises(AssertionError):
            torch.vmap(lambda each: each + multiply(*given))(expected[None])
        self.assertIn(
            "gemmill::scaled_mm", str(torch.jit.trace(multiply, given, check_trace=False).graph)
        )

    def test_a_known_layout_still_passes_a_gradient(self):
        layer, x = make_layer(), normal(5, 64).requires_grad_()
        with torch.no_grad():
            layer(x)
        layer(x).sum().backward()
        self.assert_near(x.grad, layer.weight.sum(0).expand(5, 64))

    def test_a_known_layout_still_refuses_a_tangent(self):
        layer, x = make_layer(), normal(5, 64)
        expected = layer(x)
        with forward_ad.dual_level():
            self.assert_same_bits(layer(x), expected)
            with self.assertRaisesRegex(NotImplementedError, "no gradient"):
                layer(forward_ad.make_dual(x, x))
        with self.assertRaisesRegex(NotImplementedError, "no gradient"):
            torch.func.jvp(layer, (x,), (x,))
