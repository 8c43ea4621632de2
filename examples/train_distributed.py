"""Trains the model of train_transformer.py in FP8 on several GPUs, with FSDP2 or DDP.

torchrun --nproc-per-node 2 examples/train_distributed.py TEXT [--parallel ddp] [--recipe R]

--batch counts the passages of all processes together. Without a GPU, set GEMMILL_EMULATE=sm_90a,
and choose small sizes.
"""

import argparse
import os

import torch
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from train_transformer import DEVICE, RECIPES, Transformer, make_model, parse, read_batches, train


def shard(model: Transformer) -> nn.Module:
    """Weights are gathered in bf16, and each process casts them for itself."""
    mesh = init_device_mesh(DEVICE, (distributed.get_world_size(),))
    policy = MixedPrecisionPolicy(torch.bfloat16, reduce_dtype=torch.float32)
    for module in *model.blocks, model:
        fully_shard(module, mesh=mesh, mp_policy=policy)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--recipe", choices=("bf16", *RECIPES), default="rowwise")
    parser.add_argument("--parallel", choices=("fsdp", "ddp"), default="fsdp")
    given = parse(parser)
    if "WORLD_SIZE" not in os.environ:
        parser.error("start this with torchrun")
    if given.batch % int(os.environ["WORLD_SIZE"]):
        parser.error("--batch must be a multiple of the number of processes")
    if DEVICE == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
    rank, size = distributed.get_rank(), distributed.get_world_size()

    # The model is converted before it is sharded or wrapped.
    model = make_model(given.recipe, given)
    parallel = shard if given.parallel == "fsdp" else nn.parallel.DistributedDataParallel
    batches, _ = read_batches(given)
    for step, loss in train(parallel(model), batches[:, rank::size], given.steps):
        total = torch.tensor(loss, device=DEVICE)
        distributed.all_reduce(total)
        if rank == 0:
            print(f"step {step}: loss {total / size:.4f}", flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
