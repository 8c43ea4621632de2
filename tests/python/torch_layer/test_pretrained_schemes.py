"""Whole models from checkpoints that are quantized already, by from_pretrained and by load."""

import copy
import json
import re

import torch
from common import DEVICE, gemmill, needs, values_of
from models import Result, logits, reopened, saved, tiny
from pretrained import ModelCase, lively, opened, rounded
from safetensors.torch import load_file, save_file
from test_checkpoints import FOREIGN, their_values
from test_released import FOLDER, RESULTS, make_llama

LAYER = re.compile(r"(.*(_proj|\.w[123]))\.weight")


def cast(weight, format):
    q = gemmill.cast(weight.to(DEVICE).contiguous(), format)
    return q, values_of(q).cpu()


def nibbles(q):
    return torch.stack([q.codes % 16, q.codes // 16], -1).flatten(1).int()


def words(values, order=range(8)):
    """Packs each eight columns into one."""
    return sum(values[:, column::8] << 4 * place for place, column in enumerate(order))


# Each gives a weight's tensors as that program stores them, and their values.


def gptq(weight):
    q, values = cast(weight.half(), "int4-g32-zp")
    zeros = words(q.zero.int().t()) - 0x11111111
    return {"qweight": words(nibbles(q)).t(), "qzeros": zeros, "scales": q.scale.t()}, values


def awq(weight):
    """Some matrices are symmetric, so that the experts' formats differ."""
    q, values = cast(weight.half(), "int4-g32-zp" if weight[0, 0] > 0 else "int4-g32")
    zero = torch.full_like(q.scale, 8) if q.zero is None else q.zero
    qweight, qzeros = (words(t.t().int(), [0, 2, 4, 6, 1, 3, 5, 7]) for t in (nibbles(q), zero))
    return {"qweight": qweight, "qzeros": qzeros, "scales": q.scale.t()}, values


def modelopt_fp8(weight):
    q, values = cast(weight, "fp8-tensor")
    return {"weight": q.codes, "weight_scale": q.scale.reshape(())}, values


def modelopt_nvfp4(weight):
    q, values = cast(weight, "nvfp4")
    return {"weight": q.codes, "weight_scale": q.scale, "weight_scale_2": q.scale_2[0, 0]}, values


def fp8_e8m0(weight):
    """A tiny matrix is one block."""
    scale = (weight.abs().max().float() / 448).log2().ceil().exp2()
    codes = (weight / scale).to(torch.float8_e4m3fn)
    stored = scale.to(torch.float8_e8m0fnu).view(1, 1)
    return {"weight": codes, "weight_scale_inv": stored}, codes.float() * scale


FP8_BLOCKS = {"quant_method": "fp8", "weight_block_size": [128, 128], "scale_fmt": "ue8m0"}
INT4 = {"bits": 4, "group_size": 32}


def rewritten(folder, tensors, scheme=None, within=None):
    """`within` is the part of the config that gets the scheme."""
    tensors = {name: each.cpu().contiguous().clone() for name, each in tensors.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (config[within] if within else config)["quantization_config"] = scheme
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def quantized_by(writer, model, *scheme):
    """The folder, and transformers' model of its values."""
    stored = load_file(saved(model) / "model.safetensors")
    plain = dict(stored)
    for name in list(stored):
        if (match := LAYER.fullmatch(name)) and "vision" not in name:
            # So that an expert's gate and up have very different scales.
            size = 4 if name.endswith(("up_proj.weight", "w3.weight")) else 1
            tensors, plain[name] = writer(stored.pop(name) * size)
            stored |= {f"{match[1]}.{part}": each for part, each in tensors.items()}
    reference = reopened(model, rewritten(saved(model), plain)).to(DEVICE)
    return rewritten(saved(model), stored, *scheme), reference


@needs("transformers")
class Quantized(ModelCase):
    def assert_opens(self, folder, reference, tolerance=0.03):
        """Both ways give the same model. With no tolerance, it is not run."""
        model = opened(folder)
        if tolerance:
            self.assert_near(logits(model), logits(reference), tolerance)
        filled = type(reference)(copy.deepcopy(reference.config)).to(DEVICE, reference.dtype)
        gemmill.load(folder, filled)
        self.assert_same_state(filled, model)
        return model

    def test_what_quantize_writes(self):
        stacked = {"save_original_format": False, "max_shard_size": "40KB"}
        for kind, options, saving in [
            *((each, "", {}) for each in ("mixtral", "qwen3-moe", "gemma3", "gpt-oss", "llama4")),
            ("deepseek-v3", "", stacked),
            ("gpt2", "--transpose", {}),
        ]:
            with self.subTest(kind):
                original = lively(kind)
                folder = Result(saved(original, **saving), f"--format int4-g32 {options}").folder
                model = self.assert_opens(folder, rounded(original, "int4-g32"))
                self.assert_converted(model, original)
        with self.assertRaisesRegex(ValueError, "Conv1D, so gemmill quantize needs --transpose"):
            opened(Result(saved(original)).folder)

    def test_a_parameter_of_no_layer_is_dequantized(self):
        """The last release cast these by default."""
        for kind, part in ("gpt-oss", "_proj_bias"), ("gemma3", "projection_weight"):
            with self.subTest(kind):
                original = lively(kind)
                options = f"--exclude * --include {part} --include q_proj.weight"
                folder = Result(saved(original), options).folder
                with self.assertWarnsRegex(UserWarning, f"are dequantized.*{part}"):
                    model = gemmill.from_pretrained(folder)
                found = {name: each for name, each in model.named_parameters() if part in name}
                self.assertTrue(found)
                for name, each in found.items():
                    expected = cast(original.get_parameter(name), "fp8-row")[1]
                    self.assert_near(each.cpu(), expected)

    def test_load_needs_no_tensor_that_transformers_never_saves(self):
        original = lively("marian")
        model = opened(saved(original), "fp8-row")
        folder = saved(model)
        self.assertFalse(any("positions" in name for name in gemmill.load(folder)))
        gemmill.load(folder, filled := lively("marian").to(DEVICE))
        self.assert_same_state(filled, model)

    def test_a_base_model_s_files_fill_a_model_with_a_head(self):
        original = lively("llama", tie_word_embeddings=True)
        folder = Result(saved(original.model), "--format int4-g32").folder
        model = opened(folder, architectures=["LlamaForCausalLM"])
        self.assert_near(logits(model), logits(rounded(original, "int4-g32")), 0.03)

    def test_experts_that_other_programs_store_one_by_one(self):
        for kind, writer, scheme, format in [
            ("mixtral", gptq, INT4 | {"quant_method": "gptq"}, "int4-g32-zp"),
            ("qwen3-moe", awq, INT4 | {"quant_method": "awq"}, "int4-g32-zp"),
            ("mixtral", modelopt_fp8, {"quant_algo": "FP8"}, "fp8-row"),
            ("qwen3-moe", modelopt_nvfp4, {"quant_algo": "NVFP4"}, "nvfp4"),
            ("qwen3-moe", fp8_e8m0, FP8_BLOCKS, "fp8-1x128"),
        ]:
            with self.subTest(writer.__name__):
                original = lively(kind)
                folder, reference = quantized_by(writer, original, scheme)
                model = self.assert_opens(folder, reference, 0.03 if format == "nvfp4" else None)
                self.assert_converted(model, original)
                ours, theirs = (each.model.layers[0].mlp.experts for each in (model, reference))
                self.assertEqual(ours.format, format)
                gate_up, down = (
                    gemmill.dequantize(each.quantized, torch.float32)
                    for each in (ours.gate_up, ours.down)
                )
                if format == "nvfp4":  # Up's scale for the tensor has moved to down.
                    product = down @ gate_up[:, 64:]
                    self.assert_near(product, theirs.down_proj @ theirs.gate_up_proj[:, 64:], 2**-7)
                    self.assert_near(gate_up[:, :64], theirs.gate_up_proj[:, :64])
                else:
                    self.assert_same_bits(gate_up.bfloat16(), theirs.gate_up_proj)
                    self.assert_same_bits(down.bfloat16(), theirs.down_proj)

    def test_the_scheme_may_be_under_text_config(self):
        folder, reference = quantized_by(fp8_e8m0, lively("gemma3"), FP8_BLOCKS, "text_config")
        model = self.assert_opens(folder, reference, None)
        ours, theirs = (each.model.language_model.layers[0].mlp for each in (model, reference))
        self.assertEqual(ours.up_proj.activations, "fp8-1x128")
        self.assert_same_bits(values_of(ours.up_proj.quantized).bfloat16(), theirs.up_proj.weight)

    def test_experts_that_other_programs_store_stacked(self):
        def gpt_oss(weight):
            q, values = cast(weight, "mxfp4")
            blocks = q.codes.unflatten(1, (-1, 16))
            return {"_blocks": blocks, "_scales": q.scale.view(torch.uint8)}, values

        def transposed_nvfp4(weight):
            parts, values = modelopt_nvfp4(weight)
            return {f"_{n}".removesuffix("_weight"): t.t() for n, t in parts.items()}, values

        def fp8(weight):
            q, values = cast(weight, "fp8-128x128")
            return {"": q.codes, "_scale_inv": q.scale}, values

        for kind, writer, scheme in [
            ("gpt-oss", gpt_oss, {"quant_method": "mxfp4"}),
            ("llama4", transposed_nvfp4, {"quant_algo": "NVFP4"}),
            ("qwen3-moe", fp8, FP8_BLOCKS),
        ]:
            with self.subTest(kind):
                reference = lively(kind)
                stored = {name: each.clone() for name, each in reference.state_dict().items()}
                for name in [each for each in stored if re.search(r"experts\.\w+_proj$", each)]:
                    del stored[name]
                    stack = reference.get_parameter(name)
                    stack = stack if kind == "qwen3-moe" else stack.mT
                    parts, values = zip(*map(writer, stack), strict=True)
                    stack.copy_(torch.stack(values))
                    stored |= {name + e: torch.stack([p[e].cpu() for p in parts]) for e in parts[0]}
                folder = rewritten(saved(reference), stored, scheme)
                model = self.assert_opens(
                    folder, reference.to(DEVICE), 0.1 if writer is fp8 else 0.03
                )
                self.assertIn(gemmill.Experts, map(type, model.modules()))

    def test_what_modelopt_itself_wrote(self):
        for title in "modelopt-fp8", "modelopt-nvfp4":
            model = opened(FOREIGN / title)
            for name, values in their_values(title).items():
                weight = model.get_submodule(name.removesuffix(".weight")).quantized
                self.assert_near(values_of(weight).cpu(), values, 2**-7)

    def test_what_the_last_release_wrote(self):
        for format in "fp8-row", "mxfp4", "nvfp4":
            model = opened(FOLDER / "folders" / format)
            self.assert_near(logits(model, RESULTS["tokens"]), RESULTS[f"folders/{format}"], 0.05)
        # Its save_pretrained stored such a state, with no scheme.
        for name in "tied-fp8-row", "untied-mxfp4":
            state = torch.load(FOLDER / f"states/{name}.pt", "cpu")
            model = opened(rewritten(saved(make_llama(name.startswith("tied"))), state))
            self.assert_near(logits(model, RESULTS["tokens"]), RESULTS[f"states/{name}"], 0.05)

    def test_a_format_that_its_tensors_do_not_tell_is_refused(self):
        q = gemmill.cast(torch.ones(4, 64, device=DEVICE), "mxfp6-e3m2")
        folder = rewritten(saved(tiny("llama")), {"a.weight": q.codes, "a.weight_scale": q.scale})
        with self.assertRaisesRegex(ValueError, "a.weight .* fit no scheme.* load_state_dict"):
            gemmill.load(folder)

    def test_what_would_be_misread_is_refused(self):
        folder, _ = quantized_by(gptq, lively("mixtral"), INT4 | {"quant_method": "gptq"})
        stored = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
        expert, scheme = (
            "model.layers.0.block_sparse_moe.experts.3",
            INT4 | {"quant_method": "gptq"},
        )
        for message, tensors, changes in [
            ("have 8 bits", stored, {"bits": 8}),
            ("w2.g_idx", stored | {f"{expert}.w2.g_idx": torch.arange(64) % 2}, {}),
            (
                "no quantized .*experts.3.w1",
                {n: t for n, t in stored.items() if expert not in n},
                {},
            ),
            (
                "lacks the model's .*o_proj.*other.qweight",
                {name.replace("o_proj", "other"): each for name, each in stored.items()},
                {},
            ),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                opened(rewritten(folder, tensors, scheme | changes))
