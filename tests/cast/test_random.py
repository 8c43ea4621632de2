"""Seeded random casts in the emulator: every format, with options, shapes, targets and configs.

EMULATOR_TEST_SEED draws other cases.
"""

import os
import random
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "emulator"))
from command import gemmill, known, rows

SEED = int(os.environ.get("EMULATOR_TEST_SEED", "0"))
FORMATS = [name for name in known("--format") if name not in ("bf16", "fp16")]
TARGETS = known("--arch")
ORIENTATIONS = [[], ["--transpose"], ["--both"], ["--inverse"]]


def draw_extent(draw):
    kind = draw.random()
    if kind < 0.15:
        return draw.randint(1, 9)
    return draw.randint(1, 270) if kind < 0.65 else draw.choice([8, 32, 48, 128, 256])


def draw_options(draw, name, inverse):
    options = []
    if name.startswith(("mx", "nv")):
        options.append(["--scale-layout", "blocked"])
    if name.startswith("int4"):
        options.append(["--scale-dtype", "fp16"])
    if inverse:
        options.append(["--transpose"])
    elif name.startswith("mx"):
        options.append(["--rounding", draw.choice(["floor", "ceil", "even"])])
    elif "tensor" in name and draw.random() < 0.5:
        return ["--given-scale"]
    elif not name.startswith(("nv", "int4")):
        options += [["--pow2"], ["--scale-ub", "0.75"]]
    return [word for option in options if draw.random() < 0.5 for word in option]


def draw_case(draw, name, orientation):
    shape = [str(draw_extent(draw)) for _ in range(2)]
    if draw.random() < 0.25:
        axis = draw.randrange(2)
        shape[axis] = f"{draw.choice([0, 1])}..{shape[axis]}"
    inverse = orientation == ["--inverse"]
    arguments = ["cast", "x".join(shape), "--format", name, "--arch", draw.choice(TARGETS)]
    arguments += ["--out-dtype" if inverse else "--in-dtype", draw.choice(["bf16", "fp16", "fp32"])]
    arguments += orientation + draw_options(draw, name, inverse)
    if draw.random() < 0.4:
        arguments += ["--align", draw.choice(known("--align"))]
    configs = gemmill("configs", *arguments).stdout.split()
    return [*arguments, "--config", draw.choice(configs[: draw.choice([1, len(configs)])])]


class Random(unittest.TestCase):
    def check(self, *arguments):
        result = gemmill("check", *arguments, "--emulate", "--json")
        self.assertEqual(result.returncode, 0, f"{' '.join(arguments)}: {result.stderr}")
        self.assertEqual({row["status"] for row in rows(result)}, {"ok"})

    def test_every_format_in_every_orientation(self):
        for name in FORMATS:
            for orientation in ORIENTATIONS:
                with self.subTest(format=name, orientation=orientation):
                    draw = random.Random(f"{SEED} {name} {orientation}")
                    self.check(*draw_case(draw, name, orientation))

    def test_empty_shapes_still_get_their_scales(self):
        for shape in ("0x5", "5x0"):
            for options in (
                "fp8-row",
                "fp8-row --both",
                "nvfp4",
                "fp8-tensor --given-scale",
                "int4-row",
                "int4-row-zp --both",
            ):
                self.check("cast", shape, "--format", *options.split())

    def test_rows_longer_than_a_block_holds(self):
        self.check("cast", "3x1001", "--config", "each=1x16,lanes=2x16,warps=1x2")

    def test_a_block_measures_several_tiles(self):
        config = "each=8x8,lanes=4x8,warps=2x2,schedule=persistent"
        self.check("cast", "200x300", "--both", "--config", config)

    def test_blocking_alone(self):
        for operation in ("to-blocked", "from-blocked"):
            for arch in ("sm_90a", "gfx942"):
                self.check(operation, "0..131x1..9", "--arch", arch)
