"""Fused MLPs and attention compute what their layers do, whatever is done to the model."""

import copy
import gc
import tempfile
import weakref
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import safetensors.torch
import torch
from common import BACKEND, DEVICE, Case, gemmill, needs, needs_gpu, normal, reloaded
from gemmill._torch.hf.fused import ATTENTION_CLASSES, Fused
from gemmill._torch.launch import Launch
from models import TOKENS, logits, quietly, tiny
from torch import nn

# A cast and a GEMM for each of attention's input and output; and the MLP's cast and two GEMMs.
FUSED_LAUNCHES = 7
NORMS = 2


def llama(format="fp8-row", dtype=torch.bfloat16, options=None, **changes):
    model = tiny("llama", dtype, **changes).to(DEVICE)
    for name, each in model.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(each, std=0.5)
    return gemmill.convert(model, format, **options or {})


@contextmanager
def unfused():
    with nn.modules.module.register_module_forward_pre_hook(lambda *_: None):
        yield


def launches(model):
    """Apart from those of its norms."""
    gemmill._contexts.derived.clear()  # A remembered call holds the method that is patched here.
    with mock.patch.object(Launch, "enqueue", autospec=True, side_effect=Launch.enqueue) as enqueue:
        logits(model)
    gemmill._contexts.derived.clear()
    return enqueue.call_count - NORMS


def bytes_held(model):
    storages = [each.untyped_storage() for each in model.buffers()]
    return sum({each.data_ptr(): each.nbytes() for each in storages}.values())


