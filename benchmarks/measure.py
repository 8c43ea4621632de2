"""Makes runs on the GPU present. Needs a build or a GPU kit, and neither make nor gnuplot."""

import fcntl
import importlib.metadata
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import IO

from records import FILE_NAME, ROOT, Record, Row, json_rows, read
from runs import EMULATED_RUNS, GPU_LOCK, SERVING_LAYERS, Run, schedule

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

# As called, a list takes the plans for bands of M, which these shapes cover.
COVERS = {
    "--preset serving --as-called": [*SERVING_LAYERS.values()],
    "--shapes benchmarks/gate-up.csv --as-called": [SERVING_LAYERS["gate-up"]],
}
# Our kernel without these is a baseline.
EXTRAS = re.compile(" --sparse| --add| --activation .*")

# Each uses every core, but not while it starts or waits for its last kernel.
COMPILERS = 3


def search_path(*folders: Path | str | None) -> str:
    return os.pathsep.join(str(each) for each in folders if each)


def environment_for(build: Path) -> dict[str, str]:
    """Ours, with the programs, libraries and Python package of a build or a GPU kit."""
    return os.environ | {
        "PATH": search_path(os.environ.get("PATH"), build / "bin"),
        "LD_LIBRARY_PATH": search_path(os.environ.get("LD_LIBRARY_PATH"), build / "lib"),
        "PYTHONPATH": search_path(build / "site", os.environ.get("PYTHONPATH")),
    }


