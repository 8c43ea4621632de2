"""Converting whole models, and the code in them that reads a layer's weight."""

import copy
import io
import warnings

import safetensors.torch
import torch
from common import BACKEND, DEVICE, Case, gemmill, needs, normal, values_of
from models import TOKENS, Result, logits, saved, tiny
from torch import nn
from torch.nn import functional


def converted_names(model):
    return {name for name, each in model.named_modules() if type(each) is gemmill.Linear}


def one_layer(*arguments, dtype=torch.bfloat16, **options):
    model = nn.ModuleDict({"child": nn.Linear(64, 48)}).to(DEVICE, dtype)
    return gemmill.convert(model, *arguments, **options).child


class Weight(Case):
    def test_it_has_the_values_in_the_model_s_dtype(self):
        x = normal(5, 64).float()
        for format, dtype in [
            ("fp8-row", torch.float32),
            ("mxfp4", torch.bfloat16),
            ("bf16", torch.half),
        ]:
            layer = one_layer(format, dtype=dtype)
            weight, expected = layer.weight, values_of(layer.quantized).to(dtype)
            self.assertEqual((weight.dtype, weight.shape, weight.device), (dtype, (48, 64), DEVICE))
            self.assert_same_bits(functional.linear(x, weight.float()), x @ expected.float().t())
            joined = torch.cat([weight.data, weight.t().t()[1:]])
            self.assertTrue(torch.equal(joined, torch.cat([expected, expected[1:]])))
            self.assertEqual(weight.tolist(), copy.deepcopy(weight).tolist())
            self.assertEqual(f"{weight[0, 0]:.3f}", f"{expected[0, 0]:.3f}")
            self.assertTrue(torch.equal(torch.from_dlpack(weight), expected))
            with torch.inference_mode():
                self.assert_same_bits(weight.chunk(2)[1] * 1, layer.weight[24:].clone())
            self.assertEqual(layer.double().weight.clone().dtype, torch.float64)

    def test_packed_weights_have_values_too(self):
        dense = normal(48, 64)
        dense[:, ::2] = 0
        for packed in (gemmill.sparsify(dense), gemmill.fold(gemmill.cast(dense, "mxfp8"))):
            self.assert_near(gemmill.Linear(packed).weight, dense, 0.04)

    def test_a_write_is_refused_by_the_layer_s_name(self):
        layer = one_layer("fp8-row")
        before = layer.weight.clone()

        def add():
            layer.weight.data += 1

        self.assert_refusals(
            (RuntimeError, "weight of child is quantized", attempt)
            for attempt in [
                add,
                lambda: nn.init.zeros_(layer.weight),
                lambda: layer.weight.t()[3].mul_(2),
                lambda: layer.weight.__setitem__(0, 1),
                lambda: setattr(layer.weight, "data", before),
                lambda: torch.neg(before, out=layer.weight),
                lambda: layer.weight.data_ptr(),
                lambda: layer.weight.untyped_storage(),
                lambda: safetensors.torch.save({"weight": layer.weight}),
            ]
        )
        self.assert_same_bits(layer.weight.clone(), before)

    def test_a_new_weight_is_cast(self):
        layer, weight = one_layer("mxfp4"), normal(48, 64)
        layer.weight = nn.Parameter(weight)
        self.assert_same_bits(layer.quantized.codes, gemmill.cast(weight, "mxfp4").codes)
        with self.assertRaisesRegex(ValueError, "^child: the new weight has the shape"):
            layer.weight = normal(4, 64)

    def test_torch_compile_reads_it(self):
        layer, x = one_layer("fp8-row"), normal(5, 64)

        def read(x):
            return functional.linear(x.to(layer.weight.dtype), layer.weight)

        self.assert_near(torch.compile(read, fullgraph=True, backend=BACKEND)(x), read(x))


class State(Case):
    def test_pytorch_s_tools_take_it(self):
        from torch.distributed.checkpoint import state_dict as distributed

        x = normal(5, 64)
        for how in ({"format": "nvfp4"}, {"format": "fp8-row", "sparse": True, "prune": True}):
            first, second = (nn.Sequential(one_layer(**how)) for _ in range(2))
            state, before = distributed.get_model_state_dict(first), second(x)
            self.assertEqual(state.keys(), dict(first.named_buffers()).keys())
            called = torch.func.functional_call(second, state, x, strict=True)
            self.assert_same_bits(called, first(x))
            self.assert_same_bits(second(x), before)
            distributed.set_model_state_dict(second, state)
            self.assert_same_bits(second(x), first(x))
            second.to("meta").load_state_dict(state, assign=True)
            self.assert_same_bits(second(x), first(x))
            self.assert_same_bits(second[0].weight_format, first[0].weight_format)


