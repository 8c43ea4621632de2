"""GEMMILL_EMULATE. Where there is no GPU, every other file here tests it too."""

import multiprocessing
import os
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import fresh
import torch
from common import ON_GPU, Case, gemmill, needs_gpu, normal, values_of
from gemmill import _contexts


class TheVariable(Case):
    def test_each_target_runs_its_own_formats(self):
        for target, format in [
            ("sm_80", "int8-row"),
            ("sm_89", "fp8-row"),
            ("sm_100", "fp8-row"),
            ("SM_120 ", "fp8-row"),
            ("gfx942", "fp8-row-fnuz"),
            ("h200", "fp8-row"),
        ]:
            with self.subTest(target):
                error = fresh.run(fresh.error_of_a_layer, format, GEMMILL_EMULATE=target)
                self.assertLess(error, 0.06)
        with self.assertRaisesRegex(ValueError, "a100 .* no FP8"):
            fresh.run(fresh.error_of_a_layer, "fp8-row", GEMMILL_EMULATE="sm_80")

    def test_a_kernel_that_splits_k_gets_its_workspace(self):
        table = Path("split.txt").resolve()
        table.write_text(
            "gemmill-tuning 1\na100 op=gemm,m=*,n=48,k=64,a=bf16,b=bf16,bias=1 3..9 "
            "family=portable,tile=16x16x32,split=2 1 0000000000000000 all:1\n"
        )
        sizes, error = fresh.run(
            fresh.workspaces_of_a_layer, GEMMILL_EMULATE="sm_80", GEMMILL_TUNING=str(table)
        )
        self.assertGreaterEqual(sizes[0], 2 * 5 * 48 * 4)
        self.assertLess(error, 0.01)

    def test_a_refusal_names_it(self):
        for target, message in [
            (None, "^x is on the device 'cpu'.* set GEMMILL_EMULATE=sm_90a"),
            ("", "^x is on the device 'cpu'.* set GEMMILL_EMULATE=sm_90a"),
            ("1", "^GEMMILL_EMULATE is '1'.* sm_90a, .* h100, "),
        ]:
            with self.subTest(target), self.assertRaisesRegex(ValueError, message):
                fresh.run(fresh.error_of_a_layer, "fp8-row", GEMMILL_EMULATE=target)

    @needs_gpu
    def test_a_tensor_on_a_real_gpu_is_refused_though_its_layout_is_known(self):
        with self.assertRaisesRegex(ValueError, "'cuda:0'.* the CPU while GEMMILL_EMULATE"):
            fresh.run(fresh.run_on_each, "cpu", "cuda", GEMMILL_EMULATE="sm_90a")


def multiply(n):
    """Fails if the product is wrong. A new N compiles a kernel."""
    if multiprocessing.parent_process():
        torch.set_num_threads(1)  # PyTorch's own threads do not survive a fork.
    a, b = gemmill.cast(normal(5, 64)), gemmill.cast(normal(n, 64))
    Case().assert_near(gemmill.linear(a, b), values_of(a) @ values_of(b).t())


@unittest.skipIf(ON_GPU, "the ops run on a GPU")
class Emulated(Case):
    def assert_succeeds_in_a_process(self, method, n):
        process = multiprocessing.get_context(method).Process(target=multiply, args=[n])
        process.start()
        self.addCleanup(process.kill)
        process.join(300)
        self.assertEqual(process.exitcode, 0)

    def test_only_memory_of_the_host_s_is_taken(self):
        with self.assertRaisesRegex(ValueError, "'meta'.* the CPU while GEMMILL_EMULATE"):
            gemmill.sparsify(normal(48, 64).to("meta"))

    def test_threads_fill_the_columns_of_one_matrix(self):
        a, weights = gemmill.cast(normal(5, 64)), [gemmill.cast(normal(48, 64)) for _ in range(8)]
        out, start = normal(5, 8 * 48), threading.Barrier(8)

        def fill(b, columns):
            start.wait()
            gemmill.scaled_mm(a.codes, b.codes.t(), a.scale, b.scale.t(), out=columns)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(fill, weights, out.split(48, dim=1)))
        self.assert_same_bits(out, torch.cat([gemmill.linear(a, b) for b in weights], dim=1))

    def test_a_fork_launches_and_plans_though_a_lock_was_held(self):
        multiply(48)
        with _contexts._opening:
            self.assert_succeeds_in_a_process("fork", 24)

    def test_a_spawned_process(self):
        self.assert_succeeds_in_a_process("spawn", 48)

    def test_a_failed_launch_is_reported_and_writes_nothing(self):
        a, b, out = gemmill.cast(normal(5, 64)), gemmill.cast(normal(48, 64)), normal(5, 48)
        given, before = (a.codes, b.codes.t(), a.scale, b.scale.t()), out.clone()
        with (
            mock.patch.dict(os.environ, GEMMILL_EMULATOR_SEED="x"),
            self.assertRaisesRegex(ValueError, "GEMMILL_EMULATOR_SEED"),
        ):
            gemmill.scaled_mm(*given, out=out)
        self.assert_same_bits(out, before)