class Machine:
    """Runs commands with a cache and tuning tables of their own, in the folder `scratch`."""

    def __init__(self, build: Path, scratch: Path) -> None:
        self.deadline = math.inf  # at which commands are killed
        self.lock = scratch / "gpu.lock"
        self.gemmill = build / "gemmill"
        if not self.gemmill.is_file():
            raise ValueError(f"{build} has no gemmill; give --build a build folder or a GPU kit")
        self.table = scratch / "empty.txt"
        self.search_table = scratch / "searched.txt"
        self.environment = {"OMP_WAIT_POLICY": "passive", **environment_for(build)}
        self.environment["GEMMILL_CACHE"] = str(scratch / "cache")
        report = self.call(["gemmill", "doctor", "--json"])
        if report.returncode:
            raise RuntimeError(f"{self.gemmill} does not run: {report.stderr.strip()}")
        self.parts = {row["part"]: row for row in map(json.loads, report.stdout.splitlines())}
        gpu = re.fullmatch(r"(?:NVIDIA )?(.*) \(([^,]*),.*, driver for (.*)", self.require("gpu"))
        if not gpu:
            raise RuntimeError("gemmill doctor describes the GPU in an unknown way")
        self.gpu_title, self.gpu, self.driver = gpu.groups()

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

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share_gpu(self) -> IO[str]:
        """Until this is closed, race.take_the_gpu waits."""
        lock = open(self.lock, "a+", encoding="utf-8")  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_SH)
        return lock

    def call(
        self, words: list[str], *before: str, lock: IO[str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        program = self.gemmill if words[0] == "gemmill" else sys.executable
        table = self.search_table if words[1] == "tune" else self.table
        if self.deadline < math.inf:  # timeout kills its children too, but takes 0 for no limit.
            before = "timeout", "--signal=KILL", f"{max(self.seconds_left(), 0.001):.3f}", *before
        descriptor = {GPU_LOCK: str(lock.fileno())} if lock else {}
        return subprocess.run(
            [*before, str(program), *words[1:]],
            cwd=ROOT,
            env=self.environment | {"GEMMILL_TUNING": str(table)} | descriptor,
            pass_fds=[lock.fileno()] if lock else [],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def compile_ahead(self, run: Run) -> None:
        """Naming the GPU leaves the driver alone. The run itself reports what does not compile."""
        if run.command.split()[1] != "bench":
            return
        commands = [run.command.replace("bench", "compile", 1)]
        for shapes, covers in COVERS.items():
            if shapes in run.command:
                commands = [commands[0].replace(shapes, each) for each in covers]
        for each in dict.fromkeys([*commands, *(EXTRAS.sub("", each) for each in commands)]):
            self.call([*each.split(), "--gpu", self.gpu], "nice", "-n", "19")


def cover_row(parts: list[Row], seconds: float) -> Row:
    """Sums up the rows of `compile`, in which parts of a plan may share a kernel."""
    return {"kernels": len({part["kernel"] for part in parts}), "wall_seconds": round(seconds, 3)}


def add(record: Record, folder: Path) -> None:
    with open(folder / FILE_NAME, "a", encoding="utf-8") as file:
        file.write(record.text())


def record_run(machine: Machine, run: Run, folder: Path, lock: IO[str] | None = None) -> bool:
    if machine.seconds_left() <= 0:
        return False
    words = run.command.split()
    compiles = words[1] == "compile"
    start = time.monotonic()
    options = ["--gpu", machine.gpu] if compiles else []
    result = machine.call([*words, *options, "--json"], lock=lock)
    seconds = time.monotonic() - start
    outcome = f"FAILED with status {result.returncode}" if result.returncode else "done"
    if result.returncode and machine.seconds_left() < 0.001:
        outcome = "stopped by the deadline"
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
    add(Record(run.name, run.command, machine.gpu_title, machine.versions(run), {}, rows), folder)
    return True


def record_group(
    machine: Machine, runs: list[Run], folder: Path, compiling: Iterable[Future[None]]
) -> list[bool]:
    """Each holds a shared lock from its start, and an exclusive one while it times."""

    def record(run: Run, lock: IO[str]) -> bool:
        with lock:
            return record_run(machine, run, folder, lock)

    # The lock is released first, and then the pool waits for the runs.
    with ThreadPoolExecutor(len(runs)) as pool, machine.share_gpu():
        passed = pool.map(record, runs, [machine.share_gpu() for _ in runs])
        wait(compiling)
    return list(passed)


def record_runs(machine: Machine, runs: list[Run], folder: Path) -> dict[Run, bool]:
    """In their order, except that a quiet run lets others go first while kernels compile."""
    passed = {run: record_run(machine, run, folder) for run in runs if run.cold}
    pool = ThreadPoolExecutor(COMPILERS)
    try:
        compiling = {run: pool.submit(machine.compile_ahead, run) for run in runs if not run.cold}
        while (left := [run for run in runs if run not in passed]) and machine.seconds_left() > 0:
            is_quiet = all(each.done() for each in compiling.values())
            run = next((each for each in left if is_quiet or not each.quiet), left[0])
            if run.group:
                group = [each for each in left if each.group == run.group]
                outcomes = record_group(machine, group, folder, compiling.values())
                passed |= zip(group, outcomes, strict=True)
            else:
                wait(compiling.values() if run.quiet else [compiling[run]])
                passed[run] = record_run(machine, run, folder)
    finally:
        pool.shutdown(cancel_futures=True)
    return passed


def measure(runs: list[Run], folder: Path, build: Path, seconds: float, resume: bool) -> bool:
    """Adds each run to the folder as it ends. One that fails is only logged, and the rest go on."""
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory(prefix="gemmill-figures-") as scratch:
        machine = Machine(build, Path(scratch))
        machine.deadline = deadline
        if resume and (folder / FILE_NAME).exists():
            made = read(folder / FILE_NAME)
            runs = schedule([run.name for run in runs if (run.name, machine.gpu_title) not in made])
        for run in runs:
            machine.versions(run)
        folder.mkdir(parents=True, exist_ok=True)
        passed = record_runs(machine, runs, folder)
    if lacking := [run.name for run in runs if not passed.get(run)]:
        print("Not made:", *lacking)
    return not lacking


def emulate(folder: Path, build: Path) -> bool:
    """Adds the runs that need no GPU to the folder."""
    environment = environment_for(build) | {"GEMMILL_EMULATE": "sm_90a"}
    folder.mkdir(parents=True, exist_ok=True)
    for run in EMULATED_RUNS:
        words = [sys.executable, *run.command.split()[1:], "--json"]
        result = subprocess.run(words, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
        if result.returncode:
            return False
        add(Record(run.name, run.command, "emulator", "", {}, json_rows(result.stdout)), folder)
    return True
