"""The README's table: gemmill against the strongest peer of each kind."""

from typing import NamedTuple

from cells import (
    DEEPGEMM,
    GROUPED_PEERS,
    HUMMING,
    TENSORWISE,
    Baseline,
    Line,
    Maker,
    on_each_gpu,
    short_name,
    spread,
    table,
)
from records import Record, Records

VLLM = Baseline("speedup", "vLLM's FP8")
TRANSFORMERS = Baseline("speedup", "bf16")
TORCHAO = Baseline("torchao_ratio", "torchao")


class Headline(NamedTuple):
    title: str
    baseline: Baseline
    run: str
    rows: str = ""  # a condition for Record.where
    is_whole_step: bool = False  # so it is timed as called, whatever its command


HEADLINES = [
    Headline("FP8 rowwise GEMMs", TENSORWISE, "serving-row"),
    Headline("FP8 GEMMs with 128-block scales", DEEPGEMM, "deepgemm"),
    Headline("GEMMs with INT4 weights", HUMMING, "humming", "name=int4"),
    Headline("Grouped FP8 GEMMs", GROUPED_PEERS, "moe-peers", "name=fp8-block"),
    Headline("FP8 decoding of Llama 3 8B", VLLM, "vllm", "model=llama3-8b name=fp8-row", True),
    Headline(
        "FP8 decoding of Qwen3 30B A3B", VLLM, "vllm", "model=qwen3-30b-a3b name=fp8-row", True
    ),
    Headline("FP8 models in transformers", TRANSFORMERS, "models", "name=fp8-row", True),
    Headline("FP8 rowwise training", TORCHAO, "training", "side=linear-rowwise", True),
    Headline(
        "FP8 rowwise training, with fused casts", TORCHAO, "training", "side=fused-rowwise", True
    ),
]


def beside_torchao(record: Record) -> Record:
    """Gives the rows of a training run `torchao_ratio`: its rowwise recipe's time, over theirs."""
    for theirs in record.where("side=torchao-rowwise").values("us"):
        rows = [row | {TORCHAO.key: theirs / row["us"]} for row in record.rows if "us" in row]
        return record._replace(rows=rows)
    return record


def cell(headline: Headline, record: Record) -> str:
    text = spread(beside_torchao(record).where(headline.rows), headline.baseline)
    is_as_called = headline.is_whole_step or "--as-called" in record.command
    return f"{text}, back to back" if text and not is_as_called else text


def headlines(records: Records) -> str:
    """A headline whose run is absent is left out."""
    gpus = sorted({record.gpu for record in on_each_gpu(records, "*")})
    lines: list[Line] = []
    for each in HEADLINES:
        cells = {record.gpu: cell(each, record) for record in on_each_gpu(records, each.run)}
        if any(cells.values()):
            figures = [cells.get(gpu) or "not measured" for gpu in gpus]
            lines.append(("", [each.title, each.baseline.title, *figures]))
    return table(["gemmill", "Baseline", *map(short_name, gpus)], lines, labels=2)


TABLES: dict[str, Maker] = {"headlines": headlines}
