"""Takes new runs into benchmarks/measured.jsonl, and makes the tables and plots from that."""

import re
from collections.abc import Callable
from pathlib import Path

import headlines
import plots
import tables
import training_figures
from cells import on_each_gpu
from records import FILE_NAME, Record, Records, read
from runs import RUNS

PAGES: dict[str, dict[str, Callable[[Records], str]]] = {
    "README.md": headlines.TABLES,
    "docs/benchmarks.md": tables.TABLES,
    "docs/4-bit-weights.md": {"4-bit": tables.four_bit},
    "docs/experts.md": {"experts": tables.experts},
    "docs/training.md": training_figures.TABLES,
}
MARKED = re.compile(r"^(<!-- figures: (\S+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)

# Of a row's keys, the source tree keeps these, and the baselines' times and ratios.
KEPT = re.compile(
    r"name|model|[mnk]|rows|cols|tile|swap|cluster|split|schedule|us|tflops|gbps|error|cusparselt_error"
    r"|kernels|wall_seconds|row|side|tokens|speedup|estimated_speedup|(?!host|predicted).*_us|.*_ratio"
    r"|routing|work|batch|peak_mib|step|loss|final_loss"
)
# Of these figures, it keeps only the greatest.
MAXIMA = ("compile_ms", "load_ms", "host_us", "spill_bytes", "seconds")


def trimmed(record: Record) -> Record:
    rows = [
        {key: value for key, value in row.items() if KEPT.fullmatch(key)}
        for row in record.rows
        if row.get("row", "total") == "total"
    ]
    maxima = {key: max(values) for key in MAXIMA if (values := record.values(key))}
    return record._replace(maxima=maxima, rows=rows)


def filled(page: Path, makers: dict[str, Callable[[Records], str]], records: Records) -> str:
    text = page.read_text(encoding="utf-8")
    if sorted(match[2] for match in MARKED.finditer(text)) != sorted(makers):
        raise ValueError(
            f"{page} must have '<!-- figures: NAME -->' and '<!-- end -->' once for each of: "
            + ", ".join(makers)
        )
    return MARKED.sub(lambda match: f"{match[1]}\n{makers[match[2]](records)}\n\n{match[3]}", text)


def name_runs(title: str, names: list[str]) -> None:
    if names:
        print(f"{title}: {' '.join(dict.fromkeys(names))}")


def render(tree: Path, folder: Path | None) -> None:
    """A failure writes nothing."""
    store = tree / "benchmarks" / FILE_NAME
    before = read(store)
    new = read(folder / FILE_NAME) if folder else {}
    known = on_each_gpu(new, *(name for name, _ in new))
    records = before | {(record.name, record.gpu): trimmed(record) for record in known}
    texts = {store: "".join(record.text() for record in on_each_gpu(records, "*"))}
    texts |= {tree / page: filled(tree / page, makers, records) for page, makers in PAGES.items()}
    for name, script in (plots.PLOTS | training_figures.PLOTS).items():
        texts[tree / "docs" / "plots" / f"{name}.svg"] = plots.draw(script(records) or plots.BLANK)
    for path, text in texts.items():
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            draft = path.with_name(f"{path.name}.tmp")
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
            print(f"Wrote {path.relative_to(tree)}")
    if folder:
        renewed = {name for name, _ in new}
        name_runs("Kept from before", [name for name, _ in before if name not in renewed])
    measured = {name for name, _ in records}
    name_runs("Not measured", [run.name for run in RUNS if run.name not in measured])
