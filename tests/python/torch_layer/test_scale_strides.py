"""fp8-1x128 scales are made column-major, and stored contiguous."""

import torch
from common import BACKEND, Case, gemmill, normal, values_of
from safetensors.torch import load, save

FORMAT = "fp8-1x128"


class ScaleStrides(Case):
    def test_eagerly_replayed_and_traced(self):
        def casts(x, w):
            return [
                gemmill.cast(x, FORMAT),
                gemmill.cast_swiglu(x, x, FORMAT),
                gemmill.linear(x, w, out_format=FORMAT),
                *gemmill.cast_both(w, FORMAT),
            ]

        x, w = normal(2, 3, 272), normal(144, 272)
        expected = x, torch.nn.functional.silu(x) * x, x.float() @ w.float().t(), w, w.t()
        strides = [(1, 6), (1, 6), (1, 6), (1, 144), (1, 272)]
        for function in casts, casts, torch.compile(casts, fullgraph=True, backend=BACKEND):
            results = function(x, w)
            self.assertEqual([q.scale.stride() for q in results], strides)
            for q, values in zip(results, expected, strict=True):
                self.assert_near(values_of(q), values, 0.04)
        self.assertEqual([q.scale.stride() for q in casts(x.to("meta"), w.to("meta"))], strides)

    def test_one_row_one_block_or_no_rows_are_contiguous(self):
        for rows, columns in (1, 272), (6, 128), (0, 272):
            x = normal(rows, columns)
            real, fake = (gemmill.cast(each, FORMAT).scale for each in (x, x.to("meta")))
            self.assertTrue(real.is_contiguous())
            self.assertEqual(real.stride(), fake.stride())

    def test_a_layer_s_state_suits_safetensors(self):
        x, q = normal(6, 272), gemmill.cast(normal(144, 272), FORMAT)
        layer = gemmill.Linear(q)
        self.assert_same_bits(load(save(layer.state_dict()))["weight_scale"], q.scale)
        self.assert_near(layer(x), values_of(gemmill.cast(x, FORMAT)) @ values_of(q).t())
