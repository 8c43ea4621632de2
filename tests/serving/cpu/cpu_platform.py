"""A platform plugin, with which vLLM's wheel for CUDA runs on a CPU."""

import os

_START_METHOD = "VLLM_WORKER_MULTIPROC_METHOD"


def choose() -> str:
    return "cpu_platform.Platform"


def __getattr__(name: str) -> type:
    """vLLM calls `choose` while it imports the module of platforms, so the class comes later."""
    if name != "Platform":
        raise AttributeError(name)
    from vllm.platforms.cpu import CpuPlatform

    class Platform(CpuPlatform):
        @classmethod
        def import_kernels(cls) -> None:
            import cpu_kernels  # noqa: F401

        @classmethod
        def check_and_update_config(cls, vllm_config) -> None:
            """As on a GPU, vLLM keeps its own compiler, and may fork its workers."""
            compilation = vllm_config.compilation_config
            mode, compilation.mode = compilation.mode, None
            method = os.environ.get(_START_METHOD, "fork")
            super().check_and_update_config(vllm_config)
            compilation.mode, compilation.compile_sizes = mode, []
            os.environ[_START_METHOD] = method
            from vllm.v1.attention.backends import cpu_attn

            cpu_attn._get_attn_isa = lambda *_, **__: "vec"  # Our stand-ins need no AVX-512.
            if os.environ.get("VLLM_BATCH_INVARIANT"):
                from vllm.model_executor.layers import batch_invariant

                # It would replace PyTorch's operators with Triton's, which need a GPU.
                batch_invariant.enable_batch_invariant_mode = lambda: None

    return Platform
