"""Casts, GEMMs and prepared weights."""

import subprocess
from dataclasses import replace

import torch
from common import BACKEND, Case, gemmill, needs, normal, values_of
from gemmill._files import COMMAND
from gemmill._torch.formats import FORMATS


def two_of_four(weight):
    groups = weight.unflatten(1, (-1, 4))
    order = groups.abs().float().sort(descending=True, stable=True).indices
    return groups.scatter(-1, order[..., 2:], 0).flatten(1)


class Casts(Case):
    def test_the_formats_are_the_library_s(self):
        refusal = subprocess.run(
            [COMMAND, "gen", "gemm", "1x1x1", "--a=?"], capture_output=True, text=True
        )
        listed = set(refusal.stderr.replace(",", " ").replace(";", " ").split())
        self.assertEqual(
            {name for name in listed if name.startswith(("fp", "mx", "nv", "bf", "int"))},
            set(FORMATS),
        )

    def test_codes_decode_to_the_input_whatever_its_dimensions(self):
        for format, tolerance in (("fp8-row", 0.04), ("fp8-tensor", 0.04), ("nvfp4", 0.12)):
            x = normal(2, 3, 64)
            q = gemmill.cast(x, format)
            self.assert_near(values_of(q), x, tolerance)
            self.assert_near(gemmill.dequantize(q, torch.float32), values_of(q), 1e-6)

    def test_both_orientations(self):
        for format in ("fp8-tensor", "mxfp8"):
            x = normal(40, 72)
            rowwise, transposed = gemmill.cast_both(x, format)
            self.assert_near(values_of(rowwise), x, 0.04)
            self.assert_near(values_of(transposed), x.t(), 0.04)
        self.assert_same_bits(gemmill.cast(x, format, transpose=True).codes, transposed.codes)

    def test_a_given_scale(self):
        x = normal(5, 64)
        q = gemmill.cast(x, "fp8-tensor", scale=x.new_tensor(0.25, dtype=torch.float32))
        self.assert_same_bits(q.codes, (4 * x).to(torch.float8_e4m3fn))

    def test_tracing_sees_the_real_shapes(self):
        x = normal(130, 200)
        for format, layout, orientation in [
            ("fp8-128x128-e5m2", "plain", "transpose"),
            ("nvfp4", "blocked", "both"),
            ("mxfp6-e2m3", "plain", "rowwise"),
            ("fp8-tensor", "plain", "rowwise"),
        ]:
            options = None, None, 0, format, layout, orientation, None, False, None, None
            real, fake = (
                [
                    (part.shape, part.stride(), part.dtype)
                    for part in torch.ops.gemmill.cast(each, *options)
                ]
                for each in (x, x.to("meta"))
            )
            self.assertEqual(fake, real, format)

    def test_bad_input_names_the_argument(self):
        x = normal(5, 64)
        self.assert_refusals(
            [
                (ValueError, "^format is 'fp7'.* mxfp8", lambda: gemmill.cast(x, "fp7")),
                (ValueError, "^format is 'bf16'", lambda: gemmill.cast(x, "bf16")),
                (TypeError, "dtype of x", lambda: gemmill.cast(x.double())),
                (TypeError, "^x is a Quantized", lambda: gemmill.cast(gemmill.cast(x))),
                (ValueError, "^x is a scalar", lambda: gemmill.cast(x[0, 0])),
                (ValueError, "^x has the strides", lambda: gemmill.cast(normal(64, 5).t())),
                (ValueError, "^x has 3 dimensions", lambda: gemmill.cast_both(x[None])),
                (
                    ValueError,
                    "^scale has the shape",
                    lambda: gemmill.cast(x, "fp8-tensor", scale=x[0]),
                ),
                (ValueError, "rounding", lambda: gemmill.cast(x, rounding="floor")),
            ]
        )


