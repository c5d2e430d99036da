"""The files of an installation. The archive is this tree, and the wheel carries it.

The start script, and scull.installation, know where things are in it.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPLETION = "share/bash-completion/completions/scull"
_JAR = "cli/target/scull.jar"
_COPIES = {
    "scull": "bin/scull",
    _JAR: "lib/scull.jar",
    "launcher/launch.py": "lib/launch.py",
    "launcher/scull": "lib/scull",
    "testdata/ctr": "share/scull/ctr",
    "LICENSE": "LICENSE",
    "NOTICE": "NOTICE",
    "release/EPL-2.0.md": "EPL-2.0.md",
}


def build() -> str:
    """Builds the jar if it is stale, and gives its version."""
    return _output("/bin/sh", ROOT / "scull", "--version").split()[-1]


def assemble(folder: Path) -> None:
    build()
    for source, target in _COPIES.items():
        copy(ROOT / source, folder / target)
    java = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
    (folder / COMPLETION).parent.mkdir(parents=True)
    (folder / COMPLETION).write_text(_output(java, "-cp", ROOT / _JAR, "scull.cli.Completion"))
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.is_dir() or path.parent == folder / "bin" else 0o644)


def copy(source: Path, target: Path) -> None:
    """Times are kept: the jar's tells the start script when its class archive is out of date."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    else:
        shutil.copy2(source, target)


def _output(*command: str | Path) -> str:
    """A command that fails has said why, on standard error."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout
