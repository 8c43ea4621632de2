"""Each way in which the Hopper kernel finds, loads and stores the tiles of groups."""

import unittest

from command import gemmill
from test_hopper import make_test

# As in test_hopper.py: the problem, its config, and a word that only that path puts in the source.
PATHS = {
    "warps_copy_the_boxes_that_a_group_cuts": (
        "300x200x256 --groups 5 --bias --add",
        "tile=128x72x128,swap=0,cluster=1x2",
        "copy_if_cut",
    ),
    "held_boxes_remember_their_group": (
        "400x264x128 --groups 3 --format bf16",
        "tile=128x192x64,swap=1,cluster=2x1",
        "send_next_held",
    ),
    "spare_blocks_leave_and_blocks_of_scales_restart": (
        "90x340x384 --groups 40 --format fp8-128x128 --activation swiglu --out-format fp8-1x128",
        "tile=16x256x128,swap=1,split=2,schedule=non-persistent",
        "find_first_tile",
    ),
    "masked_groups_take_turns": (
        "100x136x256 --groups 4 --grouping masked --format fp8-tensor --accum fast",
        "tile=64x64x128,swap=0,schedule=ping-pong",
        "MASKED = 1",
    ),
    "a_batch_has_no_table": (
        "20x200x288 --groups 3 --grouping batched --format nvfp4",
        "tile=32x128x128",
        "span / spans",
    ),
    "groups_along_k_are_split_again": (
        "70x136x1100 --groups 4 --grouping k --align 16 --out-dtype fp32 --add",
        "tile=64x64x128,swap=0,split=2",
        "ALONG_K = 1",
    ),
    "packed_weights_pair_interleaved_rows": (
        "40x160x544 --groups 6 --format mxfp4 --packed --activation swiglu-clamped --interleaved",
        "tile=8x64x512",
        "2 * (first + i)",
    ),
    "unpacked_scales_follow_the_next_tile": (
        "60x200x288 --groups 4 --format int4-g128-zp",
        "tile=16x64x128",
        "params = scheduler.view()",
    ),
    "a_last_tile_takes_narrower_wgmmas": (
        "700x72x128 --groups 12 --format bf16",
        "tile=120x64x64,swap=1",
        "run<56>",
    ),
    "narrower_int8_wgmmas_are_multiples_of_16": (
        "500x72x384 --groups 12 --format int8-row",
        "tile=96x64x128,swap=1",
        "run<48>",
    ),
    "a_narrower_tile_is_promoted_in_fewer_parts": (
        "900x136x256 --groups 9",
        "tile=256x128x128,swap=1",
        "run<112>",
    ),
    "packed_weights_are_promoted_at_each_width": (
        "900x72x256 --groups 9 --a fp8-row --b mxfp4 --packed",
        "tile=256x128x128",
        "run<168>",
    ),
    "a_dequantizing_loop_chooses_a_width_for_each_chunk": (
        "700x72x256 --groups 9 --format int4-g128 --packed",
        "tile=128x64x128",
        "multiply_narrowest",
    ),
    "warpgroups_past_the_end_idle_and_still_take_c": (
        "600x72x384 --groups 7 --format fp8-128x128 --add",
        "tile=192x64x128,swap=0,cluster=2x1,split=2",
        "skip_if_idle",
    ),
    "an_idle_warpgroup_sends_the_boxes_that_it_held": (
        "900x400x128 --groups 9 --format bf16",
        "tile=128x192x64,swap=0",
        "skip_if_idle",
    ),
}

REFUSALS = {
    "--activation swiglu --interleaved --config tile=64x128x128,swap=0": "try swap=1",
    "--groups 2 --grouping k --config tile=64x64x256": "padded only to 128",
}


class Groups(unittest.TestCase):
    def test_a_config_that_cannot_serve_them_is_refused_by_its_rule(self):
        for options, rule in REFUSALS.items():
            arguments = f"256x512x512 --gpu h100 {options},family=hopper".split()
            result = gemmill("gen", "gemm", *arguments)
            self.assertEqual(result.returncode, 2, options)
            self.assertIn(rule, result.stderr)


for name, path in PATHS.items():
    setattr(Groups, f"test_{name}", make_test(*path))
