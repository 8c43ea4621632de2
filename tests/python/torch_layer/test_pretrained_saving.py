"""What save_pretrained writes of a converted model: the same here, and never wrong elsewhere."""

import copy
import importlib.util
import json

import torch
from common import DEVICE, gemmill, needs, reloaded
from models import TOKENS, logits, quietly, reopened, saved
from pretrained import ModelCase, lively, opened, rounded
from safetensors.torch import load_file

WIDE = {"hidden_size": 128, "intermediate_size": 128, "moe_intermediate_size": 128, "head_dim": 64}


def scheme_of(folder):
    scheme = json.loads((folder / "config.json").read_text()).get("quantization_config") or {}
    return scheme.get("format", scheme.get("quant_method"))


@needs("compressed_tensors")
class Saving(ModelCase):
    def saved_and_opened(self, model, **options):
        folder = saved(model, **options)
        self.assert_same_state(opened(folder), model)
        return folder

    def assert_same_weights(self, theirs, ours):
        logits(theirs)  # compressed-tensors decodes the weights at their first use.
        state = theirs.state_dict()
        for name, weight in ours.state_dict().items():
            if weight.any():
                self.assert_near(state[name].to(DEVICE), weight, 2**-7)

    def test_transformers_reads_each_scheme(self):
        for kind, format, scheme in [
            ("llama", "fp8-tensor", "float-quantized"),
            ("llama", "int8-row", "int-quantized"),
            ("llama", "mxfp8", "mxfp8-quantized"),
            ("llama", "nvfp4", "nvfp4-pack-quantized"),
            ("llama", "int4-g32-zp", "pack-quantized"),
            ("gemma3", "fp8-row", "float-quantized"),
            ("t5", "fp8-row", "float-quantized"),
            ("mixtral", "fp8-row", "float-quantized"),
            ("qwen3-moe", "mxfp4", "mxfp4-pack-quantized"),
            ("deepseek-v3", "int4-g32", "pack-quantized"),
        ]:
            with self.subTest(kind=kind, format=format):
                original = lively(kind)
                folder = self.saved_and_opened(
                    opened(saved(original), format), max_shard_size="40KB"
                )
                self.assertEqual(scheme_of(folder), scheme)
                theirs, report = reopened(original, folder, output_loading_info=True)
                self.assertEqual([each for each in report.values() if each], [])
                self.assert_same_weights(theirs, rounded(original, format))

    def test_a_model_that_shares_the_config_does_not_get_the_scheme(self):
        for kind in ("llama", "t5", "llava"):
            with self.subTest(kind):
                model = lively(kind).to(DEVICE)
                other = type(model)(model.config).bfloat16()
                folder = saved(gemmill.convert(model, "fp8-row"))
                self.assertIsNone(scheme_of(saved(other)))
                model.config.save_pretrained(folder)
                self.assertEqual(scheme_of(folder), "float-quantized")
                held = [vars(each).get("config") for each in model.modules()]
                self.assertFalse([each for each in held if each is other.config])

    def test_models_from_convert_and_layers_that_were_left(self):
        for kind, format, options in [
            ("llama4", "int4-g32", {}),
            ("mixtral", "fp8-tensor", {}),
            ("mixtral", "mxfp8", {"exclude": ["*.experts", "*.k_proj"]}),
            ("qwen3-moe", "fp8-row", {"activations": "bf16", "exclude": ["*_proj"]}),
            ("llama", "mxfp4", {"activations": "fp8-row"}),
            ("mixtral", "bf16", {}),
        ]:
            with self.subTest(kind=kind, format=format):
                original = lively(kind)
                model = gemmill.convert(copy.deepcopy(original).to(DEVICE), format, **options)
                folder = saved(model) if format == "bf16" else self.saved_and_opened(model)
                theirs, report = reopened(original, folder, output_loading_info=True)
                self.assertEqual([each for each in report.values() if each], [])
                expected = rounded(original, format, model) if format != "bf16" else original
                tolerance = 0.15 if "fp8" in options.get("activations", format) else 0.03
                self.assert_near(logits(theirs), logits(expected.cpu()), tolerance)

    def test_experts_in_schemes_of_their_own(self):
        from transformers import FineGrainedFP8Config, Mxfp4Config

        original = lively("gpt-oss")
        model = opened(saved(original), "mxfp4", exclude=["*_proj"])
        folder = self.saved_and_opened(model)
        self.assertEqual(scheme_of(folder), "mxfp4")
        theirs = reopened(original, folder, quantization_config=Mxfp4Config(dequantize=True))
        self.assert_same_weights(theirs, rounded(original, "mxfp4", model))

        original = lively("qwen3-moe", **WIDE)
        folder = self.saved_and_opened(opened(saved(original), "fp8-128x128"))
        self.assertEqual(scheme_of(folder), "fp8")
        if not importlib.util.find_spec("accelerate"):
            self.skipTest("no accelerate, without which transformers reads no fp8")
        theirs = reopened(
            original, folder, quantization_config=FineGrainedFP8Config(dequantize=True)
        )
        self.assert_same_weights(theirs, rounded(original, "fp8-128x128"))

    def test_with_no_scheme_transformers_refuses_it(self):
        for kind, format, changes, options in [
            ("gpt2", "fp8-row", {}, {}),
            ("gpt-oss", "fp8-row", {}, {"exclude": ["*_proj"]}),
            ("gpt-oss", "bf16", {}, {}),
            ("mixtral", "nvfp4", {}, {}),
            ("mixtral", "int4-g32-zp", {}, {}),
            ("mixtral", "fp8-row", {"dtype": torch.float16}, {}),
            ("llama", "int4-g128", {}, {}),
            ("llama", "fp8-row", {}, {"sparse": True, "prune": True}),
            ("llama", "fp8-row", {"tie_word_embeddings": True}, {"include": ["lm_head"]}),
        ]:
            with self.subTest(kind=kind, format=format):
                original = lively(kind, **changes)
                model = opened(saved(original), format, **options)
                folder = self.saved_and_opened(model)
                with self.assertRaisesRegex(ValueError, "only gemmill.load reads"):
                    reopened(original, folder)
                gemmill.load(folder, original.to(DEVICE))
                if format != "bf16":
                    self.assert_same_state(original, model)

    def test_load_state_dict_takes_each_scheme(self):
        original = lively("llama")
        for format in "fp8-tensor", "mxfp8", "nvfp4", "int4-g32-zp":
            with self.subTest(format):
                model = gemmill.convert(copy.deepcopy(original).to(DEVICE), format)
                state = load_file(saved(model) / "model.safetensors")
                other = gemmill.convert(lively("llama").to(DEVICE), format)
                other.load_state_dict(state)
                self.assert_same_state(other, model)
        with self.assertRaisesRegex(RuntimeError, "weight_zero_point"):
            gemmill.convert(original.to(DEVICE), "int4-g32").load_state_dict(state, strict=False)

    def test_a_model_within_one_that_was_saved(self):
        original = lively("llama")
        model = opened(saved(original), "fp8-row")
        saved(model)
        theirs = reopened(original.model, self.saved_and_opened(model.model))
        with quietly():
            theirs(TOKENS)
        expected = rounded(original, "fp8-row").model.layers[0].mlp.up_proj.weight
        self.assert_near(theirs.layers[0].mlp.up_proj.weight, expected.cpu(), 2**-7)

    def test_saving_over_shards(self):
        original = lively("llama")
        folder = saved(original, max_shard_size="40KB")
        model = opened(folder, "fp8-row")
        with quietly():
            model.save_pretrained(folder)
        gemmill.load(folder, original.to(DEVICE))
        for each in original, opened(folder):
            self.assert_same_state(each, model)

    def test_saving_leaves_the_model_as_it_was(self):
        model = opened(saved(lively("mixtral")), "int4-g32")
        before = logits(model)
        self.assertEqual(scheme_of(saved(model)), scheme_of(saved(model)))
        for each in model, reloaded(model, weights_only=False):
            self.assert_same_bits(logits(each), before)
