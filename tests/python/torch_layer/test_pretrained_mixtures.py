"""Mixtures of experts that from_pretrained casts as they are read."""

from common import ON_GPU, needs
from pretrained import ModelCase

KINDS = ["mixtral", "qwen3-moe", "deepseek-v3", "gpt-oss", "llama4"]


@needs("transformers")
class Mixtures(ModelCase):
    def test_logits_in_int4(self):
        for kind in KINDS:
            with self.subTest(kind):
                self.assert_true_logits(kind, "int4-g32")

    def test_logits_in_fp8(self):
        for kind in KINDS if ON_GPU else ["qwen3-moe", "llama4"]:  # The emulator is slow.
            with self.subTest(kind):
                self.assert_true_logits(kind, "fp8-row")