@needs("transformers")
class Fusing(Case):
    def assert_as_unfused(self, model, count=None):
        with unfused():
            expected = logits(model)
        self.assert_near(logits(model), expected, 0.05)
        if count is not None:
            self.assertEqual(launches(model), count)

    def test_formats_are_merged_or_else_share_a_cast(self):
        biased = {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu_pytorch_tanh"}
        for format, count, more in [
            ("fp8-row", FUSED_LAUNCHES, {}),
            ("fp8-row", FUSED_LAUNCHES, {"dtype": torch.float16, **biased}),
            ("fp8-128x128", FUSED_LAUNCHES, {"head_dim": 64, "intermediate_size": 128}),
            ("int4-g32-zp", 4, {}),
            ("mxfp4", 8, {"options": {"activations": "fp8-row"}}),
            ("fp8-tensor", 11, {}),
            ("nvfp4", 7, {}),
        ]:
            with self.subTest(format=format, **more):
                self.assert_as_unfused(llama(format, **more), count)

    def test_names_and_keys_stay_and_no_weight_is_held_twice(self):
        plain = tiny("llama").to(DEVICE)
        model, apart = copy.deepcopy(plain), copy.deepcopy(plain)
        with mock.patch("gemmill._torch.converting.fuse"):
            gemmill.convert(apart, "fp8-row")
        gemmill.convert(model, "fp8-row")
        self.assertEqual(repr(model), repr(apart))
        self.assertEqual([*model.state_dict()], [*apart.state_dict()])
        self.assertEqual(bytes_held(model), bytes_held(apart))
        for name, tensor in model.state_dict().items():
            self.assert_same_bits(tensor, apart.state_dict()[name])
            self.assertEqual(tensor.untyped_storage().nbytes(), tensor.nbytes)
        with tempfile.NamedTemporaryFile(dir=".") as file:
            safetensors.torch.save_model(model, file.name)

    def test_a_model_is_freed_as_soon_as_it_is_dropped(self):
        mlp = llama().model.layers[0].mlp
        gc.collect()
        codes = weakref.ref(mlp.up_proj.packed.codes.untyped_storage())
        self.assertIsNotNone(codes())
        del mlp
        self.assertIsNone(codes())

    def test_it_survives_copies_moves_and_loads(self):
        for format, count in ("fp8-row", FUSED_LAUNCHES), ("int4-g32-zp", 4):
            model = llama(format)
            expected, held = logits(model), bytes_held(model)
            loaded, assigned = llama(format), llama(format)
            address = loaded.model.layers[0].mlp.up_proj.packed.codes.data_ptr()
            loaded.to(DEVICE).load_state_dict(model.state_dict())
            self.assertEqual(loaded.model.layers[0].mlp.up_proj.packed.codes.data_ptr(), address)
            assigned.load_state_dict(copy.deepcopy(model.state_dict()), assign=True)
            emptied = copy.deepcopy(model).to("meta").to_empty(device=DEVICE)
            emptied.load_state_dict(model.state_dict())
            emptied.model.rotary_emb = model.model.rotary_emb
            moved = copy.deepcopy(model).cpu().to(DEVICE)
            opened = reloaded(model, weights_only=False)
            for index, each in enumerate([loaded, assigned, emptied, moved, opened]):
                with self.subTest(format=format, index=index):
                    self.assert_same_bits(logits(each), expected)
                    self.assertEqual((launches(each), bytes_held(each)), (count, held))

    def test_new_weights_count_however_they_come(self):
        model = llama()
        layer = model.model.layers[0]
        for each in layer.self_attn.v_proj, layer.mlp.up_proj:
            each.weight = normal(64, 64) / 4
            each.weight_scale.mul_(2)
        self.assert_as_unfused(model, FUSED_LAUNCHES)
        layer.mlp.up_proj.weight_scale.data = -layer.mlp.up_proj.weight_scale
        self.assert_as_unfused(model)
        other = llama()
        result = torch.func.functional_call(model, other.state_dict(), TOKENS.to(DEVICE))
        self.assert_near(result.logits, logits(other), 0.05)

    def test_a_parent_runs_unfused_if_a_child_is_hooked_wrapped_or_replaced(self):
        def hook(parent, name):
            parent.get_submodule(name).register_forward_hook(lambda _, __, result: -result)

        def wrap(parent, name):
            forward = parent.get_submodule(name).forward
            parent.get_submodule(name).forward = lambda x: -forward(x)

        def replace(parent, name):
            parent.set_submodule(name, nn.Sequential(parent.get_submodule(name), nn.Tanh()))

        original = llama()
        for change in hook, wrap, replace:
            for name in "self_attn.k_proj", "mlp.up_proj", "mlp.down_proj", "mlp.act_fn":
                with self.subTest(change=change.__name__, name=name):
                    model = copy.deepcopy(original)
                    change(model.model.layers[0], name)
                    self.assert_as_unfused(model, FUSED_LAUNCHES + (3 if "mlp" in name else 4))

    def test_an_input_that_needs_a_gradient_is_not_fused(self):
        mlp = llama().model.layers[0].mlp
        with mock.patch("gemmill._torch.hf.fused.gated_mlp") as fused:
            self.assertTrue(mlp(normal(12, 64).requires_grad_()).requires_grad)
        fused.assert_not_called()

    def test_a_bias_that_needs_a_gradient_gets_one(self):
        mlp = llama(mlp_bias=True).model.layers[0].mlp
        mlp.up_proj.bias.requires_grad_()
        self.assertTrue(mlp(normal(12, 64)).requires_grad)

    def test_unusual_parents_are_converted(self):
        model = tiny("llama").to(DEVICE)
        attention, mlp = model.model.layers[0].self_attn, model.model.layers[0].mlp
        attention.v_proj = attention.k_proj
        with mlp.act_fn.register_forward_hook(lambda *_: self.fail("a hook saw the probe")):
            gemmill.convert(model, "fp8-row")
        attention.k_proj.weight_scale.neg_()
        self.assert_as_unfused(model)
        fresh = type(mlp)(model.config).to(DEVICE, torch.bfloat16)
        self.assertEqual(fresh(normal(12, 64)).shape, (12, 64))

    def test_an_input_that_is_changed_in_place_is_cast_again(self):
        model = llama().model
        attention = model.layers[0].self_attn
        with torch.inference_mode():
            x = normal(1, 12, 64)
            positions = model.rotary_emb(x, torch.arange(12, device=DEVICE)[None])
            attention(x, positions, None)
            x.copy_(normal(1, 12, 64))
            self.assert_same_bits(attention.k_proj(x), attention.k_proj(x.clone()))
            results = [attention(each, positions, None)[0] for each in (x, x.clone())]
            self.assert_same_bits(*results)

    def test_only_the_plain_formula_of_an_mlp_is_fused(self):
        from transformers.models.llama.modeling_llama import LlamaMLP

        def clamped(self, x):
            return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x).clamp(-7, 7))

        with mock.patch.object(LlamaMLP, "forward", clamped):
            self.assertNotIsInstance(llama().model.layers[0].mlp, Fused)
        model = llama()
        with mock.patch.object(LlamaMLP, "forward", clamped):
            self.assert_as_unfused(model, FUSED_LAUNCHES + 3)
        self.assertNotIsInstance(llama(hidden_act="relu6").model.layers[0].mlp, Fused)

    def test_each_class_of_attention_is_one_of_transformers(self):
        import transformers

        files = Path(transformers.__file__).parent.glob("models/*/modeling_*.py")
        lines = (line for each in files for line in each.read_text().splitlines())
        classes = {line[6:].partition("(")[0] for line in lines if line.startswith("class ")}
        self.assertEqual(ATTENTION_CLASSES - classes, set())

    def test_an_exported_program_has_no_second_copy_of_the_weights(self):
        mlp, x = llama().model.layers[0].mlp, normal(12, 64)
        program = torch.export.export(mlp, (x,), strict=True)
        self.assertEqual(program.constants, {})
        self.assert_near(program.module()(x), mlp(x), 0.05)

    def test_it_is_fused_when_compiled(self):
        graphs = []

        def backend(graph, _):
            graphs.append(graph.graph)
            return graph

        model = llama()
        compiled = torch.compile(model, backend=backend, fullgraph=True)
        self.assert_near(logits(compiled), logits(model), 0.05)
        [graph] = graphs
        ours = [node for node in graph.nodes if str(node.target).startswith("gemmill.")]
        self.assertEqual(len(ours), FUSED_LAUNCHES)
        # CUDA graphs would copy, at each step, any weight that is not marked so.
        inputs = graph.find_nodes(op="placeholder")
        marks = [node.meta["tensor_dict"].get("_dynamo_static_input_type") for node in inputs]
        self.assertEqual(marks.count(None), 1)
        model.model.layers[0].mlp.up_proj.weight = normal(64, 64)
        self.assert_near(logits(compiled), logits(model), 0.05)


@needs("transformers")
class Generating(Case):
    def scores(self, model, **options):
        """The tokens are forced, since a rounding may change which one is the likeliest."""
        options |= {"output_logits": True, "return_dict_in_generate": True, "do_sample": False}
        forced = {"prefix_allowed_tokens_fn": lambda *_: [5], "max_new_tokens": 4}
        with quietly():
            return torch.cat(model.generate(TOKENS.to(DEVICE), **options, **forced).logits)

    def mixture(self):
        return gemmill.convert(tiny("qwen2-moe").to(DEVICE), "fp8-row")

    def test_under_torch_compile(self):
        model = self.mixture()
        expected = self.scores(model)
        static = {"cache_implementation": "static", "disable_compile": True}
        model.forward = torch.compile(model.forward, backend="aot_eager", fullgraph=True)
        self.assert_near(self.scores(model, **static), expected, 0.1)

    @needs_gpu
    def test_with_a_static_cache_in_cuda_graphs(self):
        from transformers import CompileConfig

        model = self.mixture()
        config = CompileConfig(fullgraph=True, backend=BACKEND)
        actual = self.scores(model, cache_implementation="static", compile_config=config)
        self.assert_near(actual, self.scores(model), 0.1)
