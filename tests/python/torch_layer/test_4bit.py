"""INT4, packed weights, and the pairs that came with them."""

from dataclasses import replace

import fresh
import torch
from common import BACKEND, Case, gemmill, normal, values_of
from torch.nn.functional import silu

BF16, FP16 = torch.bfloat16, torch.float16

# K fills no last group, and N no last tile of scales.
N, K = 40, 200


def out_of_span(q):
    """MXFP4 with one scale that is too far below the others of its row for FP8."""
    scale = q.scale.view(torch.uint8).clone()
    scale[3, 2] -= 20
    return replace(q, scale=scale.view(q.scale.dtype))


class Int4(Case):
    def test_casts_decode_to_the_input(self):
        for format, dtype, groups in ("int4-g128", BF16, 2), ("int4-g32-zp", FP16, 7):
            x = normal(2, N // 2, K, dtype=dtype)
            q = gemmill.cast(x, format)
            self.assertEqual((q.codes.shape, q.codes.dtype), ((N, K // 2), torch.uint8))
            self.assertEqual((q.scale.shape, q.scale.dtype), ((N, groups), dtype))
            self.assertEqual(q.zero is not None, format.endswith("zp"))
            self.assert_near(values_of(q), x, 0.13)
            self.assert_same_bits(gemmill.dequantize(q, torch.float32), values_of(q) + 0)

    def test_the_scales_dtype_may_be_chosen_and_traces(self):
        def parts(x):
            both = gemmill.cast_both(x, "int4-row-zp", scale_dtype=FP16)
            return [each for q in both for each in (q.codes, q.scale, q.zero)]

        x = normal(N, K + 1)
        real, fake = ([(t.shape, t.dtype) for t in parts(each)] for each in (x, x.to("meta")))
        self.assertEqual(real, fake)
        self.assertEqual(real[3:5], [((K + 1, N // 2), torch.uint8), ((K + 1, 1), FP16)])
        self.assert_near(
            values_of(gemmill.cast_both(x, "int4-row-zp", scale_dtype=FP16)[1]), x.t(), 0.13
        )
        self.assertEqual(gemmill.cast(x.float().to("meta"), "int4-g64").scale.dtype, BF16)

    def test_bad_input_names_the_argument(self):
        x = normal(5, K)
        q = gemmill.cast(normal(N, K, dtype=FP16), "int4-g32-zp")
        self.assert_refusals(
            [
                (
                    ValueError,
                    "^scale_dtype is for the INT4",
                    lambda: gemmill.cast(x, scale_dtype=BF16),
                ),
                (
                    TypeError,
                    "^scale_dtype is torch.float32",
                    lambda: gemmill.cast(x, "int4-row", scale_dtype=torch.float32),
                ),
                (
                    TypeError,
                    "dtype of weight.scale",
                    lambda: gemmill.linear(x, replace(q, scale=q.scale.float())),
                ),
                (ValueError, "zero", lambda: gemmill.linear(x, replace(q, zero=None))),
                (
                    ValueError,
                    "^weight.zero has the shape",
                    lambda: gemmill.pack(replace(q, zero=q.zero[1:])),
                ),
                (ValueError, "INT4 weights take", lambda: gemmill.pack(q, "fp8-row")),
                (ValueError, "^weight is fp8-row", lambda: gemmill.pack(gemmill.cast(x))),
                (ValueError, "^activations is 'fp7'", lambda: gemmill.pack(q, "fp7")),
                (ValueError, "^input is packed", lambda: gemmill.linear(gemmill.pack(q), q)),
            ]
        )


class Packed(Case):
    def test_products_and_the_way_back(self):
        for format, options, activations in [
            ("int4-g128", {}, "fp16"),
            ("int4-g32-zp", {"scale_dtype": FP16}, "bf16"),
            ("nvfp4", {"scale_layout": "blocked"}, "bf16"),
            ("mxfp4", {"scale_layout": "blocked"}, "mxfp8"),
            ("mxfp4", {}, "fp8-row"),
            ("mxfp4", {}, "fp8-1x128"),
        ]:
            with self.subTest(format=format, activations=activations):
                q = gemmill.cast(normal(N, K), format, **options)
                packed = gemmill.pack(q, activations)
                self.assertEqual(packed.packed_for, activations)
                back = gemmill.unpack(packed)
                for name, original in vars(q).items():
                    if torch.is_tensor(original):
                        self.assertEqual(getattr(back, name).dtype, original.dtype)
                        self.assert_same_bits(getattr(back, name), original)
                weights = gemmill.dequantize(q, torch.float32)
                self.assert_same_bits(gemmill.dequantize(packed, torch.float32), weights)
                x = normal(2, 3, K, dtype=FP16 if activations == "fp16" else BF16)
                a = x if activations.endswith("16") else gemmill.cast(x, activations)
                expected = (x.float() if a is x else values_of(a)) @ weights.t()
                for b in [packed, packed] + ([q] if a is x else []):
                    self.assert_near(gemmill.linear(a, b), expected)

    def test_an_epilogue_eagerly_and_compiled(self):
        def mlp(x, weight, bias, residual):
            y = gemmill.linear(x, weight, bias, activation="swiglu", add=residual)
            return y, gemmill.dequantize(weight)

        q = gemmill.cast(normal(64, K), "int4-g64-zp")
        x, bias, residual = normal(5, K), normal(64), normal(5, 32)
        gate, up = (x.float() @ values_of(q).t() + bias).chunk(2, -1)
        for function in mlp, torch.compile(mlp, fullgraph=True, backend=BACKEND):
            y, values = function(x, gemmill.pack(q), bias, residual)
            self.assert_near(y, silu(gate) * up + residual, 2**-7)
            self.assert_near(values, values_of(q))

    def test_scales_outside_the_span_are_never_clamped(self):
        x, q = normal(5, K), out_of_span(gemmill.cast(normal(N, K), "mxfp4"))
        with self.assertWarnsRegex(UserWarning, "bf16 activations, not fp8-row.* row 3, column 64"):
            packed = gemmill.pack(q, "fp8-row")
        self.assertEqual(packed.packed_for, "bf16")
        self.assert_same_bits(gemmill.unpack(packed).scale, q.scale)
        self.assert_near(gemmill.linear(x, packed), x.float() @ values_of(q).t())

    def test_weights_for_another_pair_are_refused(self):
        x, q = normal(5, K), gemmill.cast(normal(N, K), "mxfp4")
        for a, b, message in [
            (gemmill.cast(x), q, r"not packed.*gemmill.pack\(weight, activations='fp8-row'\)"),
            (gemmill.cast(x), gemmill.pack(q), "packed for bf16 activations, but input is fp8-row"),
            (x, gemmill.pack(q, "fp8-row"), "packed for fp8-row activations, but input is bf16"),
        ]:
            with self.assertRaisesRegex(ValueError, message):
                gemmill.linear(a, b)

    def test_weights_for_another_target_are_refused(self):
        torch.save(gemmill.pack(gemmill.cast(normal(N, K), "int4-g128")), "packed.pt")
        with self.assertRaisesRegex(ValueError, "^weight is packed as int4-nvidia.* int4-amd"):
            fresh.run(fresh.multiply_saved, "packed.pt", GEMMILL_EMULATE="gfx942")

    def test_packed_mxfp4_still_folds(self):
        q = gemmill.cast(normal(N, K), "mxfp4")
        self.assert_same_bits(gemmill.fold(gemmill.pack(q)).codes, gemmill.fold(q).codes)


class WeightOnly(Case):
    def test_16_bit_inputs_by_8_bit_weights(self):
        for format, dtype in ("fp8-128x128", BF16), ("int8-row", FP16), ("mxfp8", FP16):
            x, q = normal(5, K, dtype=dtype), gemmill.cast(normal(N, K), format)
            tolerance = 2**-8 if dtype == BF16 else 2**-11
            y = gemmill.linear(x, q, out_dtype=dtype)
            self.assert_near(y, x.float() @ values_of(q).t(), tolerance)
