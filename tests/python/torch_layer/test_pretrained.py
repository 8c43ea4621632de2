"""The options of from_pretrained, its memory, and what it refuses."""

import copy
import json
import pickle
import weakref
from pathlib import Path
from unittest import mock

import torch
from common import DEVICE, ON_GPU, gemmill, needs, needs_gpu
from models import TOKENS, Result, logits, quietly, saved
from pretrained import ModelCase, lively, matrices, opened, rounded
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode


def with_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


class PeakMemory(TorchDispatchMode):
    """The most bytes that the results of ops held at once. The CPU's allocator keeps no count."""

    def __init__(self):
        super().__init__()
        self.held, self.peak = {}, 0

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        results = op(*arguments, **keywords or {})
        is_new = not any(each.alias_info for each in op._schema.returns)
        for each in results if isinstance(results, list | tuple) else [results]:
            if is_new and isinstance(each, torch.Tensor) and each.device == DEVICE:
                storage = each.untyped_storage()
                self.held[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.held.pop, id(storage), None)
        self.peak = max(self.peak, sum(self.held.values()))
        return results


@needs("transformers")
class Models(ModelCase):
    def test_it_takes_the_options_of_convert(self):
        for kind, changes, options in [
            ("mixtral", {}, {"activations": "bf16", "exclude": ["*.q_proj", "*.experts"]}),
            ("llama", {"tie_word_embeddings": True}, {"include": ["lm_head"]}),
            ("llama", {}, {"sparse": True, "prune": True}),
        ]:
            with self.subTest(options):
                original = lively(kind, **changes)
                model = opened(saved(original), "fp8-row", **options)
                converted = gemmill.convert(original.to(DEVICE), "fp8-row", **options)
                self.assert_same_state(model, converted)

    def test_fp16_models(self):
        original = lively("qwen3-moe", torch.float16)
        model = opened(saved(original), "int4-g32")
        self.assertEqual(logits(model).dtype, torch.float16)
        self.assert_near(logits(model), logits(rounded(original, "int4-g32")), 0.005)
        model = opened(saved(lively("t5", torch.float16)), "fp8-row")
        wide = model.encoder.block[0].layer[1].DenseReluDense.wo  # transformers keeps it in fp32
        self.assertEqual(wide.weight.dtype, torch.float32)

    def test_other_options_reach_transformers_and_the_model_generates(self):
        original = lively("llama", torch.float32)
        original.generation_config.max_new_tokens = 2
        options = {"dtype": "bfloat16", "attn_implementation": "eager", "rms_norm_eps": 0.5}
        model = opened(saved(original), "fp8-row", device_map=DEVICE, **options)
        config = model.config
        found = model.dtype, config._attn_implementation, config.rms_norm_eps, model.training
        self.assertEqual(found, (torch.bfloat16, "eager", 0.5, False))
        with quietly():
            self.assertEqual(model.generate(TOKENS.to(DEVICE), eos_token_id=None).shape, (1, 14))

    def test_the_class_may_be_named_and_the_files_may_lie_in_a_subfolder(self):
        original = lively("gemma3")
        folder = Result(saved(original)).folder.absolute()
        text = original.model.language_model
        options = {"config": original.config, "architectures": ["Gemma3TextModel"]}
        model = opened(saved(text), "fp8-row", **options)
        self.assert_same_state(model, gemmill.convert(copy.deepcopy(text).to(DEVICE), "fp8-row"))
        whole = opened(folder.parent, subfolder=folder.name)
        self.assertIs(type(whole), type(original))
        self.assert_converted(whole, original)

    def test_peak_memory_is_the_quantized_model_and_one_layer(self):
        # From fp16 to bf16, so that on the CPU too each weight is a copy of the file's.
        original = lively("qwen3-moe", torch.float16, num_hidden_layers=12)
        layer = sum(each.nbytes for each in original.model.layers[0].parameters())
        folder = saved(original)
        for arguments in (folder, "fp8-row"), (Result(folder).folder,):
            with PeakMemory() as memory:
                model = opened(*arguments, dtype=torch.bfloat16)
            size = sum(each.nbytes for each in model.state_dict().values())
            self.assertLess(size, 7.5 * layer)
            self.assertGreater(memory.peak, size / 2)
            self.assertLess(memory.peak, size + 2 * layer)  # Joining experts copies the layer.

    @needs_gpu
    def test_the_allocator_agrees_on_the_peak(self):
        original = lively("qwen3-moe", num_hidden_layers=24, num_experts=64)
        layer = sum(each.nbytes for each in original.model.layers[0].parameters())
        folder, before = saved(original), torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        size = sum(each.nbytes for each in opened(folder, "fp8-row").state_dict().values())
        self.assertLess(torch.cuda.max_memory_allocated() - before, size + 3 * layer)

    @needs("accelerate")
    def test_a_device_map_over_two_devices(self):
        """With one GPU, or none, two names for it still make accelerate hook the modules."""
        second = "cuda:1" if ON_GPU and torch.cuda.device_count() > 1 else f"{DEVICE.type}:0"
        original = lively("llama4")
        folder, layer = saved(original), "model.layers.0"
        first = ["model.embed_tokens", "model.rotary_emb", f"{layer}.feed_forward"]
        first += [f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"]
        rest = ["model.norm", "lm_head", *(f"{layer}.self_attn.{each}_proj" for each in "qkvo")]
        places = dict.fromkeys(first, DEVICE) | dict.fromkeys(rest, second)
        for arguments in (folder, "fp8-row"), (Result(folder).folder,):
            model = opened(*arguments, device_map=places)
            self.assert_converted(model, original)
            self.assert_near(logits(model), logits(opened(*arguments)), 2**-6)
            hooked = {name for name, each in model.named_modules() if hasattr(each, "_hf_hook")}
            self.assertLessEqual(places.keys(), hooked)
            self.assertNotIn(f"{layer}.feed_forward.shared_expert.up_proj", hooked)

    @needs_gpu
    @needs("accelerate")
    def test_an_automatic_device_map_counts_the_quantized_size(self):
        original = lively("llama", num_hidden_layers=24)
        folder, size = saved(original), sum(each.nbytes for each in original.parameters())
        options = {"device_map": "auto", "max_memory": {0: size * 3 // 4, "cpu": size}}
        self.assert_converted(opened(folder, "fp8-row", **options), original)
        with self.assertRaisesRegex(ValueError, "no offloading"):
            opened(folder, "bf16", **options)

    def test_weights_that_transformers_splits_as_it_loads(self):
        import transformers

        config = transformers.NomicBertConfig(
            vocab_size=96,
            hidden_size=64,
            intermediate_size=64,
            num_hidden_layers=1,
            num_attention_heads=2,
        )
        original = transformers.NomicBertForMaskedLM(config).bfloat16().eval()
        folder = saved(original)
        self.assertTrue(any("Wqkv" in name for name in load_file(folder / "model.safetensors")))
        converted = gemmill.convert(copy.deepcopy(original).to(DEVICE), "fp8-row")
        self.assert_same_state(opened(folder, "fp8-row"), converted)
        with self.assertWarnsRegex(UserWarning, r"\d+% .* are dequantized.*Wqkv"):
            model = gemmill.from_pretrained(Result(folder).folder, activations="bf16")
        name = next(name for name, _ in matrices(original) if name.endswith("k_proj"))
        self.assert_near(*(each.get_submodule(name).weight for each in (model, converted)))

    def test_a_layer_out_of_reach_stays_and_a_warning_gives_its_share(self):
        original = lively("mixtral", hidden_act="tanh")
        with self.assertWarnsRegex(UserWarning, "63% of the model's weights .* MixtralExperts"):
            model = gemmill.from_pretrained(saved(original), "fp8-row")
        stacks = (each.model.layers[0].mlp.experts.gate_up_proj for each in (model, original))
        self.assert_same_bits(*stacks)
        with self.assertWarnsRegex(UserWarning, "63% of the model's weights are dequantized"):
            model = gemmill.from_pretrained(Result(saved(original), "--format int4-g32").folder)
        self.assert_near(logits(model), logits(rounded(original, "int4-g32")), 0.03)


@needs("transformers")
class BadInput(ModelCase):
    def test_what_cannot_be_served_is_refused_before_any_weight_is_read(self):
        folder = saved(lively("llama"))
        (folder / "model.safetensors").unlink()
        offloaded = {"model": DEVICE, "lm_head": "cpu"}
        for message, arguments, options in [
            ("format is 'fp7'", ["fp7"], {}),
            ("only with a format", [], {"exclude": ["*"]}),
            ("lm_head on 'cpu', .* no offloading", ["bf16"], {"device_map": offloaded}),
            ("the model on 'disk'", ["bf16"], {"device_map": {"": "disk"}}),
            ("does not take tp_plan", ["bf16"], {"tp_plan": "auto"}),
            ("no model of the class 'pipeline'", ["bf16"], {"architectures": ["pipeline"]}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                opened(folder, *arguments, **options)
        with self.assertRaisesRegex(ValueError, "no architectures; name a class"):
            opened(with_config(folder, architectures=None), "bf16")
        for message, scheme, arguments in [
            ("quant_method 'bitsandbytes'", {"quant_method": "bitsandbytes"}, []),
            ("quantized already; load it with no format", {"quant_method": "fp8"}, ["mxfp4"]),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                opened(with_config(folder, quantization_config=scheme), *arguments)

    def test_what_does_not_fit_is_named(self):
        folder = saved(lively("llama"))
        unmarked = with_config(Result(folder).folder, quantization_config=None)
        self.assert_refusals(
            (ValueError, message, lambda given=given: opened(*given[:-1], **given[-1]))
            for message, *given in [
                ("no quantized weights; pass a format", folder, {}),
                ("is quantized; load it with no format", unmarked, "mxfp4", {}),
                (
                    r"_proj.weight has the shape \(64, 64\)",
                    folder,
                    "fp8-row",
                    {"intermediate_size": 32},
                ),
                (r"embed_tokens.weight has the shape", unmarked, {"vocab_size": 32}),
                ("down_proj: .*nonzeros", folder, "fp8-row", {"sparse": True}),
                ("exclude has 'nothing'", folder, "fp8-row", {"exclude": ["nothing"]}),
            ]
        )
        tensors = load_file(unmarked / "model.safetensors")
        del tensors["model.layers.0.mlp.up_proj.weight_scale"]
        save_file(
            {name: each.clone() for name, each in tensors.items()}, unmarked / "model.safetensors"
        )
        with self.assertRaisesRegex(ValueError, "up_proj.weight is quantized, but has no scale"):
            opened(unmarked)

    def test_loading_stops_at_the_first_layer_that_is_refused(self):
        original = lively("llama", num_hidden_layers=2)
        del original.model.layers[1].mlp.up_proj  # At the end, transformers would report this.
        with (
            self.assertNoLogs("transformers", "WARNING"),
            self.assertRaisesRegex(ValueError, "layers.0.mlp.down_proj: .*nonzeros"),
        ):
            opened(saved(original), "fp8-row", sparse=True)

    def test_a_checkpoint_s_code_runs_only_if_it_is_allowed(self):
        from transformers import dynamic_module_utils

        folder, sign = saved(lively("llama")), Path("it-ran").absolute()
        (folder / "own.py").write_text(
            "from transformers import LlamaForCausalLM\n"
            f"open({str(sign)!r}, 'w').close()\n"
            "class Own(LlamaForCausalLM): pass\n"
        )
        with_config(folder, auto_map={"AutoModelForCausalLM": "own.Own"}, architectures=["Own"])
        with self.assertRaisesRegex(ValueError, "'Own'; .* trust_remote_code=True"):
            opened(folder, "fp8-row")
        opened(folder, "fp8-row", architectures=["LlamaForCausalLM"])
        self.assertFalse(sign.exists())
        with mock.patch.object(
            dynamic_module_utils, "HF_MODULES_CACHE", str(sign.with_name("code"))
        ):
            model = opened(folder, "fp8-row", trust_remote_code=True)
        self.assertEqual((type(model).__name__, sign.exists()), ("Own", True))

    def test_a_pickle_may_hold_only_tensors(self):
        original = lively("llama")
        folder = saved(original)
        (folder / "model.safetensors").unlink()
        torch.save(original.state_dict(), folder / "pytorch_model.bin")
        self.assert_converted(opened(folder, "fp8-row"), original)
        torch.save(original.state_dict() | {"path": Path()}, folder / "pytorch_model.bin")
        with self.assertRaisesRegex(pickle.UnpicklingError, "Weights only"):
            opened(folder, "fp8-row")
