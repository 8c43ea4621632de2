"""`gemmill quantize` to INT4, against compressed-tensors' own quantizer, packer and loader."""

import itertools
import subprocess

import torch
from common import Case, gemmill, needs, new_folder
from models import Result, logits, reopened, saved, tiny
from safetensors.torch import load_file, save_file

GROUPS = {"int4-g128": 128, "int4-g64": 64, "int4-g32": 32, "int4-row": None}
FORMATS = [name + suffix for name in GROUPS for suffix in ("", "-zp")]
HALVES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def scheme_of(format, scale_dtype=None):
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

    group = GROUPS[format.removesuffix("-zp")]
    weights = QuantizationArgs(
        num_bits=4,
        symmetric=not format.endswith("-zp"),
        strategy="group" if group else "channel",
        group_size=group,
        scale_dtype=scale_dtype,
    )
    return QuantizationScheme(targets=["Linear"], weights=weights)


def compressed(weight, scheme):
    """What compressed-tensors stores for a layer after min-max observation."""
    from compressed_tensors.compressors import PackedQuantizationCompressor
    from compressed_tensors.quantization.utils import calculate_qparams

    groups = weight.unflatten(1, (-1, scheme.weights.group_size or weight.shape[1]))
    scale, zero = calculate_qparams(groups.amin(2), groups.amax(2), scheme.weights)
    state = {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}
    return PackedQuantizationCompressor.compress(state, scheme)


def hard_weights(columns):
    """Rows from subnormal to large, with ties, of one sign, constant, and all zeros."""
    random = torch.Generator().manual_seed(columns)
    values = torch.randn(301, columns, generator=random)
    values[1::7] = (values[1::7] * 4).round() / 4
    values[2::7] = values[2::7].abs()
    values[3::7] = -values[3::7].abs()
    values[4::21] = values[4::21, :1].clone()
    values[5::49] = 0
    powers = torch.arange(301) % 41 - 29
    powers[280:] = torch.arange(-145, -124)
    return torch.ldexp(values.double(), powers[:, None].double()).float()


def quantized(tensors, options):
    folder = new_folder()
    save_file(tensors, folder / "in")
    command = [gemmill._files.COMMAND, "quantize", folder / "in", folder / "out", *options.split()]
    subprocess.run(command, check=True, capture_output=True)
    return load_file(folder / "out")


@needs("compressed_tensors")
class SameBits(Case):
    def assert_same_tensors(self, format, scales=None):
        weights = hard_weights(1152 if "-g" in format else 1155)
        tensors = {f"{name}.weight": weights.to(dtype) for name, dtype in HALVES.items()}
        tensors["fp32.weight"] = weights
        ours = quantized(tensors, f"--format {format}" + f" --scale-dtype {scales}" * bool(scales))
        for name, weight in tensors.items():
            layer = name.removesuffix("weight")
            scale_dtype = HALVES[scales or ("fp16" if layer == "fp16." else "bf16")]
            scheme = scheme_of(format, None if scale_dtype == weight.dtype else scale_dtype)
            theirs = compressed(weight, scheme)
            stored = ours[f"{name}_scale"]
            self.assertEqual(stored.dtype, scale_dtype)
            ours[f"{name}_scale"] = stored.to(weight.dtype)
            for part, tensor in theirs.items():
                torch.testing.assert_close(ours.pop(layer + part), tensor, rtol=0, atol=0)
        self.assertEqual(ours, {})

    def test_with_scales_of_the_weights_type(self):
        for format in FORMATS:
            with self.subTest(format):
                self.assert_same_tensors(format)

    def test_with_scales_of_a_given_type(self):
        for format, scales in itertools.product(("int4-g32", "int4-g32-zp"), HALVES):
            with self.subTest(format=format, scales=scales):
                self.assert_same_tensors(format, scales)


@needs("compressed_tensors")
class InTransformers(Case):
    def assert_loads_right(self, model, format, options=""):
        from compressed_tensors.compressors import PackedQuantizationCompressor

        source = saved(model)
        result = Result(source, f"--format {format} {options}")
        self.assertIn("compressed-tensors checkpoint", result.said)
        theirs, report = reopened(model, result.folder, output_loading_info=True)
        self.assertEqual([each for each in report.values() if each], [])

        tensors = load_file(source / "model.safetensors")
        stored = load_file(result.folder / "model.safetensors")
        for name in result.cast:
            scheme = scheme_of(format, stored[f"{name}_scale"].dtype)
            state = compressed(tensors[name], scheme)
            tensors[name] = PackedQuantizationCompressor.decompress(state, scheme)["weight"]
        save_file(tensors, source / "model.safetensors", {"format": "pt"})
        self.assertTrue(torch.equal(logits(theirs), logits(reopened(model, source))))

    def test_groups_and_rows_with_and_without_zero_points(self):
        for format in ("int4-g32", "int4-g32-zp", "int4-row"):
            with self.subTest(format):
                self.assert_loads_right(tiny("llama"), format)
        self.assert_loads_right(tiny("llama", intermediate_size=37), "int4-row-zp")

    def test_each_dtype(self):
        self.assert_loads_right(tiny("llama", torch.float16), "int4-g32-zp")
        self.assert_loads_right(tiny("llama", torch.float32), "int4-g32")
        self.assert_loads_right(tiny("llama"), "int4-g32", "--scale-dtype fp16")

    def test_experts_and_renamed_layers(self):
        self.assert_loads_right(tiny("mixtral"), "int4-g32")
        self.assert_loads_right(tiny("qwen3-moe", torch.float16), "int4-row")
        self.assert_loads_right(tiny("neox", torch.float16), "int4-g32-zp")

    def test_what_it_would_misread_fails_to_load(self):
        for model, format, cause in [
            (tiny("llama"), "int4-g128", "whole blocks of 128.*smaller groups"),
            (tiny("mixtral"), "int4-g32-zp", "misreads experts"),
            (tiny("mixtral", torch.float32), "int4-g32", "scales of the same type"),
        ]:
            with self.subTest(cause):
                result = Result(saved(model), f"--format {format}")
                self.assertRegex(result.said, f"only gemmill reads it.*{cause}")
                with self.assertRaisesRegex(ValueError, "only gemmill.load reads"):
                    reopened(model, result.folder)
