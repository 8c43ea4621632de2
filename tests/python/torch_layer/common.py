"""The package as it was built: on a GPU if there is one, and otherwise in the emulator."""

import contextlib
import importlib.util
import io
import os
import re
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import torch

BUILD = Path(os.environ["BUILD_DIR"])
SITE = BUILD / "site"
ON_GPU = torch.cuda.is_available() and not os.environ.get("GEMMILL_EMULATE")
DEVICE = torch.device("cuda:0" if ON_GPU else "cpu")
# Inductor would spend a minute in the C++ compiler for the CPU.
BACKEND = "inductor" if ON_GPU else "aot_eager"

# In the environment, so that the processes which tests start get the same package and device.
os.environ["PYTHONPATH"] = os.pathsep.join([str(SITE), str(Path(__file__).parent)])
if not ON_GPU:
    os.environ["GEMMILL_EMULATE"] = "sm_90a"
sys.path.insert(0, str(SITE))

import gemmill  # noqa: E402
from gemmill._torch import device  # noqa: E402

needs_gpu = unittest.skipUnless(ON_GPU, "no GPU")
# For further variants of what another test shows. Emulating them all would take too long.
IS_THOROUGH = ON_GPU or bool(os.environ.get("EXHAUSTIVE"))
thorough = unittest.skipUnless(IS_THOROUGH, "no GPU, and no EXHAUSTIVE")


def needs(package):
    return unittest.skipUnless(importlib.util.find_spec(package), f"no {package}")


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def reloaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


def new_folder():
    return Path(tempfile.mkdtemp(dir="."))


def misaligned(matrix):
    """The same values, in rows that are one element further apart."""
    padded = matrix.new_empty(matrix.shape[0], matrix.shape[1] + 1)
    return padded[:, :-1].copy_(matrix)


def through_the_ops():
    """Any mode turns the shortcut off."""
    return torch.device(DEVICE)


def without_the_ops():
    return mock.patch.object(torch._ops.OpOverload, "__call__", side_effect=AssertionError)


E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def values_of(q):
    """Decodes plain, dense codes with PyTorch alone."""
    rows, columns = q.codes.shape[0], q.shape[-1]
    if q.format.endswith("fp4"):
        table = torch.tensor(E2M1 + [-each for each in E2M1], device=q.codes.device)
        values = table[torch.stack([q.codes % 16, q.codes // 16], -1).flatten(1).long()]
    elif q.format.startswith("int4"):
        group = columns if "row" in q.format else int(q.format.split("-")[1][1:])
        nibbles = torch.stack([q.codes % 16, q.codes // 16], -1).flatten(1)[:, :columns].float()
        zeros = torch.full_like(q.scale, 8) if q.zero is None else q.zero
        zeros, scales = (
            t.float().repeat_interleave(group, 1)[:, :columns] for t in (zeros, q.scale)
        )
        return ((nibbles - zeros) * scales).reshape(q.shape)
    else:
        values = q.codes.float()
    values = values[:, :columns]
    if q.scale is not None:
        down = 128 if "128x128" in q.format else rows // q.scale.shape[0]
        across = {"mx": 32, "nv": 16}.get(q.format[:2], 128 if "x128" in q.format else columns)
        scales = q.scale.float().repeat_interleave(down, 0).repeat_interleave(across, 1)
        values = values * scales[:rows, :columns]
    return (values if q.scale_2 is None else values * q.scale_2).reshape(q.shape)


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    @contextlib.contextmanager
    def assertWarnsRegex(self, kind, message):
        """unittest's own pokes every module, which makes transformers import what it lacks."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
        texts = [str(each.message) for each in caught if issubclass(each.category, kind)]
        self.assertTrue(any(re.search(message, each) for each in texts), f"{message!r}: {texts}")

    def assert_near(self, actual, expected, tolerance=2**-8):
        self.assertEqual(actual.shape, expected.shape)
        error = (actual.double() - expected.double()).norm() / expected.double().norm()
        self.assertLess(error.item(), tolerance)

    def assert_same_bits(self, actual, expected):
        as_bytes = [each.cpu().flatten().view(torch.uint8) for each in (actual, expected)]
        self.assertTrue(torch.equal(*as_bytes))

    def assert_refusals(self, cases):
        for kind, message, attempt in cases:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                attempt()


__all__ = ["device", "gemmill"]