class Products(Case):
    def test_pairs(self):
        x, w, bias = normal(2, 3, 64), normal(48, 64), normal(48)
        for a_format, b_format in ((None, "nvfp4"), ("mxfp8", "mxfp8"), ("int8-row", "int8-row")):
            a, b = gemmill.cast(x, a_format) if a_format else x, gemmill.cast(w, b_format)
            expected = (values_of(a) if a_format else x.float()) @ values_of(b).t() + bias
            self.assert_near(gemmill.linear(a, b, bias), expected)

    def test_use_fast_accum_is_a_permission_that_every_pair_takes(self):
        x, w = normal(5, 64), normal(48, 64)
        for a_format, b_format in ((None, "nvfp4"), ("mxfp8", "mxfp8"), ("int8-row", "int8-row")):
            a, b = gemmill.cast(x, a_format) if a_format else x, gemmill.cast(w, b_format)
            self.assert_same_bits(gemmill.linear(a, b, use_fast_accum=True), gemmill.linear(a, b))

    def test_an_input_with_128x128_scales(self):
        compiled = torch.compile(gemmill.linear, fullgraph=True, backend=BACKEND)
        for format in ("fp8-1x128", "fp8-128x128"):
            b = gemmill.cast(normal(48, 272), format)
            for function in (gemmill.linear, gemmill.linear, compiled):
                a = gemmill.cast(normal(2, 65, 272), "fp8-128x128")
                self.assert_near(function(a, b), values_of(a) @ values_of(b).t())
        with self.assertRaisesRegex(ValueError, r"input.scale must have the shape \(2, 3\)"):
            gemmill.linear(replace(a, scale=a.scale.repeat(2, 1)), b)

    def test_folded_weights(self):
        a, b = gemmill.cast(normal(5, 64), "mxfp8"), gemmill.cast(normal(48, 64), "mxfp8")
        self.assert_near(gemmill.linear(a, gemmill.fold(b)), values_of(a) @ values_of(b).t())

    def test_sparse_weights(self):
        x, w = normal(5, 64), normal(48, 64)
        pruned = two_of_four(w)
        sparse = gemmill.sparsify(w, "bf16", prune=True)
        self.assert_near(gemmill.linear(x, sparse), x.float() @ pruned.float().t())
        a = gemmill.cast(x)
        expected = values_of(a) @ values_of(gemmill.cast(pruned)).t()
        self.assert_near(gemmill.linear(a, gemmill.sparsify(pruned)), expected)

    def test_a_third_value_is_refused_even_if_the_cast_would_lose_it(self):
        w = two_of_four(normal(48, 64))
        w[7, 8:12] = w.new_tensor([1, 1e-30, 1, 0])
        with self.assertRaisesRegex(ValueError, "row 7, column 8"):
            gemmill.sparsify(w)

    def test_bad_input_names_the_argument(self):
        x, w = normal(5, 64), normal(48, 64)
        mx, blocked = gemmill.cast(x, "mxfp8"), gemmill.cast(w, "mxfp4", scale_layout="blocked")
        short = gemmill.Quantized("mxfp8", (5, 64), mx.codes, mx.scale[:4])
        self.assert_refusals(
            [
                (TypeError, "^input is torch.float32", lambda: gemmill.linear(x.float(), w)),
                (ValueError, "^weight has the shape", lambda: gemmill.linear(x, w[:, :32])),
                (ValueError, "^weight is on .*meta", lambda: gemmill.linear(x, w.to("meta"))),
                (TypeError, "^weight is a Quantized", lambda: gemmill.sparsify(mx)),
                (ValueError, "^input has plain scales", lambda: gemmill.linear(mx, blocked)),
                (
                    ValueError,
                    "^input.scale has the shape",
                    lambda: gemmill.linear(short, gemmill.cast(w, "mxfp8")),
                ),
                (ValueError, "mxfp8", lambda: gemmill.linear(mx, w)),
                (ValueError, "^weight is fp8-row", lambda: gemmill.fold(gemmill.cast(w))),
            ]
        )

    @needs("torchao")
    def test_torchao_s_tensors_work_as_they_are(self):
        from torchao.prototype.mx_formats.mx_tensor import MXTensor
        from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor
        from torchao.quantization import Float8Tensor, Int8Tensor, PerBlock, PerRow, PerTensor

        w = normal(128, 256)
        global_scale = (w.abs().max() / 2688).float()
        for theirs in [
            Float8Tensor.from_hp(w, granularity=PerRow()),
            Float8Tensor.from_hp(w, granularity=PerTensor()),
            Float8Tensor.from_hp(w, granularity=PerBlock([128, 128])),
            Int8Tensor.from_hp(w, PerRow()),
            MXTensor.to_mx(w, torch.float8_e4m3fn, is_swizzled_scales=True),
            MXTensor.to_mx(w, torch.float4_e2m1fn_x2),
            NVFP4Tensor.to_nvfp4(w, per_tensor_scale=global_scale),
        ]:
            with self.subTest(f"{type(theirs).__name__} {theirs.block_size}"):
                self.assert_near(gemmill.dequantize(theirs), theirs.dequantize(torch.float32))
        x = normal(5, 256)
        self.assert_near(
            gemmill.linear(x, theirs), x.float() @ theirs.dequantize(torch.float32).t()
        )
        with self.assertRaisesRegex(ValueError, r"blocks of \(64, 64\)"):
            gemmill.dequantize(Float8Tensor.from_hp(w, granularity=PerBlock([64, 64])))
        square = MXTensor.to_mx(w[:, :128].contiguous(), torch.float8_e4m3fn)
        self.assert_refusals(
            (ValueError, message, lambda each=each: gemmill.dequantize(each))
            for message, each in [
                ("^q is transposed", theirs.t()),
                ("^q has scales .* do not run along its rows", square.t().contiguous()),
            ]
        )
