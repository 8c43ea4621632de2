"""The manual's links, and the pages that source files name."""

import os
import re
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE_DIR"])
PAGES = [
    *(SOURCE / name for name in ("README.md", "CHANGELOG.md", "benchmarks/README.md")),
    *sorted(SOURCE.glob("docs/*.md")),
]
FOLDERS = [
    "benchmarks",
    "cli",
    "examples",
    "gen",
    "harness",
    "include",
    "python",
    "reference",
    "runtime",
    "templates",
]


def prose(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> list[str]:
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


class Links(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_its_heading(self) -> None:
        for page in PAGES:
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_every_page(self) -> None:
        table = prose(PAGES[0]).partition("## Manual")[2]
        for page in SOURCE.glob("docs/*.md"):
            self.assertIn(f"(docs/{page.name})", table)

    def test_every_page_that_a_source_names_exists(self) -> None:
        files = (path for folder in FOLDERS for path in (SOURCE / folder).rglob("*.*"))
        for path in (each for each in files if each.is_file() and each.suffix != ".pyc"):
            for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes()):
                self.assertTrue((SOURCE / name.decode()).exists(), f"{path} names {name.decode()}")
