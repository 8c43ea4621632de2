"""benchmarks/figures.py, in a copy of the tree and with a stand-in for the command."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE_DIR"])
PAGES = (
    "README.md",
    "docs/benchmarks.md",
    "docs/models.md",
    "docs/vllm.md",
    "docs/training.md",
    "benchmarks/measured.jsonl",
)

STAND_IN = r"""#!/bin/sh
echo "$*" >>"$(dirname "$0")/calls"
part() { printf '{"part":"%s","status":"%s","detail":"%s"}\n' "$@"; }
row() {
    printf '{"m":%s,"n":64,"k":64,"name":"decode","tile":"8x64x128","split":2,' "$1"
    printf '"schedule":"persistent","us":2,"host_us":%s,"tflops":1,"cublaslt_ratio":%s}\n' "$1" "$2"
}
case $* in
doctor*)
    part gpu ok "NVIDIA $(cat "$(dirname "$0")/gpu") (h100, sm_90a, 132 SMs), driver for CUDA 14.1"
    part nvrtc ok "14.2, libnvrtc.so"
    part cublaslt ok "14.3, libcublasLt.so"
    part cusparselt missing "cuSPARSELt was not found" ;;
compile*ragged*) sleep 1; echo compiled >>"$(dirname "$0")/calls" ;;
compile*) printf '{"kernel":%s}\n' 1 2 1 3 ;;
bench*folded*) [ -e build/quick ] || sleep 60; row 300 1 ;;
bench*invariant*) row 300 1 | sed 's/"us":2/"us":3/' ;;
bench*mxfp4*) echo "a wrong result" >&2; exit 1 ;;
bench*)
    row 300 0.5
    row 301 8 ;;
esac
"""

# A run of a group. It cannot finish compiling unless the other has begun.
RACER = """
import ast, fcntl, os, sys, time
from pathlib import Path
from runs import GPU_LOCK

def log(event):
    with open("build/events", "a") as file:
        print(event, file=file)

# race.py itself needs PyTorch.
for node in ast.parse(Path("benchmarks/race.py").read_text()).body:
    if getattr(node, "name", "") == "take_the_gpu":
        exec(ast.unparse(node))
log("compiling")
while Path("build/events").read_text().count("compiling") < 2:
    time.sleep(0.01)
