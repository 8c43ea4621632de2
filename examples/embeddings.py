"""Converts a sentence encoder, and compares its embeddings with those of the bf16 model.

pip install transformers
python examples/embeddings.py [MODEL] [--json]

Without a GPU, set GEMMILL_EMULATE=sm_90a.
"""

import argparse
import copy
import json
import os
from typing import Any

import gemmill
import torch
from transformers import AutoModel, AutoTokenizer

DEVICE = "cpu" if os.environ.get("GEMMILL_EMULATE") else "cuda"
SENTENCES = [
    "A kernel is generated for one shape and one data type.",
    "The ferry leaves at dawn, unless the fog has not lifted.",
    "How long should I knead sourdough?",
    "Interest rates rose for the third quarter in a row, and bond prices fell with them.",
    "Mitochondria make most of a cell's ATP.",
    "She missed the last train, walked home along the river, and decided on the way to move.",
    "Error 404",
    "ok",
]


def embed(model: torch.nn.Module, batch: Any) -> torch.Tensor:
    """The mean over each sentence's tokens, at unit length."""
    with torch.inference_mode():
        tokens = model(**batch).last_hidden_state.float()
    return torch.nn.functional.normalize((tokens * batch["attention_mask"][..., None]).sum(1))


def main(name: str, as_json: bool) -> None:
    model = AutoModel.from_pretrained(name).to(DEVICE, torch.bfloat16).eval()
    batch = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    expected = embed(model, batch.to(DEVICE))
    for format, activations in (("fp8-row", "fp8-row"), ("mxfp8", "mxfp8"), ("mxfp8", "bf16")):
        converted = gemmill.convert(copy.deepcopy(model), format, activations)
        cosines = (embed(converted, batch) * expected).sum(1).tolist()
        if not as_json:
            print(f"Cosines to bf16's, with {format} weights and {activations} activations:")
        for cosine, sentence in zip(cosines, SENTENCES, strict=True):
            row = {
                "format": format,
                "activations": activations,
                "input": sentence,
                "cosine": cosine,
            }
            print(json.dumps(row) if as_json else f"  {cosine:.4f}  {sentence}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name", nargs="?", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--json", action="store_true", dest="as_json")
    main(**vars(parser.parse_args()))
