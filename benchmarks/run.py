"""Measures Scull beside Paddle's own rewriter, in one run, and prints ratios with their targets.

rewriter:  the warm library and the cold command, against Paddle and against bare protobuf
commands:  the whole command on large models
scaling:   time and memory at ten times the size
heap:      the largest stated programs, in a heap of 1 GiB
pir:       the whole command on PIR files, and its growth
training:  Scull's jobs against Fleet's own; training/compare.py runs single parts of it

Run it on an idle machine. All parts take about half an hour.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import importing
import rewriter
import sizes
from measuring import CORPUS, ROOT, build

PARTS = ("rewriter", "commands", "scaling", "heap", "pir", "training")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--corpus", type=Path, default=CORPUS)
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; the parts are {', '.join(PARTS)}")
    if set(parts) - {"scaling", "heap", "pir"} and not options.corpus.is_dir():
        parser.error(f"{options.corpus} does not exist; name the corpus with --corpus")
    build()
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            print(f"\n{part}", flush=True)
            _measure(part, options.corpus, Path(folder))


def _measure(part: str, corpus: Path, scratch: Path) -> None:
    if part == "rewriter":
        rewriter.against_paddle(corpus, scratch)
    elif part == "commands":
        rewriter.large_models(corpus, scratch)
    elif part == "scaling":
        sizes.tenfold(scratch)
    elif part == "heap":
        sizes.largest(scratch)
    elif part == "pir":
        importing.write_models(scratch)
        importing.measure(scratch)
    else:
        script = ROOT / "benchmarks" / "training" / "compare.py"
        subprocess.run([sys.executable, script, "--models", corpus / "models"], check=True)


if __name__ == "__main__":
    main()
