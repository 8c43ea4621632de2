"""gemmill.from_pretrained: finding a model's class and scheme, before any weight is read."""

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..converting import check_options
from ..formats import find_format
from ..schemes import CONFIG_FILES, find_config, read_method
from .devices import check_device_map, sole_device

_HUB_OPTIONS = (
    "cache_dir",
    "force_download",
    "local_files_only",
    "proxies",
    "revision",
    "subfolder",
    "token",
)
_REFUSED_OPTIONS = (
    "device_mesh",
    "distributed_config",
    "gguf_file",
    "quantization_config",
    "tp_plan",
    "tp_size",
)


def _take(options: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: options.pop(key) for key in keys if key in options}


def _find_scheme(name: str, hub: dict[str, Any]) -> Any:
    """The checkpoint's quantization_config, or None."""
    from transformers.utils import cached_file

    folder = None
    for file in ("config.json", *CONFIG_FILES):
        with suppress(OSError):  # Most checkpoints have only the first.
            found = cached_file(name, file, **hub)
            folder = Path(found).parent if found else folder
    return find_config(folder) if folder else None


def _read_config(
    name: str, config: Any = None, architectures: list[str] | None = None, **kwargs: Any
) -> tuple[Any, dict[str, Any]]:
    """Also returns the options that are not the config's.

    It has no scheme, with which transformers would choose its own quantizer.
    """
    from transformers import AutoConfig, PreTrainedConfig

    if isinstance(config, PreTrainedConfig):
        config = copy.deepcopy(config)
    else:
        source = os.fspath(config or name)
        config, kwargs = AutoConfig.from_pretrained(source, return_unused_kwargs=True, **kwargs)
    config.architectures = architectures or config.architectures
    for each in config, config.get_text_config(decoder=True):
        for key in "quantization_config", "compression_config":
            vars(each).pop(key, None)
    return config, kwargs


def _config_for(model_class: Any, config: Any) -> Any:
    """A class for text alone takes its part of a config that has vision too."""
    text_class = config.sub_configs.get("text_config")
    is_for_text = text_class and text_class is getattr(model_class, "config_class", None)
    return config.get_text_config() if is_for_text else config


def _find_class(config: Any, trust_remote_code: bool) -> Any:
    import transformers

    advice = 'name a class, as in architectures=["LlamaForCausalLM"]'
    if not config.architectures:
        raise ValueError(f"the config has no architectures; {advice}")
    name = config.architectures[0]
    remote = [
        auto
        for auto, reference in (getattr(config, "auto_map", None) or {}).items()
        if auto.startswith("AutoModel") and str(reference).endswith(f".{name}")
    ]
    if remote and trust_remote_code:
        return getattr(transformers, remote[0])
    found = getattr(transformers, name, None)
    if isinstance(found, type) and issubclass(found, transformers.PreTrainedModel):
        return found
    if remote:
        advice = "to run the checkpoint's own code, pass trust_remote_code=True"
    raise ValueError(f"transformers has no model of the class {name!r}; {advice}")


def from_pretrained(
    name_or_folder: str | os.PathLike[str],
    format: str | None = None,
    activations: str | None = None,
    sparse: bool = False,
    *,
    prune: bool = False,
    mx: str = "exact",
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    trust_remote_code: bool = False,
    **kwargs: Any,
) -> Any:
    """Loads a model of transformers onto the GPU, and converts each layer as it is read.

    With no format, the checkpoint must be quantized already. The options are those of `convert`,
    and any others go to transformers.
    """
    try:
        from .casting import Refusal
        from .quantizer import Options
    except ImportError as missing:
        raise ImportError(
            f"gemmill.from_pretrained needs transformers 5: pip install -U transformers ({missing})"
        ) from None

    if format is not None:
        check_options(format, activations, sparse, prune, mx)
    elif sparse or prune or mx != "exact" or exclude or include:
        raise ValueError("sparse, prune, mx, exclude and include apply only with a format")
    elif activations:
        find_format("activations", activations)
    for option in (each for each in _REFUSED_OPTIONS if kwargs.get(each) is not None):
        raise ValueError(f"gemmill.from_pretrained does not take {option}")
    check_device_map(kwargs.get("device_map"))
    device = sole_device(kwargs.get("device_map"))
    if device is not None:  # transformers would ask for accelerate, though it has no use for it.
        kwargs.pop("device_map", None)

    name, trusts = os.fspath(name_or_folder), bool(trust_remote_code)  # None would prompt.
    hub = _take(kwargs, _HUB_OPTIONS)
    dtype = _take(kwargs, ("dtype", "torch_dtype"))  # Or the config would swallow it.
    config, kwargs = _read_config(name, trust_remote_code=trusts, **hub, **kwargs)
    scheme = _find_scheme(name, hub)
    if scheme is not None and format is not None:
        raise ValueError(f"{name} is quantized already; load it with no format")
    read_method(scheme)  # Refuses it before the weights are downloaded.
    model_class = _find_class(config, trusts)
    options = Options(scheme, format, activations, sparse, prune, mx, exclude, include, device)
    try:
        return model_class.from_pretrained(
            name,
            config=_config_for(model_class, config),
            quantization_config=options,
            **kwargs | hub | dtype | {"trust_remote_code": trusts},
        )
    except Refusal as refusal:
        raise refusal.args[0] from None
