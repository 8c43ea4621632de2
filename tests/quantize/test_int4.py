"""The files that `gemmill quantize` writes in INT4, on values that are worked out by hand."""

import json
import math
import struct

from checkpoints import QuantizeTest, Tensor, floats, load, save

BF16_ONE, BF16_EPSILON, FP16_ONE, NAN = 0x3F80, 0x3C00, 0x3C00, 0x7FFF


def stored(dtype, shape, *values):
    letter = {"I32": "I", "I64": "q", "BF16": "H", "F16": "H"}[dtype]
    return Tensor(dtype, shape, struct.pack(f"<{len(values)}{letter}", *values))


def halves(shape, values):
    return Tensor("F16", shape, struct.pack(f"<{len(values)}e", *values))


class Int4(QuantizeTest):
    def test_codes_round_to_even_and_saturate(self):
        save("in", {"w": floats([2, 9], [7.5, -7.5, 0.5, 1.5, 2.5, -0.5, -1.5, 3, -1] + [0] * 9)})
        self.quantize("--format int4-g32")
        tensors, metadata = load("out")
        wanted = {
            "w_packed": stored("I32", [2, 2], 0xB68AA80F, 0x7, 0x88888888, 0x8),
            "w_scale": stored("BF16", [2, 1], BF16_ONE, BF16_EPSILON),
            "w_shape": stored("I64", [2], 2, 9),
        }
        self.assertEqual(tensors, wanted)
        about = json.loads(metadata["gemmill.tensor.w"])
        self.assertEqual(
            [about[key] for key in ("format", "shape", "scale_dtype", "names")],
            ["int4-g32", [2, 9], "bf16", "compressed-tensors"],
        )

    def test_a_range_includes_zero_and_zero_points_are_packed_down_a_column(self):
        save("in", {"w": halves([3, 2], [15, 6, -15, -6, -3, 12])})
        self.assertEqual(self.quantize("--format int4-row-zp")["w"]["note"], "exact")
        wanted = {
            "w_packed": stored("I32", [3, 1], 0x6F, 0x90, 0xF0),
            "w_scale": stored("F16", [3, 1], *[FP16_ONE] * 3),
            "w_zero_point": stored("I32", [1, 1], 0x3F0),
            "w_shape": stored("I64", [2], 3, 2),
        }
        self.assertEqual(load("out")[0], wanted)

    def test_both_orientations_are_described(self):
        save("in", {"w": floats([3, 40])})
        self.quantize("--format int4-g32-zp --both")
        tensors, metadata = load("out")
        self.assertEqual(tensors["w_t_shape"], stored("I64", [2], 40, 3))
        shapes = [tensors[f"{name}_zero_point"].shape for name in ("w", "w_t")]
        self.assertEqual(shapes, [[1, 2], [5, 1]])
        self.assertEqual(json.loads(metadata["gemmill.tensor.w"])["shape"], [3, 40])
        self.assertEqual(json.loads(metadata["gemmill.tensor.w_t"])["shape"], [40, 3])

    def test_what_no_scale_can_cover_becomes_nan_with_a_warning(self):
        for tensor, options, warning in [
            (floats([1, 2], [1, -math.nan]), "int4-row", "holds NaN or Inf"),
            (floats([1, 2], [math.inf, 1]), "int4-g32-zp", "holds NaN or Inf"),
            (floats([1, 2], [1e6, 1]), "int4-g32 --scale-dtype fp16", "too large"),
            (halves([1, 2], [4e4, -4e4]), "int4-row-zp", "too large"),
        ]:
            with self.subTest(options):
                save("in", {"w": tensor})
                said = self.run_command(f"in out --force --format {options}").stderr
                self.assertIn(warning, said)
                tensors = load("out")[0]
                self.assertEqual(tensors["w_scale"].data, struct.pack("<H", NAN))
                self.assertEqual(tensors["w_packed"].data, bytes(4))

    def test_options_that_do_not_apply_are_refused(self):
        save("in", {"w": floats([2, 32])})
        for options, named in [
            ("--pow2", "'pow2'"),
            ("--rounding even", "'rounding'"),
            ("--scale-ub 2", "'scale-ub'"),
            ("--scale 2", "'scale'"),
            ("--scale-layout blocked", "'scale-layout'"),
            ("--scale-dtype fp32", "bf16 or fp16"),
            ("--sparse", "int4-g32"),
        ]:
            self.refused(f"in out --format int4-g32 {options}", named)
        self.refused("in out --scale-dtype fp16", "INT4")

    def test_a_result_is_not_quantized_again(self):
        save("in", {"a.weight": floats([9, 64]), "b.weight": floats([2, 32])})
        self.quantize("--format int4-g32-zp --exclude b.")
        self.refused("out again", "already quantized")
        self.run_command("out again --exclude a.")
        first, second = load("out")[0], load("again")[0]
        del first["b.weight"]
        self.assertEqual({name: second[name] for name in first}, first)
