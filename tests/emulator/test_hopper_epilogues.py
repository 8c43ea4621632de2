"""Each way in which the Hopper kernel gates, adds and casts. Random problems have few tiles."""

import unittest

from command import gemmill
from test_hopper import make_test

# As in test_hopper.py: the problem, its config, and a word that only that path puts in the source.
PATHS = {
    "a_thread_holds_both_halves_of_a_shared_tile": (
        "140x400x256 --bias --activation swiglu-clamped",
        "tile=64x144x128,swap=0,cluster=2x1",
        "result_tile(",
    ),
    "up_rows_begin_within_a_block_of_scales": (
        "70x274x416 --format fp8-128x128 --activation geglu",
        "tile=64x96x128,swap=0",
        "GatedEntrySource",
    ),
    "sparse_indices_come_in_halves": (
        "40x288x256 --format bf16 --sparse --activation swiglu",
        "tile=24x128x128,swap=1",
        "gated_box_row<ROWS>(row, ROWS / 2)",
    ),
    "four_bit_weights_come_in_halves": (
        "9x400x256 --format nvfp4 --bias --activation geglu-tanh --add",
        "tile=16x192x128,swap=1",
        "add_octet",
    ),
    "c_takes_several_stages_and_its_last_box_is_pulled_in": (
        "300x400x256 --add --out-dtype fp32 --activation gelu",
        "tile=128x136x128,stages=2,swap=0,cluster=1x2",
        "add_c_boxes",
    ),
    "c_goes_to_the_blocks_that_own_its_rows": (
        "100x264x512 --add --format bf16",
        "tile=72x128x64,swap=1,split=2",
        "load_matrices_transposed",
    ),
    "c_passes_the_warp_that_copies_scales": (
        "300x264x416 --a fp8-1x128 --b fp8-row --add --out-dtype fp32",
        "tile=192x160x128,stages=2,swap=0",
        "pass_c_stages",
    ),
    "a_narrow_tile_reads_c_before_its_main_loop": (
        "13x264x512 --add --activation silu",
        "tile=8x64x128,swap=1,split=3",
        "place);\n        Accumulators acc",
    ),
    "a_wide_tile_that_is_cast_reads_c_in_parts": (
        "70x300x256 --add --out-format mxfp8",
        "tile=64x160x128,swap=0",
        "add_in_parts",
    ),
    "a_quad_stores_the_codes_of_a_gate": (
        "70x596x256 --activation swiglu --out-format fp8-1x128",
        "tile=64x256x128,swap=0",
        "transpose_in_quad",
    ),
    "two_blocks_share_the_amax_of_a_gate": (
        "150x1364x256 --activation swiglu --out-format fp8-1x128",
        "tile=64x128x128,swap=0,cluster=1x2",
        "share_amaxes",
    ),
    "the_owners_of_a_split_k_share_their_amaxes": (
        "270x300x512 --out-format fp8-1x128",
        "tile=256x64x128,swap=0,cluster=1x2,split=2",
        "share_amaxes",
    ),
    "transposed_tiles_share_their_amaxes": (
        "70x400x512 --activation swiglu --out-format fp8-1x128",
        "tile=48x128x128,swap=1,cluster=1x2,split=2",
        "share_amaxes",
    ),
    "a_thread_takes_two_octets_of_a_transposed_tile": (
        "50x596x256 --activation swiglu --add --out-format fp8-1x128",
        "tile=40x256x128,swap=1",
        "LINES = 32",
    ),
    "a_transposed_tile_sums_in_the_order_of_a_plain_one": (
        "20x300x1024 --format bf16 --out-dtype fp32 --out-format fp8-1x128",
        "tile=24x128x64,swap=1,split=4",
        "in_dealt_order",
    ),
    "a_given_scale_serves_the_whole_tile": (
        "70x100x256 --activation relu --out-format fp8-tensor",
        "tile=64x96x128,swap=0",
        "given_scale",
    ),
}

REFUSALS = {
    "--activation swiglu --config tile=64x72x128,swap=0": "each half of it must be a multiple of 8",
    "--activation swiglu --config tile=64x96x128,cluster=3x1": "the gate half and the up half",
    "--activation swiglu --out-format fp8-1x128 --config tile=64x64x128": "multiple of 256",
    "--out-format mxfp8 --config tile=64x48x128": "multiple of 32; try 64",
    "--accum fast --out-format mxfp8 --config swap=1,schedule=ping-pong": "try swap=0",
}


class Epilogues(unittest.TestCase):
    def test_a_config_that_cannot_serve_one_is_refused_by_its_rule(self):
        for options, rule in REFUSALS.items():
            arguments = f"256x512x256 --gpu h100 {options},family=hopper".split()
            result = gemmill("gen", "gemm", *arguments)
            self.assertEqual(result.returncode, 2, options)
            self.assertIn(rule, result.stderr)


for name, path in PATHS.items():
    setattr(Epilogues, f"test_{name}", make_test(*path))
