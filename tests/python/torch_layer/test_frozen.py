"""Gradients through quantized layers, and LoRA on them."""

import copy
import tempfile
import weakref

import torch
from common import BACKEND, DEVICE, IS_THOROUGH, Case, gemmill, needs, normal, reloaded, thorough
from models import TOKENS, logits, quietly, saved, tiny
from test_experts import E, expected, gpt_oss, routed, values, weights
from torch import nn


def gradients(function, dy, *inputs):
    inputs = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
    y = function(*inputs)
    return torch.autograd.grad(y, [each for each in inputs if each.requires_grad], dy.to(y.dtype))


class FrozenLinear(Case):
    def layer(self, format, **options):
        model = nn.Sequential(nn.Linear(64, 48, device=DEVICE, dtype=torch.bfloat16))
        return gemmill.convert(model, format, **options)[0]

    def test_each_way_of_holding_weights(self):
        x, dy = normal(2, 3, 64), normal(2, 3, 48)
        ways = [
            ("fp8-row", {}),
            ("int4-g32-zp", {}),
            ("fp8-row", {"sparse": True, "prune": True}),
        ]
        if IS_THOROUGH:
            ways += ("bf16", {}), ("mxfp4", {"activations": "fp8-row"}), ("mxfp8", {"mx": "folded"})
        for format, options in ways:
            with self.subTest(format=format, **options):
                layer = self.layer(format, **options)
                self.assert_same_bits(layer(x.clone().requires_grad_()).detach(), layer(x))
                self.assert_near(*gradients(layer, dy, x), dy.float() @ layer.weight.float())

    def test_a_bias_trains_and_the_result_may_be_changed_in_place(self):
        layer = self.layer("fp8-row")
        layer.bias = nn.Parameter(layer.bias)
        layer(normal(5, 64)).mul_(2).sum().backward()
        self.assertEqual(layer.bias.grad.tolist(), [10] * 48)

    @needs("transformers")
    def test_transformers_does_not_initialize_it_as_an_nn_linear(self):
        model = gemmill.convert(tiny("bert").to(DEVICE), "bf16")
        before = copy.deepcopy(model.state_dict())
        model.init_weights()
        torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)

    def test_a_second_derivative_raises(self):
        x = normal(5, 64).requires_grad_()
        with self.assertRaisesRegex(NotImplementedError, "no second derivative"):
            torch.autograd.grad(self.layer("fp8-row")(x).sum(), x, create_graph=True)


class FrozenExperts(Case):
    def assert_gradients(self, layer, stacks, given, forward=None, first=0, **how):
        x, index, shares = given
        dy = normal(*x.shape)
        wanted = gradients(
            lambda x, shares: expected(*stacks, x, index - first, shares, **how), dy, x, shares
        )
        for ours, theirs in zip(
            gradients(layer if forward is None else forward, dy, *given), wanted, strict=True
        ):
            self.assert_near(ours, theirs, 2**-6)

    def test_eagerly_and_compiled(self):
        layer = gemmill.Experts(*weights(), "int4-g32-zp")
        with torch.autograd.graph.save_on_cpu():
            self.assert_gradients(layer, values(layer), routed())
        compiled = torch.compile(layer, fullgraph=True, backend=BACKEND)
        self.assert_gradients(layer, values(layer), routed(), compiled)

    def test_biases_a_clamp_and_the_picks_of_other_gpus(self):
        stacks = weights()
        biases = [normal(E, each.shape[1]) for each in stacks]
        layer = gemmill.Experts(
            *stacks,
            gate_up_bias=biases[0],
            down_bias=biases[1],
            activation="swiglu-clamped",
            swiglu_limit=1,
            swiglu_alpha=1.702,
            swiglu_beta=1,
            interleaved=True,
            first_expert=2,
        )
        self.assert_gradients(layer, stacks, routed(8), first=2, function=gpt_oss, biases=biases)

    @thorough
    def test_the_router_scales_the_input(self):
        layer = gemmill.Experts(*(stacks := weights()), weight_input=True)
        self.assert_gradients(layer, stacks, routed(), weight_input=True)


