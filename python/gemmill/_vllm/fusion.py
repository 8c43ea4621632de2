"""A pass for vLLM's compiler, which fuses the work between our ops into them.

    RMSNorm, cast                    one cast with a prologue
    GEMM, SiLU of one half, product  one GEMM with a gated epilogue
    that, cast, GEMM of FP8 weights  the epilogue casts too, to 1x128

So in FP8 a Llama block launches seven kernels besides those of attention, rather than eleven.
"""

from operator import getitem
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.fx.node import map_arg
from vllm.compilation.passes.inductor_pass import InductorPass

from .._torch.formats import FORMATS
from .._torch.fusing import epilogue_format
from .._torch.internals import defaults_of
from .._torch.prologue_op import WIDEST_NORM

aten, ours = torch.ops.aten, torch.ops.gemmill
_CONVERT = torch.ops.prims.convert_element_type.default


def _is(node: object, op: object) -> bool:
    return isinstance(node, fx.Node) and node.target is op


def _named(node: fx.Node) -> dict[str, Any]:
    """The arguments of a call of an op, with the defaults."""
    defaults = defaults_of(node.target)
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def _call(graph: fx.Graph, op: Any, *arguments: Any) -> fx.Node:
    """A new node, with the fake tensors from which Inductor learns shapes and strides."""
    node, fakes = graph.call_function(op, arguments), map_arg(arguments, lambda n: n.meta["val"])
    node.meta["val"] = op(*fakes)
    node.meta["eager_input_vals"] = fakes, {}
    return node


def _call_ours(graph: fx.Graph, op: Any, named: dict[str, Any]) -> fx.Node:
    """It takes the arguments that the op has, and gives None for the rest."""
    return _call(graph, op, *map(named.get, defaults_of(op)))


def _results(node: fx.Node) -> dict[Any, fx.Node]:
    """Of an op that returns several, those that are used, by their index."""
    return {user.args[1]: user for user in node.users}


def _move_users(old: fx.Node, new: fx.Node, index: int) -> None:
    old.replace_all_uses_with(_call(old.graph, getitem, new, index))


def _fuse_norm(cast: fx.Node) -> None:
    options = _named(cast)
    y = options["x"]
    has_residual = _is(y, getitem) and y.args[1] == 0
    norm = y.args[0] if has_residual else y
    wanted = "vllm_ir.fused_add_rms_norm.default" if has_residual else "vllm_ir.rms_norm.default"
    if str(norm.target) != wanted or len(y.users) > 1 or FORMATS[options["format"]].block[0] != 1:
        return
    given, like = _named(norm), y.meta["val"]
    x, residual, weight = given["x"], given.get("x_residual"), given["weight"]
    tensors = [each.meta["val"] for each in (x, residual, weight) if each is not None]
    if given["variance_size"] is not None or like.shape[1] > WIDEST_NORM:
        return
    if any(each.dtype != like.dtype or each.stride(-1) != 1 for each in tensors):
        return
    options |= {"x": x, "residual": residual, "weight": weight, "eps": given["epsilon"]}
    options |= {"prologue": "rmsnorm", "keep": False}
    with cast.graph.inserting_before(norm):
        fused = _call_ours(cast.graph, ours.fused_cast.default, options)
        for index, result in _results(cast).items():
            _move_users(result, fused, index + has_residual)
        if has_residual and 1 in _results(norm):
            _move_users(_results(norm)[1], fused, 0)


def _unconverted(node: Any) -> Any:
    return node.args[0] if _is(node, _CONVERT) else node


def _silu_input(node: Any) -> fx.Node | None:
    """PyTorch decomposes SiLU into x / (exp(-x) + 1), in fp32."""
    node = _unconverted(node)
    if not _is(node, aten.div.Tensor):
        return None
    x, step = node.args
    for op, rest in (aten.add.Tensor, (1,)), (aten.exp.default, ()), (aten.neg.default, ()):
        if not _is(step, op) or step.args[1:] != rest or step.kwargs:
            return None
        step = step.args[0]
    return _unconverted(x) if step is x else None


def _gate_up(product: fx.Node) -> fx.Node | None:
    """The GEMM, if this is SiLU of the first half of its result times the second half."""
    gate, up = _silu_input(product.args[0]), product.args[1]
    if not (gate and _is(gate, aten.slice.Tensor) and _is(up, aten.slice.Tensor)):
        return None
    first, second = _named(gate), _named(up)  # type: ignore[arg-type]
    gemm: fx.Node = first["self"]
    if not _is(gemm, ours.linear.default) or set(gemm.users) != {gate, up}:
        return None
    columns = range(gemm.meta["val"].shape[1])
    half = len(columns) // 2
    for each, wanted in (first, columns[:half]), (second, columns[half:]):
        if (
            each["dim"] not in (1, -1)
            or columns[each["start"] : each["end"] : each["step"]] != wanted
        ):
            return None
    # The fast kernels take whole tiles of gate rows and of up rows, with their scales.
    rows = max(FORMATS[_named(gemm)["weight_format"]].block[0], 16)
    is_same_type = product.meta["val"].dtype == gemm.meta["val"].dtype
    return gemm if half % rows == 0 and is_same_type else None


def _down(product: fx.Node) -> tuple[fx.Node, str] | None:
    """The GEMM that alone takes a cast of it, and the format that an epilogue can give that."""
    cast, *others = product.users
    if others or not _is(cast, ours.cast.default):
        return None
    gemm, *others = {user for result in cast.users for user in result.users}
    if others or not _is(gemm, ours.linear.default):
        return None
    format = epilogue_format(_named(cast)["format"], _named(gemm)["weight_format"])
    return (gemm, format) if format else None


def _fuse_swiglu(product: fx.Node) -> None:
    graph, gate_up = product.graph, _gate_up(product)
    if gate_up is None:
        return
    down, format = _down(product) or (None, None)
    epilogue: dict[str, Any] = {"activation": "swiglu", "out_format": format}
    epilogue["epilogue_tensors"] = []
    with graph.inserting_before(gate_up):
        gated = _call_ours(graph, ours.fused_linear.default, _named(gate_up) | epilogue)
        if down is None:
            return _move_users(product, gated, 0)
        codes, scales = (_call(graph, getitem, gated, index) for index in (0, 1))
    arguments = _named(down) | {"input": codes, "input_scale": scales, "input_format": format}
    with graph.inserting_before(down):
        down.replace_all_uses_with(_call_ours(graph, ours.linear.default, arguments))


class FusionPass(InductorPass):  # type: ignore[misc]
    def __call__(self, graph: fx.Graph) -> None:
        """vLLM removes the nodes that are left with no users."""
        for node in graph.find_nodes(op="call_function", target=ours.cast.default):
            _fuse_norm(node)
        for node in graph.find_nodes(op="call_function", target=aten.mul.Tensor):
            _fuse_swiglu(node)

    def uuid(self) -> str:
        """The caches' keys must change with this file."""
        return str(self.hash_source(Path(__file__).read_text()))
