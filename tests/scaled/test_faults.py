"""Faults planted in the templates of block scales. The check must catch each."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "emulator"))
from command import edited_templates, gemmill

PORTABLE = "--config family=portable"
TILES = f"gemm 20x140x300 --b fp8-128x128 {PORTABLE}"
FP4 = f"gemm 20x140x300 --b mxfp4 {PORTABLE}"
EXACT = "gemm 20x40x300 --format mxfp8"
FOLDED = f"{EXACT} --mx folded"
WRONG = r"D\[\d+,\d+\] (is .*, but should be|was not written)"

# The problem, the template, the text to replace, the replacement, and the message.
FAULTS = {
    "first_tile_scale_only": (
        TILES,
        "portable/tile_scales",
        r"column \* y\.column_stride",
        "0",
        WRONG,
    ),
    "scale_of_another_row": (
        TILES,
        "portable/tile_scales",
        r"x_scales\[i\] \*",
        "x_scales[0] *",
        WRONG,
    ),
    "nibbles_swapped": (FP4, "common/codes", r"word, word >> 4", "word >> 4, word", WRONG),
    "scales_taken_as_dense": (FP4, "common/codes", r" \* scales\.column_stride", "", WRONG),
    "blocked_bands_in_order": (
        f"{FP4} --scale-layout blocked",
        "common/integers",
        r"16 \* \(row % 32\) \+ 4 \* \(row % 128 / 32\)",
        "4 * (row % 128)",
        WRONG,
    ),
    "one_scale_for_two_blocks": (
        EXACT,
        "first_step/pieces",
        r"first / BLOCK_K",
        "first / BLOCK_K & ~1",
        WRONG,
    ),
    "last_piece_left_dirty": (
        EXACT,
        "first_step/expand",
        r"first < row\.k",
        "first + 8 < row.k",
        WRONG,
    ),
    "first_step_does_not_wait": (
        EXACT,
        "first_step/kernel",
        r"await_previous_kernel\(\);",
        "",
        "before it has waited for the previous kernel",
    ),
    "fold_without_a_barrier": (FOLDED, "first_step/fold", r"sync_block\(\);", "", "shared memory"),
    "fold_keeps_the_codes": (FOLDED, "first_step/fold", r"int\(largest - ", "0 * (", WRONG),
    "packing_drops_small_blocks": (
        "pack 20x300 --format mxfp8 --mx folded",
        "first_step/fold",
        r"exponent > 0",
        "exponent > 116",
        "is not the reference's",
    ),
}


class Faults(unittest.TestCase):
    def test_each_is_caught(self):
        for name, (problem, piece, pattern, replacement, message) in FAULTS.items():
            with self.subTest(name):
                templates = edited_templates(f"{piece}.cu.m4", pattern, replacement)
                arguments = ["check", *problem.split(), "--emulate"]
                result = gemmill(*arguments, GEMMILL_TEMPLATES=str(templates))
                self.assertEqual(result.returncode, 1, result.stderr)
                self.assertRegex(result.stderr, message)
