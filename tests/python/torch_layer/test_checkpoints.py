"""Loading what GPTQModel, AutoAWQ, ModelOpt and compressed-tensors packed."""

import io
import json
import warnings
from contextlib import redirect_stderr
from pathlib import Path
from unittest import mock

import torch
from common import DEVICE, Case, gemmill, needs, new_folder, normal, values_of
from safetensors.torch import load_file, save_file
from test_load import make_model
from torch import nn

FOREIGN = Path(__file__).parents[1] / "foreign"
FORMATS = {
    "gptq-v1": ["int4-g128"],
    "gptq-v1-zp": ["int4-g64-zp"],
    "gptq-v2-dynamic": ["int4-g128-zp", "int4-row", "int4-g32-zp"],
    "awq": ["int4-g32-zp"],
    "modelopt-fp8": ["fp8-tensor"] * 7,
    "modelopt-nvfp4": ["nvfp4"] * 7,
}


def their_values(title):
    values = load_file(FOREIGN / "values.safetensors")
    names = sorted(name for name in values if name.startswith(f"{title}/"))
    return {name.partition("/")[2]: values[name] for name in names}


def model_for(title, dtype=torch.bfloat16, bias=True):
    layers = {
        name.removesuffix(".weight"): nn.Linear(each.shape[1], each.shape[0], bias)
        for name, each in their_values(title).items()
    }
    return nn.ModuleDict(layers).to(DEVICE, dtype)


def config_of(title):
    if title.startswith("gptq"):
        return json.loads((FOREIGN / title / "quantize_config.json").read_text())
    return json.loads((FOREIGN / title / "config.json").read_text())["quantization_config"]


def tensors_of(title):
    return load_file(FOREIGN / title / "model.safetensors")


def write(tensors, config=None, **files):
    """A tensor that is None is left out. `files` are more JSON files, by their stems."""
    folder = new_folder()
    kept = {name: each.contiguous() for name, each in tensors.items() if each is not None}
    save_file(kept, folder / "model.safetensors")
    for stem, content in {"config": {"quantization_config": config}, **files}.items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    return folder


def changed(title, tensors=(), **keys):
    return write(tensors_of(title) | dict(tensors), config_of(title) | keys)


class LoadCase(Case):
    """A warning from `load` is a failure."""

    def setUp(self):
        super().setUp()
        catcher = warnings.catch_warnings()
        catcher.__enter__()
        self.addCleanup(catcher.__exit__)
        warnings.filterwarnings("error", category=UserWarning, module=r".*(test_check|gemmill)")

    def assert_values(self, weight, theirs):
        """Ours are exact in fp32, and the other program rounds them once."""
        self.assertTrue(torch.equal(values_of(weight).cpu().to(theirs.dtype), theirs))

    def assert_loads_as(self, title, folder):
        tensors = gemmill.load(folder)
        for name, theirs in their_values(title).items():
            self.assert_values(tensors[name], theirs)

    def assert_refused(self, cases, model=None):
        self.assert_refusals(
            (ValueError, message, lambda folder=folder: gemmill.load(folder, model))
            for message, folder in cases
        )


