"""The plugin for vLLM. See docs/vllm.md."""

import logging


def register() -> None:
    """vLLM calls this in each of its processes, whether or not gemmill was asked for.

    So it only registers a name, and never raises.
    """
    try:
        from vllm.model_executor.layers.quantization import register_quantization_config

        from .config import GemmillConfig

        register_quantization_config("gemmill")(GemmillConfig)
    except Exception as fault:
        from .hooks import mismatch

        logging.getLogger(__name__).warning("%s", mismatch(str(fault)))
