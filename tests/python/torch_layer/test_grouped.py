"""Stacked weights, casts of groups, and the grouped GEMMs."""

from dataclasses import replace
from itertools import pairwise

import torch
from common import (
    BACKEND,
    DEVICE,
    Case,
    gemmill,
    needs_gpu,
    normal,
    reloaded,
    values_of,
    without_the_ops,
)
from gemmill import _contexts
from gemmill._torch.cast_op import describe_cast, with_offsets
from gemmill._torch.formats import tensors_of
from gemmill._torch.launch import planned_keys

E, M, N, K = 3, 20, 24, 160
ENDS = 7, 7, 19  # An empty group, and a row that no group has.
K_ENDS = 5, 5, 150


def int32(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def weights():
    """The experts differ in magnitude, so that another's scale would show."""
    return normal(E, N, K) * 4 ** torch.arange(E, device=DEVICE).view(E, 1, 1)


def matrices_of(q):
    """Each matrix of a stack, as a Quantized of its own."""
    parts = {name: getattr(q, name) for name in ("codes", "scale", "scale_2", "zero")}
    chunks = {name: each.chunk(q.shape[0]) for name, each in parts.items() if each is not None}
    return [
        replace(q, shape=q.shape[1:], stacked=False, **{name: t[i] for name, t in chunks.items()})
        for i in range(q.shape[0])
    ]


def stacked_values(q):
    return torch.stack([values_of(each) for each in matrices_of(q)])


def by_rows(a, b, ends=ENDS, bias=(0,) * E):
    spans = enumerate(pairwise((0, *ends)))
    return torch.cat([a[i:j].float() @ b[g].float().t() + bias[g] for g, (i, j) in spans])


def along_k(a, b, ends=K_ENDS):
    return torch.stack([a[:, i:j].float() @ b[:, i:j].float().t() for i, j in pairwise((0, *ends))])


class StackedWeights(Case):
    def assert_same(self, actual, expected):
        self.assertEqual(actual.shape, expected.shape)
        for name in "codes", "scale", "scale_2", "zero":
            if getattr(expected, name) is not None:
                self.assert_same_bits(getattr(actual, name), getattr(expected, name))

    def test_each_matrix_is_cast_as_if_alone(self):
        w = weights()
        for format in "fp8-tensor", "fp8-128x128", "nvfp4", "int4-g32-zp":
            q = gemmill.cast(w, format, stacked=True)
            for found, matrix in zip(matrices_of(q), w, strict=True):
                self.assert_same(found, gemmill.cast(matrix, format))
            self.assert_near(gemmill.dequantize(q), stacked_values(q))
            self.assertTrue(reloaded(q).stacked)
            fake = gemmill.cast(w.to("meta"), format, stacked=True)
            self.assertEqual(fake.scale.shape, q.scale.shape)
            if "4" in format:
                self.assert_same(gemmill.unpack(gemmill.pack(q)), q)
        self.assertEqual(gemmill.cast(w, "fp8-tensor").scale.shape, (1, 1))

    def test_transposed_and_with_given_scales(self):
        w, scales = weights(), torch.tensor([0.5, 1, 2], device=DEVICE)
        for q, values in zip(
            gemmill.cast_both(w, "fp8-tensor", scale=scales, stacked=True), (w, w.mT), strict=True
        ):
            self.assertEqual(q.scale.tolist(), [[0.5], [1], [2]])
            self.assert_near(stacked_values(q), values, 0.04)


class GroupsOfRows(Case):
    def test_a_cast_is_planned_for_as_many_rows_as_the_library_takes(self):
        x = torch.empty(2**30, K, dtype=torch.bfloat16, device="meta")
        for orientation in "rowwise", "transpose", "both":
            request = describe_cast(x, None, "fp8-row", "plain", orientation, None, False, None)
            keys = planned_keys(with_offsets(request, "offs", int32(ENDS)))
            low, high = keys["rows"]
            with self.subTest(orientation):
                self.assertIn("x", tensors_of(**keys))
                with self.assertRaisesRegex(ValueError, str(high)):
                    tensors_of(**keys | {"rows": (low, high + 1)})


class GroupedMm(Case):
    def test_offsets_with_a_bias_in_either_layout(self):
        x, w, bias, offs = normal(M, K), weights(), normal(E, N), int32(ENDS)
        for a, b in (x, w.mT), (x.t().contiguous().t(), w.mT.contiguous()):
            self.assert_near(gemmill.grouped_mm(a, b, offs, bias)[:19], by_rows(x, w, ENDS, bias))

    def test_quantized_operands(self):
        x, w, offs = normal(M, K), weights(), int32(ENDS)
        for format, activations in ("nvfp4", None), ("mxfp4", "fp8-row"):
            q = gemmill.cast(w, format, stacked=True)
            b = gemmill.pack(q, activations or "bf16")
            a = gemmill.cast(x, activations, offs=offs) if activations else x
            expected = by_rows(values_of(a) if activations else x, stacked_values(q))
            self.assert_near(gemmill.grouped_mm(a, b, offs)[:19], expected)
        flattened = gemmill.cast(w, "fp8-tensor")
        self.assert_near(
            gemmill.grouped_mm(x, flattened, offs)[:19], by_rows(x, values_of(flattened))
        )

    def test_each_kind_of_scales(self):
        x, w, offs = normal(M, K), weights(), int32(ENDS)
        for formats, shapes in [
            (("fp8-row", "fp8-row"), lambda a, b: (a.view(M), b.view(E, N))),
            (("fp8-tensor", "fp8-tensor"), lambda a, b: (a.view(()), b.view(E))),
            (("fp8-1x128", "fp8-128x128"), lambda a, b: (a, b.view(E, 1, 2).mT)),
        ]:
            a, b = gemmill.cast(x, formats[0]), gemmill.cast(w, formats[1], stacked=True)
            given = a.codes, b.codes.view(E, N, K).mT, *shapes(a.scale, b.scale), offs
            y = gemmill.scaled_grouped_mm(*given)
            self.assert_near(y[:19], by_rows(values_of(a), stacked_values(b)))

    def test_batched_and_masked(self):
        a, b = gemmill.cast(normal(E, M, K)), gemmill.cast(weights())
        given = a.codes.view(E, M, K), b.codes.view(E, N, K).mT
        given += a.scale.view(E, M), b.scale.view(E, N)
        expected = values_of(a) @ values_of(b).mT
        self.assert_near(gemmill.scaled_grouped_mm(*given), expected)
        masked = gemmill.scaled_grouped_mm(*given, counts=int32([M, 0, 3]), expected_m=5)
        self.assert_near(masked[0], expected[0])
        self.assert_near(masked[2, :3], expected[2, :3])

    def test_k_is_cut_anywhere(self):
        dy, x, offs = normal(K, M), normal(K, N), int32(K_ENDS)
        dy[K_ENDS[-1] :] = torch.nan
        self.assert_near(gemmill.grouped_mm(dy.t(), x, offs), along_k(dy.t(), x.t()))
        for format in "fp8-tensor", "fp8-1x128":
            a, b = (gemmill.cast_both(each, format, offs=offs) for each in (dy, x))
            self.assert_near(values_of(b[0])[:150], x[:150], 0.04)
            self.assert_near(gemmill.grouped_mm(a[1], b[1]), along_k(dy.t(), x.t()), 0.06)

    def test_codes_that_were_cast_whole_are_cut_along_k(self):
        for format in "fp8-row", "fp8-1x128":
            a, b = (
                gemmill.cast(normal(rows, K) * torch.arange(K).to(DEVICE), format)
                for rows in (M, N)
            )
            values = values_of(a), values_of(b)
            for given, ends in (
                (K_ENDS, K_ENDS),
                ((128, 130, K), (128, 130, K)),
                ((9, -4, 999), (9, 9, K)),
            ):
                self.assert_near(gemmill.grouped_mm(a, b, int32(given)), along_k(*values, ends))
            if format == "fp8-row":
                factors = torch.tensor([1.0, 2, 4], device=DEVICE).view(E, 1, 1)
                scales = (a.scale * factors).flatten(), b.scale.repeat(E, 1).flatten()
            else:
                factors, scales = 1, (a.scale, b.scale.t())
            y = gemmill.scaled_grouped_mm(a.codes, b.codes.t(), *scales, int32(K_ENDS))
            self.assert_near(y, along_k(*values) * factors)

    def test_another_m_plans_nothing_and_a_second_call_only_launches(self):
        w, offs = weights().mT, int32(ENDS)
        gemmill.grouped_mm(normal(M, K), w, offs, normal(E, N))
        x, bias, count = normal(M + 5, K), normal(E, N), len(_contexts.plans)
        gemmill.grouped_mm(x, w, offs, bias)
        self.assertEqual(len(_contexts.plans), count)
        offs.copy_(int32([1, 20, 25]))
        with without_the_ops():
            y = gemmill.grouped_mm(x, w, offs, bias)
        self.assert_near(y, by_rows(x, w.mT, (1, 20, 25), bias))

    def test_one_compiled_graph_serves_any_number_of_rows(self):
        w = gemmill.cast(weights())

        def step(x, dy, offs):
            a, (xt, dyt) = (
                gemmill.cast(x),
                (gemmill.cast(each, transpose=True, offs=offs) for each in (x, dy)),
            )
            given = a.codes, w.codes.view(E, N, K).mT, a.scale.view(-1), w.scale.view(E, N), offs
            return (
                gemmill.scaled_grouped_mm(*given),
                gemmill.grouped_mm(dyt, xt),
                gemmill.grouped_mm(dy.t(), x, offs),
            )

        compiled = torch.compile(step, fullgraph=True, backend=BACKEND)
        for rows, stance in (M, "default"), (M + 3, "fail_on_recompile"):
            given = normal(rows, K), normal(rows, N), int32([4, 9, rows])
            for each in given[:2]:
                torch._dynamo.mark_dynamic(each, 0)
            with torch.compiler.set_stance(stance):
                traced = compiled(*given)
            for found, expected in zip(traced, step(*given), strict=True):
                self.assert_same_bits(found, expected)
            self.assert_near(traced[1], traced[2], 0.06)

    def test_bad_input_names_the_argument(self):
        x, w, offs, mm = normal(M, K), weights(), int32(ENDS), gemmill.grouped_mm
        a, padded = gemmill.cast(x), gemmill.cast(x, transpose=True, offs=offs)
        codes = w.to(a.codes.dtype).mT
        self.assert_refusals(
            [
                (ValueError, "mode that cuts N", lambda: mm(w, x.t(), offs)),
                (ValueError, "offs is None", lambda: mm(x, w.mT)),
                (ValueError, "offs is given", lambda: mm(w, w.mT, offs)),
                (TypeError, "offs is torch.int64", lambda: mm(x, w.mT, offs.long())),
                (ValueError, r"offs has the shape \(2,\)", lambda: mm(x, w.mT, offs[:2])),
                (ValueError, "offs is on the device", lambda: mm(x, w.mT, offs.to("meta"))),
                (ValueError, "mat2 has 24 values along K", lambda: mm(x, w, offs)),
                (ValueError, "input has 2 groups", lambda: mm(w[:2], w.mT)),
                (ValueError, "counts is for a 3-D", lambda: mm(x, w.mT, counts=offs)),
                (ValueError, "bias has the shape", lambda: mm(x, w.mT, offs, normal(N))),
                (ValueError, "stacked=True", lambda: mm(x, gemmill.cast(w, "fp8-128x128"), offs)),
                (ValueError, "have their own", lambda: mm(padded, padded, offs)),
                (ValueError, "padded groups", lambda: gemmill.linear(padded, padded)),
                (ValueError, "padded groups", lambda: gemmill.dequantize(padded)),
                (ValueError, r"\(E, N, K\)", lambda: gemmill.cast(x, stacked=True)),
                (
                    ValueError,
                    r"must have \(20,\) and \(3, 24\)",
                    lambda: gemmill.scaled_grouped_mm(a.codes, codes, a.scale, a.scale, offs),
                ),
            ]
        )
        with self.assertRaises(NotImplementedError):
            mm(x.requires_grad_(), w.mT, offs).sum().backward()

    @needs_gpu
    def test_one_graph_serves_any_routing(self):
        x, dy, w, offs = normal(M, K), normal(M, N), weights(), int32(ENDS)

        def step():
            return gemmill.grouped_mm(x, w.mT, offs), gemmill.grouped_mm(dy.t(), x, offs)

        step()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y, gradient = step()
        for ends in (0, 0, M), (1, 18, M):
            offs.copy_(int32(ends))
            graph.replay()
            self.assert_near(y, by_rows(x, w, ends))
            self.assert_near(gradient, along_k(dy.t(), x.t(), ends))
