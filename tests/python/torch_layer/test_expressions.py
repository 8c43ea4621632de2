"""linear's epilogue and epilogue_args: the user's own C expression."""

from dataclasses import replace

import torch
from common import BACKEND, DEVICE, Case, gemmill, normal, without_the_ops
from test_epilogues import operands
from torch.nn import functional

FP32 = torch.float32


def capped(a, b, c, cap, g, r):
    return gemmill.linear(
        a,
        b,
        activation="swiglu",
        epilogue="fminf(x, cap) * g + r",
        epilogue_args={"cap": cap, "g": g, "r": r},
        add=c,
    )


def capped_case(rows):
    """Its arguments, and its result."""
    a, b, product = operands(rows=rows)
    gate, up = product.chunk(2, -1)
    cap, g, r = (
        normal(1, dtype=FP32)[0],
        normal(64, dtype=FP32)[::2],
        normal(2, rows, 1, dtype=FP32),
    )
    c = normal(2, rows, 32)
    return (a, b, c, cap, g, r), torch.minimum(functional.silu(gate) * up, cap) * g + r + c


class Expressions(Case):
    def test_x_and_its_position(self):
        a, b, product = operands()
        rows, columns = (torch.arange(size, device=DEVICE) for size in (6, 64))
        result = gemmill.linear(a, b, epilogue="col <= row ? 0.f : 2.f * tanhf(x / 2.f)")
        masked = columns <= rows.view(2, 3, 1)
        self.assert_near(result, (2 * torch.tanh(product / 2)).masked_fill(masked, 0))

    def test_tensors_broadcast_in_first_repeated_and_compiled_calls(self):
        compiled = torch.compile(capped, fullgraph=True, dynamic=True, backend=BACKEND)
        for rows in 3, 5:
            given, expected = capped_case(rows)
            self.assert_near(capped(*given), expected)
            given, expected = capped_case(rows)
            with without_the_ops():
                repeated = capped(*given)
            self.assert_near(repeated, expected)
            self.assert_same_bits(compiled(*given), repeated)

    def test_a_repeated_call_follows_the_names(self):
        a, b, product = operands()
        two, three = product.new_tensor(2), product.new_tensor(3)
        for read in {"p": two, "q": three}, {"q": two, "p": three}:
            result = gemmill.linear(a, b, epilogue="p * x + q", epilogue_args=read)
            self.assert_near(result, read["p"] * product + read["q"])

    def test_a_stored_name_cannot_bring_an_expression_in(self):
        a, b, _ = operands()
        for field in "format", "scale_layout":
            weight = gemmill.cast(normal(64, 64), "mxfp8")
            weight = replace(weight, **{field: f"{getattr(weight, field)},epilogue=2*x"})
            stored = replace(a, **{field: f"{getattr(a, field)},epilogue=2*x"})
            for given in (normal(5, 64), weight), (stored, b):
                with self.assertRaisesRegex(ValueError, "must be a single value"):
                    gemmill.linear(*given)

    def test_bad_input_names_the_argument(self):
        a, b, product = operands()
        g = product[0, 0]

        def linear(epilogue="x * g", **read):
            return lambda: gemmill.linear(a, b, epilogue=epilogue, epilogue_args=read)

        named = r"^epilogue_args\['g'\] "
        self.assert_refusals(
            [
                (ValueError, r"(?s)cannot compile the epilogue.*x \* g", linear()),
                (ValueError, "one C expression", linear("x; x")),
                (TypeError, "^epilogue is <", linear(torch.tanh)),
                (ValueError, "there is no epilogue", linear(None, g=g)),
                (ValueError, "'bias' is a buffer", linear(bias=g)),
                (ValueError, "has the key 'g:row,h'", linear(**{"g:row,h": g})),
                (TypeError, named + "is a float", linear(g=2.0)),
                (TypeError, named + "has the dtype", linear(g=g.half())),
                (ValueError, named + r"has the shape \(8,\)", linear(g=g[:8])),
                (ValueError, named + r".* \(2, 3, 1\)", linear(g=product)),
                (ValueError, "is on the device 'meta'", linear(g=g.to("meta"))),
                (TypeError, "is a list", lambda: gemmill.linear(a, b, epilogue_args=[g])),
            ]
        )