time.sleep(0.3 * ("humming" in sys.argv[0]))
log("compiled")
take_the_gpu()
log("timing")
time.sleep(0.2)
log("timed")
print('{"us": 1}')
"""


class Figures(unittest.TestCase):
    def setUp(self) -> None:
        self.tree = Path(tempfile.mkdtemp(dir=".")).resolve()
        for folder in ("benchmarks", "docs"):
            shutil.copytree(SOURCE / folder, self.tree / folder)
        shutil.copy(SOURCE / "README.md", self.tree)
        subprocess.run(["chmod", "-R", "u+w", self.tree], check=True)
        self.command = self.tree / "build" / "gemmill"
        self.command.parent.mkdir()
        self.command.write_text(STAND_IN)
        self.command.chmod(0o755)
        self.use_gpu("H100 80GB HBM3")

    def use_gpu(self, name: str) -> None:
        (self.command.parent / "gpu").write_text(name)

    def figures(self, *arguments: str, status: int = 0) -> str:
        command = [sys.executable, "benchmarks/figures.py", *arguments]
        result = subprocess.run(command, cwd=self.tree, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def text(self, name: str) -> str:
        return (self.tree / name).read_text(encoding="utf-8")

    def assert_unchanged(self) -> None:
        for page in PAGES:
            self.assertEqual(self.text(page), (SOURCE / page).read_text(encoding="utf-8"), page)

    def need_gnuplot(self) -> None:
        if not shutil.which("gnuplot"):
            self.skipTest("needs gnuplot")

    def render_only(self, runs: dict[str, list[dict]], status: int = 0) -> str:
        """Renders a folder that has these runs' rows, in place of all that are stored."""
        self.need_gnuplot()
        heading = {"command": "gemmill", "gpu": "Z9", "versions": "", "maxima": {}, "version": 2}
        lines = [{"run": run} | line for run, rows in runs.items() for line in (heading, *rows)]
        (self.tree / "benchmarks/measured.jsonl").write_text("")
        (self.tree / "measured.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return self.figures("render", ".", status=status)

    def test_the_pages_are_what_the_stored_runs_give(self) -> None:
        self.need_gnuplot()
        self.figures("render")
        self.assert_unchanged()

    def test_a_subset_replaces_its_own_figures_and_keeps_the_rest(self) -> None:
        self.need_gnuplot()
        self.figures("render")
        plot = self.text("docs/plots/decode.svg")
        (self.tree / "docs/plots/decode.svg").write_text("stale")
        said = self.figures("update", "out", "row-prefill")
        self.assertRegex(said, "Kept from before: .*-decode")
        self.assertEqual(self.text("docs/plots/decode.svg"), plot)
        page = self.text("docs/benchmarks.md")
        self.assertRegex(page, r"FP8 rowwise \| cuBLASLt \|.* 2.00 \(0.50–8.00\) \|")
        self.assertRegex(page, "The H100 80GB HBM3 had .*CUDA 14.1, NVRTC 14.2, cuBLASLt 14.3")
        self.assertIn("301x64x64", self.text("docs/plots/prefill.svg"))
        before = (SOURCE / "docs/benchmarks.md").read_text(encoding="utf-8")
        self.assertIn(before[before.index("## DeepGEMM") : before.index("## Where")], page)

    def test_a_run_has_a_record_for_each_gpu(self) -> None:
        self.need_gnuplot()
        (self.tree / "benchmarks/measured.jsonl").write_text("")
        for gpu in ("A9", "H100"):
            self.use_gpu(gpu)
            self.figures("update", gpu, "serving-bf16", "row-decode", "invariant-*", "cover-o")
        page = self.text("docs/benchmarks.md")
        cell = "2.00 (0.50–8.00)"
        self.assertIn(
            f"| `--format bf16` | cuBLASLt | H100 | {cell} |\n|  |  | A9 | {cell} |", page
        )
        self.assertIn("| Ours without the option | H100 | 0.67 |\n|  |  | A9 | 0.67 |", page)
        self.assertIn("| Shapes lost, A9 | Worst, A9 | Shapes lost, H100 | Worst, H100 |", page)
        self.assertIn("| cuBLASLt |" + 2 * " 1 of 2 | 0.500 at 300x64x64 |", page)
        self.assertIn("| Ours | Baseline | GPU | 129 to 1024 |", page)
        self.assertIn("| Launching a GEMM | 301 µs | 301 µs |", page)
        self.assertRegex(page, r"M up to 16384 \| [\d.]+ s \| [\d.]+ s \|")

    def test_4_bit_weights_have_a_line_for_each_baseline(self) -> None:
        shape = {"m": 64, "n": 8, "k": 8}
        self.render_only(
            {
                "4-bit-int4": [shape | {"us": 10, "cublas_bf16_ratio": 3}],
                "fp8-weights": [shape | {"us": 15}],
                "humming": [shape | {"name": "int4", "humming_ratio": 1.25}],
            }
        )
        page = self.text("docs/benchmarks.md")
        self.assertIn("| Weights | Baseline | 64 and 128 |", page)
        for baseline, ratio in (("cuBLAS bf16", 3), ("Our FP8 weights", 1.5), ("Humming", 1.25)):
            self.assertIn(f"| `int4-g128` | {baseline} | {ratio:.2f} |", page)

    def test_the_headlines_are_as_called_and_the_tables_back_to_back(self) -> None:
        row = {"name": "int4", "m": 1, "humming_ratio": 1.25}
        self.render_only({"humming": [row]})
        self.assertIn("| Humming | not measured |", self.text("README.md"))
        self.render_only({"humming": [row | {"called_humming_ratio": 1.125}]})
        self.assertIn("| Humming | 1.12 |", self.text("README.md"))
        self.assertIn("| Humming | 1.25 |", self.text("docs/benchmarks.md"))

    def test_expert_layers_have_a_mean_over_the_models(self) -> None:
        case = {"name": "fp8-block", "routing": "uniform", "tokens": 16}
        layers = [case | {"layer_ratio": ratio} for ratio in (2, 8)]
        peers = [case | {"peer_ratio": 1.1}, case | {"name": "bf16", "torch_ratio": 1.2}]
        self.render_only(
            {"moe": [*layers, case | {"tokens": 256, "layer_ratio": 3}], "moe-peers": peers}
        )
        page = self.text("docs/benchmarks.md")
        self.assertIn("| Weights | 16 tokens | 256 tokens |", page)
        self.assertIn("| `fp8-128x128` | 4.00 (2.00–8.00) | 3.00 |", page)
        self.assertIn("| `fp8-128x128` | 1.10 |\n| `bf16` | 1.20 |", page)

    def test_whole_models_have_a_column_for_each_work(self) -> None:
        case = {"model": "llama3-8b", "name": "fp8-row"}
        rows = [case | {"work": work, "speedup": n} for work, n in (("graph-1", 2), ("prefill", 8))]
        self.render_only({"models": [case | {"work": "warm-up", "seconds": 6.5}, *rows]})
        page = self.text("docs/models.md")
        self.assertIn("| Model | Format | Decode 1, in a graph | Prefill |", page)
        self.assertIn("| Llama 3 8B | `fp8-row` | 2.00 | 8.00 |", page)
        self.assertRegex(page, r"\n\nWith an empty cache.* took 6.5 s")
        self.assertIn("| bf16 | 4.00 (2.00–8.00) |", self.text("README.md"))

    def test_the_embeddings_are_made_in_the_emulator_and_get_no_column_as_a_gpu(self) -> None:
        self.need_gnuplot()
        pair = {"format": "mxfp4", "activations": "bf16"}
        cosines = {"long": 0.9, "longer": 0.8, "ok": 0.7}
        rows = [json.dumps(pair | {"input": k, "cosine": v}) for k, v in cosines.items()]
        (self.tree / "examples").mkdir()
        (self.tree / "examples/embeddings.py").write_text(
            f"import os; os.environ['GEMMILL_EMULATE']; print(*{rows}, sep='\\n')"
        )
        self.assertIn("emulate", self.figures("measure", "out", "embeddings", status=2))
        self.figures("emulate", "out")
        self.figures("render", "out")
        line = "| `mxfp4` | `bf16` | 0.8000 | 0.7000 |\n\nMeasured on the emulator."
        self.assertIn(line, self.text("docs/models.md"))
        self.assertEqual(self.text("README.md"), (SOURCE / "README.md").read_text(encoding="utf-8"))

    def test_a_block_with_figures_must_stand_on_one_page(self) -> None:
        case = {"model": "llama3-8b", "name": "fp8-row"}
        runs = {"vllm": [case | {"batch": batch, "speedup": 1.5} for batch in (32, 1)]}
        block = "<!-- figures: vllm -->\n<!-- end -->\n"
        for text in ("", 2 * block):
            (self.tree / "docs/vllm.md").write_text(text)
            self.assertIn("must stand once", self.render_only(runs, status=2))
        (self.tree / "docs/vllm.md").write_text(block + block.replace("vllm", "vlm"))
        self.assertIn("no block is named vlm", self.render_only(runs, status=2))
        (self.tree / "docs/vllm.md").write_text(block)
        self.render_only(runs)
        self.assertIn("| Batch 1 | Batch 32 |", self.text("docs/vllm.md"))
        self.assertIn("| vLLM's FP8 | 1.50 (1.50–1.50) |", self.text("README.md"))

    def test_training_is_compared_with_the_same_recipe_of_torchao(self) -> None:
        times = {"torchao-tensorwise": 2000, "torchao-rowwise": 3000, "linear-rowwise": 2500}
        rows = [
            {"name": "norm_ffn_norm", "side": side, "us": us, "speedup": 4000 / us}
            for side, us in times.items()
        ]
        self.render_only({"training": rows})
        self.assertIn("| FP8 rowwise training | torchao | 1.20 |", self.text("README.md"))
        self.assertNotIn("with fused casts", self.text("README.md"))
        self.assertIn("rowwise | 2.50 | 1.60 |", self.text("docs/training.md"))

    def test_the_stored_rows_keep_every_key_that_a_target_selects_by(self) -> None:
        self.need_gnuplot()
        row = dict.fromkeys(re.findall(r"(\w+)=", self.text("benchmarks/targets.csv")), 1)
        lines = [{"command": "", "gpu": "Z9", "versions": "", "maxima": {}, "version": 2}, row]
        text = "\n".join(json.dumps({"run": "moe"} | line) for line in lines)
        (self.tree / "measured.jsonl").write_text(text)
        self.figures("render", ".")
        stored = map(json.loads, self.text("benchmarks/measured.jsonl").splitlines())
        self.assertIn({"run": "moe"} | row, stored)

    def test_deepgemm_has_a_figure_for_each_list(self) -> None:
        rows = [
            {"name": "decode", "deepgemm_ratio": 1.2},
            {"name": "prefill", "deepgemm_ratio": 1.1},
            {"name": "prefill", "status": "skipped"},
        ]
        self.render_only({"deepgemm": rows})
        self.assertIn("| 1.20 | 1.10 |", self.text("docs/benchmarks.md"))

    def test_no_figure_outlives_its_run(self) -> None:
        self.assertRegex(self.render_only({}), "Not measured: .* row-ragged")
        pages = "".join(map(self.text, PAGES))
        parts = re.findall(r"<!-- figures: \S+ -->(.*?)<!-- end", pages, re.DOTALL)
        self.assertEqual({part.strip() for part in parts}, {"Not measured."})
        for plot in ("decode", "prefill", "serving"):
            self.assertIn("Not measured.", self.text(f"docs/plots/{plot}.svg"))

    def test_the_llama_example_is_read_from_its_rows(self) -> None:
        self.render_only({"llama": [{"tokens": 1, "speedup": 1.6}, {"scaled_mm_us": 16}]})
        page = self.text("docs/benchmarks.md")
        self.assertIn("with M of 1 | 1.60 |", page)
        self.assertIn("`gemmill.scaled_mm` | 16.0 µs |", page)

    def test_a_failed_run_is_logged_and_the_others_are_kept(self) -> None:
        self.figures("measure", "out", "mxfp4-decode", "row-ragged", status=1)
        self.assertIn("a wrong result", self.text("out/log.txt"))
        lines = self.text("out/measured.jsonl").splitlines()
        self.assertEqual([json.loads(line)["run"] for line in lines], ["row-ragged"] * 3)

    def test_kernels_are_compiled_ahead_but_for_the_run_that_times_compiling(self) -> None:
        self.figures("measure", "out", "row-decode", "row-ragged")
        calls = [" ".join(line.split()[:4]) for line in self.text("build/calls").splitlines()[1:]]
        wanted = [("bench", "ragged"), ("compile", "decode"), ("bench", "decode")]
        self.assertEqual(calls, [f"{verb} gemm --preset {preset}" for verb, preset in wanted])

    def test_a_run_as_called_has_its_bands_compiled_ahead(self) -> None:
        self.figures("measure", "out", "serving-bf16")
        calls = self.text("build/calls").splitlines()[1:]
        self.assertEqual(calls[0], "compile gemm 1..16384x6144x4096 --format bf16 --gpu h100")
        self.assertEqual([call.split()[0] for call in calls], ["compile"] * 4 + ["bench"])

    def test_a_fused_run_has_the_plain_gemm_compiled_ahead_too(self) -> None:
        self.figures("measure", "out", "fused-swiglu")
        plain = "compile gemm 1..16384x28672x4096"
        fused = f"{plain} --activation swiglu --out-format fp8-1x128"
        calls = self.text("build/calls").splitlines()[1:-1]
        self.assertEqual(calls, [f"{fused} --gpu h100", f"{plain} --gpu h100"])

    def test_a_quiet_run_lets_others_go_first_while_kernels_compile(self) -> None:
        self.figures("measure", "out", "row-decode", "block128-decode", "non-persistent-ragged")
        calls = self.text("build/calls").splitlines()
        quiet = calls.index("bench gemm --preset decode --json")
        other = calls.index("bench gemm --preset decode --format fp8-128x128 --json")
        self.assertLess(max(other, calls.index("compiled")), quiet)

    def test_the_runs_of_a_group_compile_together_and_time_alone(self) -> None:
        for script in ("deepgemm", "humming"):
            (self.tree / f"benchmarks/{script}.py").write_text(RACER)
        for package in ("torch", "sgl_deep_gemm", "humming_kernels"):
            (self.tree / f"benchmarks/{package}-1.dist-info").mkdir()
            (self.tree / f"benchmarks/{package}-1.dist-info/METADATA").write_text("Version: 1")
        self.figures("measure", "out", "deepgemm", "humming", "--seconds", "60")
        events = [*2 * ["compiling"], *2 * ["compiled"], *2 * ["timing", "timed"]]
        self.assertEqual(self.text("build/events").split(), events)
        self.assertEqual(self.text("out/measured.jsonl").count('"us":1'), 2)

    def test_a_deadline_stops_the_runs_and_resuming_makes_the_rest(self) -> None:
        runs = "measure", "out", "row-decode", "folded-prefill", "mxfp8-decode", "--resume"
        said = self.figures(*runs, "invariant-decode", "--seconds", "2", status=1)
        self.assertRegex(said, "Not made: .*folded-prefill mxfp8-decode\n")
        log = self.text("out/log.txt")
        self.assertRegex(log, r"== invariant-decode: done in [\d.]+ s")
        self.assertRegex(log, r"== folded-prefill: stopped by the deadline in [0-9]\.\d s")
        (self.command.parent / "quick").touch()
        said = self.figures(*runs, "invariant-decode")
        self.assertIn("folded-prefill: done", said)
        self.assertNotIn("invariant-decode", said)
        self.assertEqual(self.figures(*runs), "")
        self.use_gpu("H200")
        self.assertEqual(self.figures(*runs).count(": done"), 3)

    def test_the_covered_layers_are_those_of_the_preset(self) -> None:
        command = [os.environ["GEMMILL"], "roofline", "--gpu=h100", "--json", "--preset=serving"]
        rows = map(
            json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        )
        covered = {line.split()[-1] for line in self.figures("list", "cover-*").splitlines()}
        self.assertEqual(covered, {f"1..16384x{row['n']}x{row['k']}" for row in rows})

    def test_the_raced_mixtures_are_those_of_the_preset(self) -> None:
        runs = runpy.run_path(str(SOURCE / "benchmarks/runs.py"))
        command = [os.environ["GEMMILL"], "configs", "gemm", "--preset=moe", "--gpu=h100"]
        output = subprocess.check_output([*command, "--explain", "--json"])
        keys = "name", "groups", "m", "n", "k"
        listed = [tuple(json.loads(line)[key] for key in keys) for line in output.splitlines()]
        raced = [
            (f"{name}-down", experts, tokens * top_k, hidden, width)
            for name, (experts, top_k, hidden, width) in runs["MIXTURES"].items()
            for tokens in sorted([*runs["MIXTURE_TOKENS"], 2048])
        ]
        self.assertEqual(listed[1::2], raced)

    def test_what_cannot_work_is_refused_before_any_run(self) -> None:
        self.assertIn("no run is named rows", self.figures("measure", "out", "rows", status=2))
        self.assertIn("has no gemmill", self.figures("measure", "out", "--build", ".", status=2))
        self.assertIn("cuSPARSELt was not", self.figures("measure", "out", "s*", status=1))
        self.assertIn("above 0", self.figures("measure", "out", "--seconds", "0", status=2))
        self.assertFalse((self.tree / "out").exists())

    def test_a_damaged_folder_changes_nothing(self) -> None:
        self.figures("measure", "out", "row-prefill")
        (self.tree / "out/measured.jsonl").write_text(self.text("out/measured.jsonl")[:-9])
        self.assertIn("measured.jsonl:3", self.figures("render", "out", status=2))
        self.assert_unchanged()

    def test_the_command_takes_every_run(self) -> None:
        """--help ends it once the options before are known to exist."""
        commands = [line.split()[1:] for line in self.figures("list").splitlines()]
        for words in commands:
            if words[0] == "gemmill":
                command = [os.environ["GEMMILL"], *words[1:], "--json", "--help"]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
