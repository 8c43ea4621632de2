"""Seeded random problems and configs, for every family on every target that it has.

The families, targets and formats come from gemmill's own tables, so new ones are covered too.
EMULATOR_TEST_SEED draws other cases.
"""

import os
import random
import unittest

from command import emulate, gemmill, known, rows

SEED = int(os.environ.get("EMULATOR_TEST_SEED", "0"))

# A family's cases are shared among its targets, but each target tries each of its formats.
CASES_PER_FAMILY = 40
# The same with sparse weights, where each target tries each of these kinds of format.
SPARSE_CASES_PER_FAMILY = 6
SPARSE_KINDS = ["fp8", "int8", ("bf16", "fp16")]
# And with groups, where the targets of a family take the groupings in turn.
GROUPINGS = known("--grouping")

# tests/scaled/ has those with block scales.
FORMATS = [
    f for f in known("--format") if "128" not in f and not f.startswith(("mx", "nv", "int4"))
]
# Those that multiply; the others have tests of their own.
FAMILIES = [
    name
    for name in known("--config", "family=")
    if "op=gemm" not in gemmill("configs", "gemm", "1x1x16", "--config", f"family={name}").stderr
]
OUTPUTS = known("--out-dtype")
ALIGNMENTS = known("--align")
ACCUMULATIONS = known("--accum")
ACTIVATIONS = known("--activation")[1:]
OUT_FORMATS = ["fp8-1x128", "mxfp8", "fp8-tensor", "fp8-1x128-e5m2", "mxfp8-e5m2"]


def configs(arguments, family):
    result = gemmill("configs", "gemm", *arguments, "--config", f"family={family}", "--json")
    return [row["config"] for row in rows(result) if row["status"] == "ok"]


def formats_of(family, arch):
    return [f for f in FORMATS if configs(["64x64x256", "--arch", arch, "--format", f], family)]


def draw_extent(draw, most):
    kind = draw.random()
    if kind < 0.15:
        return draw.randint(1, 17)
    return draw.randint(1, most) if kind < 0.6 else 16 * draw.randint(1, most // 16)


def draw_problem(draw, arch, a_format, formats, limits):
    """Not every problem drawn is valid, or suits the family."""
    shape = [str(draw_extent(draw, most)) for most in limits]
    if draw.random() < 0.2:
        axis = draw.randrange(3)
        shape[axis] = f"{max(0, int(shape[axis]) - draw.randint(1, 20))}..{shape[axis]}"
    b_format = draw.choice(formats) if draw.random() < 0.5 else a_format
    arguments = ["x".join(shape), "--arch", arch, "--a", a_format, "--b", b_format]
    arguments += ["--out-dtype", draw.choice(OUTPUTS)]
    for option in (
        ["--bias"],
        ["--align", draw.choice(ALIGNMENTS)],
        ["--accum", draw.choice(ACCUMULATIONS)],
    ):
        if draw.random() < 0.4:
            arguments += option
    for option in (
        ["--activation", draw.choice(ACTIVATIONS)],
        ["--add"],
        ["--out-format", draw.choice(OUT_FORMATS)],
    ):
        if draw.random() < (0.3 if option[0] == "--activation" else 0.15):
            arguments += option
    return arguments


def draw_case(draw, family, arch, a_format, formats, options, limits=(300, 300, 700)):
    for _ in range(200):
        arguments = draw_problem(draw, arch, a_format, formats, limits) + options
        choices = configs(arguments, family)
        if choices:
            return [*arguments, "--config", draw.choice(choices)]
    raise AssertionError(f"no problem in {a_format} suits {family} on {arch}")


class RandomProblems(unittest.TestCase):
    def check(self, case, seed, stacked=1):
        result = emulate(*case, GEMMILL_EMULATOR_SEED=str(seed))
        story = f"GEMMILL_EMULATOR_SEED={seed} gemmill check gemm {' '.join(case)} --emulate"
        self.assertEqual(result.returncode, 0, f"{story}\n{result.stderr}")
        self.assertTrue(rows(result), story)
        halves = 2 if any("glu" in word for word in case) else 1
        for row in rows(result):
            self.assertEqual(row["compared"], stacked * row["m"] * row["n"] // halves, story)

    def test_every_target_and_family_has_cases(self):
        self.assertEqual({arch for arch, _ in TARGETS}, set(known("--arch")))
        self.assertEqual({family for _, family in TARGETS}, set(FAMILIES))

    def test_a_k_that_int8_kernels_sum_in_spans(self):
        for arch, family in TARGETS:
            options = f"--format int8-row --arch {arch} --config family={family}"
            result = emulate("5x9x131200", *options.split())
            self.assertEqual(result.returncode, 0, f"{options}\n{result.stderr}")


def make_test(family, arch, kinds, count, options):
    """The cases take A's format from each of the lists in `kinds` in turn."""
    formats = [f for kind in kinds for f in kind]

    def test(self):
        draw = random.Random(" ".join([str(SEED), family, arch, *options]))
        for index in range(count):
            kind = kinds[index % len(kinds)]
            a_format = draw.choice(kind) if len(kind) > 1 else kind[0]
            case = draw_case(draw, family, arch, a_format, formats, options)
            self.check(case, index)

    return test


def make_grouped_test(family, arch, formats, groupings):
    def test(self):
        draw = random.Random(f"{SEED} {family} {arch} groups")
        for index, grouping in enumerate(groupings):
            groups = draw.randint(2, 7)
            options = ["--groups", str(groups), "--grouping", grouping]
            limits = {"offsets": (200, 100, 300), "k": (48, 80, 900)}.get(grouping, (48, 80, 300))
            case = draw_case(draw, family, arch, draw.choice(formats), formats, options, limits)
            self.check(case, index, 1 if grouping == "offsets" else groups)

    return test


def add_tests():
    targets = []
    for family in FAMILIES:
        formats = {arch: formats_of(family, arch) for arch in known("--arch")}
        archs = [arch for arch in formats if formats[arch]]
        for arch in archs:
            count = max(len(formats[arch]), CASES_PER_FAMILY // len(archs))
            test = make_test(family, arch, [[f] for f in formats[arch]], count, [])
            setattr(RandomProblems, f"test_{family}_on_{arch}", test)
            kinds = [[f for f in formats[arch] if f.startswith(kind)] for kind in SPARSE_KINDS]
            kinds = [kind for kind in kinds if kind]
            count = max(len(kinds), SPARSE_CASES_PER_FAMILY // len(archs))
            test = make_test(family, arch, kinds, count, ["--sparse"])
            setattr(RandomProblems, f"test_sparse_{family}_on_{arch}", test)
            groupings = GROUPINGS if len(archs) == 1 else [GROUPINGS[len(targets) % len(GROUPINGS)]]
            test = make_grouped_test(family, arch, formats[arch], groupings)
            setattr(RandomProblems, f"test_grouped_{family}_on_{arch}", test)
            targets.append((arch, family))
    return targets


TARGETS = add_tests()
