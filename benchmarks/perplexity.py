"""The perplexity of a small Llama-like model in each format. It needs no GPU.

    python benchmarks/perplexity.py [--formats F ...] [--model NAME_OR_FOLDER]
    GEMMILL_EMULATE=sm_90a python benchmarks/perplexity.py --check

`gemmill quantize` casts the weights. PyTorch then computes what the converted model would, and
rounds the activations wherever that casts them. With --check, the script instead runs a few tokens
through some converted layers, and prints how far PyTorch's results are from theirs.

opticks.txt is the start of Query 31 in Isaac Newton's Opticks (fourth edition, 1730), as Project
Gutenberg transcribed it. It is in the public domain.
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gemmill
import torch
from huggingface_hub import snapshot_download
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer

WINDOWS, WINDOW = 3, 1024
CHECKED_TOKENS = 8

# For each format of weights: that of a layer's input, and that of the input of an MLP's last layer.
# The two differ where the fused MLP casts in its epilogue.
ACTIVATIONS: dict[str, tuple[str | None, str | None]] = {
    "bf16": (None, None),
    "fp8-row": ("fp8-row", "fp8-1x128"),
    "fp8-128x128": ("fp8-1x128", "fp8-1x128"),
    "fp8-tensor": ("fp8-tensor", "fp8-tensor"),
    "int8-row": ("int8-row", "int8-row"),
    "mxfp8": (None, None),
    "mxfp6-e2m3": (None, None),
    "nvfp4": (None, None),
    "mxfp4": (None, None),
    "int4-g32-zp": (None, None),
    "int4-g128": (None, None),
}


def small_floats(mantissa_bits: int) -> Tensor:
    """The value of each code with a sign and two bits of exponent: E2M1 or E2M3."""
    codes = torch.arange(4 << mantissa_bits)
    exponent, fraction = codes >> mantissa_bits, codes % 2**mantissa_bits / 2**mantissa_bits
    sizes = torch.where(exponent > 0, (1 + fraction) * 2.0 ** (exponent - 1), fraction)
    return torch.cat([sizes, -sizes])


def decode(q: gemmill.Quantized) -> Tensor:
    """gemmill.dequantize would need a GPU, or a long time in the emulator."""
    rows, columns = q.shape
    block = {"mx": 32, "nv": 16}.get(q.format[:2], 128 if "128" in q.format else columns)
    block = 32 if "g32" in q.format else block

    def spread(scales: Tensor) -> Tensor:
        down = 128 if "128x128" in q.format else rows // len(scales)
        return (
            scales.float().repeat_interleave(down, 0).repeat_interleave(block, 1)[:rows, :columns]
        )

    codes = q.codes
    if "fp4" in q.format or "int4" in q.format:
        codes = torch.stack([codes % 16, codes // 16], -1).flatten(1)[:, :columns]
    if "int4" in q.format:
        values = codes.float() - (8 if q.zero is None else spread(q.zero))
    elif codes.dtype == torch.uint8:
        values = small_floats(1 if "fp4" in q.format else 3)[codes.long()]
    else:
        values = codes.float()
    assert q.scale is not None
    return values * spread(q.scale) * (1 if q.scale_2 is None else q.scale_2)


def rounded(x: Tensor, format: str | None) -> Tensor:
    """The values that a cast leaves of x, as docs/formats.md defines it, in fp32."""
    if format is None:
        return x.bfloat16().float()
    x = x.float()
    if format == "fp8-1x128":
        return torch.cat([rounded(each, "fp8-row") for each in x.split(128, -1)], -1)
    amax = x.abs().amax() if format == "fp8-tensor" else x.abs().amax(-1, keepdim=True)
    largest = torch.tensor(127.0 if format == "int8-row" else 448.0)
    factor = largest / amax.clamp(min=1e-12)
    scaled = (x * factor).clamp(-largest, largest)
    codes = scaled.round() if format == "int8-row" else scaled.to(torch.float8_e4m3fn).float()
    return codes * (1 / factor)


class RoundedLinear(nn.Module):
    def __init__(self, values: Tensor, bias: Tensor | None, activations: str | None) -> None:
        super().__init__()
        self.values, self.activations = values.float(), activations
        self.bias = None if bias is None else bias.float()

    def sums(self, x: Tensor) -> Tensor:
        return functional.linear(rounded(x, self.activations), self.values, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.sums(x).bfloat16()


class FusedMLP(nn.Module):
    """The activation takes the sums as they are, in fp32."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, x: Tensor) -> Any:
        mlp = self.mlp
        return mlp.down_proj(mlp.act_fn(mlp.gate_proj.sums(x)) * mlp.up_proj.sums(x))


