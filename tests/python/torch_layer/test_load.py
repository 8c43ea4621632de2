import io
import json
import subprocess
import warnings
from contextlib import redirect_stderr

import torch
from common import DEVICE, Case, gemmill, needs, new_folder, normal, values_of
from gemmill._files import COMMAND
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn


def make_model(k=64, n=48):
    return nn.Sequential(nn.Linear(k, n), nn.LayerNorm(n)).to(torch.bfloat16)


def save(tensors, quantization=None):
    folder = new_folder()
    save_file(dict(tensors), folder / "model.safetensors")
    if quantization is not None:
        (folder / "config.json").write_text(json.dumps({"quantization_config": quantization}))
    return folder


def quantize(model, *options):
    out = new_folder() / "out"
    subprocess.run(
        [COMMAND, "quantize", save(model.state_dict()), out, *options],
        check=True,
        capture_output=True,
    )
    return out


class Own(Case):
    def test_a_loaded_model_equals_a_converted_one(self):
        x = normal(5, 64)
        for format, options, keys in [
            ("fp8-row", [], {}),
            ("mxfp8", [], {"activations": "bf16"}),
            ("nvfp4", [], {}),
            ("int4-g32-zp", [], {}),
            ("bf16", ["--sparse", "--prune"], {"sparse": True, "prune": True}),
        ]:
            model, loaded = make_model(), make_model().to(DEVICE)
            nn.init.normal_(model[1].weight)
            gemmill.load(quantize(model, "--format", format, *options), loaded)
            self.assert_same_bits(loaded(x), gemmill.convert(model.to(DEVICE), format, **keys)(x))

    def test_mx_activations_may_be_asked_for(self):
        model, loaded, x = make_model(), make_model().to(DEVICE), normal(5, 64)
        gemmill.load(quantize(model, "--format", "mxfp8"), loaded, activations="mxfp8")
        self.assertEqual(loaded[0].activations, "mxfp8")
        self.assert_same_bits(loaded(x), gemmill.convert(model.to(DEVICE), "mxfp8", "mxfp8")(x))

    def test_a_bias_takes_the_model_s_dtype(self):
        model = make_model()
        gemmill.load(quantize(make_model().float()), model)
        self.assertEqual(model[0].bias.dtype, torch.bfloat16)

    def test_new_layers_keep_the_mode_and_the_forward_hooks(self):
        model = make_model().to(DEVICE).eval()
        model[0].register_forward_hook(lambda *_: "hooked")
        gemmill.load(quantize(make_model()), model)
        self.assertEqual((type(model[0]), model[0].training), (gemmill.Linear, False))
        self.assertEqual(model[0](normal(5, 64)), "hooked")

    def test_a_quantized_tensor_outside_a_linear_layer_is_named(self):
        model = nn.Sequential(nn.MultiheadAttention(16, 2))
        with self.assertRaisesRegex(ValueError, "quantized 0.in_proj_weight, .* --exclude"):
            gemmill.load(quantize(model, "--include=in_proj"), model)
        self.assertNotIn(
            gemmill.Quantized, map(type, gemmill.load(quantize(model), model).values())
        )

    def test_a_second_copy_of_the_weights_is_passed_over(self):
        model = make_model()
        source = save(model.state_dict())
        save_file({"0.weight": torch.ones(48, 64)}, source / "model.fp16.safetensors")
        save_file({"w.weight": torch.ones(48, 64)}, source / "consolidated.safetensors")
        save_file({"more": torch.ones(3)}, source / "model.more.safetensors")
        subprocess.run([COMMAND, "quantize", source, "copies"], check=True, capture_output=True)
        tensors = gemmill.load("copies")
        self.assertEqual(tensors.keys(), {*model.state_dict(), "more"})
        self.assert_near(values_of(tensors["0.weight"]), model[0].weight, 0.04)

    def test_a_model_that_cannot_be_filled_is_named(self):
        folder, loaded = quantize(make_model()), make_model()
        gemmill.load(folder, loaded)
        self.assert_refusals(
            (ValueError, message, lambda model=model: gemmill.load(folder, model))
            for message, model in [
                ("converted already, in 0;", loaded),
                ("itself an nn.Linear", make_model()[0]),
                ("meta device", make_model().to("meta")),
            ]
        )

    def test_every_part_keeps_its_bits(self):
        for options in (
            ["--format=fp8-tensor-fnuz"],
            ["--format=mxfp4", "--scale-layout=blocked", "--both"],
        ):
            file = quantize(make_model(k=75), *options) / "model.safetensors"
            stored, tensors = load_file(file), gemmill.load(file)
            self.assertEqual(tensors["0.weight"].shape, (48, 75))
            for name, each in tensors.items():
                quantized = isinstance(each, gemmill.Quantized)
                self.assert_same_bits(each.codes if quantized else each, stored.pop(name))
                if quantized:
                    self.assert_same_bits(each.scale, stored.pop(f"{name}_scale"))
            self.assertEqual(stored, {})

    def test_int4_is_what_a_cast_gives(self):
        model = make_model(k=75, n=20).half()
        weight = model[0].weight.detach().to(DEVICE)
        for format in ("int4-g64-zp", "int4-row"):
            tensors = gemmill.load(quantize(model, "--format", format, "--both"))
            self.assertEqual(tensors.keys(), {*model.state_dict(), "0.weight_t"})
            casts = gemmill.cast_both(weight, format)
            for name, cast in zip(("0.weight", "0.weight_t"), casts, strict=True):
                self.assertEqual((tensors[name].format, tensors[name].shape), (format, cast.shape))
                self.assert_same_bits(tensors[name].scale, cast.scale)
                self.assert_same_bits(values_of(tensors[name]), values_of(cast))

    def test_what_does_not_fit_is_refused_and_the_model_is_unharmed(self):
        file = quantize(make_model()) / "model.safetensors"
        with safe_open(file, "pt") as opened:
            metadata = opened.metadata()

        def changed(tensors=(), **keys):
            kept = {
                name: each
                for name, each in (load_file(file) | dict(tensors)).items()
                if each is not None
            }
            save_file(kept, path := new_folder() / "model.safetensors", metadata | keys)
            return path

        short = new_folder() / "short.safetensors"
        short.write_bytes(file.read_bytes()[:-1])
        model = make_model()
        self.assert_refusals(
            (ValueError, message, lambda path=path: gemmill.load(path, model))
            for message, path in [
                ("short.safetensors is not a whole", short),
                ("version 3", changed(**{"gemmill.format_version": "3"})),
                ("gemmill.tensor.0.weight", changed(**{"gemmill.tensor.0.weight": "[]"})),
                ("0.weight_scale is missing", changed({"0.weight_scale": None})),
                ("0.weight_scale has the shape", changed({"0.weight_scale": torch.ones(47, 1)})),
                ("lacks 0.bias", changed({"0.bias": None})),
                ("lacks the model's 1.bias", changed({"1.bias": None})),
                ("1.bias has the shape", changed({"1.bias": torch.ones(3)})),
                ("0.weight has the shape", quantize(make_model(k=32))),
                ("untransposed", quantize(make_model(48, 64), "--transpose")),
            ]
        )
        self.assertIs(type(model[0]), nn.Linear)
        with self.assertWarnsRegex(UserWarning, "no place for extra"):
            gemmill.load(changed({"extra": torch.ones(1)}), model)


