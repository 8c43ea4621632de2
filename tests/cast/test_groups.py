"""Casts and packs of groups in the emulator, and what they refuse."""

import itertools
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "emulator"))
from command import edited_templates, gemmill, known, rows

TARGETS = known("--arch")

STACKED_CASTS = [
    "37x70 --format fp8-row",
    "0..37x70 --format fp8-row --both",
    "515x70 --format fp8-row --both",
    "512x264 --format fp8-row --both --pow2 --arch sm_90a",
    "513x9 --format int8-row --both --in-dtype fp32",
    "37x70 --format fp8-tensor --both",
    "37x70 --format fp8-tensor --given-scale",
    "37x70 --format fp8-tensor --inverse",
    "37x150 --format fp8-1x128 --transpose",
    "133x70 --format fp8-128x128 --both",
    "37x70 --format mxfp8 --both --scale-layout blocked",
    "37x70 --format nvfp4",
    "37x70 --format nvfp4 --inverse --scale-layout blocked",
    "37x71 --format int4-g32-zp --both",
    "37x71 --format int4-row-zp",
    "37x71 --format int4-g32-zp --inverse --transpose",
]
STACKED_WEIGHTS = [
    "pack 21x200 --format int4-g64-zp",
    "pack 1..21x200 --a fp8-row --b mxfp4",
    "pack 21x200 --format mxfp8 --mx folded --scale-layout blocked --arch sm_90a",
    "pack 5x64 --format mxfp8 --mx folded --arch sm_89",
    "unpack 21x200 --a fp8-row --b mxfp4",
    "unpack 21x200 --format nvfp4 --scale-layout blocked",
]
WITH_OFFSETS = [
    "40x70 --groups 7 --format fp8-row",
    "0..40x70 --groups 7 --format fp8-tensor",
    "150x70 --groups 3 --format fp8-128x128",
    "40x70 --groups 70 --format mxfp4",
    "400x40 --groups 4 --format fp8-row --both",
    "0..140x37 --groups 7 --format int8-row --transpose --in-dtype fp32",
    "400x140 --groups 4 --format fp8-1x128 --both",
    "400x40 --groups 4 --format fp8-tensor --both",
    "140x40 --groups 1 --format fp8-tensor --transpose",
    "400x37 --groups 4 --format bf16 --transpose",
    "12x8 --groups 67 --format fp16 --in-dtype fp16 --transpose --align 2",
    "0..301x70 --groups 4 --gather 3 --format fp8-row --both",
    "40x2100 --groups 3 --gather 8 --format fp8-row",
    "300x140 --groups 3 --gather 2 --format fp8-1x128 --both",
    "140x37 --groups 3 --gather 1 --format bf16 --transpose",
    "5x0 --groups 2 --format fp8-row --both",
]
WITH_SWIGLU = [
    "40x70 --groups 7 --format fp8-row --keep",
    "40x70 --groups 7 --format bf16 --row-weight",
    "300x140 --groups 4 --format fp8-1x128 --both --row-weight",
    "300x48 --groups 4 --format fp8-tensor --both --backward",
    "300x400 --groups 7 --format fp8-1x128 --both --backward --row-weight",
    "140x80 --groups 3 --format bf16 --transpose --backward --row-weight",
    "9x528 --groups 3 --backward --row-weight --config each=1x8,warps=1x2",
    "5x0 --groups 2 --both --backward --row-weight",
]
REFUSED = {
    "--grouping batched": "needs the number of groups",
    "--groups 2 --grouping masked": "grouping=masked applies only to GEMMs",
    "--groups 2 --prologue rmsnorm": "prologue=rmsnorm does not go with 'groups'",
    "--groups 2 --prologue swiglu --grouping batched": "does not go with grouping=batched",
    "--groups 2 --prologue swiglu --gather 2": "'prologue' does not go with 'gather'",
    "--gather 2": "'gather' sorts rows into the groups that offsets cut",
    "--groups 2 --inverse": "'inverse' takes no offsets",
    "--groups 2 --format mxfp8 --scale-layout blocked": "scale-layout=blocked takes no offsets",
    "--groups 2 --format fp8-128x128 --both": "format=fp8-128x128 has no columnwise cast",
    "--groups 2 --format fp8-tensor --given-scale --both": "'given-scale' does not go with offsets",
    "--groups 2 --format bf16 --both": "try 'transpose'",
    "--groups 2 --format bf16": "format=bf16 has no scales",
    "--groups 2 --format fp16 --transpose": "leaves the transpose uncast",
    "--groups 2 --config schedule=persistent": "schedule=persistent: in a cast of groups",
    "--groups 2 --both --config each=8x8,lanes=4x8,warps=2x2": "with offsets needs 128",
}


class Groups(unittest.TestCase):
    def check_each(self, commands):
        for command, target in zip(commands, itertools.cycle(TARGETS)):
            with self.subTest(command=command, target=target):
                arch = [] if "--arch" in command else ["--arch", target]
                result = gemmill("check", *command.split(), *arch, "--emulate", "--json")
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertEqual({row["status"] for row in rows(result)}, {"ok"})

    def test_each_matrix_of_a_stack_is_cast_as_if_alone(self):
        self.check_each(f"cast {each} --groups 3 --grouping batched" for each in STACKED_CASTS)

    def test_each_matrix_of_a_stack_is_packed_as_if_alone(self):
        self.check_each(f"{each} --groups 3" for each in STACKED_WEIGHTS)

    def test_offsets_cut_the_rows(self):
        self.check_each(f"cast {each}" for each in WITH_OFFSETS)

    def test_swiglu_comes_before_a_cast_with_offsets(self):
        self.check_each(f"cast {each} --prologue swiglu" for each in WITH_SWIGLU)

    def test_check_sees_padding_that_is_not_written(self):
        templates = edited_templates("cast/groups/bands.cu.m4", r"O::COLUMNWISE \?", "false ?")
        command = "check cast 40x16 --groups 2 --transpose --emulate"
        result = gemmill(*command.split(), GEMMILL_TEMPLATES=str(templates))
        self.assertRegex(
            result.stderr, r"qt\[0, \d+\] has the bits 0xFF, but the reference has 0x00"
        )

    def test_refusals_name_their_cause(self):
        for options, cause in REFUSED.items():
            with self.subTest(options=options):
                result = gemmill("gen", "cast", "64x64", *options.split())
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(cause, result.stderr)
