"""DDP and FSDP2 with two processes, on the emulator. They meet through a file, and on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import fresh
import torch
from common import ON_GPU, normal
from test_training import TOKENS, WIDTH, TrainingCase, converted, dense
from torch import distributed, nn

PROCESSES, STEPS = 2, 2
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def model_and_batches():
    """Every process makes the same ones. The batches are [step, process, token, feature]."""
    torch.manual_seed(0)
    model = converted(nn.Sequential(dense(), nn.GELU(), dense()))
    return model, normal(STEPS, PROCESSES, TOKENS, WIDTH)


def train(model, batches):
    """The gradients of each step. The second shows whether the new weights are cast."""
    optimizer, gradients = torch.optim.SGD(model.parameters(), 0.02), []
    for parts in batches:
        optimizer.zero_grad()
        for part in parts:
            y = model(part).mul_(0.5)  # In a view, this would drop FSDP's hook.
            (y.float().square().sum() / len(parts)).backward()
        for each in model.parameters():
            is_sharded = hasattr(each.grad, "full_tensor")
            gradients.append((each.grad.full_tensor() if is_sharded else each.grad).tolist())
        optimizer.step()
    return gradients


def with_ddp(model):
    return nn.parallel.DistributedDataParallel(model)


def with_fsdp(model):
    from torch.distributed.fsdp import fully_shard

    mesh = distributed.device_mesh.init_device_mesh("cpu", (PROCESSES,))
    for module in model[0], model[2], model:
        fully_shard(module, mesh=mesh)
    assert model[0].weight.to_local().shape == (WIDTH // PROCESSES, WIDTH)
    return model


def train_as(rank, path):
    how = {"rank": rank, "world_size": PROCESSES, "timeout": timedelta(minutes=3)}
    distributed.init_process_group("gloo", f"file://{path}", **how)
    results = {}
    for parallel in with_ddp, with_fsdp:
        model, batches = model_and_batches()
        results[parallel.__name__] = train(parallel(model), batches[:, rank : rank + 1])
    distributed.destroy_process_group()
    return results


@unittest.skipIf(ON_GPU, "it is for the emulator")
class Distributed(TrainingCase):
    def test_two_processes_get_the_gradients_of_one(self):
        expected = [*map(torch.tensor, train(*model_and_batches()))]
        with tempfile.TemporaryDirectory(dir=".") as folder, ThreadPoolExecutor(PROCESSES) as pool:
            path = Path(folder, "store").resolve()
            runs = [
                pool.submit(fresh.run, train_as, rank, path, **LOOPBACK)
                for rank in range(PROCESSES)
            ]
            results = [each.result() for each in runs]
        for rank, result in enumerate(results):
            for name, gradients in result.items():
                with self.subTest(name, rank=rank):
                    self.assert_all_near(map(torch.tensor, gradients), expected)

    @unittest.skipUnless(os.environ.get("EXHAUSTIVE"), "it starts PyTorch seven times")
    def test_the_examples(self):
        source = Path(os.environ["SOURCE_DIR"])
        sizes = "--steps 2 --batch 2 --context 8 --width 32 --layers 1"

        def last_line(*command):
            command = [sys.executable, *command, source / "README.md", *sizes.split()]
            done = subprocess.run(
                command, capture_output=True, text=True, env=os.environ | LOOPBACK
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            return done.stdout.splitlines()[-1]

        alone = last_line(source / "examples/train_transformer.py", "--recipes=rowwise")
        self.assertRegex(alone, r"^rowwise +5\.\d+ +[-+]0\.\d+%$")
        for parallel in "fsdp", "ddp":
            with socket.create_server(("127.0.0.1", 0)) as free:
                meeting = "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"
            torchrun = "-m", "torch.distributed.run", f"--nproc-per-node={PROCESSES}", *meeting
            example = source / "examples/train_distributed.py", f"--parallel={parallel}"
            self.assertRegex(last_line(*torchrun, *example), r"^step 2: loss 5\.\d+$")
