"""Makes runs on the GPU present. Needs a build or a GPU kit, and neither make nor gnuplot."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from records import FILE_NAME, ROOT, Record, Row, json_rows
from runs import SERVING_LAYERS, Run

LIBRARIES = {"nvrtc": "NVRTC", "cublaslt": "cuBLASLt", "cusparselt": "cuSPARSELt"}
# Each has a title, and a pattern for the Python runs that need it.
PACKAGES = {
    "torch": ("PyTorch", ".*"),
    "sgl-deep-gemm": ("DeepGEMM", "deepgemm|moe-peers"),
    "humming-kernels": ("Humming", "humming|moe-peers"),
    "transformers": ("transformers", "models|training"),
    "torchao": ("torchao", "training"),
    "vllm": ("vLLM", "vllm"),
}
SERVED = "--preset serving --as-called"

# Each uses every core, but not while it starts or waits for its last kernel.
COMPILERS = 3


class Machine:
    """Runs commands with a cache and tuning tables of their own, in the folder `scratch`."""

    def __init__(self, build: Path, scratch: Path) -> None:
        self.gemmill = build / "gemmill"
        if not self.gemmill.is_file():
            raise ValueError(f"{build} has no gemmill; give --build a build folder or a GPU kit")
        self.table = scratch / "empty.txt"
        self.search_table = scratch / "searched.txt"
        self.environment = {"OMP_WAIT_POLICY": "passive", **os.environ}
        self.environment["GEMMILL_CACHE"] = str(scratch / "cache")
        self.extend_path("PATH", os.environ.get("PATH"), build / "bin")
        self.extend_path("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH"), build / "lib")
        self.extend_path("PYTHONPATH", build / "site", os.environ.get("PYTHONPATH"))
        report = self.call(["gemmill", "doctor", "--json"])
        if report.returncode:
            raise RuntimeError(f"{self.gemmill} does not run: {report.stderr.strip()}")
        self.parts = {row["part"]: row for row in map(json.loads, report.stdout.splitlines())}
        gpu = re.fullmatch(r"(?:NVIDIA )?(.*) \(([^,]*),.*, driver for (.*)", self.require("gpu"))
        if not gpu:
            raise RuntimeError("gemmill doctor describes the GPU in an unknown way")
        self.gpu_title, self.gpu, self.driver = gpu.groups()

    def extend_path(self, variable: str, *folders: Path | str | None) -> None:
        self.environment[variable] = os.pathsep.join(str(each) for each in folders if each)

    def require(self, part: str) -> str:
        if self.parts[part]["status"] != "ok":
            raise RuntimeError(self.parts[part]["detail"])
        return str(self.parts[part]["detail"])

    def versions(self, run: Run) -> str:
        """Fails if the run would lack a baseline."""
        names = [f"a driver for {self.driver}"]
        for part, title in LIBRARIES.items():
            if part != "cusparselt" or "--sparse" in run.command:
                names.append(f"{title} {self.require(part).split(',')[0]}")
        for package, (title, users) in PACKAGES.items():
            if run.command.startswith("python3") and re.fullmatch(users, run.name):
                try:
                    names.append(f"{title} {importlib.metadata.version(package)}")
                except importlib.metadata.PackageNotFoundError:
                    raise RuntimeError(f"{run.name} needs {package} in {sys.executable}") from None
        return ", ".join(names)

    def call(self, words: list[str], *before: str) -> subprocess.CompletedProcess[str]:
        program = self.gemmill if words[0] == "gemmill" else sys.executable
        table = self.search_table if words[1] == "tune" else self.table
        return subprocess.run(
            [*before, str(program), *words[1:]],
            cwd=ROOT,
            env=self.environment | {"GEMMILL_TUNING": str(table)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def compile_ahead(self, run: Run) -> None:
        """Naming the GPU leaves the driver alone. The run itself reports what does not compile."""
        if run.command.split()[1] != "bench":
            return
        command = f"{run.command.replace('bench', 'compile', 1)} --gpu {self.gpu}"
        commands = [command]
        if "--sparse" in command:  # Our dense kernel is a baseline.
            commands.append(command.replace("--sparse", ""))
        if SERVED in command:  # It takes the plans for bands of M.
            commands = [command.replace(SERVED, shape) for shape in SERVING_LAYERS.values()]
        for each in commands:
            self.call(each.split(), "nice", "-n", "19")


def cover_row(parts: list[Row], seconds: float) -> Row:
    """Sums up the rows of `compile`, in which parts of a plan may share a kernel."""
    return {"kernels": len({part["kernel"] for part in parts}), "wall_seconds": round(seconds, 3)}


def record_run(machine: Machine, run: Run, folder: Path) -> bool:
    words = run.command.split()
    compiles = words[1] == "compile"
    start = time.monotonic()
    result = machine.call([*words, *(["--gpu", machine.gpu] if compiles else []), "--json"])
    seconds = time.monotonic() - start
    outcome = f"FAILED with status {result.returncode}" if result.returncode else "done"
    heading = f"== {run.name}: {outcome} in {seconds:.1f} s"
    with open(folder / "log.txt", "a", encoding="utf-8") as log:
        print(
            heading, result.stdout if result.returncode else "", result.stderr, sep="\n", file=log
        )
    last_words = result.stderr.splitlines()[-3:] if result.returncode else []
    print(heading, *last_words, sep="\n   ", flush=True)
    if result.returncode:
        return False
    rows = json_rows(result.stdout)
    if compiles:
        rows = [cover_row(rows, seconds)]
    record = Record(run.name, run.command, machine.gpu_title, machine.versions(run), {}, rows)
    with open(folder / FILE_NAME, "a", encoding="utf-8") as file:
        file.write(record.text())
    return True


def measure(runs: list[Run], folder: Path, build: Path) -> bool:
    """Adds each run to the folder as it ends. One that fails is only logged, and the rest go on."""
    with tempfile.TemporaryDirectory(prefix="gemmill-figures-") as scratch:
        machine = Machine(build, Path(scratch))
        for run in runs:
            machine.versions(run)
        folder.mkdir(parents=True, exist_ok=True)
        passed = [record_run(machine, run, folder) for run in runs if run.cold]
        pool = ThreadPoolExecutor(COMPILERS)
        try:
            compiling: dict[Run, Future[None]] = {
                run: pool.submit(machine.compile_ahead, run) for run in runs if not run.cold
            }
            for run, own in compiling.items():
                wait(compiling.values() if run.quiet else [own])
                passed.append(record_run(machine, run, folder))
        finally:
            pool.shutdown(cancel_futures=True)
    return all(passed)
