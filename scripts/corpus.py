"""Tries every program of a corpus on real Paddle, and prints a table.

models: transpiles in every mode, and runs the async job on synthetic data. Where that fails, it
        tries the unrewritten program on the same data.
tables: counts the sparse tables that are remote and exact in sync mode with 1 trainer, and compares
        some of the models with local training.
cases:  trains 10 sync steps with 1 and 2 trainers, and compares with local training.

It exits with 1 if a job fails where the input does not, or if an exact verdict is untrue.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MODES = ("sync", "half-async", "geo", "async")
TOLERANCE = 1e-5
# One reversal is only one draw of what rounding can do.
ROUNDING_MARGIN = 3
SECONDS_PER_COMMAND = 900
SCHEDULES = {
    "ExponentialDecay": {"type": "exponential", "gamma": 0.9},
    "PiecewiseDecay": {"type": "piecewise", "boundaries": [3, 6], "values": [0.1, 0.05, 0.01]},
}
LARGEST_COMPARED_TABLE = 1 << 28
COMPARED_MODELS = ("deepfm", "dnn", "dnn_lod", "esmm", "fm", "ncf_fl", "wide_deep", "word2vec")
ALL_EXACT = "all"
_STEPS, _BATCH_SIZE = 10, 8
_COMPARING = ("--synthetic", "--steps", _STEPS, "--batch-size", _BATCH_SIZE, "--compare", "--json")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=("models", "tables", "cases"))
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared" / "corpus")
    options = parser.parse_args()
    parent = options.corpus / ("cases" if options.kind == "cases" else "models")
    if not parent.is_dir():
        parser.error(f"{parent} does not exist; name the corpus with --corpus")
    names = options.names or sorted(path.name for path in parent.iterdir() if path.is_dir())
    header, attempt = {
        "models": ((*MODES, "async job runs"), _try_model),
        "tables": (("remote and exact", "difference"), _try_tables),
        "cases": (("verdict", "1 trainer", "2 trainers"), _try_case),
    }[options.kind]
    _row("", header)
    faulty, exact = [], 0
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            cells = list(attempt(parent / name, Path(scratch)))
        _row(name, cells)
        faulty += [name] * any(cell.startswith("FAULT") for cell in cells)
        exact += cells[0].startswith(ALL_EXACT)
    if options.kind == "tables":
        print(f"{exact} models have all their sparse tables remote and exact")
    print(f"{len(names) - len(faulty)} of {len(names)} without a fault")
    return 1 if faulty else 0


def _try_model(model: Path, scratch: Path) -> Iterator[str]:
    for mode in MODES:
        done = _transpile(model, scratch, mode, trainers=2, bounded=mode == "geo")
        yield f"FAULT {_cause(done)}" if done.returncode else "ok"
    steps = ("--steps", 3, "--batch-size", 4)
    done = _run(ROOT / "scull", "run", scratch / "job", "--synthetic", *steps)
    if done.returncode == 0:
        yield "yes"
        return
    python = _run(sys.executable, "-m", "scull.environment").stdout.strip()
    local = _run(python, ROOT / "testdata" / "train_locally.py", scratch / "job", *steps)
    yield (
        f"no, nor does the input: {_cause(local)}" if local.returncode else f"FAULT {_cause(done)}"
    )


def _try_tables(model: Path, scratch: Path) -> Iterator[str]:
    sparse = [table["name"] for table in _description(model)["tables"] if table["is_sparse"]]
    if not sparse:
        yield "no sparse table"
        return
    done = _transpile(model, scratch, "sync", trainers=1, bounded=False)
    if done.returncode:
        yield f"FAULT {_cause(done)}"
        return
    verdicts = json.loads(done.stdout)["verdicts"]
    others = [
        f"{each['parameter']} is {each['verdict']} in {each['home']}"
        for each in verdicts
        if each["parameter"] in sparse
        and (each["lives_in"]["kind"], each["verdict"]) != ("sparse_table", "exact")
    ]
    yield "; ".join(others) or f"{ALL_EXACT} {len(sparse)}"
    if model.name in COMPARED_MODELS:
        done = _run(ROOT / "scull", "run", scratch / "job", *_COMPARING)
        yield f"FAULT {_cause(done)}" if done.returncode else _against_rounding(done, scratch)


def _against_rounding(done: subprocess.CompletedProcess[str], scratch: Path) -> str:
    """Adam turns the rounding of a gradient that is near zero into a visible step."""
    if (largest := _largest_difference(done)) <= TOLERANCE:
        return f"{largest:.1e}"
    python = _run(sys.executable, "-m", "scull.environment").stdout.strip()
    script = ROOT / "testdata" / "reversed_batches.py"
    job, start = scratch / "job", scratch / "start"
    _run(ROOT / "scull", "run", job, "--synthetic", "--steps", 0, "--save", start)
    local = _run(python, script, job, start, _STEPS, _BATCH_SIZE)
    if local.returncode:
        return f"FAULT {largest:.1e}, and {_cause(local)}"
    rounding = float(local.stdout.splitlines()[-1])
    verdict = "FAULT " if largest > ROUNDING_MARGIN * rounding else ""
    return f"{verdict}{largest:.1e}; reversing each batch changes {rounding:.1e}"


def _largest_difference(done: subprocess.CompletedProcess[str]) -> float:
    differences = (row["difference"] for row in json.loads(done.stdout)["compare"])
    return max(float("inf" if each is None else each) for each in differences)


def _try_case(case: Path, scratch: Path) -> Iterator[str]:
    tables = _description(case)["tables"]
    if any(table["rows"] * table["width"] > LARGEST_COMPARED_TABLE for table in tables):
        done = _transpile(case, scratch, "sync", 2, bounded=True)
        if done.returncode == 0:
            done = _run(ROOT / "scull", "run", scratch / "job", "--synthetic", "--steps", 10)
        yield f"FAULT {_cause(done)}" if done.returncode else "trains, but is too large to compare"
        return
    verdicts, cells = [], []
    for trainers in (1, 2):
        done = _transpile(case, scratch, "sync", trainers, bounded=True)
        if done.returncode == 0:
            done = _run(ROOT / "scull", "run", scratch / "job", *_COMPARING)
        if done.returncode:
            cells.append(f"FAULT {_cause(done)}")
            continue
        rows = json.loads(done.stdout)["compare"]
        is_exact = all(row["verdict"] == "exact" for row in rows)
        largest = _largest_difference(done)
        verdicts.append("exact" if is_exact else "approximate")
        cells.append(f"{'FAULT ' if is_exact and largest > TOLERANCE else ''}{largest:.1e}")
    yield "/".join(dict.fromkeys(verdicts))
    yield from cells


def _description(model: Path) -> Any:
    return json.loads((model / "model.json").read_text())


def _transpile(
    model: Path, scratch: Path, mode: str, trainers: int, bounded: bool
) -> subprocess.CompletedProcess[str]:
    description = _description(model)
    settings: dict[str, Any] = {"mode": mode, "trainers": trainers}
    if bounded:
        settings["tables"] = {table["name"]: {"bounded": True} for table in description["tables"]}
    if description.get("lr_scheduler") in SCHEDULES:
        settings["schedule"] = SCHEDULES[description["lr_scheduler"]]
    config = scratch / "job.yaml"
    config.write_text(json.dumps(settings))
    flags = ("-o", scratch / "job", "--config", config, "--json")
    return _run(ROOT / "scull", "transpile", model, *flags)


def _run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=SECONDS_PER_COMMAND,
        env={**os.environ, "PYTHONPATH": str(ROOT / "launcher")},
    )


def _cause(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line.strip(" |") for line in done.stderr.splitlines() if "rror" in line]
    return " ".join(lines[-2:])[:240] or f"exit code {done.returncode}"


def _row(name: str, cells: Iterable[str]) -> None:
    print(f"{name:28}" + "".join(f"{cell:17} " for cell in cells).rstrip(), flush=True)


if __name__ == "__main__":
    sys.exit(main())
