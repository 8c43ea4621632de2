"""One projection of all experts, whose three grouped products run in a recipe."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..casts import cast, cast_both
from ..formats import has_fast_accum
from ..grouped_gemm import grouped_mm
from ..quantized import Quantized
from .operands import parts_of
from .products import refuse_second_derivative
from .projection import trains
from .recipes import Recipe
from .routing import Routing, as_padded, cast_rows, combine


class _Options(NamedTuple):
    recipe: Recipe
    from_tokens: bool  # It takes tokens and gives rows, or else takes rows and gives tokens.
    is_transposed: bool  # The weights are [E, K, N].
    needs_dx: bool
    needs_dw: bool


def _cast_weights(w: Tensor, recipe: Recipe, transpose: bool) -> Quantized:
    return cast(w.detach(), recipe.weight, pow2=recipe.pow2, transpose=transpose, stacked=True)


def _operands(w: Tensor, rows: int, options: _Options) -> tuple[Quantized, Quantized | None]:
    """The casts for y and, if it is worth saving, for dx.

    One read of the weights then makes both. But FSDP cannot shard a saved cast, so it is saved only
    if it takes no more memory than the projection's rows do in 16 bits.
    """
    recipe, (_, n, k) = options.recipe, w.shape
    if not options.needs_dx or w.numel() > 2 * rows * (n + k):
        return _cast_weights(w, recipe, options.is_transposed), None
    stored, transposed = cast_both(w.detach(), recipe.weight, pow2=recipe.pow2, stacked=True)
    return (transposed, stored) if options.is_transposed else (stored, transposed)


def _sum_by_expert(rows: Tensor, offsets: Tensor) -> Tensor:
    """As a product, which needs no atomics."""
    places = torch.arange(rows.shape[0], dtype=offsets.dtype, device=rows.device)
    begins = torch.nn.functional.pad(offsets, (1, -1))
    members = (places >= begins[:, None]) & (places < offsets[:, None])
    return members.to(rows.dtype) @ rows.where(places[:, None] < offsets[-1], 0)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        offsets: Tensor,
        positions: Tensor,
        sources: Tensor,
        options: _Options,
    ) -> Tensor:
        """Tokens are saved as they are, since the cast of their rows would be k times as long."""
        recipe, from_tokens, _, _, needs_dw = options
        w_q, w_t = _operands(w, sources.shape[0], options)
        x_q, x_t = cast_rows(
            *(x, offsets, sources if from_tokens else None, recipe.activation, recipe.pow2),
            transposed=needs_dw and not from_tokens,
        )
        assert x_q is not None
        fast = has_fast_accum(recipe.activation, False)
        y = grouped_mm(x_q, w_q, offsets, bias, x.dtype, use_fast_accum=fast)
        for_dw = (x, None) if from_tokens and needs_dw else parts_of(x_t)
        ctx.options = options
        ctx.save_for_backward(offsets, positions, sources, w, *parts_of(w_t), *for_dw)
        return y if from_tokens else combine(y, positions)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        recipe, from_tokens, is_transposed, needs_dx, needs_dw = ctx.options
        offsets, positions, sources, w, w_codes, w_scale, x, x_scale = ctx.saved_tensors
        dy_q, dy_t = cast_rows(
            *(dy, offsets, None if from_tokens else sources, recipe.gradient, recipe.pow2),
            rowwise=needs_dx,
            transposed=needs_dw,
        )
        dx = dw = None
        if dy_q is not None:
            if w_codes is None:
                w_t = _cast_weights(w, recipe, not is_transposed)
            else:
                shape = tuple((w if is_transposed else w.mT).shape)
                w_t = Quantized(recipe.weight, shape, w_codes, w_scale, stacked=True)
            dx = grouped_mm(dy_q, w_t, offsets, out_dtype=dy.dtype)
            dx = combine(dx, positions) if from_tokens else dx
            del dy_q, w_t  # before dw is allocated
        if dy_t is not None:
            if from_tokens:
                how = recipe.activation, recipe.pow2
                _, x_t = cast_rows(x, offsets, sources, *how, rowwise=False, transposed=True)
            else:
                assert dy_t.offs is not None
                x_t = as_padded(recipe.activation, x, x_scale, dy_t.offs)
            assert x_t is not None
            a, b = (x_t, dy_t) if is_transposed else (dy_t, x_t)
            dw = grouped_mm(a, b, out_dtype=w.dtype)
        dbias = _sum_by_expert(dy, offsets) if ctx.needs_input_grad[2] else None
        return dx, dw, dbias, None, None, None, None


def _project(
    x: Tensor, w: Tensor, bias: Tensor | None, routing: Routing, recipe: Recipe, from_tokens: bool
) -> Tensor:
    is_transposed = not w.is_contiguous() and w.mT.is_contiguous()
    stored = w.mT if is_transposed else w.contiguous()
    options = _Options(recipe, from_tokens, is_transposed, trains(x), trains(w))
    y: Tensor = _Project.apply(x, stored, bias, *routing, options)  # type: ignore[no-untyped-call]
    return y


def tokens_to_rows(
    x: Tensor, w: Tensor, bias: Tensor | None, routing: Routing, recipe: Recipe
) -> Tensor:
    """Each row is its token times its expert's part of w, which is [E, N, K], plus any bias."""
    return _project(x, w, None if bias is None else bias.to(x.dtype), routing, recipe, True)


def rows_to_tokens(rows: Tensor, w: Tensor, routing: Routing, recipe: Recipe) -> Tensor:
    """Each token is the sum of its rows, each times its expert's part of w."""
    return _project(rows, w, None, routing, recipe, False)