@needs("peft")
class Lora(Case):
    def adapter_gradients(self, model, targets):
        import peft

        torch.manual_seed(1)
        config = peft.LoraConfig(r=4, target_modules=targets, init_lora_weights=False)
        model, tokens = peft.get_peft_model(model, config), TOKENS.to(DEVICE)
        model(tokens, labels=tokens).loss.backward()
        return {name: each.grad for name, each in model.named_parameters() if each.requires_grad}

    def assert_as_dequantized(self, model, plain, targets):
        """`plain` gets the weights of `model`, so only the rounding of activations differs."""
        for name, layer in model.named_modules():
            if type(layer) is gemmill.Linear:
                plain.get_submodule(name).weight.data.copy_(layer.weight)
            elif type(layer) is gemmill.Experts:
                theirs = plain.get_submodule(name)
                theirs.gate_up_proj.data, theirs.down_proj.data = (
                    each.bfloat16() for each in values(layer)
                )
        ours, theirs = (self.adapter_gradients(each, targets) for each in (model, plain))
        self.assertEqual(ours.keys(), theirs.keys())
        self.assertTrue(ours)
        for name in ours:
            self.assert_near(ours[name], theirs[name], 0.05)

    def test_gate_proj_of_a_model_from_pretrained(self):
        plain = tiny("llama", num_hidden_layers=2)
        with tempfile.TemporaryDirectory(dir=".") as folder, quietly():
            plain.save_pretrained(folder)
            model = gemmill.from_pretrained(folder, "int4-g32-zp")
        self.assertIs(type(model.model.layers[0].mlp.gate_proj), gemmill.Linear)
        self.assert_as_dequantized(model, plain.to(DEVICE), ["gate_proj"])

    def test_an_adapter_before_fused_layers_and_experts(self):
        """One of its layers has a plain MLP."""
        plain = tiny("qwen3-moe", num_hidden_layers=2, mlp_only_layers=[0]).to(DEVICE)
        model = gemmill.convert(copy.deepcopy(plain), "int4-g32-zp")
        self.assert_as_dequantized(model, plain, r".*\.0\.self_attn\.q_proj")

    def test_a_classifier_s_whole_head_trains_and_fits_the_original(self):
        import peft
        import transformers

        for kind, target in ("roberta-classifier", "query"), ("distilbert", "q_lin"):
            with self.subTest(kind):
                auto = transformers.AutoModelForSequenceClassification
                plain = auto.from_config(tiny(kind).config).to(DEVICE, torch.bfloat16)
                model = gemmill.convert(copy.deepcopy(plain), "int4-g32")
                config = peft.LoraConfig(task_type="SEQ_CLS", target_modules=[target])
                adapted = (peft.get_peft_model(each, copy.copy(config)) for each in (model, plain))
                ours, theirs = (
                    {name: p.shape for name, p in each.named_parameters() if p.requires_grad}
                    for each in adapted
                )
                self.assertEqual(ours, theirs)

    def test_adapters_on_experts_are_never_dropped(self):
        import peft

        plain = tiny("qwen3-moe").to(DEVICE)
        config = peft.LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False)
        adapted = peft.get_peft_model(copy.deepcopy(plain), config)
        expected, folder = logits(adapted), saved(adapted)
        with self.assertWarnsRegex(UserWarning, "experts.*merge the adapters first"):
            gemmill.convert(adapted, "int8-row")
        self.assert_near(logits(adapted), expected, 0.1)

        model = gemmill.convert(copy.deepcopy(plain), "int8-row")
        with self.assertRaisesRegex(ValueError, "adapter for .*experts, but"), quietly():
            peft.PeftModel.from_pretrained(model, folder)
        model = gemmill.convert(copy.deepcopy(plain), "int8-row")
        unadapted = logits(model)
        for each in copy.deepcopy(model), reloaded(model, weights_only=False), model:
            self.assertFalse(any("lora_" in name for name in model.state_dict()))
            with self.assertRaisesRegex(ValueError, "adapter for .*experts, but"), quietly():
                each.load_adapter(folder)
            self.assertTrue(torch.equal(logits(each), unadapted))
        model = gemmill.convert(plain, "int8-row", exclude=["*.experts"])
        self.assert_near(logits(peft.PeftModel.from_pretrained(model, folder)), expected, 0.1)

    def test_nor_is_one_that_has_a_key_for_each_expert(self):
        import peft

        plain = tiny("mixtral").to(DEVICE)
        _, hidden, width = plain.model.layers[0].mlp.experts.down_proj.shape
        prefix = "base_model.model.model.layers.0.block_sparse_moe.experts"
        state = {
            f"{prefix}.{expert}.w2.lora_{half}.weight": torch.ones(shape)
            for expert in range(4)
            for half, shape in (("A", (4, width)), ("B", (hidden, 4)))
        }
        config = peft.LoraConfig(r=4, target_modules=["v_proj", "w2"])
        model = gemmill.convert(plain, "int8-row")
        with self.assertRaisesRegex(ValueError, "adapter for .*experts, but"), quietly():
            model.load_adapter(peft_config=config, adapter_state_dict=state)

    def test_load_adapter_takes_one_that_leaves_the_experts(self):
        import peft

        plain = tiny("qwen3-moe").to(DEVICE)
        config = peft.LoraConfig(r=4, target_modules=["v_proj"], init_lora_weights=False)
        adapted = peft.get_peft_model(copy.deepcopy(plain), config)
        model = gemmill.convert(plain, "int8-row")
        model.load_adapter(saved(adapted), "named")
        self.assertEqual(model.active_adapters(), ["named"])
        self.assert_near(logits(model), logits(adapted), 0.1)

    def test_a_model_with_experts_is_freed_when_it_is_dropped(self):
        model = gemmill.convert(tiny("qwen3-moe").to(DEVICE), "int8-row")
        watched = weakref.ref(model)
        del model
        self.assertIsNone(watched())

    def test_a_quantized_module_to_save_is_refused(self):
        import peft

        plain = tiny("qwen3-moe").to(DEVICE)
        for name in "o_proj", "mlp", "experts":
            config = peft.LoraConfig(target_modules=["v_proj"], modules_to_save=[name])
            model = gemmill.convert(copy.deepcopy(plain), "int8-row")
            with self.subTest(name), self.assertRaisesRegex(ValueError, f"save covers .*{name}"):
                peft.get_peft_model(model, config)

        config = peft.LoraConfig(target_modules=["v_proj"], modules_to_save=["o_proj"])
        model = gemmill.convert(copy.deepcopy(plain), "int8-row", exclude=["*.o_proj"])
        trained = peft.get_peft_model(model, config).named_parameters()
        self.assertTrue(any("o_proj" in name and p.requires_grad for name, p in trained))
        adapted = peft.get_peft_model(plain, config)
        expected = logits(adapted)
        self.assert_near(logits(gemmill.convert(adapted, "int8-row")), expected, 0.1)
