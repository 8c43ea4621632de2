"""What gemmill writes, opened by transformers: it is right, or it fails to load."""

import copy

import torch
from common import DEVICE, Case, gemmill, needs, values_of
from models import Result, logits, quietly, reopened, saved, tiny
from safetensors.torch import load_file, save_file
from torch import nn

PASSAGE = (
    "The ferry left an hour late, because the tide was still too low to clear the sandbar. Most of"
    " the passengers stayed inside, where it was warm, and bought tea from a counter near the "
    "stairs. A retired teacher explained to anyone who would listen that the harbour had been much"
    " deeper when she was a girl, and that ships from three countries used to unload timber there."
    " Since then the river had carried down so much mud that the town had to dredge the channel "
    "every second spring. The work was expensive, and each year the council argued about who "
    "should pay for it. By the time she had finished, the island was in sight. Its lighthouse "
    "stood at the northern end, above a row of white cottages, and sheep were grazing on the slope"
    " behind them. The crew threw out the ropes, lowered the ramp, and asked the drivers to wait "
    "until everyone on foot had gone ashore."
)


def decoded(model, result):
    """The model with the values that gemmill reads in the result, by way of plain files."""
    tensors = {
        name: values_of(each).to(model.dtype) if isinstance(each, gemmill.Quantized) else each
        for name, each in gemmill.load(result.folder).items()
    }
    folder = saved(model)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return reopened(model, folder)


