"""A Linear holds 4-bit weights only packed, and shows them only unpacked."""

import copy
import warnings

import fresh
import torch
from common import (
    BACKEND,
    DEVICE,
    Case,
    gemmill,
    needs_gpu,
    normal,
    reloaded,
    values_of,
    without_the_ops,
)
from safetensors.torch import load_file, save_file
from test_4bit import BF16, FP16, K, N
from torch import nn

PAIRS = [("int4-g32-zp", None), ("nvfp4", None), ("mxfp4", "fp8-row")]


def make_layer(format, activations=None):
    q = gemmill.cast(normal(N, K), format, **({"scale_dtype": FP16} if "int4" in format else {}))
    return gemmill.Linear(q, None, activations, dtype=BF16), q


def make_model(dtype=BF16):
    return nn.Sequential(nn.Linear(K, N, False)).to(DEVICE, dtype)


def bytes_of(state):
    return {name: each.view(torch.uint8).tolist() for name, each in state.items()}


class PackedLayers(Case):
    def assert_holds(self, layer, q):
        self.assertTrue(layer.packed.packed_for)
        state = layer.state_dict()
        parts = {"weight": q.codes[None], "weight_scale": q.scale}
        parts |= {"weight_scale_2": q.scale_2, "weight_zero": q.zero}
        parts = {name: each for name, each in parts.items() if each is not None}
        self.assertEqual(state.keys(), {*parts, "weight_format"})
        for name, each in parts.items():
            self.assertEqual((state[name].shape, state[name].dtype), (each.shape, each.dtype))
            self.assert_same_bits(state[name], each)

    def test_only_the_packed_copy_is_held(self):
        for format, activations in PAIRS:
            layer, q = make_layer(format, activations)
            packed = gemmill.pack(q, activations or "bf16")
            tensors = [each for each in vars(packed).values() if torch.is_tensor(each)]
            self.assertEqual(
                sum(each.untyped_storage().nbytes() for each in layer.buffers()),
                sum(each.nbytes for each in (*tensors, layer.weight_format)),
            )
            self.assertFalse([each for each in vars(layer).values() if torch.is_tensor(each)])
            self.assert_holds(layer, q)
            self.assert_holds(gemmill.Linear(packed), q)
            self.assert_same_bits(layer.quantized.codes, q.codes)
            self.assert_same_bits(layer.weight.clone(), gemmill.dequantize(q))
            x = normal(5, K)
            a = gemmill.cast(x) if activations else x
            self.assert_same_bits(layer(x), gemmill.linear(a, packed))
            with without_the_ops():
                layer(x)

    def test_copies_lose_nothing(self):
        x = normal(5, K)
        for pair in PAIRS:
            layer, q = make_layer(*pair)
            save_file(layer.state_dict(), path := f"{pair[0]}-state.safetensors")
            state = load_file(path, str(DEVICE))
            filled, assigned, emptied = (make_layer(*pair)[0] for _ in range(3))
            addresses = filled.packed.codes.data_ptr(), filled.packed.scale.data_ptr()
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                filled.load_state_dict(state)
                self.assertEqual(assigned.to("meta")(x.to("meta")).shape, (5, N))
                assigned.load_state_dict(state, assign=True)
                emptied.to("meta").to_empty(device=DEVICE).load_state_dict(state)
            self.assertEqual(
                (filled.packed.codes.data_ptr(), filled.packed.scale.data_ptr()), addresses
            )
            reopened = gemmill.Linear(gemmill.load(path, device=DEVICE)["weight"], None, pair[1])
            self.assert_holds(reopened, q)
            moved = copy.deepcopy(layer).half().cpu().to(DEVICE, BF16)
            for each in (
                filled,
                assigned,
                emptied,
                moved,
                reloaded(layer, weights_only=False),
                layer,
            ):
                self.assert_holds(each, q)
                self.assert_same_bits(each(x), layer(x))

    def test_a_file_in_the_legacy_format_is_not_packed_before_it_is_read(self):
        layer, q = make_layer("int4-g32-zp")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That format looks for the source of each class.
            torch.save(layer, "legacy.pt", _use_new_zipfile_serialization=False)
        self.assert_holds(torch.load("legacy.pt", weights_only=False).to(DEVICE), q)

    def test_a_saved_layer_opens_on_another_gpu_and_on_none(self):
        (layer, _), x = make_layer("int4-g32-zp"), normal(5, K)
        torch.save(layer, "layer.pt")
        for target, tag in (None, ""), ("gfx942", "int4-amd-v1"):
            found = fresh.run(
                fresh.result_of_a_saved_layer, "layer.pt", x.tolist(), GEMMILL_EMULATE=target
            )
            self.assertEqual(found[:2], (bytes_of(layer.state_dict()), tag))
        self.assert_near(torch.tensor(found[2], device=DEVICE), layer(x))

    def test_scales_of_the_other_dtype_are_not_rounded(self):
        (layer, q), model = make_layer("int4-g32-zp"), gemmill.convert(make_model(), "int4-g32-zp")
        model[0].load_state_dict(layer.state_dict())
        self.assert_holds(model[0], q)

    def test_a_state_that_is_refused_or_empty_changes_nothing(self):
        layer, q = make_layer("int4-g32-zp")
        state = make_layer("int4-g32-zp")[0].state_dict()
        del state["weight_zero"]
        with self.assertRaisesRegex(RuntimeError, "needs weight_zero beside it"):
            layer.load_state_dict(state)
        for k in K - 1, K - 2:  # The first has the shapes of all the tensors, the second of some.
            narrower = gemmill.Linear(gemmill.cast(normal(N, k), "int4-g32-zp"))
            with self.assertRaisesRegex(RuntimeError, f"weight has the shape .{N}, {k}."):
                layer.load_state_dict(narrower.state_dict())
        self.assertIn("weight_zero", layer.load_state_dict({}, strict=False).missing_keys)
        self.assert_holds(layer, q)

    def test_a_state_is_loaded_in_place_after_a_change_of_dtype(self):
        (layer, _), (other, q) = make_layer("nvfp4"), make_layer("nvfp4")
        held = layer.half().packed
        layer.load_state_dict(other.state_dict())
        self.assert_same_bits(gemmill.dequantize(held), gemmill.dequantize(q))

    def test_activations_cannot_be_assigned(self):
        with self.assertRaises(AttributeError):
            make_layer("mxfp4")[0].activations = "fp8-row"

    def test_pytorch_s_tools(self):
        (layer, _), (other, _), x = (
            make_layer("int4-g32-zp"),
            make_layer("int4-g32-zp"),
            normal(5, K),
        )
        for state in other.state_dict(), dict(other.named_buffers()):
            self.assert_near(torch.func.functional_call(layer, state, x), other(x))
        self.assert_same_bits(torch.export.export(layer, (x,)).module()(x), layer(x))
        compiled = torch.compile(
            lambda x: (layer(x), layer.weight), fullgraph=True, backend=BACKEND
        )
        for traced, eager in zip(compiled(x), (layer(x), layer.weight.clone()), strict=True):
            self.assert_same_bits(traced, eager)
        layer.weight = values = normal(N, K)
        self.assert_holds(layer, gemmill.cast(values, "int4-g32-zp"))

    def test_a_gate_that_ends_within_a_tile_takes_the_unpacked_weights(self):
        (layer, q), x = make_layer("nvfp4"), normal(5, K)
        gate, up = (x.float() @ values_of(q).t()).chunk(2, -1)
        y = gemmill.linear(x, layer.quantized, activation="swiglu")
        self.assert_near(y, nn.functional.silu(gate) * up, 2**-7)

    def test_a_layer_outside_the_span_is_named_and_takes_bf16(self):
        model, x = make_model(), normal(5, K)
        with torch.no_grad():
            model[0].weight[3, 64:96] *= 2**-20
        q, message = gemmill.cast(model[0].weight.detach(), "mxfp4"), "^the weight of 0 takes bf16"
        with self.assertWarnsRegex(UserWarning, message):
            gemmill.convert(model, "mxfp4", "fp8-row")
        save_file(model.state_dict(), "span.safetensors")
        with self.assertWarnsRegex(UserWarning, message):
            gemmill.load("span.safetensors", loaded := make_model(), activations="fp8-1x128")
        for each in model, loaded:
            self.assertEqual(each[0].activations, "bf16")
            self.assert_holds(each[0], q)
            self.assert_near(each(x), x.float() @ values_of(q).t())
        suited = make_layer("mxfp4", "fp8-row")[0]
        model[0].load_state_dict(suited.state_dict())
        self.assert_same_bits(model(x), suited(x))

    def test_an_fp16_model_never_passes_through_bf16(self):
        x = normal(5, K, dtype=FP16)
        for format, activations in ("int4-g128", None), ("mxfp4", None), ("int8-row", "fp16"):
            model = gemmill.convert(make_model(FP16), format, activations)
            self.assertEqual((model[0].activations, model(x).dtype), ("fp16", FP16))
            self.assert_near(model(x), x.float() @ values_of(model[0].quantized).t(), 2**-11)
        layer, q = make_layer("mxfp4")
        self.assert_near(layer(x), x.float() @ values_of(q).t(), 2**-11)
        self.assertEqual((layer.activations, layer.half().activations), ("bf16", "fp16"))

    def test_empty_weights(self):
        for n, k in (0, K), (N, 0):
            layer = gemmill.Linear(gemmill.cast(normal(n, k), "int4-g128"))
            self.assertEqual(layer(normal(5, k)).tolist(), [[0] * n] * 5)
            self.assertEqual(layer.state_dict()["weight"].shape, (1, n, k // 2))

    @needs_gpu
    def test_a_graph_replays_on_weights_that_were_loaded_since(self):
        for pair in PAIRS:
            (layer, _), (other, _) = make_layer(*pair), make_layer(*pair)
            x, graph = normal(5, K), torch.cuda.CUDAGraph()
            layer(x)
            with torch.cuda.graph(graph):
                y = layer(x)
            layer.load_state_dict(other.state_dict())
            graph.replay()
            self.assert_same_bits(y, other(x))
