"""How each side of benchmarks/moe.py is called. All but our layer do the two GEMMs alone."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gemmill
import torch
from humming_layers import humming_layer
from moe_inputs import Contender, Inputs, Operand, Routing
from torch import Tensor

MOST_ROWS_FOR_SMALL_TILES = 256  # of an expert, on average


def layer(inputs: Inputs) -> Iterator[Contender]:
    def launch(routing: Routing) -> list[Tensor]:
        return [inputs.weights.layer(inputs.x, routing.top_k_index, inputs.top_k_weights)]

    yield Contender("", [partial(launch, each) for each in inputs.routings], inputs.is_layer_result)


def grouped_launches(
    multiply: Callable[..., Tensor], rows: list[Any], weights: list[Any], inputs: Inputs
) -> list[Callable[[], list[Tensor]]]:
    mat2 = [b.transpose(1, 2) if isinstance(b, Tensor) else b for b in weights]

    def launch(routing: Routing) -> list[Tensor]:
        return [multiply(a, b, routing.ends) for a, b in zip(rows, mat2, strict=True)]

    return [partial(launch, each) for each in inputs.routings]


def gemms(inputs: Inputs) -> Iterator[Contender]:
    launches = grouped_launches(gemmill.grouped_mm, inputs.encoded, inputs.weights.packed, inputs)
    yield Contender("", launches, inputs.are_products)


def pytorch(inputs: Inputs) -> Iterator[Contender]:
    launches = grouped_launches(torch._grouped_mm, inputs.wide, inputs.weights.wide, inputs)
    yield Contender("", launches, inputs.are_wide_products)


def parts_of(operand: Operand) -> tuple[Tensor, Any]:
    """Its codes, and any scales."""
    return (operand, None) if isinstance(operand, Tensor) else (operand.codes, operand.scale)


def round_up(counts: Tensor, unit: int) -> Tensor:
    return (counts + unit - 1) // unit * unit


class DeepGemm:
    """Its contiguous layout pads each group to a multiple of `unit` rows. Its masked one gives each
    the room of the largest. Either way the scales are column-major beforehand."""

    def __init__(self, inputs: Inputs, routing: Routing, masked: bool, unit: int) -> None:
        self.inputs, self.counts, self.masked, self.unit = inputs, routing.counts, masked, unit
        room = round_up(routing.counts, unit)
        if masked:
            room = room.max().expand(len(room))
        self.positions = routing.positions(room)
        self.row_experts = routing.counts.new_full((int(room.sum()),), -1)
        self.row_experts[self.positions] = routing.row_experts.int()
        self.operands = [self.padded(*parts_of(each)) for each in inputs.encoded]

    def padded(self, codes: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        def spread(matrix: Tensor) -> Tensor:
            rows = matrix.new_zeros(len(self.row_experts), matrix.shape[1])
            rows[self.positions] = matrix
            return rows.view(len(self.counts), -1, matrix.shape[1]) if self.masked else rows

        return spread(codes.view(torch.uint8)).view(codes.dtype), spread(scale).mT.contiguous().mT

    def launch(self, pdl: bool) -> list[Tensor]:
        import deep_gemm  # type: ignore[import-not-found]

        deep_gemm.set_pdl(pdl)
        deep_gemm.utils.set_mk_alignment_for_contiguous_layout(self.unit)
        experts = len(self.counts)
        results = []
        for a, weights in zip(self.operands, self.inputs.weights.encoded, strict=True):
            b = tuple(each.view(experts, -1, each.shape[1]) for each in parts_of(weights))
            d = a[0].new_empty(*a[0].shape[:-1], b[0].shape[1], dtype=torch.bfloat16)
            if self.masked:
                expected_m = -(-self.inputs.rows // experts)
                deep_gemm.fp8_m_grouped_gemm_nt_masked(
                    a, b, d, self.counts, expected_m, disable_ue8m0_cast=True
                )
            else:
                deep_gemm.m_grouped_fp8_gemm_nt_contiguous(
                    a, b, d, self.row_experts, disable_ue8m0_cast=True
                )
            results.append(d)
        return results

    def is_right(self, results: list[Tensor]) -> bool:
        return self.inputs.are_products([d.flatten(0, -2)[self.positions] for d in results])


def deepgemm(inputs: Inputs) -> Iterator[Contender]:
    layouts = {"contiguous": (False, 128)}
    if inputs.rows <= MOST_ROWS_FOR_SMALL_TILES * inputs.weights.model.experts:
        layouts |= {"contiguous-64": (False, 64), "masked": (True, 128)}
    for name, layout in layouts.items():
        padded = [DeepGemm(inputs, routing, *layout) for routing in inputs.routings]
        for pdl in (False, True):
            launches: list[Any] = [partial(each.launch, pdl) for each in padded]
            yield Contender(name + pdl * ", PDL", launches, padded[0].is_right)


def humming_groups(routing: Routing, gemm_type: str, tile_rows: int) -> dict[str, Tensor]:
    """An indexed GEMM is told the rows of each tile, with one past the last for padding."""
    if gemm_type != "indexed":
        return {"expert_layout": torch.nn.functional.pad(routing.ends, (1, 0))}
    room, rows = round_up(routing.counts, tile_rows), len(routing.visits)
    sorted_ids = room.new_full((int(room.sum()),), rows)
    sorted_ids[routing.positions(room)] = torch.arange(rows, device=room.device).int()
    return {
        "sorted_ids": sorted_ids,
        "expert_ids": torch.repeat_interleave(room // tile_rows).int(),
        "num_tokens_padded": room.sum().int(),
    }


def humming_gemm(
    layer: Any, a: Operand, routing: Routing, gemm_type: str, pdl: bool
) -> Callable[[], Tensor]:
    from humming.forward import humming_forward  # type: ignore[import-not-found]
    from humming.tune import get_heuristics_config  # type: ignore[import-not-found]

    codes, scale = parts_of(a)
    config = get_heuristics_config(layer.humming_config, shape_m=len(codes), gemm_type=gemm_type)
    return partial(
        humming_forward,
        layer.humming_config,
        inputs=codes,
        input_scale=None if scale is None else scale.contiguous(),
        locks=layer.locks,
        compute_config=json.dumps({"gemm_type": gemm_type}),
        tuning_config=json.dumps(config | {"use_pdl": pdl}),
        **humming_groups(routing, gemm_type, config["block_shape"][0]),
        **{name: each.data for name, each in layer.named_parameters()},
    )


def call_each(calls: list[Callable[[], Tensor]]) -> list[Tensor]:
    return [call() for call in calls]


def humming(inputs: Inputs) -> Iterator[Contender]:
    weights = inputs.weights
    if "humming" not in weights.of_peers:
        options = {"pad_n_to_multiple": 128, "pad_k_to_multiple": 128}
        weights.of_peers["humming"] = [
            humming_layer(weights.pair.a, b, num_experts=weights.model.experts, **options)
            for b in weights.encoded
            if isinstance(b, gemmill.Quantized)
        ]
    operands = list(zip(weights.of_peers["humming"], inputs.encoded, strict=True))
    for gemm_type in ("grouped_contiguous", "indexed"):
        for pdl in (False, True):
            launches: list[Any] = [
                partial(call_each, [humming_gemm(b, a, each, gemm_type, pdl) for b, a in operands])
                for each in inputs.routings
            ]
            yield Contender(gemm_type + pdl * ", PDL", launches, inputs.are_products)


SIDES: dict[str, Callable[[Inputs], Iterator[Contender]]] = {
    "layer": layer,
    "gemms": gemms,
    "torch": pytorch,
    "deepgemm": deepgemm,
    "humming": humming,
}


def has_format(side: str, format: str) -> bool:
    return {"deepgemm": format == "fp8-block", "humming": format != "bf16"}.get(side, True)
