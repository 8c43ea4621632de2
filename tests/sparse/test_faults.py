"""Faults planted in the templates that prepare 2:4 weights. The check must catch each."""

import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "emulator"))
from command import edited_templates, gemmill

# The operation, the text to replace in its templates, the replacement, and the message.
FAULTS = {
    "a_tie_goes_up": ("prune --format bf16", "(a | TOPS) - b;", "~((b | TOPS) - a);", "pruned["),
    "minus_zero_counts": ("validate", "return codes & ~TOPS;", "return codes;", "verdict["),
    "dirty_verdict": ("validate", "if (thread_index() == 0)", "if (false)", "verdict["),
    "lanes_do_not_agree": ("validate", "bit < 32", "bit < 1", "verdict["),
    "silent_pruning": ("compress", "pick(masks_of(flags), REFUSED,", "pick(0, REFUSED,", "b["),
    "dirty_padding": ("compress", "has_metadata(params, at)", "at.col < params.cols", "indices["),
    "equal_positions": ("pack-indices", "+ THREES - (nibbles & THREES)", "+ THREES", "verdict["),
}


class Faults(unittest.TestCase):
    def test_each_is_caught(self):
        for name, (operation, old, new, message) in FAULTS.items():
            with self.subTest(name):
                templates = edited_templates("pack/**/*", re.escape(old), new)
                arguments = ["check", *operation.split(), "20x530", "--emulate"]
                result = gemmill(*arguments, GEMMILL_TEMPLATES=str(templates))
                self.assertEqual(result.returncode, 1, result.stderr)
                self.assertIn(message, result.stderr)