def written_by_compressed_tensors(scheme, k, n):
    """The folder, and the weights as that package reads them back."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    model, folder = make_model(k, n), new_folder()
    apply_quantization_config(
        model, QuantizationConfig(config_groups={scheme: ["Linear"]}), show_progress=False
    )
    layer = model[0].requires_grad_(False)
    down, across = (*layer.weight_scale.shape, 1)[:2]
    amax = layer.weight.view(down, n // down, across, k // across).abs().amax((1, 3))
    if hasattr(layer, "weight_global_scale"):
        layer.weight_global_scale.copy_(generate_gparam(-amax.max(), amax.max()))
    whole = getattr(layer, "weight_global_scale", None)
    scale, _ = calculate_qparams(-amax, amax, layer.quantization_scheme.weights, whole)
    layer.weight_scale.copy_(scale.view(layer.weight_scale.shape))
    for name, each in layer.named_parameters():
        if name.startswith("input_") and name.endswith("scale"):
            each.fill_(2**-6)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_file(model.state_dict(), folder / "model.safetensors")
    compressor.update_config(folder)
    compressor.decompress_model(model)
    return folder, model[0].weight


def two_groups(both, weights_only):
    """A model of two layers, and its checkpoint in FP8 by channel. The arguments are targets."""
    model = nn.ModuleDict({name: nn.Linear(16, 16, bias=False) for name in ("up", "down")})
    tensors = {}
    for name in model:
        tensors[f"{name}.weight"] = torch.ones(16, 16).to(torch.float8_e4m3fn)
        tensors[f"{name}.weight_scale"] = torch.ones(16, 1)
    weights = {"type": "float", "num_bits": 8, "strategy": "channel"}
    inputs = weights | {"strategy": "token", "dynamic": True}
    groups = {
        "0": {"targets": both, "weights": weights, "input_activations": inputs},
        "1": {"targets": weights_only, "weights": weights},
    }
    config = {"quant_method": "compressed-tensors", "format": "float-quantized"}
    return model, save(tensors, config | {"config_groups": groups})


# The targets of two groups. Each pair gives `up` to the first, and `down` to the second.
TARGETS = [
    (["up"], ["down"]),
    (["Linear"], ["re:d"]),
    (["re:.*"], ["down"]),
    (["re:u", "re:own"], ["Linear"]),
    (["re:[ud]"], ["re:.*n"]),
    (["up", "down"], ["down"]),
    (["up", "Embedding"], ["Module"]),
]


class Foreign(Case):
    def test_targets_choose_a_layer_s_group(self):
        for targets in TARGETS:
            with self.subTest(targets):
                model, folder = two_groups(*targets)
                gemmill.load(folder, model)
                self.assertEqual([each.activations for each in model.values()], ["fp8-row", "bf16"])

    @needs("compressed_tensors")
    def test_compressed_tensors_reads_those_targets_alike(self):
        from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config

        for targets in TARGETS:
            model, folder = two_groups(*targets)
            config = json.loads((folder / "config.json").read_text())["quantization_config"]
            with self.subTest(targets), redirect_stderr(io.StringIO()):
                apply_quantization_config(model, QuantizationConfig(**config), show_progress=False)
                inputs = [each.quantization_scheme.input_activations for each in model.values()]
                self.assertEqual([each is None for each in inputs], [False, True])

    def test_a_layer_of_no_target_is_refused_only_if_its_activations_are_in_doubt(self):
        model, folder = two_groups(["up"], ["renamed.down"])
        with self.assertRaisesRegex(ValueError, "no target .* matches down.* activations="):
            gemmill.load(folder, model)
        self.assertEqual(gemmill.load(folder)["down.weight"].format, "fp8-row")
        gemmill.load(folder, model, activations="bf16")
        for targets in (["re:("], "up", [1]):
            with self.assertRaisesRegex(ValueError, "malformed"):
                gemmill.load(two_groups(targets, ["down"])[1])

    @needs("compressed_tensors")
    def test_files_of_compressed_tensors(self):
        for scheme, format, activations in [
            ("FP8", "fp8-tensor", "fp8-tensor"),
            ("FP8_DYNAMIC", "fp8-row", "fp8-row"),
            ("FP8_BLOCK", "fp8-128x128", "fp8-1x128"),
            ("NVFP4A16", "nvfp4", "bf16"),
            ("NVFP4", "nvfp4", "bf16"),
            ("MXFP4A16", "mxfp4", "bf16"),
            ("MXFP8", "mxfp8", "mxfp8"),
            ("W8A8", "int8-row", "int8-row"),
        ]:
            with self.subTest(scheme), warnings.catch_warnings(), redirect_stderr(io.StringIO()):
                k, n = (256, 256) if "BLOCK" in scheme else (64, 48)
                folder, theirs = written_by_compressed_tensors(scheme, k, n)
                model = make_model(k, n).to(DEVICE)
                warnings.simplefilter("error")
                weight = gemmill.load(folder, model)["0.weight"]
                self.assertEqual((weight.format, model[0].activations), (format, activations))
                self.assertEqual(model[0].input_scale is not None, scheme == "FP8")
                stored = load_file(folder / "model.safetensors")
                self.assert_same_bits(
                    weight.codes, stored.get("0.weight_packed", stored.get("0.weight"))
                )
                self.assert_near(values_of(weight).cpu(), theirs, 2**-7)
                if scheme in ("FP8", "NVFP4"):
                    x = normal(5, k)
                    self.assert_near(model[0](x), x @ theirs.to(x).t() + model[0].bias, 0.04)

    def test_deepseek_s_inverse_scale_multiplies(self):
        codes, scale = normal(200, 300).cpu().to(torch.float8_e4m3fn), torch.rand(2, 3).bfloat16()
        config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
        weight = gemmill.load(save({"w.weight": codes, "w.weight_scale_inv": scale}, config))[
            "w.weight"
        ]
        self.assertEqual(weight.format, "fp8-128x128")
        self.assertEqual(values_of(weight)[199, 299], codes[199, 299].float() * scale[1, 2].float())

    def test_fp8_as_transformers_writes_it(self):
        codes = normal(256, 256).cpu().to(torch.float8_e4m3fn)
        static = {"activation_scheme": "static", "weight_block_size": None}
        for keys, scale, input_scale, formats in [
            ({}, torch.rand(2, 2), None, ("fp8-128x128", "fp8-1x128")),
            ({}, torch.rand(()), None, ("fp8-tensor", "fp8-row")),
            (static, torch.rand(()).bfloat16(), 0.5, ("fp8-tensor", "fp8-tensor")),
        ]:
            tensors = {"0.weight": codes, "0.weight_scale_inv": scale}
            if input_scale:
                tensors["0.activation_scale"] = torch.tensor(input_scale).bfloat16()
            model = nn.Sequential(nn.Linear(256, 256, bias=False))
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                gemmill.load(save(tensors, {"quant_method": "fp8", **keys}), model)
            self.assertEqual((model[0].format, model[0].activations), formats)
            self.assertEqual(model[0].input_scale, input_scale)
            self.assert_same_bits(model[0].weight_scale, scale.float())

    def test_the_config_may_be_under_another_key(self):
        _, folder = two_groups(["up"], ["down"])
        config = json.loads((folder / "config.json").read_text())
        for moved in (
            {"compression_config": config["quantization_config"]},
            {"compression_config": config, "quantization_config": None},
            {"text_config": config},
        ):
            (folder / "config.json").write_text(json.dumps(moved))
            gemmill.load(folder, model := two_groups([], [])[0])
            self.assertEqual([each.activations for each in model.values()], ["fp8-row", "bf16"])

    def test_an_unknown_scheme_is_refused_by_name(self):
        tensors = {
            "w.weight": torch.ones(4, 4).to(torch.float8_e4m3fn),
            "w.weight_scale": torch.ones(2, 2),
        }
        weights = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 128}
        int4 = {
            "quant_method": "compressed-tensors",
            "format": "int-quantized",
            "config_groups": {"0": {"weights": weights}},
        }
        self.assert_refusals(
            (ValueError, message, lambda config=config: gemmill.load(save(tensors, config)))
            for message, config in [
                ("quant_method 'hqq'", {"quant_method": "hqq"}),
                (
                    r"weight_block_size \[64, 64\]",
                    {"quant_method": "fp8", "weight_block_size": [64, 64]},
                ),
                ("int4 by group of 128", int4),
                ("'marlin-24'", int4 | {"format": "marlin-24"}),
                ("transform_config", int4 | {"transform_config": {"a": 1}}),
                ("malformed", ["fp8"]),
                ("w.weight .* fit no scheme", {"quant_method": "fp8"}),
                ("w.weight .* fit no scheme", None),
            ]
        )
        reordered = tensors | {"w.weight_scale": torch.ones(1), "w.weight_g_idx": torch.arange(4)}
        with self.assertRaisesRegex(ValueError, "w.weight_g_idx"):
            gemmill.load(save(reordered, {"quant_method": "fp8"}))
