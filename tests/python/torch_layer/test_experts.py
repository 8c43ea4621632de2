"""gemmill.Experts, against a loop over the experts in PyTorch."""

import contextlib
import copy
import io
import os
import runpy
from pathlib import Path

import torch
from common import BACKEND, DEVICE, Case, gemmill, needs_gpu, normal, reloaded, without_the_ops
from safetensors.torch import load_file, save_file
from test_grouped import stacked_values
from torch.nn import functional

E, HIDDEN, WIDTH, TOKENS, TOP_K = 4, 64, 32, 6, 2
IN_16_BITS, IN_FP8 = 2**-6, 0.06


def weights():
    return normal(E, 2 * WIDTH, HIDDEN) / 8, normal(E, HIDDEN, WIDTH) / 4


def routed(experts=E):
    """With the dtypes that transformers gives."""
    shares, index = normal(TOKENS, experts).softmax(-1).topk(TOP_K)
    return normal(TOKENS, HIDDEN), index, shares


def swiglu(both):
    gate, up = both.chunk(2, -1)
    return functional.silu(gate) * up


def gpt_oss(both):
    gate, up = both[..., ::2].clamp(max=1), both[..., 1::2].clamp(-1, 1)
    return (up + 1) * gate * torch.sigmoid(1.702 * gate)


def expected(gate_up, down, x, index, shares, function=swiglu, biases=None, weight_input=False):
    y, biases = torch.zeros_like(x).float(), biases or torch.zeros(2, E)
    for expert in range(E):
        share = (shares.float() * (index == expert)).sum(-1, keepdim=True)
        before, after = (share, share != 0) if weight_input else (1, share)
        inner = function(x.float() * before @ gate_up[expert].float().t() + biases[0][expert])
        y += (inner @ down[expert].float().t() + biases[1][expert]) * after
    return y


def values(layer):
    return [stacked_values(each.quantized) for each in (layer.gate_up, layer.down)]


