"""The pieces of a table in Markdown."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from records import Record, Records, Row
from runs import matching

NOT_MEASURED = "Not measured."
USUAL_GPU = "H100"


class Baseline(NamedTuple):
    key: str  # of its ratio in a row
    title: str


CUBLASLT = Baseline("cublaslt_ratio", "cuBLASLt")
TENSORWISE = Baseline("cublaslt_tensor_ratio", "cuBLASLt tensorwise")
BF16 = Baseline("cublas_bf16_ratio", "cuBLAS bf16")
CUSPARSELT = Baseline("cusparselt_ratio", "cuSPARSELt")
OUR_DENSE = Baseline("dense_ratio", "Our dense kernel")
OUR_PLAIN = Baseline("plain_ratio", "Our plain GEMM")
UNFUSED = Baseline("unfused_ratio", "Our GEMM, then our cast")
BARE_READ = Baseline("read_ratio", "Bare read")
BARE_MOVE = Baseline("bare_ratio", "Bare move")
PLAIN_SCALES = Baseline("plain_scales_ratio", "Plain scales")
DEEPGEMM = Baseline("deepgemm_ratio", "DeepGEMM")
HUMMING = Baseline("humming_ratio", "Humming")
OUR_FP8 = Baseline("fp8_ratio", "Our FP8 weights")
LAYER = Baseline("layer_ratio", "The layer, over `torch._grouped_mm`")
LAYER_READ = Baseline("read_ratio", "The layer, over a bare read")
GROUPED = Baseline("torch_ratio", "The GEMMs, over `torch._grouped_mm`")
GROUPED_PEERS = Baseline("peer_ratio", "The GEMMs, over DeepGEMM or Humming")
VENDORS = (CUBLASLT, TENSORWISE, BF16, CUSPARSELT)


def on_each_gpu(records: Records, *patterns: str) -> list[Record]:
    """In the order of the patterns. Of a run's records, the usual GPU's is first."""
    ordered = sorted(records.values(), key=lambda each: (USUAL_GPU not in each.gpu, each.gpu))
    return [record for run in matching(*patterns) for record in ordered if record.name == run.name]


def found(records: Records, *patterns: str) -> list[Record]:
    """One record of each run: the usual GPU's, if it has one."""
    first: dict[str, Record] = {}
    for record in on_each_gpu(records, *patterns):
        first.setdefault(record.name, record)
    return list(first.values())


def shape(row: Row) -> str:
    return "x".join(str(row[key]) for key in ("m", "n", "k", "rows", "cols") if key in row)


def number(row: Row, key: str, decimals: int = 2) -> str:
    return f"{row[key]:.{decimals}f}" if key in row else ""


def summary(ratios: Sequence[float]) -> str:
    """The mean, the least and the greatest."""
    if not ratios:
        return ""
    extremes = f" ({min(ratios):.2f}–{max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{geometric_mean(ratios):.3f}{extremes}"


def spread(record: Record, baseline: Baseline) -> str:
    return summary(record.values(baseline.key))


def gpus(used: Sequence[Record]) -> str:
    """Names the runs of every GPU but the commonest."""
    names: dict[str, list[str]] = {}
    for record in {record.name: record for record in used}.values():
        names.setdefault(record.gpu, []).append(f"`{record.name}`")
    usual, *others = sorted(names, key=lambda gpu: -len(names[gpu]))
    exceptions = "".join(f"; {', '.join(names[gpu])} on the {gpu}" for gpu in others)
    return f"On the {usual}{exceptions}."


def table(
    headings: Sequence[str], lines: Sequence[Sequence[str]], used: Sequence[Record], labels: int = 1
) -> str:
    """The first `labels` columns are text, and the others figures. An empty one is left out.

    A last line names the GPUs, unless a column does.
    """
    if not lines:
        return NOT_MEASURED
    columns = [i for i in range(len(headings)) if any(line[i] for line in lines)]
    texts = [f"| {' | '.join(line[i] for i in columns)} |" for line in (headings, *lines)]
    rule = "".join("|---" if i < labels else "|--:" for i in columns) + "|"
    footer = [] if "GPU" in headings else ["", gpus(used)]
    return "\n".join([texts[0], rule, *texts[1:], *footer])


def by_run(
    headings: Sequence[str], lines: Sequence[tuple[Record, Sequence[str]]], labels: int = 1
) -> str:
    """A table whose first column has what each command adds to the words that all begin with."""
    commands = [record.command.split() for record, _ in lines]
    common = 0
    while any(words != commands[0] for words in commands) and all(
        len(words) > common + 1 and words[common] == commands[0][common] for words in commands
    ):
        common += 1
    if common and commands[0][common - 1].startswith("--"):  # An option stays with its value.
        common -= 1
    cells = [
        [f"`{' '.join(words[common:])}`", *rest]
        for words, (_, rest) in zip(commands, lines, strict=True)
    ]
    start = " ".join(commands[0][:common]) if commands else ""
    first = f"`{start}` …" if start else "Command"
    return table([first, *headings], cells, [record for record, _ in lines], labels)
