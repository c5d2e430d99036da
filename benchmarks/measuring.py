"""What the benchmarks share: the tools that they run, and the time and memory that those take."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SCULL = ROOT / "scull"
JAR = ROOT / "benchmarks" / "target" / "benchmarks.jar"
CORPUS = ROOT.parent / "shared" / "corpus"
LAUNCHER = ROOT / "launcher"
# Fleet fails with newer protobuf.
_FLEET = ("paddlepaddle==2.6.2", "protobuf==4.25.8", "setuptools<80")


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def build() -> None:
    maven = ["./mvnw", "-q", "-B", "-Pbenchmarks", "-DskipTests", "-pl", "benchmarks", "-am"]
    subprocess.run([*maven, "package"], cwd=ROOT, stdout=sys.stderr, check=True)
    run(SCULL, "--version")


@functools.cache
def fleet_python() -> Path:
    """A Python in which Paddle's own rewriter works."""
    sys.path.insert(0, str(LAUNCHER))
    from scull.environment import cached_python
    from scull.errors import ScullError

    try:
        return cached_python("fleet-2.6.2", _FLEET, "paddle", range(9, 13))
    except ScullError as error:
        sys.exit(error.render())


def run(*command: object, java_options: str = "") -> Run:
    """Elapsed time and peak resident memory. A command that fails ends the benchmark."""
    words = [str(word) for word in command]
    env = {**os.environ, "SCULL_JAVA_OPTS": java_options}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=out, stderr=errors, env=env)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{out.read()[-2000:]}{errors.read()[-2000:]}")
        return Run(seconds, usage.ru_maxrss / 1024, out.read())


def median(runs: list[Run]) -> Run:
    return sorted(runs)[len(runs) // 2]


def row(what: str, figures: str, target: str, met: bool) -> None:
    print(f"  {what:38}{figures:48}{target}{'' if met else '  MISSED'}", flush=True)
