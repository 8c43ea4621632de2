"""The Hopper kernel's paths that a random problem seldom takes: they need large tiles, and many."""

import unittest

from command import emulate, gemmill

ALONE = {"family": "hopper", "cluster": "1x1", "split": "1", "schedule": "persistent"}

# The problem, its config, and a word that only that path puts in the source.
PATHS = {
    "held_boxes_leave_during_the_next_tile": (
        "300x264x1152 --accum fast --bias",
        "tile=192x128x128,swap=0",
        "HELD_BOXES",
    ),
    "held_boxes_outlast_a_short_tile": (
        "300x520x64 --format bf16",
        "tile=128x256x64",
        "HELD_BOXES",
    ),
    "held_boxes_of_sparse_weights": (
        "300x264x320 --format bf16 --sparse",
        "tile=256x128x64",
        "HELD_BOXES",
    ),
    "chunks_overlap_over_an_odd_number_of_k_blocks": (
        "200x264x640 --format fp8-128x128 --bias",
        "tile=128x128x128,stages=2,swap=0",
        "AT_ONCE",
    ),
    "boxes_narrow_to_make_room_for_a_stage": (
        "300x264x448 --format bf16 --bias",
        "tile=128x224x64,stages=5,swap=0",
        "BOX_COLS = 16",
    ),
    "stores_give_up_their_boxes_for_a_stage": (
        "300x264x1424 --format fp8-128x128 --out-dtype fp32",
        "tile=128x224x128,stages=5,swap=0",
        "Store: straight from registers",
    ),
    "two_warpgroups_wait_early": ("300x264x384", "tile=256x128x128,stages=2", "the shadow"),
    "codes_are_loaded_a_chunk_ahead": (
        "300x264x384 --format mxfp4",
        "tile=256x128x64,stages=2",
        "a chunk ahead",
    ),
    "the_last_box_is_pulled_in": (
        "140x400x256 --bias --out-dtype fp32",
        "tile=64x136x128,swap=0",
        "BOX_COLS = 32",
    ),
    "a_warpgroup_shares_the_boxes_of_a_swapped_tile": (
        "300x520x256 --bias",
        "tile=136x128x128,swap=1,split=2",
        "sync_warpgroup(place",
    ),
    "a_warpgroup_shares_held_boxes": (
        "420x520x640 --format bf16",
        "tile=200x128x64,swap=1",
        "sync_warpgroup(place",
    ),
    "boxes_of_a_are_clipped": (
        "1..40x264x640 --format fp8-128x128 --bias",
        "tile=64x64x256,swap=0,cluster=2x2,split=2",
        "clipped_bytes",
    ),
    "boxes_of_a_are_clipped_beside_sparse_weights": (
        "5x264x320 --format bf16 --sparse",
        "tile=32x64x128,cluster=2x1",
        "clipped_bytes",
    ),
    "operands_are_prefetched": ("140x72x640", "tile=64x64x128,swap=0", "prefetch_operands"),
    "warpgroups_step_over_several_laps_of_the_pipeline": (
        "600x264x896 --accum fast --bias",
        "tile=128x64x128,stages=3,swap=0,cluster=1x2,schedule=ping-pong",
        "skip_tile",
    ),
    "warpgroups_take_turns_at_tiles_with_no_k_blocks": (
        "300x264x0 --format bf16 --bias",
        "tile=64x64x64,schedule=ping-pong",
        "skip_tile",
    ),
    "edge_tiles_are_pulled_in_past_a_whole_tile": (
        "131x136x256 --bias",
        "tile=64x64x128,swap=0,cluster=2x2",
        "- TILE_ROWS);\n        work.col = min_u32",
    ),
}


class Paths(unittest.TestCase):
    pass


def make_test(problem, config, word):
    def test(self):
        keys = ALONE | dict(pair.split("=") for pair in config.split(","))
        arguments = [*problem.split(), "--config", ",".join(map("=".join, keys.items()))]
        self.assertIn(word, gemmill("gen", "gemm", *arguments, "--gpu", "h100").stdout)
        result = emulate(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)

    return test


for name, path in PATHS.items():
    setattr(Paths, f"test_{name}", make_test(*path))
