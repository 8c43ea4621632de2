"""benchmarks/targets.py and compare.py, on made-up results."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BENCHMARKS = Path(os.environ["SOURCE_DIR"]) / "benchmarks"

# Each call of bench takes the next line of `times`, or else the last: a time for each shape.
STAND_IN = r"""#!/bin/sh
cd "$(dirname "$0")"
case $1 in
doctor) echo '{"part":"gpu","status":"ok","detail":"Z9 (h100, sm_90a), driver for CUDA 14.1"}' ;;
bench)
    echo "${PWD##*/} $*" >>../calls
    m=0
    line=$(head -n 1 times)
    [ "$(wc -l <times)" = 1 ] || sed -i 1d times
    for us in $line; do
        [ "$us" != fail ] || { echo "an illegal address" >&2; exit 1; }
        m=$((m + 1))
        echo "{\"m\":$m,\"n\":8,\"k\":8,\"config\":\"${PWD##*/}\",\"us\":$us}"
    done ;;
esac
"""


class Case(unittest.TestCase):
    def script(self, name, *arguments, status, rows=()):
        result = subprocess.run(
            [sys.executable, "-B", BENCHMARKS / name, *arguments],
            input="".join(json.dumps(row) + "\n" for row in rows),
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return " ".join((result.stdout + result.stderr).split())


class Targets(Case):
    def check(self, run, rows, status):
        return self.script("targets.py", "--run", run, rows=rows, status=status)

    def test_one_slow_shape_misses_a_floor_that_the_mean_meets(self):
        said = self.check("row-prefill", [{"cublaslt_ratio": 1.6}, {"cublaslt_ratio": 0.9}], 1)
        self.assertIn("row-prefill cublaslt_ratio mean 1.2 >=1.00 >=1.10 met", said)
        self.assertIn("row-prefill cublaslt_ratio each 0.9 >=0.93 MISSED", said)

    def test_a_goal_is_no_floor_and_a_refused_shape_is_left_out(self):
        said = self.check("row-decode", [{"read_ratio": 0.5}, {"us": 1}], 0)
        self.assertIn("read_ratio mean 0.5 >=0.90 short of the goal", said)
        self.assertIn("cublaslt_tensor_ratio mean >=1.00 not measured", said)

    def test_a_floor_may_hold_for_some_of_the_rows(self):
        ratios = {128: 1.3, 129: 0.9, 1024: 1.6, 8192: 1.05}
        rows = [{"m": m, "cublaslt_tensor_ratio": ratio} for m, ratio in ratios.items()]
        said = self.check("serving-row", rows, 1)
        self.assertIn("m=1..128 cublaslt_tensor_ratio each 1.3 >=0.97 met", said)
        self.assertIn("m=129..1024 cublaslt_tensor_ratio mean 1.2 >=1.02 >=1.12 met", said)
        self.assertIn("m=129..1024 cublaslt_tensor_ratio each 0.9 >=0.92 MISSED", said)
        self.assertIn("m=1025.. cublaslt_tensor_ratio mean 1.05 >=1.02 >=1.10 short", said)
        said = self.check("deepgemm", [{"name": "prefill", "deepgemm_ratio": 1}], 1)
        self.assertIn("name=decode deepgemm_ratio mean >=1.05 not measured", said)
        self.assertIn("name=prefill deepgemm_ratio mean 1 >=1.05 MISSED", said)

    def test_an_expert_layer_has_a_floor_for_each_format_and_batch(self):
        ratios = [("int4", 16, 2), ("int4", 16, 8), ("int4", 256, 2), ("fp8-row", 16, 2.3)]
        rows = [dict(zip(("name", "tokens", "layer_ratio"), each, strict=True)) for each in ratios]
        said = self.check("moe", [row | {"routing": "uniform"} for row in rows], 1)
        self.assertIn("int4 routing=uniform tokens=16 layer_ratio mean 4 >=3.95 met", said)
        self.assertIn("int4 routing=uniform tokens=256 layer_ratio mean 2 >=2.5 MISSED", said)
        self.assertIn("uniform tokens=16 layer_ratio mean 2.3 >=2.22 >=2.35 short", said)

    def test_each_gpu_is_checked(self):
        lines = []
        for gpu, kernels in (("H100", 32), ("H200", 33)):
            heading = {"command": "", "gpu": gpu, "versions": "", "maxima": {}, "version": 2}
            lines += [heading | {"run": "cover-o"}, {"run": "cover-o", "kernels": kernels}]
        folder = Path(tempfile.mkdtemp(dir="."))
        (folder / "measured.jsonl").write_text("\n".join(map(json.dumps, lines)))
        said = self.script("targets.py", folder, status=1)
        self.assertIn("cover-o H100 kernels each 32 <=32 met", said)
        self.assertIn("cover-o H200 kernels each 33 <=32 MISSED", said)

    def test_4_bit_weights_have_one_floor_on_an_h100_and_another_on_an_h200(self):
        lines = []
        for gpu in ("H100", "H200"):
            heading = {"command": "", "gpu": gpu, "versions": "", "maxima": {}, "version": 2}
            for run, us in (("4-bit-int4", 10), ("fp8-weights", 11)):
                row = {"run": run, "m": 16, "n": 8, "k": 8, "us": us, "cublas_bf16_ratio": 3}
                lines += [heading | {"run": run}, row]
        folder = Path(tempfile.mkdtemp(dir="."))
        (folder / "measured.jsonl").write_text("\n".join(map(json.dumps, lines)))
        said = self.script("targets.py", folder, status=1)
        self.assertIn("4-bit-int4 H100 m=1..16 cublas_bf16_ratio mean 3 >=2.85 >=3.3 short", said)
        self.assertIn("4-bit-int4 H200 m=1..16 fp8_ratio mean 1.1 >=1.2 MISSED", said)
        self.assertNotIn("H100 m=1..16 fp8_ratio", said)
        self.assertNotIn("H200 m=1..16 cublas_bf16_ratio", said)

    def test_the_ranking_has_only_what_falls_short_and_the_furthest_first(self):
        rows = [{"cublaslt_ratio": 1, "host_us": 10, "load_ms": 1, "spill_bytes": 8}]
        said = self.script("targets.py", "--run", "row-prefill", "--rank", rows=rows, status=1)
        ranking = re.findall(r"prefill (\w+) .*?factor of (\S+)", said)
        wanted = [("spill_bytes", "inf"), ("host_us", "2.000"), ("cublaslt_ratio", "1.100")]
        self.assertEqual(ranking, wanted)
        self.assertEqual(said.count("row-prefill"), 3)

    def test_a_reader_may_stop_early(self):
        reader, writer = os.pipe()
        os.close(reader)
        for command in (["targets.py"], ["figures.py", "list"]):
            result = subprocess.run(
                [sys.executable, "-B", *command],
                cwd=BENCHMARKS,
                stdout=writer,
                stderr=subprocess.PIPE,
            )
            self.assertEqual(result.stderr, b"")
        os.close(writer)

    def test_derived_figures(self):
        rows = [{"plan_ms": 400, "cached": False}, {"plan_ms": 11, "cached": True}]
        said = self.check("cast-mxfp4", rows, 1)
        self.assertIn("compile_ms each 400 <=1000 met", said)
        self.assertIn("load_ms each 11 <=10 MISSED", said)
        said = self.check("layer-linear-rowwise", [{"speedup": 2, "estimated_speedup": 1.5}], 1)
        self.assertIn("estimate_error each 0.25 <=0.10 MISSED", said)

    def test_bad_input_is_refused(self):
        self.assertIn("no run is named rows", self.check("rows", [{"us": 1}], 2))
        self.assertIn("--json output", self.check("row-decode", [], 2))
        self.assertIn("succeeded", self.check("row-decode", [{"status": "wrong"}], 2))
        self.assertIn("measured.jsonl", self.script("targets.py", "absent", status=2))

    def test_every_target_names_runs_that_exist(self):
        sys.path.insert(0, str(BENCHMARKS))
        sys.dont_write_bytecode = True
        from runs import matching
        from targets import margin, read_targets

        for target in read_targets():
            self.assertTrue(matching(*target.runs.split()))
            self.assertIn(target.of, ("mean", "each"))
            self.assertNotEqual(margin(-1, target.floor or target.goal), 0)

    def test_a_folder_of_runs(self):
        heading = {"command": "", "gpu": "", "versions": "", "version": 2}
        lines = [
            heading | {"run": "search", "maxima": {"seconds": 3}},
            heading | {"run": "cast-mxfp8", "maxima": {}},
            {"run": "cast-mxfp8", "bare_ratio": 0.95},
            heading | {"run": "cast-fp8-row", "maxima": {}},
            {"run": "cast-fp8-row", "bare_ratio": 0.91},
        ]
        folder = Path(tempfile.mkdtemp(dir="."))
        (folder / "measured.jsonl").write_text("\n".join(map(json.dumps, lines)))
        said = self.script("targets.py", folder, status=0)
        self.assertIn("search seconds each 3 <=15 met", said)
        self.assertIn("cast-fp8-row bare_ratio each 0.91 >=0.90 met", said)


class Compare(Case):
    def compare(self, old, new, *lists, status):
        self.folder = Path(tempfile.mkdtemp(dir="."))
        for name, times in (("old", old), ("new", new)):
            (self.folder / name).mkdir()
            (self.folder / name / "times").write_text(times + "\n")
            (self.folder / name / "gemmill").write_text(STAND_IN)
            (self.folder / name / "gemmill").chmod(0o755)
        builds = self.folder / "old", self.folder / "new"
        return self.script("compare.py", *builds, *lists, status=status)

    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def test_a_list_within_the_limits_is_timed_once(self):
        said = self.compare("10 20", "10.4 19", "gemm 1x8x8", status=0)
        self.assertIn("mean 0.994 of 2, worst 1.040 at 1x8x8 rounds 1", said)
        self.assertEqual(self.calls()[1], "new bench gemm 1x8x8 --no-check --json")

    def test_a_slower_mean_or_shape_fails(self):
        self.assertIn("mean 1.030", self.compare("10 20", "10.3 20.6", "row-decode", status=1))
        said = self.compare("10 20", "9 21.2", "row-decode", status=1)
        self.assertIn("worst 1.060 at 2x8x8 rounds 7 SLOWER", said)
        self.assertEqual(self.calls()[-1], "new bench gemm 2x8x8 --no-check --json")

    def test_one_disturbed_round_is_outvoted(self):
        self.compare("10 20", "12 17\n10 20", "row-decode", status=0)
        self.assertEqual(self.calls()[-1], "new bench gemm 1x8x8 --no-check --json")
        order = [call.split()[0] for call in self.calls()]
        self.assertEqual(order, ["old", "new", "new", "old", "old", "new"])

    def test_a_failure_does_not_end_the_run(self):
        said = self.compare("10", "fail\n10", "mxfp4-*", status=1)
        self.assertIn("mxfp4-decode FAILED: the new build failed: an illegal address", said)
        self.assertIn("1 of 2 lists are within", said)
        self.assertIn("different shapes", self.compare("10", "10 10", "row-decode", status=1))
        self.assertIn("no run of bench", self.compare("10", "10", "search", status=2))
