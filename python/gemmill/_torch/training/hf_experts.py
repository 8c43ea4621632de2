"""transformers' experts, trained in a recipe on the parameters that they have."""

import ctypes

from torch import Tensor, nn

from ..._library import Bound, c_text, call, spell
from ..formats import stack_keys
from ..hf.classes import Override, override
from ..hf.experts import ExpertsLayout
from ..moe import Settings
from .experts import run_experts
from .recipes import Recipe, estimate_step


class ExpertsInRecipe(Override):
    recipe: Recipe
    _layout: ExpertsLayout

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        layout = self._layout
        return run_experts(
            *(hidden_states, top_k_index, top_k_weights, layout.weights(self), layout.biases(self)),
            *(self.recipe, Settings(**layout.keywords)),
        )

    def extra_repr(self) -> str:
        return f"recipe={self.recipe.name}"


def train_experts(module: nn.Module, layout: ExpertsLayout, recipe: Recipe) -> None:
    override(module, ExpertsInRecipe, recipe=recipe, _layout=layout)


def _cast_seconds(format: str, gpu: str | None, rows: int, columns: int, stack: int = 0) -> float:
    keys = {"op": "cast", "rows": rows, "cols": columns, "format": format, "both": True}
    bound = Bound()
    problem = spell(keys | stack_keys(stack))
    call("roofline_problem", c_text(problem), c_text(gpu), ctypes.byref(bound))
    return float(bound.seconds)


def estimate_experts_speedup(
    layout: ExpertsLayout, recipe: Recipe, gpu: str | None, rows: int
) -> float:
    """Each projection multiplies as much as one linear layer over all rows. The casts of tokens
    are left out, since they take the place of the copies that bf16 needs to sort them."""
    wide = narrow = 0.0
    for is_down, (experts, n, k) in enumerate(layout.shapes):
        step = estimate_step(recipe, gpu, rows, n, k)
        wide += step.bf16_gemm_s
        narrow += step.lowp_gemm_s + _cast_seconds(recipe.weight, gpu, n, k, experts)
        narrow += _cast_seconds(recipe.activation, gpu, rows, k if is_down else n)
    return wide / narrow