class GptqAndAwq(LoadCase):
    def test_values_are_those_of_the_packer(self):
        for title in ("gptq-v1", "gptq-v1-zp", "gptq-v2-dynamic", "awq"):
            with self.subTest(title):
                self.assert_loads_as(title, FOREIGN / title)
                tensors, theirs = gemmill.load(FOREIGN / title), their_values(title)
                self.assertEqual([tensors[name].format for name in theirs], FORMATS[title])
                self.assertEqual({tensors[name].scale.dtype for name in theirs}, {torch.float16})
                self.assertEqual(len(tensors), 2 * len(theirs))  # weights and biases

    def test_the_v1_checkpoint_has_zero_points_that_borrowed(self):
        zero = gemmill.load(FOREIGN / "gptq-v1-zp")["up.weight"].zero
        self.assertEqual((zero[:7].min(), zero.max()), (0, 15))

    def test_a_model_multiplies_by_the_exact_weights(self):
        for title, dtype, activations in [
            ("gptq-v1", torch.bfloat16, "bf16"),
            ("gptq-v2-dynamic", torch.float16, "fp16"),
            ("awq", torch.bfloat16, "bf16"),
        ]:
            model = model_for(title, dtype)
            tensors = gemmill.load(FOREIGN / title, model)
            for name, layer in model.items():
                with self.subTest(title, layer=name):
                    weight = values_of(tensors[f"{name}.weight"]).to(dtype)
                    self.assertEqual(layer.activations, activations)
                    self.assertEqual(layer.quantized.scale.dtype, torch.float16)
                    self.assertTrue(torch.equal(layer.weight, weight))
                    x, bias = normal(5, layer.in_features, dtype=dtype), layer.bias
                    self.assert_same_bits(bias, tensors_of(title)[f"{name}.bias"].to(dtype))
                    expected = x.float() @ weight.float().t() + bias
                    self.assert_near(layer(x), expected, torch.finfo(dtype).eps / 2)

    def test_filling_a_model_unpacks_nothing(self):
        with mock.patch("gemmill._torch.unpacking._op", side_effect=AssertionError):
            gemmill.load(FOREIGN / "awq", model := model_for("awq"))
        self.assertTrue(model["up"].packed.packed_for)

    def test_a_loaded_model_is_saved_and_loaded_again(self):
        model, again = model_for("gptq-v2-dynamic"), model_for("gptq-v2-dynamic")
        gemmill.load(FOREIGN / "gptq-v2-dynamic", model)
        self.assert_loads_as("gptq-v2-dynamic", folder := write(model.state_dict()))
        gemmill.load(folder, again)
        self.assertEqual(str(again), str(model))
        state = {
            name: each for name, each in model.state_dict().items() if name != "up.weight_zero"
        }
        self.assert_refused([("up.weight_zero is missing", write(state))])

    def test_the_config_may_be_in_any_of_its_files(self):
        v1, v2, awq = "gptq-v1-zp", "gptq-v2-dynamic", "awq"
        bare = {"quant_method": "gptq", "bits": 4, "group_size": 32}
        for title, config, files in [
            (v2, config_of(v2), {}),
            (v2, bare, {"quantize_config": config_of(v2)}),
            (v1, None, {"quantize_config": {"bits": 4, "group_size": 64}}),
            (v1, config_of(v1) | {"desc_act": True}, {}),
            (awq, None, {"quant_config": {"w_bit": 4, "q_group_size": 32, "version": "GEMM"}}),
            (awq, None, {"quantize_config": bare | {"quant_method": "awq", "format": "gemm"}}),
        ]:
            with self.subTest(title, files=list(files)):
                self.assert_loads_as(title, write(tensors_of(title), config, **files))

    def test_a_null_is_as_an_absent_key_and_names_have_any_case(self):
        v1, v2 = "gptq-v1-zp", "gptq-v2-dynamic"
        for title, config, beside in [
            (v2, dict.fromkeys(config_of(v2)), config_of(v2)),
            (v2, {"quant_method": "GPTQ"}, config_of(v2)),
            (v1, None, config_of(v1) | {"quant_method": None, "pack_dtype": None}),
            ("awq", config_of("awq") | {"quant_method": "AWQ"}, {}),
        ]:
            with self.subTest(title, config=config):
                self.assert_loads_as(
                    title, write(tensors_of(title), config, quantize_config=beside)
                )

    def test_tensors_that_change_nothing_may_be_there_or_not(self):
        self.assert_loads_as("gptq-v1", changed("gptq-v1", {"up.g_idx": None}))
        idle = {"up.bias": torch.zeros(32), "act.scales": torch.ones(32)}
        gemmill.load(changed("awq", idle), model := model_for("awq", bias=False))
        self.assertIsNone(model["up"].bias)

    def test_a_last_word_may_be_partly_filled(self):
        for title, k, cut in [
            ("gptq-v1", 155, {"up.g_idx": tensors_of("gptq-v1")["up.g_idx"][:155]}),
            ("awq", 61, {"up.qweight": tensors_of("awq")["up.qweight"][:61]}),
        ]:
            weight = gemmill.load(changed(title, cut))["up.weight"]
            self.assert_values(weight, their_values(title)["up.weight"][:, :k])

    def test_gptq_that_would_be_misread_is_refused(self):
        title, model = "gptq-v1-zp", model_for("gptq-v1-zp")
        stored, no_index = tensors_of(title), {"up.g_idx": None}
        sixteens = {
            f"up.{part}": stored[f"up.{part}"].repeat(3, 1) for part in ("qzeros", "scales")
        }
        cases = [
            ("up.g_idx, .* in order", changed(title, {"up.g_idx": stored["up.g_idx"].flip(0)})),
            ("desc_act, but up.g_idx is missing", changed(title, no_index, desc_act=True)),
            ("up, whose weights have 8 bits", changed(title, bits=8)),
            (
                "up, whose weights have 3 bits",
                changed(title, dynamic={"-:x": {}, "u": {"bits": 3}}),
            ),
            ("up.scales, .* groups of 16", changed(title, sixteens | no_index, group_size=16)),
            ("pack_dtype is int16", changed(title, pack_dtype="int16")),
            ("layout 'marlin'", changed(title, checkpoint_format="marlin")),
            ("layout 'marlin'", changed(title, is_marlin_format=True)),
            ("layout 'gptq_p'", changed(title, format="gptq_p")),
            ("two layouts, gptq and gptq_v2", changed(title, format="gptq_v2")),
            ("not of GPTQ v2", changed("gptq-v1", format="gptq_v2", checkpoint_format=None)),
            ("'rotation'", changed(title, rotation="hadamard")),
            ("'adapter'", changed(title, adapter={"name": "lora"})),
            ("malformed.*group_size is 0", changed(title, group_size=0)),
            ("malformed", changed(title, dynamic={"(": {}})),
            ("up.qzeros has the shape", changed(title, group_size=32)),
            ("up.qzeros is missing", changed(title, {"up.qzeros": None})),
            (
                "up.qweight has the dtype",
                changed(title, {"up.qweight": stored["up.qweight"].long()}),
            ),
            ("up.qweight .* must be a matrix", changed(title, {"up.qweight": torch.ones(2, 2, 2)})),
            ("up.qweight, but no config", write(stored)),
        ]
        self.assert_refused(cases, model)
        self.assertIs(type(model["up"]), nn.Linear)

    def test_awq_that_would_be_misread_is_refused(self):
        self.assert_refused(
            [
                ("layout 'gemv'", changed("awq", version="GEMV")),
                ("layout 'gemv_fast'", changed("awq", format="gemv_fast")),
                ("layout 'llm-awq'", changed("awq", backend="llm-awq")),
                ("have 8 bits", changed("awq", bits=8)),
                ("act.scales, by which AWQ", changed("awq", {"act.scales": torch.rand(32)})),
                ("up.qweight is missing", changed("awq", {"up.qweight": None})),
            ]
        )