@needs("compressed_tensors")
class Readable(Case):
    def assert_loads_right(self, model, options="", **saving):
        result = Result(saved(model, **saving), options)
        self.assertIn("compressed-tensors checkpoint", result.said)
        theirs, report = reopened(model, result.folder, output_loading_info=True)
        self.assertEqual([each for each in report.values() if each], [])
        ours = decoded(model, result)
        quantizes_activations = result.config["config_groups"]["group_0"]["input_activations"]
        self.assert_near(logits(theirs), logits(ours), 0.12 if quantizes_activations else 0.03)
        for name, weight in ours.named_parameters():
            if weight.any():
                self.assert_near(theirs.get_parameter(name), weight, 2**-7)
        return result

    def test_each_format_with_a_scheme(self):
        for format in ("fp8-row", "fp8-tensor", "int8-row", "mxfp8", "mxfp4", "nvfp4"):
            with self.subTest(format):
                self.assert_loads_right(tiny("llama"), f"--format {format}")
        blocks = tiny(
            "llama",
            hidden_size=256,
            intermediate_size=384,
            num_attention_heads=4,
            num_key_value_heads=1,
        )
        self.assert_loads_right(blocks, "--format fp8-128x128")

    def test_each_kind_of_model(self):
        for kind in ("neox", "bert", "bart", "t5", "gemma3"):
            with self.subTest(kind):
                self.assert_loads_right(tiny(kind))

    def test_each_dtype_and_a_tied_head(self):
        for dtype in (torch.float16, torch.float32):
            for format in ("fp8-row", "int8-row"):
                with self.subTest(dtype=dtype, format=format):
                    model = tiny("llama", dtype, tie_word_embeddings=True)
                    self.assert_loads_right(model, f"--format {format}")

    def test_scales_that_are_narrowed_to_fp16_lose_nothing(self):
        model = tiny("llava", torch.float16)
        weight = model.model.multi_modal_projector.linear_1.weight.data
        rows = torch.logspace(-5, 0, 64)[:, None]
        for format, sizes in [("fp8-row", rows), ("int8-row", rows), ("fp8-tensor", 3e-6)]:
            weight.copy_(torch.randn(64, 64) * sizes)
            tensors = gemmill.load(Result(saved(model), f"--format {format}").folder)
            stored = values_of(tensors["multi_modal_projector.linear_1.weight"])
            for ours, theirs in zip(stored, weight, strict=True):
                self.assert_near(ours, theirs, 0.05)

    def test_formats_that_transformers_decodes_to_bf16(self):
        for dtype, format in [(torch.float16, "mxfp8"), (torch.float32, "nvfp4")]:
            self.assert_loads_right(tiny("llama", dtype), f"--format {format}")
        for kind in ("llava", "mixtral", "neox"):
            said = Result(saved(tiny(kind, torch.float16)), "--format mxfp4").said
            self.assertRegex(said, "only gemmill reads it.*only if IN is bf16")

    def test_a_class_may_add_layers_that_the_files_lack(self):
        import transformers

        for kind, auto, added in [
            ("vit", "AutoModel", "pooler.dense"),
            ("distilbert", "AutoModelForSequenceClassification", "pre_classifier"),
            ("llama", "AutoModelForSequenceClassification", "score"),
            ("bert", "AutoModelForQuestionAnswering", "qa_outputs"),
            ("roberta-classifier", "AutoModelForTokenClassification", "classifier"),
            ("roberta-classifier", "AutoModelForMaskedLM", "lm_head.dense"),
        ]:
            with self.subTest(added), quietly():
                model = getattr(transformers, auto).from_pretrained(
                    Result(saved(tiny(kind))).folder
                )
                self.assertEqual(model.get_submodule(added).weight.dtype, torch.bfloat16)

    def test_fp4_is_not_promised_for_every_model_nor_converted_again(self):
        model = tiny("llama")
        result = Result(saved(model), "--format mxfp4")
        self.assertIn("some models in transformers", result.said)
        for folder in (result.folder, Result(saved(model)).folder):
            with self.assertRaisesRegex(ValueError, "q_proj is already quantized"):
                gemmill.convert(reopened(model, folder), "fp8-row")

    def test_experts_that_are_written_one_by_one(self):
        for kind in ("mixtral", "qwen2-moe", "qwen3-moe"):
            for format in ("fp8-row", "fp8-tensor", "mxfp4"):
                with self.subTest(kind=kind, format=format):
                    result = self.assert_loads_right(tiny(kind), f"--format {format}")
                    self.assertTrue(any(".experts.3." in name for name in result.cast))

    def test_experts_that_are_stacked(self):
        for kind, format in [("mixtral", "fp8-row"), ("qwen3-moe", "mxfp4")]:
            with self.subTest(kind):
                stacked = {"save_original_format": False, "max_shard_size": "40KB"}
                result = self.assert_loads_right(tiny(kind), f"--format {format}", **stacked)
                self.assertEqual(sum(".experts." in name for name in result.cast), 4 * 3)

    def test_layers_that_are_chosen_by_pattern(self):
        for kind, options in [
            ("llama", "--include lm_head --exclude layers.0.mlp"),
            ("gemma3", "--exclude vision_tower"),
            ("gemma3", "--exclude language_model.model.layers.0.self_attn"),
            ("mixtral", "--exclude experts --format mxfp8"),
            ("gpt-oss", "--exclude experts"),
        ]:
            with self.subTest(options):
                self.assert_loads_right(tiny(kind), options)

    def test_only_the_weights_of_linear_layers_are_cast(self):
        for kind in ("gpt-oss", "bart", "bert"):
            model = tiny(kind)
            linear = {name for name, each in model.named_modules() if type(each) is nn.Linear}
            cast = {name.removesuffix(".weight") for name in Result(saved(model)).cast}
            self.assertEqual(linear - cast, {"lm_head", "cls.predictions.decoder"} & linear)
            self.assertEqual({name for name in cast - linear if ".experts." not in name}, set())

    def test_layers_that_a_server_fuses_share_nvfp4_s_tensor_scale(self):
        result = Result(saved(tiny("llama"), max_shard_size="10KB"), "--format nvfp4")
        scales = {
            name.split(".")[-2]: tensor.item()
            for file in result.folder.glob("*.safetensors")
            for name, tensor in load_file(file).items()
            if name.endswith("global_scale")
        }
        self.assertEqual(len({scales[f"{each}_proj"] for each in "qkv"}), 1)
        self.assertEqual(scales["gate_proj"], scales["up_proj"])
        self.assertNotEqual(scales["gate_proj"], scales["q_proj"])

    def test_smollm2_keeps_its_loss(self):
        from huggingface_hub import snapshot_download
        from transformers import AutoModelForCausalLM, AutoTokenizer

        try:
            with quietly():
                source = snapshot_download(
                    "HuggingFaceTB/SmolLM2-135M-Instruct",
                    allow_patterns=["model.safetensors", "config.json", "tokenizer*.json"],
                )
        except OSError:
            self.skipTest("SmolLM2-135M-Instruct cannot be downloaded")
        tokens = AutoTokenizer.from_pretrained(source)(PASSAGE, return_tensors="pt").input_ids
        tokens = tokens.to(DEVICE)
        with quietly(), torch.no_grad():
            before, after = (
                AutoModelForCausalLM.from_pretrained(each).to(DEVICE)(tokens, labels=tokens).loss
                for each in (source, Result(source).folder)
            )
        print(f"# the loss is {before:.4f} in bf16, and {after:.4f} in fp8-row")
        self.assertLess(abs(after / before - 1), 0.01)


