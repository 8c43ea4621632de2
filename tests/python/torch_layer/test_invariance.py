"""gemmill.configure(batch_invariant=True): a row has the same bits in every batch."""

import ctypes
from unittest import mock

import torch
from common import BACKEND, ON_GPU, Case, gemmill, misaligned, normal
from gemmill import _contexts
from gemmill._library import api
from gemmill._torch import launch

FP32 = torch.float32

# With so few columns and so long a K, a small batch would have its K split.
N, K = (256, 4096) if ON_GPU else (16, 2048)
BATCHES = (1, 17, 200, 4095) if ON_GPU else (1, 17)


problem_of = api.gemmill_plan_problem
problem_of.restype = ctypes.c_char_p


def layer_of(format, activations=None, **options):
    model = torch.nn.Sequential(torch.nn.Linear(K, N)).to(normal(1))
    return gemmill.convert(model, format, activations, **options)[0]


class Invariance(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(gemmill.configure, batch_invariant=False)
        gemmill.configure(batch_invariant=True)

    def assert_invariant(self, function, x):
        whole = function(x)
        for m in BATCHES:
            self.assert_same_bits(function(x[-m:]), whole[-m:])

    def test_layers(self):
        x = normal(BATCHES[-1] + 1, K, dtype=FP32)
        for format in ("fp8-row", "fp8-128x128", "mxfp4"):
            with self.subTest(format):
                self.assert_invariant(layer_of(format), x)

    def test_repeated_and_compiled_calls_follow_the_switch(self):
        x, weight = normal(2, 64), normal(16, 64)
        compiled = torch.compile(
            lambda *given: gemmill.linear(*given), fullgraph=True, backend=BACKEND
        )
        for function in gemmill.linear, compiled:
            for switch in False, False, True, True, False:
                gemmill.configure(batch_invariant=switch)
                with mock.patch.object(launch, "_launch", wraps=launch._launch) as spy:
                    function(x, weight)
                self.assertEqual(b"batch-invariant=1" in problem_of(spy.call_args.args[0]), switch)

    def test_the_alignment_of_a_batch_changes_no_kernel(self):
        x, weight = normal(3, 320), normal(16, 320)
        a, b = gemmill.cast(x), gemmill.cast(weight)
        rest = b.codes.t(), a.scale, b.scale.t()
        expected = gemmill.scaled_mm(a.codes, *rest, out_dtype=FP32)
        for _ in range(2):
            self.assert_same_bits(gemmill.linear(misaligned(x), weight), gemmill.linear(x, weight))
            out = misaligned(torch.zeros_like(expected))
            gemmill.scaled_mm(misaligned(a.codes), *rest, out=out)
            self.assert_same_bits(out, expected)
        problems = [text for _, text in _contexts.plans if ",n=16,k=320," in text]
        self.assertEqual(["align" in each for each in problems], [False, False])

    def test_a_scale_that_depends_on_the_batch_is_refused(self):
        x, layer = normal(2, K), layer_of("fp8-tensor", "fp8-tensor")
        self.addCleanup(torch.compiler.reset)  # A refusal marks frames as not to be traced again.
        compiled = torch.compile(layer, backend=BACKEND)
        gemmill.configure(batch_invariant=False)
        for _ in range(2):
            layer(x), compiled(x)
        gemmill.configure(batch_invariant=True)
        blocks = gemmill.cast(x, "fp8-128x128")
        attempts = [
            lambda: layer(x),
            lambda: compiled(x),
            lambda: gemmill.linear(gemmill.cast(x, "fp8-tensor"), layer.quantized),
            lambda: gemmill.linear(blocks, blocks),
        ]
        self.assert_refusals((ValueError, "depends on the batch", each) for each in attempts)

    def test_a_fixed_scale_is_allowed(self):
        weight, x = gemmill.cast(normal(N, K), "fp8-tensor"), normal(BATCHES[-1] + 1, K, dtype=FP32)
        self.assert_invariant(gemmill.Linear(weight, None, "fp8-tensor", x.new_full([1], 0.02)), x)

    def test_sparse_weights_with_a_tensor_scale_can_still_be_read(self):
        dense = normal(16, 64)
        dense.view(-1, 4)[:, :2] = 0
        layer = gemmill.Linear(gemmill.sparsify(dense, "fp8-tensor"), None, "fp8-tensor")
        self.assert_near(layer.weight + 0, dense, 2**-4)
