"""The tables of whole models: in transformers, and in vLLM."""

from typing import Any

from cells import NOT_MEASURED, Line, Maker, number, on_each_gpu, short_name, table
from records import Record, Records, Row

MODELS = {"llama3-8b": "Llama 3 8B", "qwen3-30b-a3b": "Qwen3 30B A3B"}

# The works of whole_models.py.
WORKS = {
    "graph-1": "Decode 1, in a graph",
    "graph-32": "Decode 32, in a graph",
    "eager": "Decode 1, eager",
    "prefill": "Prefill",
}


def speedups(used: list[Record], key: str, columns: dict[Any, str]) -> str:
    """A line for each model and format, and a column for each value of the key."""
    lines: list[Line] = []
    for record in used:
        cases: dict[tuple[str, str], dict[object, Row]] = {}
        for row in record.rows:
            cases.setdefault((row["model"], row["name"]), {})[row[key]] = row
        for (model, format), rows in cases.items():
            cells = [number(rows.get(each, {}), "speedup") for each in columns]
            lines.append((record.gpu, [MODELS.get(model, model), f"`{format}`", *cells]))
    return table(["Model", "Format", *columns.values()], lines, labels=2)


def models(records: Records) -> str:
    used = on_each_gpu(records, "models")
    text = speedups(used, "work", WORKS)
    times = [
        f"{seconds:.1f} s on the host of the {short_name(record.gpu)}"
        for record in used
        for seconds in record.values("seconds")
    ]
    if text == NOT_MEASURED or not times:
        return text
    return (
        f"{text}\n\nWith an empty cache, `warm_up` of Llama's 32 layers for 1 to 4096 tokens took "
        f"{', and '.join(times)}."
    )


def vllm(records: Records) -> str:
    used = on_each_gpu(records, "vllm")
    batches = sorted({row["batch"] for record in used for row in record.rows})
    return speedups(used, "batch", {each: f"Batch {each}" for each in batches})


def embeddings(records: Records) -> str:
    lines: list[Line] = []
    for record in on_each_gpu(records, "embeddings"):
        for pair in dict.fromkeys((row["format"], row["activations"]) for row in record.rows):
            rows = record.where("format={} activations={}".format(*pair)).rows
            cosines = {row["input"]: row["cosine"] for row in rows}
            shortest = cosines.pop("ok")
            figures = f"{min(cosines.values()):.4f}", f"{shortest:.4f}"
            lines.append((record.gpu, [*(f"`{each}`" for each in pair), *figures]))
    headings = "Weights", "Activations", "Lowest of seven longer inputs", 'The input "ok"'
    return table(headings, lines, labels=2)


TABLES: dict[str, Maker] = {"models": models, "vllm": vllm, "embeddings": embeddings}
