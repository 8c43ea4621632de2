"""Work for a process that has yet to import gemmill, and so may choose what that import finds."""

import importlib
import multiprocessing
import os
import types
from concurrent.futures import ProcessPoolExecutor
from operator import attrgetter
from unittest import mock

import torch
from torch.autograd import forward_ad

# The server imports these once, and each process is a quick fork of it.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["torch", "torch._dynamo"])


def run(function, *arguments, **environment):
    """Returns function(*arguments) from a new process. A variable that is None is unset there."""
    with ProcessPoolExecutor(1, _processes) as pool:
        return pool.submit(_call, function, arguments, {**os.environ, **environment}).result()


def _call(function, arguments, environment):
    os.environ.clear()
    os.environ.update({name: value for name, value in environment.items() if value is not None})
    return function(*arguments)


def _model(device):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 48)).to(device, torch.bfloat16)
    return model, torch.randn(5, 64).to(device, torch.bfloat16)


def error_of_a_layer(format, device="cpu"):
    import gemmill

    model, x = _model(device)
    weight = gemmill.cast(model[0].weight.detach(), format)
    result = gemmill.linear(gemmill.cast(x, format), weight, model[0].bias.detach())
    expected = model(x).detach()
    return ((result - expected).norm() / expected.norm()).item()


def workspaces_of_a_layer():
    """The bytes of workspace that each launch of a bf16 layer gets, and the layer's error."""
    import gemmill
    from gemmill._torch.launch import watcher

    model, x = _model("cpu")
    watcher.launches = launches = []
    result = gemmill.linear(x, model[0].weight.detach(), model[0].bias.detach())
    expected = model(x).detach()
    sizes = [sum(each.numel() for each in launched.results[1:]) for launched in launches]
    return sizes, ((result - expected).norm() / expected.norm()).item()


def result_of_a_saved_layer(path, x):
    """The layer's state and its tag, and its result if it can run here."""
    layer = torch.load(path, "cpu", weights_only=False)
    layer.load_state_dict(layer.half().bfloat16().state_dict())
    state = {name: each.view(torch.uint8).tolist() for name, each in layer.state_dict().items()}
    result = layer(torch.tensor(x).bfloat16()).tolist() if layer.packed.tag else None
    return state, layer.packed.tag, result


def multiply_saved(path):
    import gemmill

    weight = torch.load(path, "cpu")
    gemmill.linear(torch.ones(5, weight.shape[1]).bfloat16(), weight)


def run_on_each(*devices):
    for device in devices:
        error_of_a_layer("fp8-row", device)


def _import_without(path):
    """PyTorch itself still needs the name, so it gets it back. gemmill does not."""
    parent, _, name = path.rpartition(".")
    owner = attrgetter(parent)(torch)
    if isinstance(owner, type):  # An inherited name cannot be removed, only covered.
        with mock.patch.object(owner, name, None):
            return importlib.import_module("gemmill")
    hidden = vars(owner).pop(name, None)
    gemmill = importlib.import_module("gemmill")
    bare = types.SimpleNamespace(**vars(owner))
    internals = vars(gemmill._torch.internals)
    internals.update({key: bare for key, value in internals.items() if value is owner})
    if hidden is not None:
        setattr(owner, name, hidden)
    return gemmill


def _raises(kind, attempt):
    try:
        attempt()
    except kind:
        return True
    return False


def behaviour_without(path, device):
    """What shows of the shortcut, when gemmill cannot see torch.`path`."""
    gemmill = _import_without(path) if path else importlib.import_module("gemmill")
    model, x = _model(device)
    layer = gemmill.convert(model, "fp8-row")[0]
    seen = {"results": [layer(x * factor).tolist() for factor in (1, 2, 3)]}
    seen["weight"] = layer.weight.t().tolist()
    seen["compiled"] = torch.compile(layer, fullgraph=True, backend="eager")(x).tolist()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        seen["refuses a tangent"] = _raises(NotImplementedError, lambda: layer(dual))
    with torch.autograd.profiler.profile() as profile:
        layer(x)
    seen["profiled"] = "gemmill::linear" in [event.name for event in profile.function_events]
    seen["transformed"] = torch.vmap(lambda each: each + layer(x))(x[None, :, :48]).tolist()
    a, b, out = gemmill.cast(x), layer.quantized, x.new_empty(5, 48)
    for _ in range(2):
        loss = (out * torch.ones_like(out, requires_grad=True)).sum()
        gemmill.scaled_mm(a.codes, b.codes.t(), a.scale, b.scale.t(), out=out)
    seen["out"], seen["out is marked as changed"] = (
        out.tolist(),
        _raises(RuntimeError, loss.backward),
    )
    if device != "cpu":
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            seen["on a stream"] = layer(x.mul_(2)).tolist()
    return seen
