"""The README's figures: where gemmill wins, and where it loses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cells import (
    BARE_MOVE,
    BF16,
    CUBLASLT,
    CUSPARSELT,
    NOT_MEASURED,
    TENSORWISE,
    VENDORS,
    Baseline,
    found,
    shape,
    table,
)
from records import Record, Records
from runs import PRESETS, RUNS
from tables import totals


class Headline(NamedTuple):
    title: str
    prefix: str  # of its runs' names, or their suffix after "serving"
    baseline: Baseline


# The presets, with their columns' headings.
LISTS = {"serving": "`serving`, as called"} | {preset: f"`{preset}`" for preset in PRESETS}

HEADLINES = [
    Headline("FP8 rowwise", "row", CUBLASLT),
    Headline("FP8 rowwise", "row", TENSORWISE),
    Headline("FP8 rowwise, `--accum fast`", "fast", CUBLASLT),
    Headline("FP8, 128-block scales", "block128", CUBLASLT),
    Headline("bf16", "bf16", CUBLASLT),
    Headline("MXFP8", "mxfp8", BF16),
    Headline("MXFP8, folded", "folded", BF16),
    Headline("bf16 by MXFP4", "mxfp4", BF16),
    Headline("2:4 bf16", "sparse-bf16", CUSPARSELT),
    Headline("2:4 FP8, `--accum fast`", "sparse-fp8", CUSPARSELT),
    Headline("bf16, in the portable kernel", "portable", CUBLASLT),
]


def runs_of(headline: Headline, records: Records) -> Iterator[tuple[str, Record]]:
    """Each preset that it was measured on, with the run."""
    for preset in LISTS:
        name = (
            f"serving-{headline.prefix}" if preset == "serving" else f"{headline.prefix}-{preset}"
        )
        if any(run.name == name for run in RUNS):
            runs = found(records, name)
            yield from ((preset, run) for run in runs if run.values(headline.baseline.key))


def gemms(records: Records) -> str:
    lines = []
    used: list[Record] = []
    for headline in HEADLINES:
        runs = dict(runs_of(headline, records))
        means = {preset: run.mean(headline.baseline.key) for preset, run in runs.items()}
        cells = [f"{means[preset]:.2f}×" if preset in means else "" for preset in LISTS]
        lines += [[headline.title, headline.baseline.title, *cells]] if runs else []
        used += runs.values()
    return table(["Ours", "Baseline", *LISTS.values()], lines, used, labels=2)


def extent(values: list[float], form: str) -> str:
    return " to ".join(dict.fromkeys(form.format(value) for value in (min(values), max(values))))


def others(records: Records) -> str:
    steps = [totals(record)["lowp"]["speedup"] for record in found(records, "layer-*")]
    llama = [ratio for each in found(records, "llama") for ratio in each.values("speedup")]
    casts = [ratio for each in found(records, "cast-*") for ratio in each.values(BARE_MOVE.key)]
    sentences = [
        (
            steps,
            "{:.2f}×",
            "- A layer's training step in FP8, casts included, is {} as fast as in bf16.",
        ),
        (
            llama,
            "{:.2f}×",
            "- From PyTorch, a Llama block's linear layers decode {} as fast as in bf16.",
        ),
        (
            casts,
            "{:.0%}",
            "- Casts run at {} of the speed of a kernel that only moves their bytes.",
        ),
    ]
    lines = [text.format(extent(values, form)) for values, form, text in sentences if values]
    return "\n".join(lines) or NOT_MEASURED


def losses(records: Records) -> str:
    """Every shape that a vendor's library wins in the runs of the headlines is counted."""
    if gemms(records) == NOT_MEASURED:
        return NOT_MEASURED
    lines = []
    for headline in {each.prefix: each for each in HEADLINES}.values():
        for baseline in VENDORS:
            key = baseline.key
            runs = runs_of(headline._replace(baseline=baseline), records)
            rows = [row for _, run in runs for row in run.rows if key in row]
            lost = sorted((row[key], shape(row)) for row in rows if row[key] < 1)
            if lost:
                worst, where = lost[0]
                lines.append(
                    f"- {headline.title}, to {baseline.title}: {len(lost)} of {len(rows)} shapes, "
                    f"down to {worst:.{2 if worst < 0.99 else 3}f}× at {where}."
                )
    return "\n".join(lines) or "On none of the shapes that were measured."


TABLES: dict[str, Callable[[Records], str]] = {
    "gemms": gemms,
    "others": others,
    "losses": losses,
}