@needs("compressed_tensors")
class Refused(Case):
    def test_what_it_would_misread_fails_to_load(self):
        for kind, options, cause in [
            ("llama", "--format mxfp6-e2m3", "mxfp6-e2m3"),
            ("llama", "--format fp8-row-e5m2", "fp8-row-e5m2"),
            ("llama", "--format fp8-1x128", "fp8-1x128"),
            ("llama", "--format fp8-128x128", "whole blocks of 128"),
            ("llama", "--format mxfp8 --scale-layout blocked", "blocked scales"),
            ("llama", "--sparse --prune", "sparse"),
            ("llama", "--transpose", "transposed"),
            ("llama", "--both", "transposed"),
            ("llama", "--include embed_tokens", "embed_tokens"),
            ("llama4", "", "llama4_text"),
            ("gpt-oss", "", "no scheme for the experts"),
            ("gpt2", "", "not nn.Linear"),
            ("mixtral", "--include gate.weight", "gate.weight"),
            ("mixtral", "--exclude experts --format nvfp4", "drop those left"),
            ("mixtral", "--exclude experts.1.", "some of the experts"),
            *(
                ("mixtral", f"--format {each}", "experts")
                for each in ("int8-row", "mxfp8", "nvfp4")
            ),
        ]:
            with self.subTest(kind=kind, options=options):
                model = tiny(kind)
                result = Result(saved(model), options)
                self.assertRegex(result.said, f"only gemmill reads it.*{cause}")
                with self.assertRaisesRegex(ValueError, "only gemmill.load reads"):
                    reopened(model, result.folder)
                loaded = gemmill.load(result.folder)
                self.assertTrue(
                    all(type(loaded[name]) is gemmill.Quantized for name in result.cast)
                )

    def test_what_save_pretrained_writes_of_a_converted_part_opens_only_in_gemmill(self):
        from transformers import AutoConfig

        def loaded(model):
            folder = Result(saved(model), "--format mxfp4").folder
            empty = type(model)(AutoConfig.from_pretrained(folder)).to(DEVICE, model.dtype)
            gemmill.load(folder, empty)
            return empty

        def in_part(model):
            gemmill.convert(model.model.layers[0].mlp, "fp8-row")
            return model

        for convert in (loaded, in_part):
            plain = tiny("llama").to(DEVICE)
            model = convert(copy.deepcopy(plain)).eval()
            folder = saved(model, max_shard_size="10KB")
            if convert is in_part:
                with self.assertRaisesRegex(RuntimeError, "mismatched"):
                    reopened(plain, folder)
            gemmill.load(folder, plain)
            self.assert_same_bits(logits(plain), logits(model))