class Choice(Case):
    def make(self):
        names = ("up", "tied", "lm_head", "gate", "router")
        model = nn.ModuleDict({name: nn.Linear(64, 48) for name in names})
        model["table"] = nn.Embedding(48, 64)
        model.tied.weight = model.table.weight
        return model.to(DEVICE, torch.bfloat16)

    def test_heads_routers_and_tied_weights_are_left_unless_included(self):
        for options, wanted in [
            ({}, {"up"}),
            ({"include": ["lm_head", "t*"]}, {"up", "lm_head", "tied"}),
            ({"include": "*", "exclude": ["up", "tied"]}, {"lm_head", "gate", "router"}),
        ]:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                model = gemmill.convert(self.make(), "fp8-row", **options)
            self.assertEqual(converted_names(model), wanted)
        with self.assertRaisesRegex(ValueError, "^include has 'table'"):
            gemmill.convert(self.make(), "fp8-row", include=["table"])
        with self.assertWarnsRegex(UserWarning, "no layer was converted: tied, lm_head"):
            gemmill.convert(self.make(), "fp8-row", exclude=["up"])

    def test_a_name_alone_leaves_no_large_layer_unnoticed(self):
        block = {"gate": nn.Linear(64, 256), "output": nn.Linear(256, 64)}
        model = nn.ModuleDict({"embedding_model": nn.ModuleDict(block), "last": nn.Linear(64, 512)})
        model.get_output_embeddings = lambda: model.last
        with self.assertWarnsRegex(UserWarning, "^25% .* in embedding_model.gate, which"):
            gemmill.convert(model.to(DEVICE, torch.bfloat16), "fp8-row")
        self.assertEqual(converted_names(model), {"embedding_model.output"})

    def test_a_stored_head_is_converted_as_it_loads(self):
        source, x = gemmill.convert(self.make(), "fp8-row", include=["tied"]), normal(5, 64)
        file = io.BytesIO()
        torch.save(gemmill.convert(self.make(), "fp8-row"), file)
        self.assertNotIn(b"gemmill._", file.getvalue())
        file.seek(0)
        model = copy.deepcopy(torch.load(file, weights_only=False))
        model.load_state_dict(source.state_dict())
        self.assertEqual(converted_names(model), {"up", "tied"})
        self.assert_same_bits(model.tied(x), source.tied(x))
        self.assert_same_bits(model.table.weight, source.table.weight)
        other = gemmill.convert(self.make(), "mxfp8")
        with self.assertRaisesRegex(RuntimeError, "tied.weight was saved as .*fp8-row"):
            other.load_state_dict(source.state_dict())
        self.assertIs(other.tied.weight, other.table.weight)


@needs("transformers")
class Transformers(Case):
    def test_convert_takes_the_layers_that_quantize_does(self):
        for kind in ("llama", "bert", "t5"):
            model = tiny(kind).to(DEVICE)
            cast = {name.removesuffix(".weight") for name in Result(saved(model)).cast}
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                self.assertEqual(converted_names(gemmill.convert(model, "fp8-row")), cast)

    def test_both_leave_a_head(self):
        for kind, head in [
            ("roberta-classifier", "classifier.dense"),
            ("roberta-classifier", "classifier.out_proj"),
            ("bart-classifier", "classification_head.dense"),
            ("bart-classifier", "classification_head.out_proj"),
            ("modernbert", "decoder"),
        ]:
            model = tiny(kind).to(DEVICE)
            self.assertNotIn(f"{head}.weight", Result(saved(model)).cast)
            self.assertIs(type(gemmill.convert(model, "fp8-row").get_submodule(head)), nn.Linear)

    def test_a_second_conversion_says_that_it_is_one(self):
        model = gemmill.convert(tiny("llama").to(DEVICE), "fp8-row")
        with self.assertWarnsRegex(UserWarning, "no layer was converted: .*converted already"):
            gemmill.convert(model, "int4-g32")
        with self.assertRaisesRegex(ValueError, "converted already"):
            gemmill.convert(model.model, "int4-g32")

    def test_a_loaded_folder_equals_a_converted_model(self):
        for format in ("fp8-row", "mxfp4"):
            model, loaded = (tiny("llama").to(DEVICE) for _ in range(2))
            gemmill.load(Result(saved(model), f"--format {format}").folder, loaded)
            self.assert_same_bits(logits(loaded), logits(gemmill.convert(model, format)))

    def test_t5_generates(self):
        plain = tiny("t5").to(DEVICE)
        model = gemmill.convert(copy.deepcopy(plain), "fp8-row")
        self.assert_near(logits(model), logits(plain), 0.1)
        tokens = model.generate(TOKENS.to(DEVICE), min_new_tokens=3, max_new_tokens=3)
        self.assertEqual(tokens.shape, (1, 4))

    def test_weights_may_be_tied_again(self):
        for include in ([], ["lm_head"]):
            model = tiny("llama", tie_word_embeddings=True).to(DEVICE)
            before = logits(gemmill.convert(model, "fp8-row", include=include))
            model.tie_weights()
            self.assert_same_bits(logits(model), before)
