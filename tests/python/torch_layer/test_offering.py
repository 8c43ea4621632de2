"""The import hook that offers transformers our experts leaves no trace on other imports."""

import subprocess
import sys

from common import Case, needs

PROGRAM = """
import importlib.util, sys
import gemmill

assert not {"torch", "transformers"} & sys.modules.keys()
name = "transformers.integrations.moe"
assert importlib.util.find_spec(name).loader.get_source(name)
from transformers.integrations import moe

assert "gemmill" in moe.ALL_EXPERTS_FUNCTIONS
assert type(moe.__loader__) is type(moe.__spec__.loader) is type(gemmill.__loader__)
assert "exec_module" not in vars(moe.__loader__)
"""


@needs("transformers")
class Offering(Case):
    def test_gemmill_may_be_imported_first(self):
        done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
