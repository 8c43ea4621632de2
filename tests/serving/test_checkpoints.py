"""Each scheme on one rank."""

import checkpoints as c
from engines import Case, start


class OneRank(Case):
    def check(self, cases):
        """Each case has a checkpoint, and a format that must be among those of its kernels."""
        started = {
            name: start(each.folder, enforce_eager=True) for name, (each, _) in cases.items()
        }
        for name, ((_, model, bound), format) in cases.items():
            with self.subTest(name):
                result = self.assert_serves(started[name], model, bound)
                self.assertIn(f"b={format},", ",".join([*result.problems, ""]))

    def test_linear_layers(self):
        self.check(
            {
                "fp8 with differing scales": (c.fp8_static("llama"), "fp8-row"),
                "differing global scales": (c.nvfp4("llama"), "nvfp4"),
                "AWQ": (c.awq("llama"), "int4-g128-zp"),
                "compressed-tensors": (c.from_quantize("llama", "int4-g128", c.EXACT), "int4-g128"),
            }
        )
