import copy
import io
import json
from unittest import mock

import torch
from common import BACKEND, DEVICE, Case, gemmill, normal, reloaded
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils import prune


def make_model():
    layers = nn.Linear(64, 48), nn.LayerNorm(48), nn.Linear(48, 64, bias=False)
    return nn.Sequential(*layers).to(DEVICE, torch.bfloat16)


def convert_layer(layer, *arguments, **options):
    return gemmill.convert(nn.Sequential(layer), *arguments, **options)[0]


class Convert(Case):
    def test_any_leading_dimensions_and_strides(self):
        model = make_model()
        converted = gemmill.convert(copy.deepcopy(model), "fp8-row")
        self.assertEqual(
            [type(each) for each in converted], [gemmill.Linear, nn.LayerNorm, gemmill.Linear]
        )
        for x in (normal(64), normal(2, 3, 64), normal(64, 5).t(), normal(1, 64).expand(4, 64)):
            self.assert_near(converted(x), model(x), 0.08)
        self.assertEqual(converted(normal(2, 0, 64)).shape, (2, 0, 64))

    def test_weights_only_folded_and_sparse(self):
        x = normal(5, 64)
        for arguments, options, activations, tolerance in [
            (["nvfp4"], {}, "bf16", 0.15),
            (["mxfp8"], {}, "bf16", 0.04),
            (["mxfp8", "mxfp8"], {}, "mxfp8", 0.06),
            (["mxfp8"], {"mx": "folded"}, "mxfp8", 0.06),
            (["bf16", None, True], {"prune": True}, "bf16", 0.5),
        ]:
            layer = make_model()[0]
            converted = convert_layer(layer, *arguments, **options)
            self.assertEqual(converted.activations, activations)
            self.assert_near(converted(x), layer(x), tolerance)

    def test_mx_weights_take_mx_activations_only_if_folded_or_asked(self):
        weight, x = normal(48, 64), normal(5, 64)
        for format in ("mxfp8-e5m2", "mxfp6-e2m3", "mxfp6-e3m2", "mxfp4"):
            self.assertEqual(gemmill.Linear(gemmill.cast(weight, format)).activations, "bf16")
        folded = gemmill.fold(gemmill.cast(weight, "mxfp4"))
        self.assertEqual(gemmill.Linear(folded).activations, "mxfp4")
        for layout in ("plain", "blocked"):
            q, narrow = (gemmill.cast(each, "mxfp8", scale_layout=layout) for each in (weight, x))
            self.assert_same_bits(gemmill.Linear(q)(x), gemmill.linear(x, q))
            self.assert_same_bits(gemmill.Linear(q, None, "mxfp8")(x), gemmill.linear(narrow, q))

    def test_excluded_and_shared_layers(self):
        model = make_model()
        model.append(model[0])
        gemmill.convert(model, "fp8-row", exclude=["2"])
        self.assertIs(type(model[2]), nn.Linear)
        self.assertIsInstance(model[0], gemmill.Linear)
        self.assertIs(model[3], model[0])

    def test_new_layers_keep_the_mode_and_the_forward_hooks(self):
        model, x, calls = make_model().eval(), normal(5, 64), []
        model[2].train()
        model[0].register_forward_pre_hook(lambda *all: calls.append(len(all)), with_kwargs=True)
        handle = model[0].register_forward_hook(lambda layer, input, output: output * 0)
        gemmill.convert(model, "fp8-row")
        self.assertEqual([each.training for each in model], [False, False, True])
        self.assertFalse(model[0](x).any())
        handle.remove()
        self.assertTrue(model[0](x).any())
        self.assertEqual(calls, [3, 3])

    def test_what_a_swap_would_lose_is_named(self):
        model = make_model()
        with self.assertRaisesRegex(ValueError, "itself an nn.Linear.*gemmill.Linear"):
            gemmill.convert(model[0], "fp8-row")
        prune.identity(model[0], "weight")
        with self.assertRaisesRegex(ValueError, "^0 has a weight or bias that a hook computes"):
            gemmill.convert(model, "fp8-row")
        prune.remove(model[0], "weight")
        model[0].forward = model[0].forward
        with self.assertWarnsRegex(UserWarning, "the forward set on 0"):
            gemmill.convert(model, "fp8-row")

    def test_pytorch_s_encoder_calls_the_new_layers(self):
        block = nn.TransformerEncoderLayer(64, 2, 48, batch_first=True)
        model = nn.TransformerEncoder(block, 1).to(DEVICE, torch.bfloat16).eval()
        with self.assertWarnsRegex(UserWarning, "^71% .* MultiheadAttention"):
            converted = gemmill.convert(copy.deepcopy(model), "fp8-row")
        x, padding = normal(1, 5, 64), torch.arange(5, device=DEVICE)[None] > 3
        ours, theirs = (each(x, src_key_padding_mask=padding) for each in (converted, model))
        self.assert_near(ours[:, :4], theirs[:, :4], 0.08)

    def test_a_change_of_dtype_leaves_codes_and_scales_alone(self):
        for format in ("fp8-row", "bf16", "mxfp4", "nvfp4", "int8-row"):
            for change in (nn.Module.half, lambda layer: layer.type(torch.half)):
                layer = convert_layer(make_model()[0], format)
                before = {name: each.clone() for name, each in layer.named_buffers()}
                change(layer)
                self.assertEqual((layer.weight.dtype, layer.bias.dtype), (torch.half, torch.half))
                after = dict(layer.named_buffers())
                for name in before.keys() - {"bias", "weight_format"}:
                    self.assertEqual(after[name].dtype, before[name].dtype)
                    self.assert_same_bits(after[name], before[name])

    def test_a_state_dict_loads_only_into_the_same_format(self):
        def made(format, **options):
            return gemmill.convert(make_model(), format, **options)

        for format, other in [
            ("mxfp6-e2m3", made("mxfp6-e3m2")),
            ("fp8-row", made("mxfp8", mx="folded")),
        ]:
            first = made(format)
            save_file(first.state_dict(), f"{format}.safetensors")
            for saved in (reloaded(first.state_dict()), load_file(f"{format}.safetensors")):
                second = made(format)
                no_scale = {name: saved[name] for name in saved if name != "0.weight_scale"}
                for model, state, message in [
                    (second, make_model().state_dict(), "0.weight has the dtype torch.bfloat16"),
                    (second, no_scale, "0.weight needs 0.weight_scale"),
                    (second, saved | {"0.weight_format": torch.ones(3)}, "is damaged"),
                    (other, saved, f"0.weight was saved as .*{format}"),
                    (make_model(), saved, "size mismatch for 0.weight"),
                ]:
                    before = model[0].weight.detach().clone()
                    with self.assertRaisesRegex(RuntimeError, message):
                        model.load_state_dict(state, strict=False)
                    self.assert_same_bits(model[0].weight.detach().clone(), before)
                second.load_state_dict(saved)
                self.assert_same_bits(second[0].weight.clone(), first[0].weight.clone())
        self.assertIn("0.weight", second.load_state_dict({}, strict=False).missing_keys)

    def test_a_saved_layer_has_only_public_names(self):
        layer, x, file = convert_layer(make_model()[0], "fp8-row"), normal(5, 64), io.BytesIO()
        torch.save([layer, layer.quantized], file)
        self.assertNotIn(b"gemmill._", file.getvalue())
        file.seek(0)
        self.assert_same_bits(torch.load(file, weights_only=False)[0](x), layer(x))

    def test_what_is_saved_has_its_version(self):
        """If this must change, so must SAVED_VERSION or LAYER_VERSION."""
        q = gemmill.cast(normal(48, 64), "mxfp8", scale_layout="blocked")
        layer = gemmill.Linear(q, None, "mxfp8")
        fields = ["format", "shape", "codes", "scale", "scale_2", "indices"]
        fields += ["scale_layout", "tag", "indices_tag", "zero", "scale_tag", "packed_for"]
        fields += ["stacked", "offs"]
        self.assertEqual(
            q.__getstate__(), {"version": 3, "fields": dict.fromkeys(fields, mock.ANY)}
        )
        state = layer.__getstate__()
        self.assertEqual(state, {"version": 2, "module": mock.ANY, "layouts": ("blocked", "", "")})
        self.assertEqual(
            {*state["module"], *state["module"]["_buffers"]} - {*vars(nn.Module())},
            {"weight", "weight_scale", "weight_scale_2", "weight_indices", "weight_dtype"}
            | {
                "weight_format",
                "weight_zero",
                "requested_activations",
                "input_scale",
                "bias",
                "in_features",
                "out_features",
                "format",
                "name",
            },
        )
        state = layer.state_dict()
        self.assertEqual(state.keys(), {"weight", "weight_scale", "weight_format"})
        self.assertEqual(state["weight"].shape, (1, 48, 64))
        self.assertEqual(
            json.loads(bytes(state["weight_format"].tolist())),
            {"version": 2, "format": "mxfp8", "shape": [48, 64], "activations": "mxfp8"}
            | {"scale_layout": "blocked", "tag": "", "indices_tag": ""},
        )
        x = normal(5, 64)
        self.assert_same_bits(reloaded(layer, weights_only=False)(x), layer(x))

    def test_a_newer_version_is_refused(self):
        layer = convert_layer(make_model()[0], "fp8-row")
        message = "has the format version 4; it needs a newer gemmill"
        for each in (layer, layer.quantized):
            with (
                mock.patch.object(type(each), "__getstate__", lambda _: {"version": 4}),
                self.assertRaisesRegex(ValueError, f"{type(each).__name__} {message}"),
            ):
                reloaded(each, weights_only=False)
        state = layer.state_dict()
        state._metadata[""]["version"] = 4
        with self.assertRaisesRegex(RuntimeError, f"weight {message}"):
            layer.load_state_dict(state, strict=False)

    def test_a_saved_quantized_counts_as_weights(self):
        q = gemmill.cast(normal(48, 64))
        loaded = reloaded(q, weights_only=True)
        self.assertEqual((loaded.format, loaded.shape), (q.format, q.shape))
        self.assert_same_bits(loaded.codes, q.codes)
        self.assert_same_bits(loaded.scale, q.scale)

    def test_a_refusal_swaps_nothing(self):
        model = make_model()
        with torch.no_grad():
            model[0].weight[:, ::2] = 0
        self.assert_refusals(
            [
                (
                    ValueError,
                    "^2: .*row 0, column 0",
                    lambda: gemmill.convert(model, "bf16", sparse=True),
                ),
                (ValueError, "^format is 'fp7'", lambda: gemmill.convert(model, "fp7")),
                (ValueError, "int8-row", lambda: gemmill.convert(model, "mxfp4", "int8-row")),
                (
                    ValueError,
                    "^exclude has 'head'",
                    lambda: gemmill.convert(model, "fp8-row", exclude=["head"]),
                ),
                (ValueError, "^prune", lambda: gemmill.convert(model, "fp8-row", prune=True)),
                (ValueError, "no nn.Linear", lambda: gemmill.convert(model[1], "fp8-row")),
            ]
        )
        self.assertIs(type(model[0]), nn.Linear)
        self.assertTrue(model[0].weight.requires_grad)

    def test_a_wrong_argument_is_named(self):
        model, q = make_model(), gemmill.cast(normal(48, 64))
        layer, e4m3 = gemmill.Linear(q), torch.float8_e4m3fn

        def fixed(scale):
            return gemmill.Linear(q, None, "fp8-tensor", scale)

        self.assert_refusals(
            [
                (ValueError, r"^input has the shape \(5, 63\).* 64", lambda: layer(normal(5, 63))),
                (ValueError, r"^input has the shape \(\)", lambda: layer(normal())),
                (TypeError, "^input is a list", lambda: layer([1.0])),
                (TypeError, "dtype of input", lambda: layer(normal(5, 64).long())),
                (TypeError, "^format is torch.float8", lambda: gemmill.convert(model, e4m3)),
                (TypeError, "^activations is torch", lambda: gemmill.Linear(q, None, e4m3)),
                (TypeError, "^model is a dict", lambda: gemmill.convert({}, "fp8-row")),
                (TypeError, "^bias is a bool", lambda: gemmill.Linear(q, True)),
                (ValueError, "^bias has the shape", lambda: gemmill.Linear(q, normal(47))),
                (TypeError, "^input_scale is a float", lambda: fixed(0.5)),
                (ValueError, "^input_scale has the shape", lambda: fixed(normal(2))),
            ]
        )

    def test_torch_compile_makes_one_graph_for_a_changing_batch(self):
        layer = convert_layer(make_model()[0], "fp8-row")

        def both(x):
            q = gemmill.cast(x)
            given = q.codes, layer.quantized.codes.t(), q.scale, layer.weight_scale.t()
            out = x.new_empty(q.codes.shape[0], 48)
            gemmill.scaled_mm(*given, out=out)
            return layer(x), gemmill.scaled_mm(*given, out_dtype=x.dtype), out

        compiled = torch.compile(both, fullgraph=True, dynamic=True, backend=BACKEND)
        compiled(normal(2, 3, 64))
        x = normal(3, 5, 64)
        with torch.compiler.set_stance("fail_on_recompile"):
            for traced, eager in zip(compiled(x), both(x), strict=True):
                self.assert_same_bits(traced, eager)

    def test_torch_compile_passes_the_gradient_of_the_input(self):
        layer, x = convert_layer(make_model()[0], "fp8-row"), normal(5, 64).requires_grad_()
        y = torch.compile(layer, fullgraph=True, backend=BACKEND)(x)
        self.assert_same_bits(y.detach(), layer(x.detach()))
        y.sum().backward()
        self.assert_near(x.grad, torch.ones_like(y) @ layer.weight)

    def test_torch_export(self):
        layer, x = convert_layer(make_model()[0], "fp8-row"), normal(5, 64)
        self.assert_same_bits(torch.export.export(layer, (x,)).module()(x), layer(x))
