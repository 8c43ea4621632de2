"""Seeded random block-scaled products and packings in the emulator, on every family and target.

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

MX = [name for name in known("--format") if name.startswith("mx")]
WEIGHTS = [*MX, "nvfp4", "fp8-row", "fp8-tensor", "fp8-row-e5m2"]
INT4 = [name for name in known("--format") if name.startswith("int4")]
WIDE = ["bf16", "fp16"]


def draw_tiles(draw, arch):
    suffixes = ["-fnuz"] if arch == "gfx942" else ["", "", "-e5m2"]
    b = draw.choice(["fp8-128x128", "fp8-1x128"])
    return ["--a", "fp8-1x128" + draw.choice(suffixes), "--b", b + draw.choice(suffixes)]


def draw_weights(draw, _):
    weights = [*WEIGHTS, "fp8-128x128", "fp8-1x128", "int8-row"]
    return ["--a", draw.choice(WIDE), "--b", draw.choice(weights)]


def draw_int4(draw, _):
    return ["--a", draw.choice(WIDE), "--b", draw.choice(INT4), "--scale-dtype", draw.choice(WIDE)]


def draw_packed(draw, arch):
    if draw.random() < 0.5:
        return [*draw_int4(draw, arch), "--packed"]
    a = draw.choice([*WIDE, draw.choice(MX)])
    return ["--a", a, "--b", draw.choice(["mxfp4", "nvfp4"]), "--packed"]


def draw_rebased(draw, arch):
    suffix = "-fnuz" if arch == "gfx942" else draw.choice(["", "-e5m2"])
    a = draw.choice(["fp8-row", "fp8-tensor", "fp8-1x128"]) + suffix
    return ["--a", a, "--b", "mxfp4", "--packed"]


def draw_exact(draw, _):
    return ["--a", draw.choice(MX), "--b", draw.choice(WEIGHTS)]


def draw_folded(draw, _):
    return ["--a", draw.choice(MX), "--b", draw.choice(MX), "--mx", "folded"]


KINDS = [draw_tiles, draw_weights, draw_exact, draw_folded]
FOUR_BIT_KINDS = [draw_int4, draw_packed, draw_rebased]


def draw_shape(draw, limits):
    def extent(most):
        kind = draw.random()
        if kind < 0.15:
            return draw.randint(1, 17)
        return draw.randint(1, most) if kind < 0.6 else 32 * draw.randint(1, most // 32)

    shape = [extent(most) for most in limits]
    if draw.random() < 0.2:
        axis = draw.randrange(len(shape))
        shape[axis] = f"{max(0, shape[axis] - draw.randint(1, 20))}..{shape[axis]}"
    return "x".join(map(str, shape))


def draw_options(draw, options):
    options = [*options, ["--scale-layout", "blocked"], ["--align", str(1 << draw.randrange(5))]]
    return [word for option in options if draw.random() < 0.4 for word in option]


def draw_gemm(draw, kind, family, arch):
    """None if the family never takes this kind on this target."""
    for _ in range(60):
        case = ["gemm", draw_shape(draw, (200, 300, 900)), "--arch", arch, *kind(draw, arch)]
        output = ["--out-dtype", draw.choice(["fp16", "fp32"])]
        case += draw_options(draw, [["--bias"], output, ["--accum", "fast"]])
        result = gemmill("configs", *case, "--config", f"family={family}", "--json")
        configs = [row["config"] for row in rows(result) if row["status"] == "ok"]
        if configs:
            return [*case, "--config", draw.choice(configs)]
    return None


class RandomProblems(unittest.TestCase):
    def check(self, case, seed=0):
        result = gemmill("check", *case, "--emulate", "--json", GEMMILL_EMULATOR_SEED=str(seed))
        story = f"GEMMILL_EMULATOR_SEED={seed} gemmill check {' '.join(case)} --emulate"
        self.assertEqual(result.returncode, 0, f"{story}\n{result.stderr}")
        self.assertTrue(rows(result), story)

    def check_kinds(self, family, arch, kinds, count):
        draw = random.Random(f"{SEED} {family} {arch}")
        for index in range(count):
            kind = kinds[index % len(kinds)]
            case = draw_gemm(draw, kind, family, arch)
            self.assertIsNotNone(case, f"{family} on {arch} takes nothing of {kind.__name__}")
            self.check(case, index)

    def test_hopper(self):
        self.check_kinds("hopper", "sm_90a", KINDS, 24)

    def test_portable_on_nvidia(self):
        for arch in known("--arch"):
            if arch.startswith("sm_"):
                has_fp8 = arch not in ("sm_80", "sm_86", "sm_87")
                kinds = KINDS if has_fp8 else [draw_weights, draw_exact]
                self.check_kinds("portable", arch, kinds, 4)

    def test_portable_on_amd(self):
        self.check_kinds("portable", "gfx942", KINDS, 12)

    def test_four_bit_weights(self):
        self.check_kinds("hopper", "sm_90a", FOUR_BIT_KINDS, 3)
        self.check_kinds("portable", "sm_89", FOUR_BIT_KINDS, 3)
        self.check_kinds("portable", "gfx942", FOUR_BIT_KINDS, 3)

    def test_packing(self):
        draw = random.Random(f"{SEED} pack")
        for name in MX:
            for arch in ("sm_90a", "gfx942"):
                case = ["pack", draw_shape(draw, (200, 3000)), "--arch", arch, "--format", name]
                self.check([*case, "--mx", "folded", *draw_options(draw, [])])

    def test_empty_dimensions(self):
        for options in ("--b fp8-128x128", "--b mxfp8", "--b mxfp8 --mx folded"):
            self.check(["gemm", "0..3x0..5x0..70", "--bias", "--align", "16", *options.split()])

    def test_rows_longer_than_a_round_of_the_first_step(self):
        self.check(["gemm", "3x5x8301", "--a", "mxfp4", "--b", "mxfp4"])
        self.check(["gemm", "3x5x33001", "--format", "mxfp8", "--mx", "folded"])
