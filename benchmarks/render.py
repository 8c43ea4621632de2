"""Takes new runs into benchmarks/measured.jsonl, and makes the tables and plots from that."""

import re
from pathlib import Path

import headlines
import model_figures
import plots
import tables
import training_figures
from cells import NOT_MEASURED, Maker, on_each_gpu
from records import FILE_NAME, Record, Records, read
from runs import RUNS

BLOCKS: dict[str, Maker] = (
    headlines.TABLES | tables.TABLES | model_figures.TABLES | training_figures.TABLES
)
MARKED = re.compile(r"^(<!-- figures: (\S+) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)

# Of a row's keys, the source tree keeps these, and the baselines' times and ratios.
KEPT = re.compile(
    r"name|model|[mnk]|rows|cols|tile|swap|cluster|split|schedule|us|tflops|gbps|error|cusparselt_error"
    r"|kernels|wall_seconds|row|side|tokens|speedup|estimated_speedup|(?!host|predicted).*_us|.*_ratio"
    r"|routing|work|batch|peak_mib|step|loss|final_loss|format|activations|input|cosine"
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


def filled_pages(tree: Path, records: Records) -> dict[Path, str]:
    """A block may stand on any page. It must stand on one, unless it has no figures."""
    paths = tree / "README.md", *sorted(tree.glob("docs/*.md"))
    pages = {path: path.read_text(encoding="utf-8") for path in paths}
    blocks = {name: make(records) for name, make in BLOCKS.items()}
    placed = [match[2] for text in pages.values() for match in MARKED.finditer(text)]
    wanted = [name for name, text in blocks.items() if text != NOT_MEASURED]
    for name in *placed, *wanted:
        if name not in blocks:
            raise ValueError(f"no block is named {name}; there are: {', '.join(blocks)}")
        if placed.count(name) != 1:
            raise ValueError(
                f"'<!-- figures: {name} -->' and '<!-- end -->' must stand once in the manual"
            )
    return {
        path: MARKED.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}", text)
        for path, text in pages.items()
    }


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
    texts |= filled_pages(tree, records)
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
