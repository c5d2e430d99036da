"""Follows a page of the manual as a reader would.

A python block that starts with `# NAME.py` is a file. An sh block is typed into a shell. A text
block is what the commands before it have printed.
"""

import os
import re
import shlex
import subprocess
from typing import NamedTuple

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in _FENCE.findall(page.read_text("utf-8"))]


def commands(page, prefix):
    """The lines of any block that start with the prefix, joined with their continuations."""
    lines = "".join(block.text for block in blocks(page)).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(prefix)]


def without_figures(text):
    return re.sub(r"\d+\.\d+", "#", text)


class Reader:
    """Works in an empty folder, with `python`, `scull`, `./scull` and `testdata` at hand."""

    def __init__(self, folder, root, python):
        self.folder = folder
        programs = folder / ".bin"
        programs.mkdir()
        (programs / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (programs / "python").chmod(0o755)
        for link in (programs / "scull", folder / "scull", folder / "testdata"):
            link.symlink_to(root / link.name)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self._variables = {**os.environ, "PATH": path, "PYTHONPATH": str(root / "launcher")}

    def type(self, script):
        """Gives what the commands print, and fails if one of them does."""
        done = subprocess.run(
            ["timeout", "300", "sh", "-ec", script],
            cwd=self.folder,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def follow(self, page):
        """Gives the number of outputs that were checked."""
        printed, checked = None, 0
        for language, text in blocks(page):
            if name := language == "python" and re.match(r"# (\w+\.py)\n", text):
                (self.folder / name[1]).write_text(text)
            elif language == "sh":
                printed = self.type(text)
            else:
                assert language == "text", f"nothing runs this block of {page.name}:\n{text}"
                assert printed == text
                checked += 1
        return checked
