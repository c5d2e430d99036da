"""Follows a page of the manual as a reader would.

A block that starts with `# NAME.EXTENSION` is a file, and so is `// NAME.java`.
An sh block is typed into a shell. A text
block is what the sh block before it prints. A block with no language is only shown.

As a script, this rewrites the text blocks that are out of date:

    python3 launcher/tests/manual.py [PAGE...]
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Losses, scores and differences vary from run to run. Counts and sizes have fewer decimals.
_FIGURE = re.compile(r"-?\d\.\d+e[-+]\d+|-?\d+\.\d{3,}")


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in _FENCE.findall(page.read_text("utf-8"))]


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def script(page):
    """All that the page has the reader type."""
    return "".join(block.text for block in blocks(page) if block.language == "sh")


class Reader:
    """Works in an empty folder, with `python`, `scull`, `./scull` and `testdata` at hand.

    It also has the tutorial's files, to which other pages may refer.
    """

    def __init__(self, folder, python):
        self.folder = folder
        programs = folder / ".bin"
        programs.mkdir()
        (programs / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (programs / "python").chmod(0o755)
        for link in (programs / "scull", folder / "scull", folder / "testdata", folder / "cli"):
            link.symlink_to(ROOT / link.name)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self.variables = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT / "launcher")}
        self.variables.pop("FLAGS_enable_pir_api", None)
        for block in blocks(ROOT / "docs/tutorial.md"):
            self._save(block.text)

    def _save(self, text):
        if name := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            (self.folder / name[1]).write_text(text, "utf-8")

    def type(self, commands):
        """Gives what the commands print, and fails if one of them does."""
        done = subprocess.run(
            ["timeout", "300", "sh", "-ec", commands],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, f"{commands}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def follow(self, page):
        """Gives the page as it should be. An output that differs only in figures stays."""
        printed = []

        def refreshed(fence):
            language, text = fence.groups()
            self._save(text)
            if language == "sh":
                printed[:] = [self.type(text)]
            elif language == "text":
                assert printed, f"no sh block comes before this output of {page.name}:\n{text}"
                output = printed.pop()
                if _FIGURE.sub("#", output) != _FIGURE.sub("#", text):
                    return f"```text\n{output}```"
            return fence[0]

        return _FENCE.sub(refreshed, page.read_text("utf-8"))


def refresh(pages):
    sys.path.insert(0, str(ROOT / "launcher"))
    from scull.environment import paddle_python

    for page in pages:
        with tempfile.TemporaryDirectory() as folder:
            text = Reader(Path(folder), paddle_python()).follow(page)
        if text != page.read_text("utf-8"):
            page.write_text(text, "utf-8")
            print(f"refreshed {os.path.relpath(page)}")


if __name__ == "__main__":
    refresh(list(map(Path, sys.argv[1:])) or PAGES)
