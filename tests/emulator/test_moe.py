"""The expert layer and its stages route and combine, on each target.

Every check also runs the hard routings: indices of -1, of E and at the ends of their type, a token
with one expert twice, all pairs at one expert or at none, and NaN in all that is unused."""

import unittest

from command import edited_templates, gemmill, rows

CASES = {
    "few_pairs_are_sorted_by_the_gather": "route 0..9x264 --experts 11 --top-k 3 --a fp8-row",
    "many_pairs_are_sorted_in_chunks": (
        "route 30x20 --experts 5 --top-k 70 --a fp8-1x128 --index-dtype int64 --first-expert 3"
    ),
    "a_ragged_row_spans_several_tiles": (
        "route 4x4101 --experts 2 --top-k 2 --a fp8-1x128 --arch sm_80"
    ),
    "each_pair_has_its_weighted_cast": (
        "route 5x70 --experts 9 --top-k 2 --a fp8-row-fnuz --weight-input --weight-dtype fp16 "
        "--out-dtype fp16 --arch gfx942"
    ),
    "many_slots_are_summed_in_order": "combine 3x1030 --top-k 19 --weight-dtype bf16",
    "fp8_passes_between_the_gemms": "moe 0..3x128x128 --experts 3 --top-k 2 --format fp8-128x128",
    "gpt_oss_has_biases_and_a_clamped_gate": (
        "moe 5x64x32 --experts 4 --top-k 2 --format mxfp4 --packed --bias --interleaved "
        "--activation swiglu-clamped"
    ),
    "llama_4_weights_the_input": (
        "moe 7x24x20 --experts 3 --top-k 1 --format bf16 --weight-input --activation gelu "
        "--arch gfx942"
    ),
}

REFUSALS = {
    "4x64x64 --top-k 2": "experts=E",
    "4x64x64 --experts 2": "top-k=K",
    "4x1..64x64 --experts 2 --top-k 2": "one number",
    "4x64x1..64 --experts 2 --top-k 2": "one number",
    "4x64x64 --experts 2 --top-k 2 --a fp8-tensor": "try a=fp8-row",
    "4x64x64 --experts 2 --top-k 2 --format fp16": "try out=fp16",
    "4x64x64 --experts 2 --top-k 2 --out-dtype fp32": "try out=bf16",
    "4x64x64 --experts 2 --top-k 2 --activation none": "try activation=swiglu",
    "2147483647x64x64 --experts 2 --top-k 2": "try 1073741823 tokens",
}


def check(arguments, **environment):
    return gemmill("check", *arguments.split(), "--emulate", "--json", **environment)


class Layer(unittest.TestCase):
    def test_a_refusal_names_what_would_work(self):
        for arguments, advice in REFUSALS.items():
            result = check(f"moe {arguments}")
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn(advice, result.stderr)

    def test_the_check_notices_a_wrong_weight(self):
        templates = edited_templates("moe/combine.cu.m4", r"token, slot\)»", "token, 0)»")
        result = check(
            "moe 4x16x16 --experts 2 --top-k 2 --format bf16", GEMMILL_TEMPLATES=str(templates)
        )
        self.assertEqual([row["status"] for row in rows(result)], ["wrong"], result.stderr)


def make_test(arguments):
    def test(self):
        result = check(arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreater(rows(result)[-1]["compared"], 0)

    return test


for name, case in CASES.items():
    setattr(Layer, f"test_{name}", make_test(case))
