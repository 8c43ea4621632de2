"""What only a real GPU can show."""

import json
import subprocess

import torch
from common import Case, device, gemmill, needs_gpu, normal
from gemmill import _contexts
from gemmill._files import COMMAND

BF16 = torch.bfloat16


def shapes_of(preset):
    listing = subprocess.check_output(
        [COMMAND, "roofline", "--preset", preset, "--json"], text=True, stderr=subprocess.DEVNULL
    )
    return [(row["m"], row["n"], row["k"]) for row in map(json.loads, listing.splitlines())]


@needs_gpu
class OnAGpu(Case):
    def test_agreement_with_torch_on_the_presets(self):
        for m, n, k in shapes_of("decode") + shapes_of("prefill") + shapes_of("ragged"):
            a, b = gemmill.cast(normal(m, k)), gemmill.cast(normal(n, k))
            given = a.codes, b.codes.t(), a.scale, b.scale.t()
            with self.subTest((m, n, k)):
                self.assert_near(
                    gemmill.scaled_mm(*given, out_dtype=BF16),
                    torch._scaled_mm(*given, out_dtype=BF16),
                    2**-9,
                )

    def test_a_graph_replays_on_new_data(self):
        model = torch.nn.Sequential(torch.nn.Linear(512, 256)).to("cuda", BF16)
        layer = gemmill.convert(model, "mxfp8", "mxfp8")[0]
        x, graph = normal(7, 512), torch.cuda.CUDAGraph()
        layer(x)
        with torch.cuda.graph(graph):
            with self.assertRaisesRegex(RuntimeError, "warm up"):
                layer(x.new_empty(700, 512))
            y = layer(x)
        x.normal_()
        graph.replay()
        self.assert_same_bits(y, layer(x))

    def test_the_current_stream_orders_the_work(self):
        x = normal(64, 512)
        expected = gemmill.cast(2 * x).scale
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            scale = gemmill.cast(x.mul_(2)).scale
        torch.cuda.synchronize()
        self.assert_same_bits(scale, expected)

    def test_a_green_context_keeps_the_order_and_has_plans_of_its_own(self):
        green = getattr(torch.cuda, "green_contexts", None)
        if not (green and green.SUPPORTED):
            self.skipTest("this PyTorch has no green contexts")
        for m, n, k in (16, 256, 8192), (2048, 2048, 512):
            a, b = gemmill.cast(normal(m, k)), gemmill.cast(normal(n, k))
            rest = b.codes.t(), a.scale, b.scale.t()
            expected = gemmill.scaled_mm(a.codes, *rest, out_dtype=BF16)
            late = torch.zeros_like(a.codes)
            context = green.GreenContext.create(num_sms=32, device_id=0)
            torch.cuda.synchronize()
            context.set_context()
            try:
                sms = device.sm_limit(0)
                gemmill.scaled_mm(late, *rest, out_dtype=BF16)
                torch.cuda._sleep(100_000_000)
                late.copy_(a.codes)
                found = gemmill.scaled_mm(late, *rest, out_dtype=BF16)
                torch.cuda.synchronize()
            finally:
                context.pop_context()
            self.assert_near(found, expected)
            self.assertIn(sms, range(32, 48))
            self.assertEqual(device.sm_limit(0), 0)
            planned = [options for (_, options), text in _contexts.plans if f"n={n},k={k}," in text]
            self.assertIn(f"dependent-launch=1,sms={sms}", planned)

    def test_a_tensor_on_another_device_is_named(self):
        with self.assertRaisesRegex(ValueError, "^bias is on the device 'cpu'"):
            gemmill.linear(normal(5, 64), normal(48, 64), normal(48).cpu())
