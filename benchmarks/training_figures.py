"""The tables and the plot of docs/training.md."""

from cells import Maker, found, number, on_each_gpu, provenance, table
from plots import begin
from records import Records

# Black, and then Okabe and Ito's.
COLOURS = ("#000000", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9")

WORKS = {"norm_ffn_norm": "`norm_ffn_norm`", "experts": "Experts"}
WAYS = {
    "bf16": "bf16",
    "torchao": "torchao",
    "transformers": "transformers, bf16",
    "linear": "`convert_to_training`",
    "fused": "`TrainingMLP`",
    "experts": "`TrainingExperts`",
}


def speed(records: Records) -> str:
    lines = []
    for record in on_each_gpu(records, "training"):
        for row in (row for row in record.rows if "speedup" in row):
            way, *more = row["side"].split("-")
            figures = f"{row['us'] / 1000:.2f}", number(row, "speedup"), number(row, "peak_mib", 0)
            cells = [WORKS[row["name"]], ", ".join([WAYS[way], *more]), *figures]
            lines.append((record.gpu, cells))
    return table(["Layer", "Run by", "ms", "Speedup", "Peak memory, MiB"], lines, labels=2)


def final_loss(records: Records) -> str:
    lines = [
        (
            record.gpu,
            [f"`{row['name']}`", number(row, "final_loss", 4), f"{row['loss_ratio'] - 1:+.2%}"],
        )
        for record in on_each_gpu(records, "loss")
        for row in record.rows
        if "final_loss" in row
    ]
    return table(["Recipe", "Final loss on held-out text", "Against bf16"], lines)


def curves(records: Records) -> str:
    used = found(records, "loss")
    series: dict[str, str] = {}
    for row in (row for record in used for row in record.rows if "step" in row):
        series[row["name"]] = series.get(row["name"], "") + f"{row['step']} {row['loss']}\n"
    if not series:
        return ""
    lines = (
        f"${name} with lines lw 1.5 dt {i % 5 + 1} lc rgb '{COLOURS[i]}' title '{name}'"
        for i, name in enumerate(series)
    )
    return (
        begin(f"Training loss. {provenance(used[0])}", 440)
        + "set key samplen 3 width 0\nset xlabel 'step'\nset ylabel 'nats a byte'\n"
        + "set logscale y\nset ytics (1, 1.25, 1.5, 2, 3, 4, 5)\nset autoscale yfix\n"
        + "".join(f"${name} << END\n{data}END\n" for name, data in series.items())
        + f"plot {', '.join(lines)}\n"
    )


TABLES: dict[str, Maker] = {"loss": final_loss, "training": speed}
PLOTS: dict[str, Maker] = {"loss": curves}
