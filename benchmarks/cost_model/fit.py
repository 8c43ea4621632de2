#!/usr/bin/env python3
"""Fits a family's cost model to the times that sweep printed. Needs NumPy and SciPy.

A fifth of the layers are held out of the fit. The model is judged by its regret: how much slower
the config that it picks is than the fastest one that was timed.
"""

import argparse
import ctypes
import re
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Floats = NDArray[np.float64]

ROOT = Path(__file__).resolve().parents[2]
CONSTANT = re.compile(r"^static const double (\w+) =\s*([0-9.e-]+);", re.MULTILINE)

# A config that is this much slower than the best counts 1/e as much.
NEARNESS = 0.15
# The weights of a race's common error, which changes no choice, and of a constant's movement.
LEVEL_WEIGHT = 0.3
INERTIA = 0.02


class Model:
    """A family's cost model with constants that can be set, and the points to predict."""

    def __init__(self, family: str, build: Path) -> None:
        self._sources = sorted((ROOT / "gen/gemm" / family).glob("cost*.c"))
        text = "".join(source.read_text() for source in self._sources)
        self.constants = {name: float(value) for name, value in CONSTANT.findall(text)}
        with tempfile.TemporaryDirectory() as folder:
            copy, library = Path(folder, "cost.c"), Path(folder, "model.so")
            copy.write_text(CONSTANT.sub(r"double \1 = \2;", text))
            sources = [copy, Path(__file__).with_name("model.c"), build / ".libs/libcore.a"]
            options = ["-O2", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/include"]
            subprocess.run(["cc", *options, *sources, "-o", library], check=True)
            self._library = ctypes.CDLL(str(library))
        self._library.add_point.restype = ctypes.c_bool
        self._count = 0

    def add(self, gpu: str, problem: str, m: str, config: str) -> bool:
        added = self._library.add_point(gpu.encode(), problem.encode(), int(m), config.encode())
        self._count += added
        return bool(added)

    def predict(self, values: Floats) -> Floats:
        for name, value in zip(self.constants, values, strict=True):
            ctypes.c_double.in_dll(self._library, name).value = value
        times = np.empty(self._count)
        self._library.predict(times.ctypes.data_as(ctypes.c_void_p))
        return times

    def write(self, values: Floats) -> None:
        numbers = [re.sub(r"e\+0?", "e", f"{value:g}") for value in values]
        lines = {
            name: f"static const double {name} = {number};"
            for name, number in zip(self.constants, numbers, strict=True)
        }
        for source in self._sources:
            source.write_text(CONSTANT.sub(lambda at: lines[at[1]], source.read_text()))


class Races:
    """The points. Those of one file, problem and M were timed together, and are a race."""

    def __init__(self, model: Model, family: str, files: list[Path], overhead: float) -> None:
        numbers: dict[tuple[Path, str, str], int] = {}
        self.points: list[list[str]] = []
        races = []
        for file in files:
            for words in map(str.split, file.read_text().splitlines()):
                if words[3].startswith(f"family={family},") and model.add(*words[:4]):
                    races.append(numbers.setdefault((file, words[1], words[2]), len(numbers)))
                    self.points.append(words)
        self.race = np.array(races)
        self.overhead = overhead
        self.times = np.array([float(words[4]) for words in self.points])
        layers = [re.sub(r"m=[0-9.]+", "", problem) for _, problem, _ in numbers]
        self.held_out = np.array([zlib.crc32(each.encode()) % 5 == 0 for each in layers])

    def least(self, values: Floats) -> Floats:
        least = np.full(len(self.held_out), np.inf)
        np.minimum.at(least, self.race, values)
        return least

    def nearness(self, times: Floats) -> Floats:
        lead: Floats = 1 - times / self.least(times)[self.race]
        return np.exp(lead / NEARNESS)

    def errors(self, predicted: Floats, weights: Floats) -> Floats:
        error = np.log((predicted + self.overhead) / self.times)
        common = np.bincount(self.race, weights * error) / np.bincount(self.race, weights)
        own: Floats = error - (1 - LEVEL_WEIGHT) * common[self.race]
        return np.sqrt(weights) * own

    def regrets(self, predicted: Floats) -> Floats:
        picked = predicted == self.least(predicted)[self.race]
        return self.least(np.where(picked, self.times, np.inf)) / self.least(self.times)


def fit(model: Model, races: Races, fixed: list[str]) -> Floats:
    """Configs count by how near the best they are, in fact or in the model's belief."""
    start = np.array([*model.constants.values()])
    free = np.array([name not in fixed for name in model.constants])
    fitted = ~races.held_out[races.race]

    def residuals(moves: Floats, weights: Floats) -> Floats:
        errors = races.errors(model.predict(start * np.exp(free * moves)), weights)
        return np.concatenate([errors[fitted], INERTIA * moves])

    moves = np.zeros(len(start))
    for _ in range(3):
        believed = model.predict(start * np.exp(free * moves))
        weights = 0.02 + np.maximum(races.nearness(races.times), races.nearness(believed))
        moves = least_squares(
            residuals, moves, args=(weights,), loss="soft_l1", f_scale=0.04, max_nfev=12
        ).x
    return np.array([float(f"{value:.3g}") for value in start * np.exp(free * moves)])


def report(title: str, races: Races, predicted: Floats) -> None:
    regrets = races.regrets(predicted)
    for name, some in ("fitted", regrets[~races.held_out]), ("held out", regrets[races.held_out]):
        mean, high = np.exp(np.log(some).mean()), np.quantile(some, 0.95)
        print(
            f"{title}, {len(some)} races {name}: the regret's geometric mean is {mean:.3f}, "
            f"its 95th percentile {high:.3f}, and its worst {some.max():.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=["hopper", "portable"])
    parser.add_argument("times", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--overhead", type=float, default=0, help="in each time, such as 1.3 us as called"
    )
    parser.add_argument("--fix", action="append", default=[], help="a constant to leave as it is")
    parser.add_argument("--write", action="store_true", help="put the constants into the source")
    options = parser.parse_args()
    model = Model(options.family, options.build)
    races = Races(model, options.family, options.times, options.overhead)
    report("Before", races, model.predict(np.array([*model.constants.values()])))
    values = fit(model, races, options.fix)
    report("After", races, model.predict(values))
    if options.write:
        model.write(values)


if __name__ == "__main__":
    main()
