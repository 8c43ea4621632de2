"""Usage: tests/serving/python tests/serving/bundle.py FOLDER

Writes FOLDER/vllm.tar.xz: enough of the installed vLLM to run these tests and
benchmarks/serving.py on an H100 or H200 that has no network. That machine needs the same Python,
PyTorch and transformers, and the usual scientific packages. docs/testing.md says how to use it.
"""

import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

# vLLM, and what it imports on the way to a request.
PACKAGES = """
    vllm annotated-types blake3 cachetools cbor2 compressed-tensors dill fastapi
    httpx2 httpcore2 truststore jiter jmespath jsonschema jsonschema-specifications llguidance
    loguru mistral-common model-hosting-container-standards msgspec openai openai-harmony
    partial-json-parser prometheus-fastapi-instrumentator pybase64
    pycountry pydantic pydantic-core pydantic-extra-types python-multipart pyzmq referencing
    rpds-py setproctitle sniffio starlette typing-inspection uvicorn watchfiles xgrammar
    apache-tvm-ffi
"""

LEFT_OUT = re.compile(
    r"""^\.\./ | __pycache__ | \.(pyi|h|hpp|cuh|cu|cc|mo|js|css|a)$
    | ^vllm/(vllm-rs | third_party/(deep_gemm|fmha_sm100)/ | vllm_flash_attn/cute/)
    | ^vllm/(?!_(moe_)?C_stable).*\.so$
    | ^vllm/.*/configs/(?!.*H[12]00).*\.json$
    | ^mistral_common/data/""",
    re.VERBOSE,
)

_CONTAINER = struct.Struct("<IHHQ")  # magic, version, the header's size, that of the images
_IMAGE = struct.Struct("<HHIQ12xI")  # kind, version, the header's size, the code's, architecture
_MAGIC, _CUBIN, _SMALL = 0xBA55ED50, 2, 2**16


def _containers(library: Path, data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each source file has one. It gives where that begins, and where its images begin and end."""
    sections = subprocess.run(["objdump", "-h", library], capture_output=True, text=True).stdout
    [(size, offset)] = re.findall(r"\.nv_fatbin +(\w+) +\w+ +\w+ +(\w+)", sections)
    place, end = int(offset, 16), int(offset, 16) + int(size, 16)
    while (place := data.find(_MAGIC.to_bytes(4, "little"), place, end)) >= 0:
        *_, header, length = _CONTAINER.unpack_from(data, place)
        yield place, place + header, place + header + length
        place += header + length


def _images(data: bytes, place: int, end: int) -> Iterator[tuple[bool, bytes]]:
    """Each with whether it is machine code for Hopper."""
    while place < end:
        kind, _, header, length, architecture = _IMAGE.unpack_from(data, place)
        yield (kind, architecture) == (_CUBIN, 90), data[place : place + header + length]
        place += header + length


def keep_hopper(library: Path) -> None:
    """Clears the code for other GPUs, and large PTX such as Marlin's. No address changes."""
    data = library.read_bytes()
    containers = {each: [*_images(data, *each[1:])] for each in _containers(library, data)}
    # A container may not be empty. CUDA looks into it only when one of its kernels is launched.
    filler = min((code for images in containers.values() for _, code in images), key=len)
    with library.open("r+b") as file:
        for (place, start, end), images in containers.items():
            kept = b"".join(code for is_hopper, code in images if is_hopper)
            if kept or end - start > _SMALL:
                kept = kept or filler
                file.seek(place)
                file.write(_CONTAINER.pack(*_CONTAINER.unpack_from(data, place)[:3], len(kept)))
                file.seek(start)
                file.write(kept.ljust(end - start, b"\0"))


def gather(site: Path) -> None:
    for package in PACKAGES.split():
        for file in metadata.files(package) or []:
            if not LEFT_OUT.search(str(file)):
                (site / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), site / file)
    for library in site.glob("vllm/*.so"):
        keep_hopper(library)
    # vLLM insists on importing FlashAttention, even when its attention is Triton's.
    (site / "vllm/vllm_flash_attn/_vllm_fa2_C.py").touch()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    archive = Path(sys.argv[1]).resolve() / "vllm.tar.xz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as site:
        gather(Path(site))
        subprocess.run(["tar", "-cJf", archive, "--sort=name", "-C", site, "."], check=True)
    print(f"{archive}: {archive.stat().st_size / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