class ModelOpt(LoadCase):
    def test_values_are_those_of_the_exporter_with_either_config(self):
        for title in ("modelopt-fp8", "modelopt-nvfp4"):
            alone = json.loads((FOREIGN / title / "hf_quant_config.json").read_text())
            stored = tensors_of(title)
            lowercase = changed(title, quant_algo=title.removeprefix("modelopt-"))
            for folder in (FOREIGN / title, lowercase, write(stored, hf_quant_config=alone)):
                tensors, values = gemmill.load(folder), their_values(title)
                self.assertEqual([tensors[name].format for name in values], FORMATS[title])
                for name, theirs in values.items():
                    self.assert_same_bits(tensors[name].codes, stored[name])
                    # It multiplies NVFP4's two scales first.
                    ours = values_of(tensors[name])
                    torch.testing.assert_close(ours, theirs, rtol=2**-22, atol=0)

    @needs("transformers")
    def test_a_llama_runs(self):
        from transformers import LlamaConfig, LlamaForCausalLM

        tokens = torch.arange(8, device=DEVICE)[None]
        for title, activations in [("modelopt-fp8", "fp8-tensor"), ("modelopt-nvfp4", "bf16")]:
            config = LlamaConfig.from_json_file(FOREIGN / title / "config.json")
            model, theirs = (LlamaForCausalLM(config).to(DEVICE, torch.bfloat16) for _ in range(2))
            stored = tensors_of(title)
            theirs.load_state_dict(stored | their_values(title), strict=False)
            gemmill.load(FOREIGN / title, model)
            layer = model.get_submodule(name := "model.layers.0.mlp.up_proj")
            self.assertEqual(layer.activations, activations)
            fixed = stored[f"{name}.input_scale"].item() if activations != "bf16" else None
            self.assertEqual(layer.input_scale, fixed)
            self.assert_near(model(tokens).logits, theirs(tokens).logits, 0.02)

    def test_what_would_be_misread_is_refused(self):
        fp4, layer = "modelopt-nvfp4", "model.layers.0.mlp.up_proj"
        scaled = {f"{layer}.pre_quant_scale": torch.rand(32)}
        self.assert_refused(
            [
                ("quant_algo 'NVFP4_AWQ'", changed(fp4, quant_algo="NVFP4_AWQ")),
                ("quant_algo 'MIXED_PRECISION'", changed(fp4, quant_algo="MIXED_PRECISION")),
                ("NVFP4 with the group_size 32", changed(fp4, group_size=32)),
                ("fit no scheme", changed(fp4, quant_algo="FP8")),
                ("up_proj.pre_quant_scale", changed(fp4, scaled)),
                ("up_proj.pre_quant_scale", changed("modelopt-fp8", scaled)),
            ]
        )