def attention(_: object, q: Tensor, k: Tensor, v: Tensor, *__: object, **keys: Any) -> Any:
    """In fp32, which is many times faster than bf16 on most CPUs."""
    result = functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=True, scale=keys["scaling"], enable_gqa=True
    )
    return result.transpose(1, 2).to(q.dtype), None


def cast_weights(folder: str, format: str) -> dict[str, Any]:
    if format == "bf16":
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "cast.safetensors")
        command = [sys.executable, "-m", "gemmill", "quantize", "--format", format]
        files = [Path(folder, "model.safetensors"), result]
        subprocess.run([*command, *map(str, files)], check=True, capture_output=True)
        tensors = gemmill.load(result)
        return {name: decode(q) for name, q in tensors.items() if isinstance(q, gemmill.Quantized)}


def simulate(original: Any, folder: str, format: str) -> Any:
    model, weights = copy.deepcopy(original), cast_weights(folder, format)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            values = weights.get(f"{name}.weight")
            activations = None if values is None else ACTIVATIONS[format]["down_proj" in name]
            values = layer.weight if values is None else values
            model.set_submodule(name, RoundedLinear(values, layer.bias, activations))
    if format not in ("bf16", "fp8-tensor", "nvfp4"):  # A scale of a tensor keeps gate from up.
        for block in model.model.layers:
            block.mlp = FusedMLP(block.mlp)
    return model


def perplexity(model: Any, windows: Tensor) -> float:
    losses = [model(each, labels=each, use_cache=False).loss for each in windows.split(1)]
    return torch.stack(losses).mean().exp().item()


def worst_error(original: Any, simulated: Any, format: str, tokens: Tensor) -> float:
    """Of the layers of the first and last block, each on its input in the simulated model."""
    device = "cpu" if os.environ.get("GEMMILL_EMULATE") else "cuda"
    errors: list[float] = []

    def note_error(ours: nn.Module, _: object, inputs: Any, y: Tensor) -> None:
        difference = ours(inputs[0].to(device)).cpu().float() - y
        errors.append((difference.norm() / y.float().norm()).item())

    for index in 0, -1:
        converted = gemmill.convert(copy.deepcopy(original.model.layers[index]).to(device), format)
        for name in "self_attn.q_proj", "self_attn.o_proj", "mlp":
            compare = partial(note_error, converted.get_submodule(name))
            simulated.model.layers[index].get_submodule(name).register_forward_hook(compare)
    simulated(tokens, use_cache=False)
    return max(errors)


@torch.no_grad()
def main(model: str, formats: list[str], check: bool) -> None:
    files = ["model.safetensors", "*.json"]
    folder = model if os.path.isdir(model) else snapshot_download(model, allow_patterns=files)
    if not Path(folder, files[0]).exists():
        sys.exit(f"{model} has no {files[0]}; this script takes only models in one such file")
    AttentionInterface.register("fp32", attention)
    original = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, attn_implementation="fp32"
    )
    paragraphs = Path(__file__).with_name("opticks.txt").read_text("utf-8").split("\n\n")
    text = "\n\n".join(" ".join(each.split()) for each in paragraphs)
    tokens = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids[0]
    windows = tokens[: WINDOWS * WINDOW].view(WINDOWS, WINDOW)
    for format in formats:
        simulated = simulate(original, folder, format)
        if check:
            result = {
                "error": worst_error(original, simulated, format, windows[:1, :CHECKED_TOKENS])
            }
        else:
            result = {"perplexity": perplexity(simulated, windows)}
        print(json.dumps({"format": format, **result}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--formats", nargs="+", choices=ACTIVATIONS, default=list(ACTIVATIONS))
    parser.add_argument("--check", action="store_true")
    main(**vars(parser.parse_args()))
