"""The README's table: gemmill against the strongest peer of each kind, as called."""

from typing import NamedTuple

from cells import TENSORWISE, Baseline, Line, Maker, on_each_gpu, short_name, spread, table
from records import Record, Records

DEEPGEMM = Baseline("called_deepgemm_ratio", "DeepGEMM")
HUMMING = Baseline("called_humming_ratio", "Humming")
VLLM = Baseline("speedup", "vLLM's FP8")
TRANSFORMERS = Baseline("speedup", "bf16")
TORCHAO = Baseline("torchao_ratio", "torchao")


class Headline(NamedTuple):
    title: str
    baseline: Baseline
    run: str
    rows: str = ""  # a condition for Record.where


HEADLINES = [
    Headline("FP8 rowwise GEMMs", TENSORWISE, "serving-row"),
    Headline("FP8 GEMMs with 128-block scales", DEEPGEMM, "deepgemm"),
    Headline("GEMMs with INT4 weights", HUMMING, "humming", "name=int4"),
    Headline("FP8 decoding of Llama 3 8B", VLLM, "vllm", "model=llama3-8b name=fp8-row"),
    Headline("FP8 decoding of Qwen3 30B A3B", VLLM, "vllm", "model=qwen3-30b-a3b name=fp8-row"),
    Headline("FP8 models in transformers", TRANSFORMERS, "models", "name=fp8-row"),
    Headline("FP8 rowwise training", TORCHAO, "training", "side=linear-rowwise"),
    Headline("FP8 rowwise training, with fused casts", TORCHAO, "training", "side=fused-rowwise"),
]


def beside_torchao(record: Record) -> Record:
    """Gives the rows of a training run `torchao_ratio`: its rowwise recipe's time, over theirs."""
    for theirs in record.where("side=torchao-rowwise").values("us"):
        rows = [row | {TORCHAO.key: theirs / row["us"]} for row in record.rows if "us" in row]
        return record._replace(rows=rows)
    return record


def headlines(records: Records) -> str:
    """A headline with no rows is left out."""
    patterns = (each.run for each in HEADLINES)
    gpus = sorted({record.gpu for record in on_each_gpu(records, *patterns)})
    lines: list[Line] = []
    for each in HEADLINES:
        runs = [beside_torchao(run).where(each.rows) for run in on_each_gpu(records, each.run)]
        if cells := {run.gpu: spread(run, each.baseline) for run in runs if run.rows}:
            figures = [cells.get(gpu) or "not measured" for gpu in gpus]
            lines.append(("", [each.title, each.baseline.title, *figures]))
    return table(["gemmill", "Baseline", *map(short_name, gpus)], lines, labels=2)


TABLES: dict[str, Maker] = {"headlines": headlines}
