"""What the Python package does without PyTorch."""

import dataclasses
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

SITE = Path(os.environ["BUILD_DIR"]) / "site"
sys.path.insert(0, str(SITE))
sys.modules["torch"] = None
os.environ.pop("GEMMILL_EMULATE", None)

import gemmill  # noqa: E402
from gemmill import _tools  # noqa: E402


def command(*arguments):
    return subprocess.check_output(
        [os.environ["GEMMILL"], *arguments], text=True, stderr=subprocess.DEVNULL
    )


def emulated(target, expression):
    """What the expression prints or raises, in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-Bc", f"import gemmill; print({expression}, end='')"],
        env={**os.environ, "GEMMILL_EMULATE": target, "PYTHONPATH": str(SITE)},
        capture_output=True,
        text=True,
    )
    return done.stderr.splitlines()[-1] if done.returncode else done.stdout


class Tools(unittest.TestCase):
    def test_gen_gives_the_command_s_source(self):
        options = "1..64x256x512 --a mxfp8 --b mxfp4 --bias --scale-layout blocked --gpu h200"
        source = gemmill.gen(
            m=(1, 64),
            n=256,
            k=512,
            a="mxfp8",
            b="mxfp4",
            bias=True,
            scale_layout="blocked",
            gpu="h200",
            config="stages=3",
        )
        self.assertEqual(source, command("gen", "gemm", *options.split(), "--config=stages=3"))

    def test_gen_takes_an_epilogue_among_its_keys(self):
        expression, size = "x >= 0 ? fminf(x, cap) : g", {"m": 8, "n": 64, "k": 128}
        options = ["8x64x128", "--activation", "swiglu", "--add", "--out-format", "mxfp8"]
        expected = command(
            "gen", "gemm", *options, "--epilogue-args=cap:scalar,g:col", "--epilogue", expression
        )
        for declarations in "cap:scalar,g:col", {"cap": "scalar", "g": "col"}:
            own = {"epilogue": expression, "epilogue_args": declarations}
            source = gemmill.gen(**own, **size, activation="swiglu", add=True, out_format="mxfp8")
            self.assertEqual(source, expected)

    def test_tune_passes_an_epilogue_on(self):
        done = mock.Mock(returncode=0, stdout="", stderr="")
        with mock.patch.object(subprocess, "run", return_value=done) as run:
            gemmill.tune(epilogue="fminf(x, g)", epilogue_args={"g": "col"}, swiglu_beta=0)
        self.assertEqual(
            run.call_args.args[0][3:-2],
            ["--epilogue=fminf(x, g)", "--epilogue-args=g:col", "--swiglu-beta=0"],
        )

    def test_roofline_gives_the_command_s_figures(self):
        row = json.loads(command("roofline", "4096x2048x1024", "--recipe=tensorwise", "--json"))
        estimate = gemmill.roofline(m=4096, n=2048, k=1024, recipe="tensorwise", gpu=row["gpu"])
        for key, value in dataclasses.asdict(estimate).items():
            self.assertAlmostEqual(value, row[key], delta=1e-12 * value)
        self.assertRaises(TypeError, iter, estimate)  # Unpacking would break with a new field.

    def test_an_estimate_s_doubt_is_a_warning(self):
        with self.assertWarnsRegex(UserWarning, "(?i)h100"):
            gemmill.roofline(m=64, n=64, k=64, gpu="l40s")

    def test_the_emulated_gpu_is_the_default(self):
        for call, named in [
            ("gen(m=8, n=8, k=16, b='mxfp4', {})", ""),
            ("roofline(m=4096, n=4096, k=4096, {})", ""),
            ("roofline(m=4096, n=4096, k=4096, {})", "tbps=1"),
        ]:
            explicit = "gemmill." + call.format(
                f"gpu='mi300x,{named}'" if named else "gpu='mi300x'"
            )
            default = "gemmill." + call.format(f"gpu={named or None!r}")
            with self.subTest(default):
                self.assertEqual(emulated("gfx942", default), emulated("", explicit))
                self.assertEqual(emulated("sm_80", explicit), emulated("", explicit))
                self.assertNotEqual(emulated("", default), emulated("", explicit))
                self.assertRegex(
                    emulated("sm_9", default), "^ValueError: GEMMILL_EMULATE is 'sm_9'"
                )

    def test_the_emulator_cannot_tune(self):
        refusal = emulated("sm_90a", "gemmill.tune(m=8, n=8, k=16)")
        self.assertRegex(refusal, "^RuntimeError: tune times kernels.* unset GEMMILL_EMULATE")

    def test_bad_input_is_named(self):
        size = {"m": 8, "n": 8, "k": 16}
        for function, keys, message in [
            (gemmill.gen, {"colour": 1}, "colour"),
            (gemmill.gen, {"b": "fp8-row,bias=1"}, "b is .* single value"),
            (gemmill.gen, {"epilogue_args": "g:col,bias=1"}, "epilogue_args .* single value"),
            (gemmill.gen, {"b": "fp8-row\0x"}, "NUL"),
            (gemmill.gen, {"gpu": "h9"}, "h100"),
            (gemmill.roofline, {"recipe": "best"}, "rowwise"),
            (gemmill.tune, {"colour": 1}, "colour"),
            (gemmill.tune, {"b": "fp7"}, "fp7"),
        ]:
            with self.subTest(keys), self.assertRaisesRegex(ValueError, message):
                function(**size, **keys)

    def test_a_missing_m4_says_how_to_get_it(self):
        with (
            mock.patch.dict(os.environ, GEMMILL_M4="/nonexistent"),
            self.assertRaisesRegex(RuntimeError, "install.* m4"),
        ):
            gemmill.gen(m=8, n=8, k=16)

    def test_other_threads_run_while_the_library_works(self):
        """This m4 cannot start until the test has opened the other end of the pipe."""
        os.mkfifo("gate")
        gate, m4 = Path("gate").resolve(), Path("m4").resolve()
        m4.write_text(f'#!/bin/sh\nread -r _ <"{gate}"\nexec {shutil.which("m4")} "$@"\n')
        m4.chmod(0o755)
        with mock.patch.dict(os.environ, GEMMILL_M4=str(m4)), ThreadPoolExecutor() as pool:
            source = pool.submit(gemmill.gen, m=8, n=8, k=16)
            gate.write_text("\n")
            self.assertIn("gemmill_gemm", source.result())

    def test_tune_stores_its_winners(self):
        simulated = Path(os.environ["BUILD_DIR"]) / "tests/tune/simulated"
        with mock.patch.object(_tools, "COMMAND", simulated):
            rows = gemmill.tune(
                m=(1, 16),
                n=64,
                k=128,
                out="fp32",
                bias=True,
                sparse=False,
                output="table.txt",
                config="tile=16x64x128,split=1,stages=2",
            )
        self.assertEqual([(row["status"], row["stored"]) for row in rows], [("ok", True)])
        self.assertIn(f"out=fp32,bias=1 1..16 {rows[0]['config']}", Path("table.txt").read_text())

    def test_tune_takes_0_or_1_for_every_flag(self):
        flags = set(re.findall(r"^ +--([\w-]+) ", command("tune", "--help"), re.MULTILINE))
        flags -= {"csv", "json", "merge", "usage"}
        self.assertIn("bias", flags)
        done = mock.Mock(returncode=0, stdout="", stderr="")
        for value, expected in [(1, flags), (0, set())]:
            with mock.patch.object(subprocess, "run", return_value=done) as run:
                gemmill.tune(device=value, **{each.replace("-", "_"): value for each in flags})
            options = {each.removeprefix("--") for each in run.call_args.args[0][3:-2]}
            self.assertEqual(options, expected | {f"device={value}"})

    def test_an_nvrtc_that_is_loaded_is_not_joined_by_a_newer_one(self):
        """Both are empty libraries, in a process of their own."""
        folder = Path("wheels/nvidia/cu13/lib").resolve()
        folder.mkdir(parents=True)
        old, new = Path("libnvrtc.so.12").resolve(), folder / "libnvrtc.so.13"
        for each in (old, new):
            link = ["cc", "-shared", f"-Wl,-soname,{each.name}", "-o", each, "-xc", os.devnull]
            subprocess.run(link, check=True)
        program = (
            "import ctypes, sys; from gemmill import _contexts; "
            "[ctypes.CDLL(each) for each in sys.argv[1:]]; _contexts._load_nvrtc(); "
            "print(open('/proc/self/maps').read())"
        )
        environment = {"PYTHONPATH": f"{SITE}:{folder.parents[2]}"}
        for loaded in ([], [old]):
            maps = subprocess.check_output(
                [sys.executable, "-BSc", program, *loaded], text=True, env=environment
            )
            self.assertEqual(str(new) in maps, not loaded)

    def test_the_rest_asks_for_pytorch(self):
        with self.assertRaisesRegex(ImportError, "scaled_mm needs PyTorch"):
            gemmill.scaled_mm  # noqa: B018
        self.assertFalse(hasattr(gemmill, "colour"))

    def test_an_old_pytorch_is_named(self):
        with (
            mock.patch.dict(sys.modules, torch=mock.Mock(spec=[], __version__="2.6.0")),
            self.assertRaisesRegex(ImportError, "2.8 or later, but this is 2.6.0"),
        ):
            runpy.run_path(str(SITE / "gemmill/_torch/formats.py"), run_name="gemmill._torch.old")

    def test_the_module_runs_the_command(self):
        done = subprocess.run(
            [sys.executable, "-m", "gemmill", "--version"], capture_output=True, text=True, cwd=SITE
        )
        self.assertEqual(done.stdout, f"gemmill {gemmill.__version__}\n")
