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
    "docs/4-bit-weights.md",
    "docs/experts.md",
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
compile*) printf '{"kernel":%s}\n' 1 2 1 3 ;;
bench*invariant*) row 300 1 | sed 's/"us":2/"us":3/' ;;
bench*mxfp4*) echo "a wrong result" >&2; exit 1 ;;
bench*)
    row 300 0.5
    row 301 8 ;;
esac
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
        self.assertIn("| `--preset prefill` | 2.000 (0.50–8.00) |", page)
        self.assertIn("| 301x64x64 | 8x64x128, split 2 | 2.0 | 1 | 8.00 |", page)
        self.assertIn("| `gemmill bench gemm --preset prefill` | 301 µs |", page)
        self.assertRegex(page, "The H100 80GB HBM3 had .*CUDA 14.1, NVRTC 14.2, cuBLASLt 14.3")
        self.assertIn("down to 0.50× at 300x64x64", self.text("README.md"))
        self.assertIn("301x64x64", self.text("docs/plots/prefill.svg"))
        before = (SOURCE / "docs/benchmarks.md").read_text(encoding="utf-8")
        self.assertIn(before[before.index("## Block scales") : before.index("## Host")], page)

    def test_a_run_has_a_record_for_each_gpu(self) -> None:
        self.need_gnuplot()
        (self.tree / "benchmarks/measured.jsonl").write_text("")
        for gpu in ("A9", "H100"):
            self.use_gpu(gpu)
            self.figures("update", gpu, "serving-bf16", "row-decode", "invariant-*", "cover-o")
        self.use_gpu("Z9")
        self.figures("update", "Z9", "row-decode", "row-prefill")
        page = self.text("docs/benchmarks.md")
        for gpu in ("A9", "H100"):
            self.assertIn(f"| `bf16` | cuBLASLt | {gpu} | 2.000 (0.50–8.00) |", page)
            self.assertIn(f"| {gpu} | 1.500 |", page)
            self.assertIn(f"| `gemmill compile gemm 1..16384x4096x4096` | {gpu} | 3 | ", page)
        self.assertIn("| Format | Baseline | GPU | 129 to 1024 |", page)
        self.assertIn("On the H100; `row-prefill` on the Z9.", page)
        self.assertIn("| bf16 | cuBLASLt | 2.00× |", self.text("README.md"))

    def test_4_bit_weights_have_a_line_for_each_baseline(self) -> None:
        self.need_gnuplot()
        heading = {"command": "gemmill", "gpu": "Z9", "versions": "", "maxima": {}, "version": 2}
        rows = {
            "4-bit-nvfp4": {"us": 10, "cublas_bf16_ratio": 3},
            "fp8-weights": {"us": 15},
            "humming": {"name": "nvfp4", "humming_ratio": 1.25},
        }
        lines = [
            json.dumps({"run": run} | line)
            for run, row in rows.items()
            for line in (heading, row | {"m": 64, "n": 8, "k": 8})
        ]
        (self.tree / "benchmarks/measured.jsonl").write_text("\n".join(lines))
        self.figures("render")
        page = self.text("docs/4-bit-weights.md")
        self.assertIn("| Formats | Baseline | GPU | 64 and 128 |", page)
        for baseline, ratio in (("cuBLAS bf16", 3), ("Our FP8 weights", 1.5), ("Humming", 1.25)):
            self.assertIn(f"| `nvfp4` by bf16 | {baseline} | Z9 | {ratio:.3f} |", page)

    def test_expert_layers_have_a_mean_over_the_models(self) -> None:
        self.need_gnuplot()
        lines = [
            {"command": "python3", "gpu": "Z9", "versions": "", "maxima": {}, "version": 2},
            {"name": "mxfp4", "routing": "uniform", "tokens": 16, "layer_ratio": 2},
            {"name": "mxfp4", "routing": "uniform", "tokens": 16, "layer_ratio": 8},
            {"name": "mxfp4", "routing": "uniform", "tokens": 256, "layer_ratio": 3},
        ]
        text = "\n".join(json.dumps({"run": "moe"} | line) for line in lines)
        (self.tree / "benchmarks/measured.jsonl").write_text("")
        (self.tree / "measured.jsonl").write_text(text)
        self.figures("render", ".")
        page = self.text("docs/experts.md")
        self.assertIn("| GPU | 16 tokens | 256 tokens |", page)
        self.assertIn("| uniform | Z9 | 4.000 (2.00–8.00) | 3.000 |", page)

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
        self.need_gnuplot()
        lines = [
            {"command": "python3", "gpu": "Z9", "versions": "", "maxima": {}, "version": 2},
            {"name": "decode", "deepgemm_ratio": 1.2},
            {"name": "prefill", "deepgemm_ratio": 0.9},
            {"name": "prefill", "status": "skipped"},
        ]
        text = "\n".join(json.dumps({"run": "deepgemm"} | line) for line in lines)
        (self.tree / "measured.jsonl").write_text(text)
        self.figures("render", ".")
        self.assertIn("| Z9 | 1.200 | 0.900 |", self.text("docs/benchmarks.md"))

    def test_no_figure_outlives_its_run(self) -> None:
        self.need_gnuplot()
        (self.tree / "benchmarks/measured.jsonl").write_text("")
        self.assertRegex(self.figures("render"), "Not measured: .* row-ragged")
        for page in PAGES[:2]:
            parts = re.findall(r"<!-- figures: \S+ -->(.*?)<!-- end", self.text(page), re.DOTALL)
            self.assertEqual({part.strip() for part in parts}, {"Not measured."})
        for plot in ("decode", "prefill", "ratios"):
            self.assertIn("Not measured.", self.text(f"docs/plots/{plot}.svg"))

    def test_the_llama_example_is_read_from_its_rows(self) -> None:
        self.need_gnuplot()
        lines = [
            {"command": "python3", "gpu": "H100", "versions": "", "maxima": {}, "version": 2},
            {"tokens": 1, "bf16_us": 160, "us": 100, "speedup": 1.6},
            {"scaled_mm_us": 16},
        ]
        text = "\n".join(json.dumps({"run": "llama"} | line) for line in lines)
        (self.tree / "measured.jsonl").write_text(text)
        self.figures("render", ".")
        page = self.text("docs/benchmarks.md")
        self.assertIn("| 1 | 160.0 | 100.0 | 1.60 |", page)
        self.assertIn("| `gemmill.scaled_mm` | 16.0 |", page)
        self.assertIn("decode 1.60× as fast", self.text("README.md"))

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
