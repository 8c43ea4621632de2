"""What the tests of from_pretrained share: models with the values of converted ones."""

import copy
import warnings
from collections import defaultdict

import torch
from common import DEVICE, Case, gemmill, values_of
from models import TOKENS, VISION, logits, quietly, saved, tiny
from torch import nn

HEADS_AND_ROUTERS = ("lm_head", "mlp.gate", "router")


def lively(kind, dtype=torch.bfloat16, **changes):
    """A tiny model in which no bias or matrix is all zeros, so that each one counts."""
    if kind == "gemma3":  # As the real one, it has no pooling head.
        changes |= {"vision_config": VISION | {"vision_use_head": False}, "image_token_index": 95}
    if kind == "gpt2":  # With its default, the layers would hardly show in the logits.
        changes |= {"initializer_range": 0.1}
    model = tiny(kind, dtype, **changes).requires_grad_(False)
    for name, each in model.named_parameters():
        if name.endswith("bias") or (each.dim() > 1 and not each.any()):
            each.normal_(0, 0.1)
    return model


def opened(folder, *arguments, **options):
    """A warning of gemmill's is a failure, and so is a tensor that transformers reports."""
    with quietly():
        warnings.filterwarnings("error", category=UserWarning, module=r"gemmill|.*pretrained")
        # It multiplies by a bare parameter, which is a notable share only of a tiny model.
        warnings.filterwarnings("ignore", ".* but in Gemma3MultiModalProjector")
        model, report = gemmill.from_pretrained(
            folder, *arguments, output_loading_info=True, **options
        )
    assert not any(report.values()), report
    return model


def matrices(model):
    """Views as [N, K] of the weights of linear layers and experts, but for heads and routers."""
    for path, module in model.named_modules():
        kind = type(module).__name__
        if kind.endswith("Experts") and type(module) is not gemmill.Experts:
            for stack in module.gate_up_proj, module.down_proj:
                is_transposed = kind.startswith(("GptOss", "Llama4"))
                yield from ((path, each) for each in (stack.mT if is_transposed else stack))
        elif not path.endswith(HEADS_AND_ROUTERS):
            if kind == "Conv1D":
                yield path, module.weight.t()
            elif isinstance(module, nn.Linear) and type(module) is not gemmill.Linear:
                yield path, module.weight


def rounded(model, format, like=None):
    """A copy on the device, with weights cast and back: all, or those that `like` has converted."""
    model = copy.deepcopy(model).to(DEVICE)
    # The emulator is slow to launch, so matrices share a cast if their rows share no scale.
    batches, is_by_row = defaultdict(list), format.startswith(("int", "mx", "fp8-row"))
    for index, (path, weight) in enumerate(matrices(model)):
        if like is None or isinstance(like.get_submodule(path), gemmill.Linear | gemmill.Experts):
            batches[weight.shape[1] if is_by_row else index].append(weight)
    for weights in batches.values():
        values = values_of(gemmill.cast(torch.cat(weights).contiguous(), format))
        for weight, rows in zip(weights, values.split([*map(len, weights)]), strict=True):
            weight.copy_(rows)
    return model


def answers(model):
    """The logits, on the CPU. Gemma 3 is shown an image too."""
    if not hasattr(model.config, "vision_config"):
        return logits(model).cpu()
    pixels = torch.linspace(-30, 30, 768).sin().view(1, 3, 16, 16).to(model.device, model.dtype)
    tokens = TOKENS.index_fill(1, torch.arange(4), model.config.image_token_id).to(model.device)
    with torch.no_grad():
        return model(tokens, pixel_values=pixels).logits.cpu()


class ModelCase(Case):
    def assert_true_logits(self, kind, format):
        """They are those that transformers gives on the dequantized weights."""
        original = lively(kind)
        model = opened(saved(original), format)
        self.assertIs(type(model), type(original))
        self.assertEqual({each.device for each in model.state_dict().values()}, {DEVICE})
        self.assert_converted(model, original)
        # FP8 activations add their own rounding, whereas 4-bit weights leave only bf16's.
        tolerance = 0.12 if format.startswith("fp8") else 0.02
        expected = answers(rounded(original, format))
        self.assert_near(answers(model), expected, tolerance)
        if not format.startswith("fp8"):  # The tolerance tells these weights from the others.
            with self.assertRaises(AssertionError):
                self.assert_near(answers(original), expected, tolerance)

    def assert_converted(self, model, original):
        """Every linear and expert weight is, but the head and the routers."""
        wanted = {path for path, _ in matrices(original)}
        ours = gemmill.Linear | gemmill.Experts
        self.assertEqual({n for n, each in model.named_modules() if isinstance(each, ours)}, wanted)
        self.assertEqual([path for path, _ in matrices(model)], [])

    def assert_same_state(self, model, other):
        state, wanted = model.state_dict(), other.state_dict()
        self.assertEqual(state.keys(), wanted.keys())
        for name in state:
            if name.endswith("scale_2"):  # compressed-tensors stores its reciprocal.
                self.assert_near(state[name], wanted[name], 2**-22)
            elif state[name].dtype == torch.uint8:  # So may scales of one byte be.
                self.assert_same_bits(state[name], wanted[name])
            else:
                self.assert_same_bits(state[name].to(wanted[name].dtype), wanted[name])
