"""What runs gave, and the file that holds it.

The file has a JSON object on each line. A run is a heading, which has `command`, and then its rows.
"""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
FILE_NAME = "measured.jsonl"
VERSION = 2

Row = dict[str, Any]

# Figures that follow from a row's keys. Each is None for a row that has no such figure.
DERIVED: dict[str, Callable[[Row], float | None]] = {
    "compile_ms": lambda row: None if row.get("cached") else row.get("plan_ms"),
    "load_ms": lambda row: row.get("plan_ms") if row.get("cached") else None,
    "over_plain": lambda row: row["us"] / row["plain_us"] if "plain_us" in row else None,
    "estimate_error": lambda row: (
        abs(row["estimated_speedup"] / row["speedup"] - 1)
        if "estimated_speedup" in row and "speedup" in row
        else None
    ),
}


def json_rows(output: str) -> list[Row]:
    """The rows that a command printed with --json. A line that was cut short is left out."""
    lines = output.splitlines()
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]


class Record(NamedTuple):
    name: str
    command: str
    gpu: str
    versions: str
    maxima: Row  # of figures that the rows no longer have
    rows: list[Row]

    def values(self, key: str) -> list[float]:
        figure = DERIVED.get(key, lambda row: row.get(key))
        values = [value for value in map(figure, self.rows) if value is not None]
        return [self.maxima[key]] if key in self.maxima else values

    def mean(self, key: str) -> float:
        return geometric_mean(self.values(key))

    def where(self, condition: str) -> "Record":
        """With only the rows that meet a condition such as "m=129..1024", "m=1025.." or "name=x".

        A space joins conditions that must all hold. An empty one keeps all rows.
        """
        if not condition:
            return self
        first, _, others = condition.partition(" ")
        key, wanted = first.split("=")
        low, ranged, high = wanted.partition("..")

        def meets(value: Any) -> bool:
            if ranged:
                return bool(int(low) <= value <= float(high or "inf"))
            return str(value) == wanted

        rows = [row for row in self.rows if key in row and meets(row[key])]
        return self._replace(rows=rows).where(others)

    def text(self) -> str:
        heading = {key: getattr(self, key) for key in ("command", "gpu", "versions", "maxima")}
        lines = [heading | {"version": VERSION}, *self.rows]
        return "".join(
            json.dumps({"run": self.name} | line, separators=(",", ":")) + "\n" for line in lines
        )


Records = dict[tuple[str, str], Record]  # by the run's name and the GPU


def beside(records: Records, prefix: str, other: str, key: str) -> Records:
    """Gives the runs with that prefix `key`: the other run's time on their GPU, over theirs."""
    joined = dict(records)
    for (name, gpu), record in records.items():
        if name.startswith(prefix) and (baseline := records.get((other, gpu))):
            times = {(row["m"], row["n"], row["k"]): row["us"] for row in baseline.rows}
            rows = [
                row | {key: times[row["m"], row["n"], row["k"]] / row["us"]} for row in record.rows
            ]
            joined[name, gpu] = record._replace(rows=rows)
    return joined


def beside_fp8(records: Records) -> Records:
    return beside(records, "4-bit-", "fp8-weights", "fp8_ratio")


def read(path: Path) -> Records:
    """Of two runs with one name on one GPU, the later counts."""
    records: Records = {}
    gpu = ""
    for number, text in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        try:
            line = dict(json.loads(text))
            name = line.pop("run")
            if "command" not in line:
                records[name, gpu].rows.append(line)
            elif line.pop("version") == VERSION:
                gpu = line["gpu"]
                records[name, gpu] = Record(name, rows=[], **line)
            else:
                raise ValueError
        except (ValueError, KeyError, TypeError):
            raise ValueError(
                f"{path}:{number}: this version of measure wrote no such line"
            ) from None
    return records
