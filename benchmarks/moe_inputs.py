"""The inputs of a race of expert layers, and the results that they must give."""

from collections.abc import Callable
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import gemmill
import torch
from race import MOST_ERROR
from runs import Mixture
from torch import Tensor
from torch.nn.functional import silu

DEVICE = "cuda"
MOST_FP8_LAYER_ERROR = 0.1  # of any row, since the reference does not round its activations

Operand = Tensor | gemmill.Quantized


class Pair(NamedTuple):
    a: str
    b: str

    @property
    def is_4_bit(self) -> bool:
        return self.b.startswith(("int4", "mxfp4"))


PAIRS = {
    "fp8-row": Pair("fp8-row", "fp8-row"),
    "fp8-block": Pair("fp8-1x128", "fp8-128x128"),
    "int4": Pair("bf16", "int4-g128"),
    "mxfp4": Pair("bf16", "mxfp4"),
    "mxfp4-fp8": Pair("fp8-row", "mxfp4"),
    "bf16": Pair("bf16", "bf16"),
}


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device=DEVICE)


def encode(wide: Tensor, format: str) -> Operand:
    return wide if format == "bf16" else gemmill.cast(wide, format, stacked=wide.dim() == 3)


def values_of(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else gemmill.dequantize(operand)


def size_of(operand: Operand) -> int:
    parts = [operand] if isinstance(operand, Tensor) else [operand.codes, operand.scale]
    return sum(part.nbytes for part in parts if part is not None)


def is_close(result: Tensor, expected: Tensor, most_error: float = MOST_ERROR) -> bool:
    errors = (result - expected).norm(dim=1, dtype=torch.float32)
    return bool((errors <= most_error * expected.norm(dim=1, dtype=torch.float32)).all())


class Weights:
    """Each list has the gate-up projection, and then the down projection."""

    def __init__(self, model: Mixture, pair: Pair) -> None:
        torch.manual_seed(0)
        self.model, self.pair = model, pair
        shapes = (2 * model.width, model.hidden), (model.hidden, model.width)
        self.wide = [normal(model.experts, n, k).mul_(k**-0.5) for n, k in shapes]
        self.encoded = [encode(each, pair.b) for each in self.wide]
        self.expert_size = sum(map(size_of, self.encoded)) // model.experts
        self.of_peers: dict[str, Any] = {}  # in their own layouts

    @cached_property
    def values(self) -> list[Tensor]:
        return [values_of(each) for each in self.encoded]

    @cached_property
    def packed(self) -> list[Operand]:
        if not self.pair.is_4_bit:
            return self.encoded
        return [gemmill.pack(each, self.pair.a) for each in self.encoded]

    @cached_property
    def layer(self) -> torch.nn.Module:
        gate_up, down = self.packed
        return gemmill.Experts(gate_up, down, activations=self.pair.a)


class Routing:
    """A row is one visit of a token to an expert. Rows are sorted by their experts."""

    def __init__(self, top_k_index: Tensor, experts: int) -> None:
        self.top_k_index = top_k_index.int()
        self.row_experts, self.visits = top_k_index.flatten().sort(stable=True)
        self.counts = self.row_experts.bincount(minlength=experts).int()
        self.ends = self.counts.cumsum(0, dtype=torch.int32)

    def positions(self, room: Tensor) -> Tensor:
        """Where each row lies if each expert has room for that many rows."""
        shifts = room.cumsum(0) - room - (self.ends - self.counts)
        return torch.arange(len(self.visits), device=DEVICE) + shifts[self.row_experts]

    def multiply(self, rows: Tensor, weights: Tensor) -> Tensor:
        groups = rows.split(self.counts.tolist())
        return torch.cat([a @ b.t() for a, b in zip(groups, weights, strict=True)])


def random_routings(weights: Weights, tokens: int, skewed: bool, least_size: int) -> list[Routing]:
    """One routing, and then the same on other experts, until they have read that many bytes.

    In a skewed one, an expert's odds are inversely proportional to its rank.
    """
    model = weights.model
    odds = torch.arange(1, model.experts + 1, device=DEVICE) ** (-1.0 if skewed else 0.0)
    picks = odds.expand(tokens, -1).multinomial(model.top_k)
    active, ranks = picks.unique(return_inverse=True)
    experts = torch.randperm(model.experts, device=DEVICE)
    return [
        Routing(experts[(ranks + turn * len(active)) % model.experts], model.experts)
        for turn in range(ceil(least_size / (len(active) * weights.expert_size)))
    ]


class Inputs:
    """The layer's tokens, and for each of its two GEMMs alone, rows that are sorted and cast."""

    def __init__(self, weights: Weights, routings: list[Routing]) -> None:
        model = weights.model
        self.weights, self.routings = weights, routings
        tokens, self.rows = len(routings[0].top_k_index), len(routings[0].visits)
        self.x = normal(tokens, model.hidden)
        self.top_k_weights = normal(tokens, model.top_k).float().softmax(dim=1)
        self.wide = [normal(self.rows, k) for k in (model.hidden, model.width)]
        self.encoded = [encode(each, weights.pair.a) for each in self.wide]
        self.active_size = int(routings[0].counts.count_nonzero()) * weights.expert_size

    @cached_property
    def products(self) -> list[Tensor]:
        rows = map(values_of, self.encoded)
        return list(map(self.routings[0].multiply, rows, self.weights.values))

    def are_products(self, results: list[Tensor]) -> bool:
        return all(map(is_close, results, self.products))

    def are_wide_products(self, results: list[Tensor]) -> bool:
        products = map(self.routings[0].multiply, self.wide, self.weights.wide)
        return all(map(is_close, results, products))

    def is_layer_result(self, results: list[Tensor]) -> bool:
        routing, top_k = self.routings[0], self.weights.model.top_k
        gate_up, down = self.weights.values
        gate, up = routing.multiply(self.x[routing.visits // top_k], gate_up).chunk(2, dim=1)
        rows = routing.multiply(silu(gate) * up, down)[routing.visits.argsort()]
        expected = torch.einsum(
            "tk,tkh->th", self.top_k_weights.to(rows.dtype), rows.view(len(self.x), top_k, -1)
        )
        most_error = MOST_ERROR if self.weights.pair.a == "bf16" else MOST_FP8_LAYER_ERROR
        return is_close(results[0], expected, most_error)


class Contender(NamedTuple):
    """One way to do the work. Of a side's several, the fastest counts."""

    variant: str
    launches: list[Callable[[], list[Tensor]]]  # one for each routing
    is_right: Callable[[list[Tensor]], bool]  # of the results of the first
