"""How the plugin for vLLM cuts and joins weights. tests/serving runs the rest, in vLLM."""

import torch
from common import Case, gemmill, normal, values_of
from gemmill._vllm.shards import Partition, column_unit, cut_columns, cut_rows, join, runs

FORMATS = ("fp8-tensor", "fp8-row", "fp8-128x128", "mxfp4", "nvfp4", "int4-row", "int4-g128-zp")


class Shards(Case):
    def test_a_cut_keeps_every_value(self):
        for format in FORMATS:
            q = gemmill.cast(normal(256, 384), format)
            values = values_of(q)
            for start, stop in (0, 192), (128, 256), (192, 256):
                with self.subTest(format=format, start=start):
                    self.assert_same_bits(values_of(cut_rows(q, start, stop)), values[start:stop])
                    start -= start % column_unit(q)
                    columns = values_of(cut_columns(q, start, stop))
                    self.assert_same_bits(columns, values[:, start:stop])

    def test_partitions_join_unless_a_scale_would_change(self):
        wholes = normal(256, 384), 3 * normal(256, 384)
        cases = {
            ("fp8-tensor", "fp8-tensor", 128): ["fp8-row"],
            ("fp8-128x128", "fp8-128x128", 128): ["fp8-128x128"],
            ("fp8-128x128", "fp8-128x128", 64): ["fp8-1x128"],
            ("int4-g128", "int4-g128-zp", 64): ["int4-g128-zp"],
            ("nvfp4", "nvfp4", 64): ["nvfp4", "nvfp4"],
            ("fp8-row", "mxfp4", 64): ["fp8-row", "mxfp4"],
        }
        for (*formats, rows), wanted in cases.items():
            with self.subTest(formats=formats, rows=rows):
                given = [cut_rows(q, 0, rows) for q in map(gemmill.cast, wholes, formats)]
                joined = [each.weight for each in join([*map(Partition, given)])]
                self.assertEqual([q.format for q in joined], wanted)
                self.assert_same_bits(*(torch.cat([*map(values_of, qs)]) for qs in (joined, given)))

    def test_partitions_with_other_input_scales_stay_apart(self):
        q = gemmill.cast(normal(256, 384), "fp8-tensor")
        for scales, count in ((0.5, 0.5), 1), ((0.5, 0.25), 2):
            partitions = [Partition(q, "fp8-tensor", torch.tensor(each)) for each in scales]
            self.assertEqual(len(join(partitions)), count)

    def test_runs(self):
        self.assertEqual(runs(torch.tensor([4, 5, 6, 9, 0, 1])), [(4, 7), (9, 10), (0, 2)])
