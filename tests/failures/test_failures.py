"""Fails the allocations and file operations of a run, one at a time. See failing.c.

A run may not crash or leak, and must say why it failed. One that succeeds must give what it always
gives. One that fails may leave each file as it was or as it should be, and no other.

Where a run makes many calls, an even sample of them fails. With EXHAUSTIVE=1 each does, and then
each again with all that follow it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, os.environ["SOURCE_DIR"] + "/tests/quantize")
import checkpoints

BUILD = Path(os.environ["BUILD_DIR"])
EXHAUSTIVE = os.environ.get("EXHAUSTIVE") == "1"
GPU = {"STAND_IN": str(BUILD / "tests/hip/lib/libcuda.so.1")}
SMALL = ["gemm", "16x64x128", "--format", "bf16"]
ONE_CONFIG = "family=portable,tile=16x16x32,warps=1x1,stages=2,schedule=persistent,group=1"
LAYER = ["moe", "4x32x32", "--experts", "3", "--top-k", "2", "--format", "bf16"]

# One of each kind that has code of its own on the host. A launch gives the range 20.
KINDS = {
    "fused": "op=gemm,m=20..20,n=256,k=128,activation=swiglu,out-format=mxfp8,"
    "epilogue-args=g:col,epilogue=x*g",
    "packed": "op=gemm,m=20..20,n=64,k=128,b=int4-g32-zp,packed=1,batch-invariant=1,add=1",
    "pack": "op=pack,rows=20..20,cols=64,a=fp8-row,b=mxfp4,groups=2",
    "offsets": "op=gemm,m=20..20,n=64,k=128,groups=3,bias=1",
    "masked": "op=gemm,m=20..20,n=64,k=128,groups=3,grouping=masked,align=8",
    "along_k": "op=gemm,m=64,n=64,k=20..20,groups=3,grouping=k",
    "stacked_cast": "op=cast,rows=20..20,cols=64,both=1,groups=3,grouping=batched",
    "gathering_cast": "op=cast,rows=20..20,cols=64,both=1,groups=3,gather=2",
    "backward": "op=cast,rows=20..20,cols=64,prologue=rmsnorm,weight=1,backward=1",
    "layer": "op=moe,tokens=20..20,hidden=64,width=64,experts=3,top-k=2,a=fp8-row,b=mxfp4,packed=1",
}

# The same for the harness and the reference.
CHECKS = {
    "fused": "gemm 4x64x32 --format bf16 --activation swiglu --out-format mxfp8 --epilogue x+1",
    "in_place": "gemm 4x16x64 --format int4-g32 --packed --add --groups 2 --grouping batched",
    "pack": "pack 16x64 --a fp8-row --b mxfp4",
    "gathering_cast": "cast 8x16 --both --groups 2 --gather 2",
    "backward": "cast 4x64 --prologue rmsnorm --weight --backward",
    "layer": " ".join(LAYER),
}


def table(n):
    return (
        "gemmill-tuning 1\n# a comment\n"
        f"h100 op=gemm,m=*,n={n},k=64,a=bf16,b=bf16,out=bf16 1..16 "
        f"{ONE_CONFIG} 5 {'0' * 16} all:1\n"
    )


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


class Failures(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp(dir=os.environ["SCRATCH"]))
        self.start = self.root / "start"
        self.start.mkdir()
        (self.start / "tuning.txt").write_text(table(1000))

    def attempt(self, program, arguments, variables):
        """Runs in a copy of the start. Gives the process, its report and the files afterwards."""
        folder, report = self.root / "run", self.root / "report"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.start, folder)
        environment = {
            **os.environ,
            "CUDA_VISIBLE_DEVICES": "-1",
            "HIP_VISIBLE_DEVICES": "-1",
            "GEMMILL_CACHE": "cache",
            "GEMMILL_TUNING": "tuning.txt",
            "GEMMILL_NVRTC": str(BUILD / "tests/failures/compiler.so"),
            "GEMMILL_CUBLASLT": "/nonexistent",
            "OMP_NUM_THREADS": "1",
            "FAILING_REPORT": str(report),
            **variables,
        }
        process = subprocess.run(
            [BUILD / "tests/failures" / program, *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=False,
        )
        self.assertIn(process.returncode, (0, 1, 2), process.stderr)
        facts = json.loads(report.read_text())
        process.stderr += f"\n(after {facts['failed'] or 'no call'} failed)" * bool(process.stderr)
        # The host's build of an expression stays loaded, and its file open.
        if "--epilogue" in arguments and facts["left"]["descriptors"] == 1:
            del facts["left"]["descriptors"]
        self.assertFalse(any(facts["left"].values()), f"{facts} {process.stderr}")
        return process, facts, files_in(folder)

    def verify(self, process, files, before, right, unsteady):
        for name in {*before, *right, *files} - set(unsteady):
            allowed = [right.get(name)]
            if process.returncode or name.startswith("cache/"):
                allowed.append(before.get(name))
            self.assertTrue(files.get(name) in allowed, f"{name} is wrong; {process.stderr}")
        self.assertTrue(process.returncode == 0 or process.stderr)

    def fail_each(self, arguments, *, program="command", most=200, unsteady=(), **variables):
        """`unsteady` are the files, and perhaps "stdout", that differ from run to run."""
        before = files_in(self.start)
        clean, facts, right = self.attempt(program, arguments, variables)
        self.assertEqual(clean.returncode, 0, clean.stderr)
        self.assertGreater(facts["calls"], 5)
        failures = []
        for variable, count, endings in (
            ("FAILING_CALL", facts["calls"], ["", "+"] if EXHAUSTIVE else [""]),
            ("FAILING_DRIVER_CALL", facts["driver_calls"], [""]),
        ):
            numbers = range(count, 0, -1 if EXHAUSTIVE else -(count // most + 1))
            failures += [{variable: f"{number}{end}"} for end in endings for number in numbers]
        refused = 0
        for failure in failures:
            with self.subTest(**failure):
                process, _, files = self.attempt(program, arguments, {**variables, **failure})
                self.verify(process, files, before, right, unsteady)
                if process.returncode == 0 and "stdout" not in unsteady:
                    self.assertEqual(process.stdout, clean.stdout, process.stderr)
                refused += process.returncode != 0
        self.assertGreater(refused, 0)

    def keep_result_of(self, arguments, program="command", **variables):
        """Makes it the start."""
        process, _, _ = self.attempt(program, arguments, variables)
        self.assertEqual(process.returncode, 0, process.stderr)
        shutil.copytree(self.root / "run", self.start, dirs_exist_ok=True)

    def test_the_library_with_an_empty_cache(self):
        self.fail_each(["op=gemm,m=17..64,n=64,k=128,b=mxfp4"], program="library", **GPU)

    def test_the_library_with_a_filled_cache_and_no_compiler(self):
        problem = "op=gemm,m=17..64,n=64,k=128"
        self.keep_result_of(["compile", "gemm", "17..64x64x128", "--config", "stages=2"], **GPU)
        self.fail_each([problem], program="library", GEMMILL_NVRTC="/nonexistent", **GPU)

    def test_the_library_with_edited_templates(self):
        self.keep_result_of(["templates", "-o", "edited"])
        problem = "op=cast,rows=1..64,cols=64,scale-ub=0.5"
        self.fail_each([problem], program="library", most=20, GEMMILL_TEMPLATES="edited", **GPU)

    def test_the_library_with_each_kind_of_kernel(self):
        for name, problem in KINDS.items():
            with self.subTest(name):
                self.fail_each([problem], program="library", most=12, **GPU)

    def test_gen_replaces_a_file(self):
        (self.start / "kernel.cu").write_text("the old one")
        self.fail_each(["gen", *SMALL, "-o", "kernel.cu"])

    def test_gen_fills_a_folder_from_a_list(self):
        (self.start / "shapes.csv").write_text("name;m;n;k\r\nup;16;64;128\r\n", encoding="utf-16")
        self.fail_each(["gen", "gemm", "--shapes", "shapes.csv", "-o", "kernels", "--csv"])

    def test_export(self):
        self.fail_each(["export", *SMALL, "-o", "out", "--json"])

    def test_export_an_expert_layer(self):
        self.fail_each(["export", *LAYER, "-o", "out", "--json"], most=20)

    def test_compile_for_a_model(self):
        sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1}
        (self.start / "config.json").write_text(json.dumps({"model_type": "llama", **sizes}))
        self.fail_each(
            ["compile", "cast", "--model", "config.json", "--tokens", "8", "-o", "out"],
            most=60,
            unsteady=["stdout"],
        )

    def test_roofline(self):
        self.fail_each(["roofline", "64x64x64", "--json"])

    @unittest.skipUnless(shutil.which("gnuplot"), "needs gnuplot")
    def test_roofline_draws_a_map(self):
        self.fail_each(["roofline", "64x64x64", "--plot", "map.svg"], most=8)

    def test_configs_explains(self):
        self.fail_each(["configs", *SMALL, "--config", ONE_CONFIG, "--explain"])

    def test_templates(self):
        self.fail_each(["templates", "-o", "edited"], most=8)

    def test_check_in_the_emulator(self):
        self.keep_result_of(["check", *SMALL, "--emulate"])
        self.fail_each(["check", *SMALL, "--emulate", "--json"], most=8)

    def test_check_each_kind_of_kernel_in_the_emulator(self):
        for name, arguments in CHECKS.items():
            with self.subTest(name):
                self.keep_result_of(["check", *arguments.split(), "--emulate"])
                self.fail_each(["check", *arguments.split(), "--emulate", "--json"], most=4)

    def test_profile(self):
        arguments = ["profile", "linear", "16x32x32", "--mode", "fwd", "--trace", "trace.json"]
        self.fail_each(arguments, most=8, unsteady=["stdout", "trace.json"], **GPU)

    def test_tune_merges_tables(self):
        (self.start / "other.txt").write_text(table(2000))
        self.fail_each(["tune", "--merge", "other.txt"])

    def test_tune_stores_its_winner(self):
        self.fail_each(
            ["tune", *SMALL, "--config", ONE_CONFIG], most=40, unsteady=["stdout"], **GPU
        )

    def test_bench(self):
        self.fail_each(["bench", *SMALL, "--json"], most=30, unsteady=["stdout"], **GPU)

    def test_bench_an_expert_layer(self):
        arguments = ["bench", *LAYER, "--no-check", "--json"]
        self.fail_each(arguments, most=8, unsteady=["stdout"], **GPU)

    def test_quantize_replaces_a_file(self):
        checkpoints.save(self.start / "in", {"w": checkpoints.floats([4, 64])}, {"made": "here"})
        (self.start / "out").write_text("the old one")
        self.fail_each(["quantize", "in", "out", "--format", "nvfp4", "--force", "--json"])

    def test_quantize_a_folder(self):
        folder = self.start / "in"
        (folder / "side").mkdir(parents=True)
        (folder / "side/config.json").write_text("{}")
        checkpoints.save(folder / "a.safetensors", {"w": checkpoints.floats([4, 64])})
        index = {"weight_map": {"w": "a.safetensors"}}
        (folder / checkpoints.INDEX).write_text(json.dumps(index))
        self.fail_each(["quantize", "in", "out", "--sparse", "--prune"])

    def test_quantize_a_model(self):
        folder = self.start / "in"
        folder.mkdir()
        # No string here has 14 or 30 characters: Jansson 2.14 crashes if its buffer cannot grow for
        # the closing quote.
        tensors = {f"{name}.weight": checkpoints.floats([4, 64]) for name in ("up", "m.lm_head")}
        checkpoints.save(folder / "model.safetensors", tensors)
        config = {"model_type": "llama", "dtype": "float32", "a_key_longer_than_most": 1}
        (folder / "config.json").write_text(json.dumps(config))
        self.fail_each(["quantize", "in", "out", "--format", "nvfp4"])

    def test_quantize_on_a_gpu(self):
        checkpoints.save(self.start / "in", {"w": checkpoints.floats([4, 64])})
        self.fail_each(["quantize", "in", "out"], most=50, unsteady=["out", "stdout"], **GPU)
