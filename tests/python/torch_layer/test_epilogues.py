"""linear's activations, residual and out-format, against plain PyTorch."""

import contextlib
import io
import os
import runpy
from pathlib import Path
from unittest import mock

import torch
from common import (
    BACKEND,
    Case,
    gemmill,
    misaligned,
    needs_gpu,
    normal,
    through_the_ops,
    values_of,
    without_the_ops,
)
from gemmill import _contexts
from gemmill._torch import launch
from torch.nn import functional

FP32 = torch.float32


def operands(n=64, rows=3):
    """Input and weight, whose product has a variance of 1, and that product."""
    a, b = gemmill.cast(normal(2, rows, 64)), gemmill.cast(normal(n, 64) / 8)
    return a, b, values_of(a) @ values_of(b).t()


def mlp(a, gate_up, down, hidden):
    inner = gemmill.linear(a, gate_up, activation="swiglu", out_format="fp8-1x128")
    result = gemmill.linear(inner, down, add=hidden)
    return result, gemmill.linear(inner, down, add=hidden, out=hidden)


def mlp_arguments(rows=3):
    a, gate_up, _ = operands(320, rows)
    return a, gate_up, gemmill.cast(normal(64, 160)), normal(2, rows, 64)


class Epilogues(Case):
    def test_a_pointwise_activation_follows_the_bias_and_precedes_the_residual(self):
        (a, b, product), bias, c = operands(), normal(64), normal(2, 3, 64)
        result = gemmill.linear(a, b, bias, activation="gelu", add=c)
        self.assert_near(result, functional.gelu(product + bias) + c)

    def test_the_parameters_of_a_clamped_gate(self):
        a, b, product = operands()
        gate, up = product.chunk(2, -1)
        gate, up = gate.clamp(max=0.5), up.clamp(-0.5, 0.5)
        result = gemmill.linear(
            a, b, activation="swiglu-clamped", swiglu_limit=0.5, swiglu_alpha=3, swiglu_beta=1.0
        )
        self.assert_near(result, gate * torch.sigmoid(3 * gate) * (up + 1))

    def test_a_quantized_result_is_the_cast_of_the_plain_one(self):
        a, b, product = operands(320)
        gate, up = product.chunk(2, -1)
        plain = gemmill.linear(a, b, activation="swiglu")
        self.assert_near(plain, functional.silu(gate) * up)
        given = normal(1).float().fill_(0.03)
        for format, scale in ("fp8-1x128", None), ("mxfp8", None), ("fp8-tensor", given):
            with self.subTest(format):
                q = gemmill.linear(a, b, activation="swiglu", out_format=format, out_scale=scale)
                expected = gemmill.cast(plain, format, scale=scale)
                self.assertEqual((q.format, q.shape), (format, (2, 3, 160)))
                self.assertEqual(q.scale.dtype, expected.scale.dtype)
                self.assert_same_bits(q.codes, expected.codes)
                self.assert_same_bits(q.scale, expected.scale)

    def test_the_next_gemm_takes_that_result(self):
        a, b, _ = operands(320)
        q = gemmill.linear(a, b, activation="swiglu", out_format="fp8-1x128")
        for format in "fp8-128x128", "fp8-row", "fp8-tensor":
            with self.subTest(format):
                down = gemmill.cast(normal(64, 160), format)
                result = gemmill.linear(q, down)
                self.assert_near(result, values_of(q) @ values_of(down).t())
                given = q.codes, down.codes.t(), q.scale, down.scale.t()
                self.assert_same_bits(gemmill.scaled_mm(*given, out_dtype=result.dtype), result)

    def test_accumulation_in_place_in_fp32(self):
        a, b, product = operands()
        # The rows of the second are no matrix, so they take a copy.
        for total in normal(2, 3, 64, dtype=FP32), normal(3, 2, 64, dtype=FP32).transpose(0, 1):
            expected, version = total + 3 * product, total._version
            for _ in range(3):
                self.assertIs(gemmill.linear(a, b, add=total, out=total), total)
            self.assert_near(total, expected, 2**-10)
            self.assertGreaterEqual(total._version, version + 3)

    def test_a_repeated_call_tells_a_residual_from_accumulation(self):
        a, b, product = operands()
        for in_place in True, False, True, False:
            c = normal(2, 3, 64, dtype=FP32)
            out, expected = c if in_place else torch.zeros_like(c), c + product
            self.assert_near(gemmill.linear(a, b, add=c, out=out), expected, 2**-10)

    def test_repeated_and_compiled_calls_agree(self):
        compiled = torch.compile(mlp, fullgraph=True, dynamic=True, backend=BACKEND)
        for rows in 3, 5:
            mlp(*mlp_arguments(rows))
            *given, hidden = mlp_arguments(rows)
            with through_the_ops():
                expected, _ = mlp(*given, hidden.clone())
            first, second = hidden.clone(), hidden.clone()
            with without_the_ops():
                repeated = mlp(*given, first)
            for result in *repeated, first, *compiled(*given, second), second:
                self.assertEqual(result.shape, expected.shape)
                self.assert_same_bits(result, expected)

    def test_compiled_accumulation_with_mx_weights(self):
        def accumulate(x, weight, total):
            gemmill.linear(x, weight, add=total, out=total)

        x, weight, total = normal(5, 64), gemmill.cast(normal(64, 64), "mxfp8"), normal(5, 64)
        expected = total + x.float() @ values_of(weight).t()
        torch.compile(accumulate, fullgraph=True, backend=BACKEND)(x, weight, total)
        self.assert_near(total, expected)

    @needs_gpu
    def test_a_graph_replays_on_new_data(self):
        (*given, hidden), graph = mlp_arguments(), torch.cuda.CUDAGraph()
        mlp(*given, hidden)
        with torch.cuda.graph(graph):
            result, _ = mlp(*given, hidden)
        expected, _ = mlp(*given, hidden.normal_().clone())
        graph.replay()
        self.assert_same_bits(result, expected)
        self.assert_same_bits(hidden, expected)

    def test_under_batch_invariance_the_alignment_of_a_residual_changes_no_kernel(self):
        self.addCleanup(gemmill.configure, batch_invariant=False)
        gemmill.configure(batch_invariant=True)
        x, weight, c = normal(40, 64), normal(24, 64), normal(40, 24)
        whole = gemmill.linear(x, weight, add=c)
        for _ in range(2):
            last = misaligned(c[-3:])
            self.assert_same_bits(gemmill.linear(x[-3:], weight, add=last), whole[-3:])
            self.assert_same_bits(gemmill.linear(x[-3:], weight, add=last, out=last), whole[-3:])
        problems = [text for _, text in _contexts.plans if ",n=24,k=64," in text and "add=" in text]
        self.assertEqual(["invariant" in each and "align" not in each for each in problems], [1, 1])

    def test_the_example_takes_three_kernels(self):
        example = Path(os.environ["SOURCE_DIR"]) / "examples/gated_mlp.py"
        if not example.exists():
            self.skipTest("no examples")
        names, output = runpy.run_path(str(example)), io.StringIO()
        with contextlib.redirect_stdout(output):
            names["main"](hidden=64, intermediate=160, tokens=6)
        self.assertLess(float(output.getvalue().split()[-1]), 0.05)
        _, gate_up, down, hidden = mlp_arguments()
        with mock.patch.object(launch, "_launch", wraps=launch._launch) as spy:
            names["fused_mlp"](hidden, normal(64), gate_up, down)
        self.assertEqual(spy.call_count, 3)

    def test_a_gradient_is_refused(self):
        a, gate_up, down, hidden = mlp_arguments()
        hidden.requires_grad_()
        inner = gemmill.linear(a, gate_up, activation="swiglu", out_format="fp8-1x128")
        a.scale.requires_grad_()
        tainted = gemmill.linear(a, gate_up, activation="swiglu", out_format="fp8-1x128")
        self.assert_refusals(
            (NotImplementedError, "no gradient", attempt)
            for attempt in [
                lambda: gemmill.linear(inner, down, add=hidden).sum().backward(),
                lambda: gemmill.linear(tainted, down).sum().backward(),
                lambda: gemmill.linear(inner, down, add=hidden, out=hidden),
            ]
        )

    def test_activation_and_activations_name_each_other(self):
        a, b, _ = operands()
        model = torch.nn.Sequential(torch.nn.Linear(64, 64))
        self.assert_refusals(
            [
                (ValueError, "activations='bf16'", lambda: gemmill.linear(a, b, activation="bf16")),
                (TypeError, "is activation$", lambda: gemmill.linear(a, b, activations="gelu")),
                (ValueError, "activation='gelu'", lambda: gemmill.Linear(b, activations="gelu")),
                (ValueError, "activation='geglu'", lambda: gemmill.convert(model, "bf16", "geglu")),
            ]
        )

    def test_bad_input_names_the_argument(self):
        (a, b, _), c, room = operands(), normal(2, 3, 64, dtype=FP32), normal(7, 64, dtype=FP32)
        x, one = normal(64, 64), c.new_ones(1)

        def linear(weight=b, **keywords):
            return lambda: gemmill.linear(a, weight, **keywords)

        shifted = {"add": room[1:].view(c.shape), "out": room[:-1].view(c.shape)}
        self.assert_refusals(
            [
                (TypeError, "keyword argument 'colour'", linear(colour=1)),
                (TypeError, "^activation is <", linear(activation=functional.gelu)),
                (ValueError, "gelu-tanh", linear(activation="tanh")),
                (ValueError, "odd", linear(gemmill.cast(x[:63]), activation="swiglu")),
                (ValueError, "^swiglu_beta is 0.5", linear(swiglu_beta=0.5)),
                (ValueError, "all of", linear(activation="swiglu-clamped", swiglu_limit=7)),
                (ValueError, "^add has the shape", linear(add=c.view(3, 2, 64))),
                (ValueError, "^add has the shape", linear(add=c[..., :32])),
                (TypeError, "^add has the dtype", linear(add=c.half(), out=c)),
                (TypeError, "^add is a Quantized", linear(add=a)),
                (ValueError, "overlap", linear(**shifted)),
                (ValueError, "^out is also the input", lambda: gemmill.linear(x, b, out=x)),
                (ValueError, "^out is given", linear(out=c, out_format="mxfp8")),
                (ValueError, "^out_format is 'bf16'", linear(out_format="bf16")),
                (ValueError, "fp8-1x128", linear(out_format="fp8-row")),
                (ValueError, "give it as out_scale", linear(out_format="fp8-tensor")),
                (ValueError, "^out_scale is for", linear(out_format="mxfp8", out_scale=one)),
            ]
        )
