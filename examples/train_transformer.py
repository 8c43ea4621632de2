"""Trains a small transformer on the bytes of a text, in bf16 and in each FP8 recipe.

python examples/train_transformer.py TEXT [--recipes R ...] [--steps N] [--json]

The runs are processes side by side, with the same first weights and the same batches. The exit
status is 1 unless every final loss, on text that was held out, is within 1% of bf16's.
docs/training.md says how to get a text. Without a GPU, set GEMMILL_EMULATE=sm_90a, and choose
small sizes.
"""

import argparse
import json
import math
import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gemmill
import torch
from torch import Tensor, nn
from torch.nn import functional

RECIPES = ("tensorwise", "rowwise", "rowwise_with_gw_hp", "blockwise", "mxfp8")
DEVICE = "cpu" if os.environ.get("GEMMILL_EMULATE") else "cuda"
BYTE_VALUES, HEAD_WIDTH = 256, 32
HELD_OUT_BATCHES = 16
STEPS_A_POINT = 10  # A curve has the mean loss of so many steps.
MOST_DIFFERENCE = 0.01


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 3 * width), nn.Linear(3 * width, width)

    def forward(self, x: Tensor, turns: Tensor) -> Tensor:
        """`turns` has the rotary embedding, as a complex number for each pair of features."""
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (3, -1, HEAD_WIDTH))
        heads = heads.permute(2, 0, 3, 1, 4)
        pairs = torch.view_as_complex(heads[:2].float().unflatten(-1, (-1, 2)))
        q, k = torch.view_as_real(pairs * turns).flatten(-2).to(heads.dtype)
        attended = functional.scaled_dot_product_attention(q, k, heads[2], is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        result: Tensor = x + self.down(functional.gelu(self.up(self.mlp_norm(x))))
        return result


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(BYTE_VALUES, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, BYTE_VALUES)

    def forward(self, passages: Tensor) -> Tensor:
        """The loss of predicting each byte of each passage from those before it."""
        x = self.embedding(passages[:, :-1])
        rates = torch.logspace(0, -3, HEAD_WIDTH // 2, device=x.device)
        angles = torch.arange(x.shape[1], device=x.device).outer(rates)
        turns = torch.complex(angles.cos(), angles.sin())
        for block in self.blocks:
            x = block(x, turns)
        logits = self.head(self.norm(x))
        return functional.cross_entropy(logits.flatten(0, 1).float(), passages[:, 1:].flatten())


def make_model(recipe: str, given: argparse.Namespace) -> Transformer:
    torch.manual_seed(0)
    model = Transformer(given.width, given.layers).to(DEVICE)
    if recipe != "bf16":
        # Layers this small gain no speed, so by default they would stay in bf16.
        gemmill.convert_to_training(model, recipe, filter=lambda module, name: True)
        linear = [each for each in model.modules() if isinstance(each, nn.Linear)]
        assert all(isinstance(each, gemmill.TrainingLinear) for each in linear)
    return model


def read_batches(given: argparse.Namespace) -> tuple[Tensor, Tensor]:
    """Those to train on and those held out, of shuffled passages: [batches, batch, context + 1]."""
    text = torch.frombuffer(bytearray(given.text.read_bytes()), dtype=torch.uint8)
    length = given.context + 1
    count = len(text) // (given.batch * length) * given.batch
    passages = text[: count * length].view(count, length)
    order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    batches = passages[order].view(-1, given.batch, length).to(DEVICE, torch.int64)
    held_out = min(HELD_OUT_BATCHES, len(batches) // 2)
    return batches[held_out:], batches[:held_out]


def loss_of(model: nn.Module, passages: Tensor) -> Tensor:
    """The master weights are fp32."""
    with torch.autocast(DEVICE, torch.bfloat16):
        loss: Tensor = model(passages)
    return loss


def train(model: nn.Module, batches: Tensor, steps: int) -> Iterator[tuple[int, float]]:
    """Yields the points of the curve: a step, and the mean loss since the last point."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, (0.9, 0.95), fused=DEVICE == "cuda")
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min(10 * (step + 1) / steps, (1 + math.cos(math.pi * step / steps)) / 2),
    )
    losses = []
    for step in range(1, steps + 1):
        loss = loss_of(model, batches[step % len(batches)])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.detach())
        if step % STEPS_A_POINT == 0 or step == steps:
            yield step, torch.stack(losses).mean().item()
            losses.clear()


def run(recipe: str, given: argparse.Namespace) -> tuple[list[tuple[int, float]], float]:
    """The curve, and the final loss."""
    torch.set_num_threads(1)
    model, (batches, held_out) = make_model(recipe, given), read_batches(given)
    curve = list(train(model, batches, given.steps))
    with torch.no_grad():
        return curve, torch.stack([loss_of(model, each) for each in held_out]).mean().item()


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """With the options of the text, the model and the steps."""
    parser.add_argument("text", type=Path, help="a file; a few megabytes suit the defaults")
    sizes = {"steps": 500, "batch": 32, "context": 256, "width": 256, "layers": 4}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    given = parser.parse_args()
    if min(getattr(given, name) for name in sizes) < 1 or given.width % HEAD_WIDTH:
        parser.error(f"sizes must be positive, and --width a multiple of {HEAD_WIDTH}")
    least = 2 * given.batch * (given.context + 1)
    if not given.text.is_file() or given.text.stat().st_size < least:
        parser.error(f"{given.text} must be a file of at least {least} bytes")
    return given


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--json", action="store_true", help="print the curves too, as JSON lines")
    given = parse(parser)
    names, finals = ["bf16", *given.recipes], {}
    # Forking spares each run the import of PyTorch. It must come before any use of CUDA.
    with ProcessPoolExecutor(len(names), multiprocessing.get_context("fork")) as pool:
        runs = {name: pool.submit(run, name, given) for name in names}
        for name, future in runs.items():
            curve, finals[name] = future.result()
            ratio = finals[name] / finals["bf16"]
            if given.json:
                rows = [{"step": step, "loss": round(loss, 4)} for step, loss in curve]
                for row in *rows, {"final_loss": finals[name], "loss_ratio": ratio}:
                    print(json.dumps({"name": name} | row), flush=True)
            else:
                print(f"{name:20}{finals[name]:8.4f}{ratio - 1:+9.2%}", flush=True)
    is_near = [abs(each / finals["bf16"] - 1) <= MOST_DIFFERENCE for each in finals.values()]
    return 0 if all(is_near) else 1


if __name__ == "__main__":
    sys.exit(main())
