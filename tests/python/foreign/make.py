"""Makes the checkpoints in this folder again, with the packers of the projects that define them.

    pip install --no-deps -r requirements.txt && python make.py

Run that in a copy of the tests' environment, with PyTorch 2.10 and transformers 5.17.
values.safetensors gets each weight as its own project dequantizes it.
"""

import json
import shutil
from pathlib import Path

import modelopt.torch.quantization as mtq
import torch
from awq.models._config import AwqConfig
from awq.modules.linear import WQLinear_GEMM
from awq.quantize.quantizer import AwqQuantizer
from awq.utils.packing_utils import dequantize_gemm
from gptqmodel import QuantizeConfig
from gptqmodel.nn_modules.qlinear.torch import TorchLinear
from gptqmodel.quantization import Quantizer
from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.export.quant_utils import from_quantized_weight
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM

HERE = Path(__file__).parent


def make_layer(k, n):
    """Rows of one sign have the zero points 0 and 15."""
    layer = nn.Linear(k, n).half().requires_grad_(False)
    layer.weight.normal_(std=0.05)
    layer.weight[1::3].abs_()
    layer.weight[2::5] = -layer.weight[2::5].abs()
    return layer


def gptq(folder, shapes, **keys):
    config, packed, values = QuantizeConfig(bits=4, desc_act=False, **keys), nn.ModuleDict(), {}
    for name, (k, n) in shapes.items():
        layer, group = make_layer(k, n), config.dynamic_get(name, "group_size", config.group_size)
        width = k if group == -1 else group
        sym = config.dynamic_get(name, "sym", config.sym)
        quantizer, scales, zeros = Quantizer(QuantizeConfig(bits=4, sym=sym)), [], []
        quantizer.configure(perchannel=True)
        for part in layer.weight.split(width, 1):
            quantizer.find_params(part.float(), weight=True)
            scales.append(quantizer.scale)
            zeros.append(quantizer.zero)
        new = packed[name] = TorchLinear(4, group, sym, False, k, n, bias=True)
        g_idx = (torch.arange(k) // width).int()
        new.pack_original(layer, torch.cat(scales, 1), torch.cat(zeros, 1), g_idx)
        values[f"{name}.weight"] = new.dequantize_weight().t()
        if config.format == "gptq":
            convert_gptq_v2_to_v1_format_module(new, config)
    save_file(packed.state_dict(), folder / "model.safetensors")
    config.offload_to_disk_path = None
    config.save_pretrained(str(folder))
    return values


def awq(folder, shapes, group):
    quantizer, packed, values = AwqQuantizer.__new__(AwqQuantizer), nn.ModuleDict(), {}
    quantizer.w_bit, quantizer.group_size, quantizer.zero_point = 4, group, True
    for name, (k, n) in shapes.items():
        layer = make_layer(k, n)
        layer.weight.data, scales, zeros = quantizer.pseudo_quantize_tensor(layer.weight)
        new = packed[name] = WQLinear_GEMM.from_linear(
            layer, 4, group, scales=scales.t().contiguous(), zeros=zeros.t().contiguous()
        )
        values[f"{name}.weight"] = dequantize_gemm(
            new.qweight, new.qzeros, new.scales, 4, group
        ).t()
    save_file(packed.state_dict(), folder / "model.safetensors")
    config = {"quantization_config": AwqConfig(q_group_size=group).to_transformers_dict()}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    return values


def modelopt(folder, recipe):
    sizes = {"hidden_size": 32, "intermediate_size": 16, "vocab_size": 8, "head_dim": 8}
    config = LlamaConfig(
        num_hidden_layers=1, num_attention_heads=2, architectures=["LlamaForCausalLM"], **sizes
    )
    model = LlamaForCausalLM(config).bfloat16()
    mtq.quantize(model, recipe, lambda model: model(torch.arange(8)[None]))
    export_hf_checkpoint(model, export_dir=folder)
    (folder / "generation_config.json").unlink()
    stored, values = load_file(folder / "model.safetensors"), {}
    for name in (each for each in stored if f"{each}_scale" in stored):
        codes, scale = stored[name], stored[f"{name}_scale"]
        if codes.dtype == torch.uint8:
            shape = torch.Size([codes.shape[0], 2 * codes.shape[1]])
            values[name] = NVFP4QTensor(shape, torch.float32, codes).dequantize(
                scale=scale, double_scale=stored[f"{name}_scale_2"], block_sizes={-1: 16}
            )
        else:
            values[name] = from_quantized_weight(codes, scale, "fp8", torch.float32)
    return values


CHECKPOINTS = {
    "gptq-v1": lambda folder: gptq(folder, {"up": (160, 8)}, group_size=128, sym=True),
    "gptq-v1-zp": lambda folder: gptq(folder, {"up": (96, 16)}, group_size=64, sym=False),
    "gptq-v2-dynamic": lambda folder: gptq(
        folder,
        {"up": (64, 16), "down": (288, 8), "lm_head": (40, 8)},
        group_size=32,
        sym=False,
        format="gptq_v2",
        lm_head=True,
        dynamic={"+:do": {"group_size": 256}, "lm_head": {"group_size": -1, "sym": True}},
    ),
    "awq": lambda folder: awq(folder, {"up": (64, 32)}, 32),
    "modelopt-fp8": lambda folder: modelopt(folder, mtq.FP8_DEFAULT_CFG),
    "modelopt-nvfp4": lambda folder: modelopt(folder, mtq.NVFP4_DEFAULT_CFG),
}

if __name__ == "__main__":
    expected = {}
    for title, make in CHECKPOINTS.items():
        torch.manual_seed(0)
        shutil.rmtree(HERE / title, ignore_errors=True)
        (HERE / title).mkdir()
        expected |= {
            f"{title}/{name}": each.contiguous() for name, each in make(HERE / title).items()
        }
    save_file(expected, HERE / "values.safetensors")
