"""Casts with a norm or SwiGLU fused in."""

import torch
from common import BACKEND, Case, gemmill, misaligned, needs_gpu, normal, values_of, without_the_ops
from gemmill import _contexts
from torch.nn import functional


def norm_then_gate(x, residual, weight):
    q, total, y = gemmill.cast_rmsnorm(x, weight=weight, residual=residual, keep=True)
    gated = gemmill.cast_swiglu(y, total, "fp8-1x128")
    return q.codes, q.scale, total, y, gated.codes, gated.scale


def arguments(rows=3):
    return normal(2, rows, 64), normal(2, rows, 64), normal(64)


class Prologues(Case):
    def assert_is_cast_of(self, q, y, **options):
        expected = gemmill.cast(y, q.format, **options)
        self.assertEqual(q.shape, expected.shape)
        self.assert_same_bits(q.codes, expected.codes)
        self.assert_same_bits(q.scale, expected.scale)

    def assert_all_same(self, actual, expected):
        for ours, theirs in zip(actual, expected, strict=True):
            self.assertEqual((ours.shape, ours.dtype), (theirs.shape, theirs.dtype))
            self.assert_same_bits(ours, theirs)

    def test_rmsnorm_with_a_residual(self):
        x, residual, weight = arguments()
        q, total, y = gemmill.cast_rmsnorm(x, weight=weight, residual=residual, keep=True)
        self.assert_same_bits(total, x + residual)
        self.assert_near(y, functional.rms_norm(total.float(), [64], weight.float(), 1e-6))
        self.assert_is_cast_of(q, y)

    def test_layernorm_without_a_cast(self):
        x, residual, weight, bias = (each.half() for each in (*arguments(), normal(64)))
        y, total = gemmill.cast_layernorm(
            x, "fp16", weight=weight, bias=bias, eps=0.5, residual=residual
        )
        self.assert_same_bits(total, x + residual)
        expected = functional.layer_norm(total.float(), [64], weight.float(), bias.float(), 0.5)
        self.assert_near(y, expected, 2**-10)

    def test_swiglu_of_two_views_in_both_orientations(self):
        gate, up = normal(40, 128).chunk(2, -1)
        rowwise, transposed, y = gemmill.cast_swiglu(gate, up, "mxfp8", both=True, keep=True)
        self.assert_near(y, functional.silu(gate.float()) * up)
        self.assert_is_cast_of(rowwise, y)
        self.assert_is_cast_of(transposed, y, transpose=True)

    def test_a_given_scale_and_a_misaligned_weight(self):
        x, weight, scale = normal(5, 64), normal(65)[1:], normal(1).float().fill_(0.25)
        q = gemmill.cast_rmsnorm(x, "fp8-tensor", weight=weight, scale=scale)
        self.assertEqual((q.scale.item(), q.scaled_across_rows), (0.25, False))
        self.assert_near(values_of(q), functional.rms_norm(x, [64], weight), 0.04)

    def test_repeated_and_compiled_calls_agree(self):
        compiled = torch.compile(norm_then_gate, fullgraph=True, dynamic=True, backend=BACKEND)
        for rows in 3, 5:
            norm_then_gate(*arguments(rows))
            given = arguments(rows)
            with without_the_ops():
                repeated = norm_then_gate(*given)
            self.assert_all_same(compiled(*given), repeated)

    @needs_gpu
    def test_a_graph_replays_on_new_data(self):
        given, graph = arguments(), torch.cuda.CUDAGraph()
        norm_then_gate(*given)
        with torch.cuda.graph(graph):
            results = norm_then_gate(*given)
        given[0].normal_()
        graph.replay()
        self.assert_all_same(results, norm_then_gate(*given))

    def test_batch_invariance_takes_one_plan(self):
        self.addCleanup(gemmill.configure, batch_invariant=False)
        gemmill.configure(batch_invariant=True)
        x = normal(40, 328)
        whole = gemmill.cast_rmsnorm(x, "bf16")
        self.assert_same_bits(gemmill.cast_rmsnorm(misaligned(x[-3:]), "bf16"), whole[-3:])
        self.assertEqual(sum("cols=328," in text for _, text in _contexts.plans), 1)
        with self.assertRaisesRegex(ValueError, "batch_invariant forbids"):
            gemmill.cast_rmsnorm(x, both=True)

    def test_a_gradient_is_refused(self):
        x, residual, weight = arguments()
        weight.requires_grad_()
        q, _, y = gemmill.cast_rmsnorm(x, weight=weight, residual=residual, keep=True)
        for result in q.scale, y:
            with self.assertRaisesRegex(NotImplementedError, "no gradient"):
                result.sum().backward()

    def test_bad_input_names_the_argument(self):
        x, residual, weight = arguments()

        def norm(**keywords):
            given = {"weight": weight, "residual": residual, "keep": True, **keywords}
            return lambda: gemmill.cast_rmsnorm(x, **given)

        self.assert_refusals(
            [
                (ValueError, r"^weight has the shape \(8,\)", norm(weight=weight[:8])),
                (TypeError, "^weight has the dtype", norm(weight=weight.float())),
                (ValueError, "^weight has the strides", norm(weight=normal(128)[::2])),
                (ValueError, "^residual has the shape", norm(residual=residual.view(3, 2, 64))),
                (ValueError, "^x has 3 dimensions", norm(both=True)),
                (ValueError, "^transpose and both", norm(both=True, transpose=True)),
                (ValueError, "eps", norm(eps=-1.0)),
                (ValueError, "fp16", norm(format="fp16")),
                (TypeError, "^up is a NoneType", lambda: gemmill.cast_swiglu(x, None)),
                (ValueError, "^up has the shape", lambda: gemmill.cast_swiglu(x, x[0])),
            ]
        )
