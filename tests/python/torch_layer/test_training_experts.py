"""TrainingExperts, against autograd through a loop over the experts in fp32."""

import weakref
from unittest import mock

import torch
from common import BACKEND, DEVICE, Case, gemmill, needs_gpu, normal, thorough
from gemmill._torch.training import expert_gemms
from test_experts import HIDDEN, TOP_K, WIDTH, E, expected, swiglu, weights
from torch.utils.checkpoint import checkpoint

TOKENS = 40  # With so many, the weights' transposed casts are saved.
IN_FP8 = 0.13


def routed(tokens=TOKENS, experts=E):
    shares, index = normal(tokens, experts).softmax(-1).topk(TOP_K)
    return normal(tokens, HIDDEN), index, shares, normal(tokens, HIDDEN)


def step(function, parameters, x, index, shares, dy):
    """The result, and the gradients of x, of the shares and of the parameters."""
    x, shares = x.detach().requires_grad_(), shares.detach().requires_grad_()
    y = function(x, index, shares)
    return y, *torch.autograd.grad(y, [x, shares, *parameters], dy.to(y.dtype))


def layer_step(layer, *given):
    return step(layer, layer.parameters(), *given)


class TrainingExperts(Case):
    def assert_trains(self, layer, given, first_expert=0, **keywords):
        exact = [each.detach().float().requires_grad_() for each in layer.parameters()]

        def loop(x, index, shares):
            is_here = (index >= first_expert) & (index < first_expert + E)
            inputs = x, index - first_expert, shares.where(is_here, 0)
            return expected(*exact[:2], *inputs, swiglu, exact[2:], **keywords)

        results = layer_step(layer, *given)
        pairs = zip(results, step(loop, exact, *given), strict=True)
        for place, (actual, wanted) in enumerate(pairs):
            with self.subTest(place=place):
                self.assert_near(actual, wanted, IN_FP8)
        return results

    def test_recipes(self):
        for recipe in "rowwise", "blockwise":
            with self.subTest(recipe):
                self.assert_trains(gemmill.TrainingExperts(*weights(), recipe), routed())

    def test_few_tokens_cast_the_weights_again_and_leave_experts_idle(self):
        layer, given = gemmill.TrainingExperts(*weights(), "rowwise"), routed(3, experts=E - 1)
        self.assertFalse(any(each[-1].any() for each in self.assert_trains(layer, given)[3:]))

    def test_a_share_of_zero_has_a_gradient(self):
        x, index, shares, dy = routed()
        shares[:, 0] = 0
        self.assert_trains(gemmill.TrainingExperts(*weights(), "rowwise"), (x, index, shares, dy))

    def test_each_gradient_is_the_same_when_it_is_the_only_one(self):
        layer = gemmill.TrainingExperts(*weights(), "blockwise")
        x, index, shares, dy = given = routed()
        _, *gradients = layer_step(layer, *given)
        leaves = x, shares, *layer.parameters()
        for only, wanted in zip(leaves, gradients, strict=True):
            for each in leaves:
                each.requires_grad_(each is only)
            self.assert_same_bits(*torch.autograd.grad(layer(x, index, shares), only, dy), wanted)

    def test_what_was_saved_is_freed_during_the_backward_pass_unless_it_is_retained(self):
        layer, (x, index, shares, dy) = gemmill.TrainingExperts(*weights(), "rowwise"), routed()
        saved, alive, multiply = [], [], expert_gemms.grouped_mm

        def pack(tensor):
            copy = tensor.detach()
            saved.append(weakref.ref(copy.untyped_storage()))
            return copy

        def counting(*arguments, **keywords):
            alive.append(sum(each() is not None for each in saved))
            return multiply(*arguments, **keywords)

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda copy: copy):
            y = layer(x.requires_grad_(), index, shares)
        with mock.patch.object(expert_gemms, "grouped_mm", counting):
            first = torch.autograd.grad(y, x, dy, retain_graph=True)
            self.assert_same_bits(*torch.autograd.grad(y, x, dy), *first)
        self.assertEqual(alive[:5], [alive[0]] * 5)
        self.assertTrue(alive[4] > alive[5] > alive[6] > alive[7], alive)

    def test_no_tokens(self):
        results = layer_step(gemmill.TrainingExperts(*weights(), "rowwise"), *routed(0))
        self.assertEqual(results[0].shape, (0, HIDDEN))
        self.assertFalse(any(each.any() for each in results))

    def test_biases_and_the_experts_of_other_gpus(self):
        """Their slots have no effect, even with a weight that is NaN."""
        biases = {"gate_up_bias": normal(E, 2 * WIDTH) / 4, "down_bias": normal(E, HIDDEN) / 4}
        x, index, shares, dy = routed(experts=E + 4)
        shares[index < 2] = float("nan")
        for keywords in biases, {}:
            layer = gemmill.TrainingExperts(*weights(), "rowwise", first_expert=2, **keywords)
            self.assert_trains(layer, (x, index, shares, dy), first_expert=2)

    @thorough
    def test_the_routers_weight_may_scale_the_input(self):
        layer = gemmill.TrainingExperts(*weights(), "rowwise", weight_input=True)
        self.assert_trains(layer, routed(), weight_input=True)

    @thorough
    def test_fp32_parameters_under_autocast(self):
        layer = gemmill.TrainingExperts(*weights(), "rowwise").float()
        x, *rest = routed(3)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            results = layer_step(layer, x.float(), *rest)
        for actual, wanted in zip(results, layer_step(layer.bfloat16(), x, *rest), strict=True):
            self.assert_near(actual, wanted)

    @thorough
    def test_it_repeats_its_bits_under_checkpointing(self):
        layer, given = gemmill.TrainingExperts(*weights(), "rowwise"), routed()

        def checkpointed(*inputs):
            return checkpoint(layer, *inputs, use_reentrant=False)

        again = step(checkpointed, layer.parameters(), *given)
        for pair in zip(again, layer_step(layer, *given), strict=True):
            self.assert_same_bits(*pair)

    def test_it_compiles_whole_for_any_token_count(self):
        layer = gemmill.TrainingExperts(*weights(), "rowwise")
        compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=BACKEND)
        for tokens, stance in (TOKENS, "default"), (TOKENS + 3, "fail_on_recompile"):
            given = routed(tokens)
            with torch.compiler.set_stance(stance):
                results = layer_step(compiled, *given)
        for pair in zip(results, layer_step(layer, *given), strict=True):
            self.assert_near(*pair, 0.06)  # Inductor rounds less often before a cast.

    def test_nan_stays_visible(self):
        layer = gemmill.TrainingExperts(*weights(), "rowwise")
        for spoiled in 0, 3:
            given = routed()
            given[spoiled][3, 5] = float("nan")
            y, *gradients = layer_step(layer, *given)
            self.assertEqual(y.isnan().any(1).sum().item(), int(spoiled == 0))
            self.assertTrue(all(each.isnan().any() for each in gradients))

    @needs_gpu
    def test_a_step_never_waits_for_the_gpu(self):
        layer, given = gemmill.TrainingExperts(*weights(), "rowwise"), routed()
        layer_step(layer, *given)
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        torch.cuda.set_sync_debug_mode("error")
        self.assertEqual(len(layer_step(layer, *given)), 5)

    def test_refusals(self):
        (gate_up, down), (x, index, shares, _) = weights(), routed()
        make = gemmill.TrainingExperts
        layer = make(gate_up, down, "rowwise")

        def twice():
            torch.autograd.grad(layer(x, index, shares).sum(), layer.down, create_graph=True)

        self.assert_refusals(
            [
                (NotImplementedError, "no second derivative", twice),
                (ValueError, "one of rowwise, blockwise", lambda: make(gate_up, down, "mxfp8")),
                (ValueError, "gate_up has the shape", lambda: make(down, down, "rowwise")),
                (ValueError, "swish", lambda: make(gate_up, down, "rowwise", activation="swish")),
                (ValueError, "down_bias", lambda: make(gate_up, down, "rowwise", down_bias=x)),
                (ValueError, "a row for each token", lambda: layer(x[1:], index, shares)),
                (TypeError, "top_k_index is", lambda: layer(x, shares, shares)),
            ]
        )
