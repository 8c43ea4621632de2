"""Each way in which the Hopper kernel takes packed weights."""

import unittest

from command import gemmill
from test_hopper import make_test

# As in test_hopper.py: the problem, its config, and a word that only that path puts in the source.
PATHS = {
    "a_k_block_of_64_takes_half_of_a_scale_tile": (
        "150x200x328 --format int4-g32-zp --scale-dtype fp16 --packed",
        "tile=144x128x64,cluster=1x2",
        "WAITS_AHEAD = 1",
    ),
    "one_scale_serves_a_row_that_ends_within_a_chunk": (
        "9x300x201 --a fp16 --b int4-row --packed --align 16",
        "tile=16x192x128,stages=2",
        "clear_residue",
    ),
    "two_slices_pass_c_and_split_k": (
        "20x328x1568 --format int4-g128 --packed --add",
        "tile=32x64x512,stages=2,split=2",
        "release_c_stages",
    ),
    "two_slices_gate_their_tiles": (
        "5x608x640 --a fp16 --b nvfp4 --packed --activation swiglu",
        "tile=8x64x512",
        "merge_slices",
    ),
    "lanes_pass_round_the_scales_of_two_mma_tiles": (
        "24x528x416 --format mxfp4 --packed",
        "tile=24x256x256",
        "excess_of",
    ),
    "a_table_feeds_four_overlapped_parts_of_the_columns": (
        "270x130x288 --a fp8-row --b mxfp4 --packed --bias",
        "tile=256x128x128",
        "BUFFERS = 2",
    ),
    "two_slices_promote_with_the_scales_of_a": (
        "13x200x1152 --a fp8-1x128 --b mxfp4 --packed",
        "tile=16x64x512",
        "slice_of(place) * SLICE_K / 128",
    ),
    "a_table_feeds_fast_accumulation": (
        "40x200x384 --a fp8-tensor-e5m2 --b mxfp4 --packed --accum fast",
        "tile=40x128x128",
        "f32.e4m3.e5m2",
    ),
}


class Packed(unittest.TestCase):
    def test_a_k_block_that_straddles_scale_tiles_is_refused(self):
        options = "--format mxfp4 --packed --gpu h100 --config family=hopper,tile=16x64x192"
        result = gemmill("gen", "gemm", "16x512x768", *options.split())
        self.assertEqual(result.returncode, 2)
        self.assertIn("scales in tiles of 128; try 128", result.stderr)

    def test_a_batch_invariant_gemm_has_one_slice(self):
        options = "--format mxfp4 --packed --batch-invariant --gpu h100 --config tile=16x64x512"
        result = gemmill("gen", "gemm", "16x512x1024", *options.split())
        self.assertEqual(result.returncode, 0)
        self.assertNotIn("merge_slices", result.stdout)


for name, path in PATHS.items():
    setattr(Packed, f"test_{name}", make_test(*path))