def compressed(k, n=20, dtype=torch.bfloat16, inputs=None, **keys):
    """The tensors and config that compressed-tensors writes, and the weight that it reads back."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
    from compressed_tensors.quantization.utils import calculate_qparams

    model, folder = make_model(k, n).to(dtype), new_folder()
    weights = {"num_bits": 4, "type": "int", "strategy": "group"} | keys
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    with redirect_stderr(io.StringIO()):
        config = QuantizationConfig(config_groups={"0": group})
        apply_quantization_config(model, config, show_progress=False)
        layer = model[0].requires_grad_(False)
        down, across = (*layer.weight_scale.shape, 1)[:2]
        blocks = layer.weight.view(down, n // down, across, k // across)
        found = calculate_qparams(
            blocks.amin((1, 3)), blocks.amax((1, 3)), layer.quantization_scheme.weights
        )
        for name, each in zip(("weight_scale", "weight_zero_point"), found, strict=True):
            if hasattr(layer, name):
                getattr(layer, name).copy_(each.view(layer.weight_scale.shape))
        compressor = ModelCompressor.from_pretrained_model(model)
        compressor.compress_model(model)
        tensors = {name: each.clone() for name, each in model.state_dict().items()}
        compressor.update_config(folder)
        compressor.decompress_model(model)
    config = json.loads((folder / "config.json").read_text())["quantization_config"]
    return tensors, config, model[0].weight.detach()


def with_weights(config, **keys):
    [(name, group)] = config["config_groups"].items()
    return config | {"config_groups": {name: group | {"weights": group["weights"] | keys}}}


@needs("compressed_tensors")
class CompressedTensors(LoadCase):
    def test_values_are_those_of_the_compressor(self):
        channel, half = {"strategy": "channel"}, {"dtype": torch.float16}
        blocks = {"strategy": "block", "block_structure": [128, 128], "n": 128}
        for format, k, keys in [
            ("int4-g128", 256, {"group_size": 128, "actorder": "weight"}),
            ("int4-g64-zp", 128, {"group_size": 64, "symmetric": False, **half}),
            ("int4-g32-zp", 192, {"group_size": 96, "symmetric": False, "actorder": "static"}),
            ("int4-row", 75, channel | half),
            ("int4-row-zp", 44, channel | {"symmetric": False}),
            ("int8-row", 75, channel | {"num_bits": 8}),
            ("fp8-row", 64, channel | half | {"num_bits": 8, "type": "float"}),
            ("fp8-128x128", 256, blocks | {"num_bits": 8, "type": "float"}),
        ]:
            with self.subTest(format):
                tensors, config, theirs = compressed(k, **keys)
                model = make_model(k, len(theirs)).to(DEVICE, theirs.dtype)
                weight = gemmill.load(write(tensors, config), model)["0.weight"]
                activations = "fp16" if "dtype" in keys else "bf16"
                self.assertEqual((weight.format, model[0].activations), (format, activations))
                self.assert_values(weight, theirs)
                x = normal(5, k, dtype=theirs.dtype)
                self.assert_near(model[0](x), x.float() @ theirs.to(x).float().t() + model[0].bias)

    def test_int4_takes_16_bit_activations_whatever_the_config_has(self):
        inputs = {"num_bits": 8, "type": "int", "strategy": "token", "dynamic": True}
        tensors, config, _ = compressed(64, group_size=32)
        [group] = config["config_groups"].values()
        group["input_activations"] = inputs
        gemmill.load(write(tensors, config), model := make_model(64, 20))
        self.assertEqual(model[0].activations, "bf16")

    def test_each_group_of_a_mixed_config_reads_its_own_layers(self):
        first, config, _ = compressed(192, group_size=96)
        second, other, theirs = compressed(192, group_size=192)
        second["0.weight_scale"] = second["0.weight_scale"].repeat(1, 2) * torch.tensor([1, 2])
        [group], [usual] = (
            each["config_groups"].values() for each in (config, with_weights(other, group_size=128))
        )
        config["config_groups"] = {"0": group | {"targets": ["re:0"]}, "1": usual}
        renamed = {f"x{name}": each for name, each in second.items()}
        tensors = gemmill.load(write(first | renamed, config))
        self.assertEqual(tensors["0.weight"].format, "int4-g32")
        self.assert_values(
            tensors["x0.weight"], theirs * torch.where(torch.arange(192) < 128, 1, 2)
        )

    def test_fp32_scales_warn_only_if_they_are_rounded(self):
        tensors, config, theirs = compressed(64, dtype=torch.float32, group_size=32)
        scale = tensors["0.weight_scale"]
        with self.assertWarnsRegex(UserWarning, "fp32 scales.* rounded to torch.float16"):
            weight = gemmill.load(write(tensors, config))["0.weight"]
        self.assert_near(values_of(weight), theirs, 2**-11)
        for exact in (scale.half(), scale.bfloat16() * 2**-20):
            folder = write(tensors | {"0.weight_scale": exact.float()}, config)
            self.assert_same_bits(gemmill.load(folder)["0.weight"].scale, exact)

    def test_what_would_be_misread_is_refused(self):
        tensors, config, _ = compressed(64, group_size=32, symmetric=False)
        in_order = torch.arange(64, dtype=torch.int32) // 32
        gemmill.load(write(tensors | {"0.weight_g_idx": in_order}, config))
        gemmill.load(write(tensors, with_weights(config, type="INT", strategy="GROUP")))
        self.assert_refused(
            (message, write(tensors | changes, with_weights(config, **keys)))
            for message, changes, keys in [
                ("0.weight_g_idx, .* in order", {"0.weight_g_idx": in_order.flip(0)}, {}),
                ("actorder 'group'", {}, {"actorder": "group"}),
                ("actorder 'GROUP'", {}, {"actorder": "GROUP"}),
                ("0.weight_chan_scale", {"0.weight_chan_scale": torch.rand(20, 1)}, {}),
                ("int3 by group of 32", {}, {"num_bits": 3}),
                ("of int8 by group of 32", {}, {"num_bits": 8, "symmetric": True}),
                ("int4 by tensor", {}, {"strategy": "tensor", "group_size": None}),
                ("0.weight_packed .* fit no scheme", {}, {"group_size": 64}),
                ("0.weight_packed .* fit no scheme", {}, {"symmetric": True}),
                ("0.weight_zero_point is missing", {"0.weight_zero_point": None}, {}),
                ("0.weight_shape is missing", {"0.weight_shape": None}, {}),
                ("0.weight_shape must be two", {"0.weight_shape": torch.ones(2)}, {}),
            ]
        )