class Experts(Case):
    def test_formats(self):
        for format, activations, used in [
            ("fp8-128x128", None, "fp8-1x128"),
            ("int4-g32-zp", None, "bf16"),
            ("mxfp4", "fp8-row", "fp8-row"),
        ]:
            with self.subTest(format):
                layer, given = gemmill.Experts(*weights(), format, activations), routed()
                self.assertEqual((layer.format, layer.activations), (format, used))
                self.assertEqual(bool(layer.down.packed.packed_for), "4" in format)
                tolerance = IN_FP8 if "fp8" in used else IN_16_BITS
                self.assert_near(y := layer(*given), expected(*values(layer), *given), tolerance)
                with without_the_ops():
                    self.assert_same_bits(layer(*given), y)

    def test_default_activations_are_ones_that_the_layer_takes(self):
        stacks = [each.to("meta") for each in weights()]
        for format, used in ("fp16", "fp16"), ("fp8-tensor", "fp8-row"), ("int8-row", "bf16"):
            self.assertEqual(gemmill.Experts(*stacks, format).activations, used)

    def test_gpt_oss(self):
        biases, given = (normal(E, 2 * WIDTH), normal(E, HIDDEN)), routed()
        keywords = {"gate_up_bias": biases[0], "down_bias": biases[1], "interleaved": True}
        keywords |= {"swiglu_limit": 1, "swiglu_alpha": 1.702, "swiglu_beta": 1}
        # The rows of the first are reordered, and those of the second cannot be.
        for format in "mxfp4", "fp8-128x128":
            stacks = [gemmill.cast(each, format, stacked=True) for each in weights()]
            layer = gemmill.Experts(*stacks, None, "bf16", activation="swiglu-clamped", **keywords)
            wanted = expected(*map(stacked_values, stacks), *given, gpt_oss, biases)
            self.assert_near(layer(*given), wanted, IN_16_BITS)

    def test_weighted_inputs_and_another_rank_s_experts(self):
        (gate_up, down), (x, index, shares) = weights(), routed(3 * E)
        index[0, 0], index[1, 1] = -1, E + 1
        layer = gemmill.Experts(gate_up, down, weight_input=True, first_expert=E)
        wanted = expected(gate_up, down, x, index - E, shares, weight_input=True)
        self.assert_near(layer(x, index, shares), wanted, IN_16_BITS)

    def test_an_activation_with_no_gate_and_a_single_bias(self):
        (up, down), given, bias = weights(), routed(), normal(E, HIDDEN)
        layer = gemmill.Experts(up[:, :WIDTH], down, activation="relu", down_bias=bias)
        wanted = expected(up[:, :WIDTH], down, *given, torch.relu, ([0] * E, bias))
        self.assert_near(layer(*given), wanted, IN_16_BITS)

    def test_leading_dimensions_views_and_no_tokens(self):
        layer, (x, index, shares) = gemmill.Experts(*weights()), routed()
        y, batches = layer(x, index, shares), [t.view(2, 3, -1) for t in (x, index, shares)]
        self.assertEqual(layer(*batches).tolist(), y.view(2, 3, -1).tolist())
        self.assert_same_bits(layer(batches[0], index.t().contiguous().t(), shares), y)
        self.assert_same_bits(layer(functional.pad(x, (1, 0))[:, 1:], index, shares), y)
        self.assert_same_bits(layer(x.float(), index, shares), y.float())
        self.assertEqual(layer(x[:0], index[:0], shares[:0]).shape, (0, HIDDEN))

    def test_copies_lose_nothing(self):
        (gate_up, down), given = weights(), routed()
        layer, filled = (gemmill.Experts(*w, "int4-g32-zp") for w in ((gate_up, down), weights()))
        save_file(layer.state_dict(), "experts.safetensors")
        state = load_file("experts.safetensors", str(DEVICE))
        cast = gemmill.cast(down, "int4-g32-zp", stacked=True)
        self.assert_same_bits(state["down.weight"], cast.codes)
        filled.load_state_dict(state)
        assigned = gemmill.Experts(gate_up.to("meta"), down.to("meta"), "int4-g32-zp")
        assigned.load_state_dict(state, assign=True)
        opened = gemmill.load("experts.safetensors", device=DEVICE)
        saved = reloaded(layer, weights_only=False)
        saved.load_state_dict(state)
        for each in (
            filled,
            assigned,
            saved,
            gemmill.Experts(opened["gate_up.weight"], opened["down.weight"]),
            copy.deepcopy(layer).half().cpu().to(DEVICE, torch.bfloat16),
            torch.compile(layer, fullgraph=True, backend=BACKEND),
        ):
            self.assertTrue(each.gate_up.packed.packed_for)
            self.assert_same_bits(each(*given), layer(*given))

    def test_both_weights_fall_back_from_fp8_together(self):
        (gate_up, down), given = weights(), routed()
        suited = gemmill.Experts(gate_up, down, "mxfp4", "fp8-row")
        gate_up[2, 3, :32] *= 2**-20
        warned = UserWarning, "^the weight of mlp.gate_up takes bf16.*of group 2"
        with self.assertWarnsRegex(*warned):
            layer = gemmill.Experts(gate_up, down, "mxfp4", "fp8-row", name="mlp")
        address = layer.down.packed.codes.data_ptr()
        with self.assertWarnsRegex(*warned):
            layer.load_state_dict(layer.state_dict())
            saved = reloaded(layer, weights_only=False)
        self.assertEqual(layer.down.packed.codes.data_ptr(), address)
        for each in layer, saved:
            self.assertEqual(each.activations, "bf16")
            self.assert_near(each(*given), expected(*values(layer), *given), IN_16_BITS)
        layer.load_state_dict(suited.state_dict())
        self.assert_same_bits(layer(*given), suited(*given))

    def test_bad_input_names_the_argument(self):
        (gate_up, down), (x, index, shares), make = weights(), routed(), gemmill.Experts
        layer, q = make(gate_up, down), gemmill.cast(down, stacked=True)
        self.assert_refusals(
            [
                (ValueError, r"must have \(4, 64, 64\)", lambda: make(gate_up[:, :WIDTH], down)),
                (ValueError, "gate_up has 2 dimensions", lambda: make(x, down, "fp8-row")),
                (ValueError, "gate_up is bf16, but down is fp8-row", lambda: make(gate_up, q)),
                (ValueError, "down is fp8-row already", lambda: make(gate_up, q, "bf16")),
                (ValueError, "activation='gelu'", lambda: make(gate_up, down, "bf16", "gelu")),
                (ValueError, "a function", lambda: make(gate_up, down, activation="fp8-row")),
                (ValueError, "down_bias has the shape", lambda: make(gate_up, down, down_bias=x)),
                (ValueError, "input has the shape", lambda: layer(x[:, :8], index, shares)),
                (ValueError, "a row for each token", lambda: layer(x[:3], index, shares)),
                (ValueError, "top_k_weights has", lambda: layer(x, index, shares[:, :1])),
                (TypeError, "top_k_index is torch.bfloat16", lambda: layer(x, shares, index)),
            ]
        )

    def test_the_example(self):
        example = Path(os.environ["SOURCE_DIR"]) / "examples/experts.py"
        if not example.exists():
            self.skipTest("no examples")
        with contextlib.redirect_stdout(output := io.StringIO()):
            runpy.run_path(str(example))["main"]("fp8-row", E, TOP_K, HIDDEN, WIDTH, TOKENS)
        self.assertLess(float(output.getvalue().split()[-1]), 0.1)

    @needs_gpu
    def test_one_graph_serves_any_routing(self):
        layer, given = gemmill.Experts(*weights(), "fp8-row"), routed()
        layer(*given)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = layer(*given)
        for held, new in zip(given, routed(2 * E), strict=True):
            held.copy_(new)
        graph.replay()
        self.assert_same_bits(y, layer(*given))
