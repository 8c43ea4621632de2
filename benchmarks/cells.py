"""The pieces of a table in Markdown."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from records import Record, Records, Row
from runs import matching

NOT_MEASURED = "Not measured."
USUAL_GPU = "H100"

Maker = Callable[[Records], str]  # of the text between a pair of markers
Line = tuple[str, Sequence[str]]  # the GPU, and the cells


class Baseline(NamedTuple):
    key: str  # of its ratio in a row
    title: str


CUBLASLT = Baseline("cublaslt_ratio", "cuBLASLt")
TENSORWISE = Baseline("cublaslt_tensor_ratio", "cuBLASLt tensorwise")
BF16 = Baseline("cublas_bf16_ratio", "cuBLAS bf16")
CUSPARSELT = Baseline("cusparselt_ratio", "cuSPARSELt")
OUR_PLAIN = Baseline("plain_ratio", "Our plain GEMM")
UNFUSED = Baseline("unfused_ratio", "Our GEMM, then our cast")
BARE_READ = Baseline("read_ratio", "Bare read")
BARE_MOVE = Baseline("bare_ratio", "Bare move")
DEEPGEMM = Baseline("deepgemm_ratio", "DeepGEMM")
HUMMING = Baseline("humming_ratio", "Humming")
NOT_INVARIANT = Baseline("usual_ratio", "Ours without the option")
OUR_FP8 = Baseline("fp8_ratio", "Our FP8 weights")
LAYER = Baseline("layer_ratio", "`torch._grouped_mm` in bf16")
GROUPED = Baseline("torch_ratio", "`torch._grouped_mm`")
GROUPED_PEERS = Baseline("peer_ratio", "DeepGEMM or Humming")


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
    return f"{geometric_mean(ratios):.2f}{extremes}"


def spread(record: Record, baseline: Baseline) -> str:
    return summary(record.values(baseline.key))


def short_name(gpu: str) -> str:
    return gpu.removesuffix(" 80GB HBM3")


def provenance(record: Record) -> str:
    """A sentence for the title of a plot."""
    return f"On the {short_name(record.gpu)}."


Grid = list[list[str]]  # The first row has the headings.
Cases = dict[tuple[str, ...], dict[str, Sequence[str]]]  # the figures, by their labels and GPU


def gpus_in_columns(headings: Sequence[str], labels: int, cases: Cases, gpus: list[str]) -> Grid:
    titles = headings[labels:]
    grid = [[*headings[:labels], *(f"{title}, {gpu}" for gpu in gpus for title in titles)]]
    for names, figures in cases.items():
        grid.append([*names, *(x for gpu in gpus for x in figures.get(gpu, [""] * len(titles)))])
    return grid


def gpus_in_rows(headings: Sequence[str], labels: int, cases: Cases, gpus: list[str]) -> Grid:
    """Only the first GPU of a case has its labels."""
    grid = [[*headings[:labels], "GPU", *headings[labels:]]]
    for names, figures in cases.items():
        for i, (gpu, cells) in enumerate(figures.items()):
            grid.append([*([""] * labels if i else names), gpu if len(gpus) > 1 else "", *cells])
    return grid


def table(headings: Sequence[str], lines: Sequence[Line], labels: int = 1) -> str:
    """The first `labels` columns are text, and the others figures.

    A line or a column with no figure is left out. Several GPUs stand side by side if that is not
    too wide. A single one gets a sentence, unless it is "" because the headings name the GPUs.
    """
    cases: Cases = {}
    for gpu, cells in lines:
        if any(cells[labels:]):
            cases.setdefault(tuple(cells[:labels]), {})[short_name(gpu)] = cells[labels:]
    if not cases:
        return NOT_MEASURED
    gpus = sorted({gpu for figures in cases.values() for gpu in figures})
    note = ["", f"Measured on the {gpus[0]}."] if len(gpus) == 1 and gpus[0] else []
    side_by_side = len(gpus) > 1 and labels > 0 and len(headings) - labels <= 2
    grid = (gpus_in_columns if side_by_side else gpus_in_rows)(headings, labels, cases, gpus)
    columns = [i for i in range(len(grid[0])) if any(row[i] for row in grid[1:])]
    texts = [f"| {' | '.join(row[i] for i in columns)} |" for row in grid]
    first_figure = labels if side_by_side else labels + 1
    rule = "".join("|---" if i < first_figure else "|--:" for i in columns) + "|"
    return "\n".join([texts[0], rule, *texts[1:], *note])


def by_run(headings: Sequence[str], lines: Sequence[tuple[Record, Sequence[str]]]) -> str:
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
        (record.gpu, [f"`{' '.join(words[common:])}`", *rest])
        for words, (record, rest) in zip(commands, lines, strict=True)
    ]
    start = " ".join(commands[0][:common]) if commands else ""
    return table([f"`{start}` …" if start else "Command", *headings], cells)
