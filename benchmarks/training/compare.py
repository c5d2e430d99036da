"""Compares the training speed of Scull's async job with that of Fleet's own.

Both get the same model, files, batch size, threads, processes and matrix kernels, and take turns.
The clock and the CPU time of all of a job's processes are read from outside, at the end of each
epoch. The first epoch is left out, and with it all start-up.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "launcher"))

from measuring import CORPUS, LAUNCHER, SCULL, fleet_python, run

from scull.data.feeds import Feed
from scull.manifest.job import Job

SECONDS_PER_JOB = 600
IDS_PER_SLOT = 10_000
MKL_SETTING = "MKL_DEBUG_CPU_TYPE"
TABLES = {"dnn": "SparseFeatFactors", "slot_dnn": "embedding"}


class Case(NamedTuple):
    model: str
    batch_size: int
    steps: int
    """Of one epoch, over all trainers."""


CASES = (
    Case("dnn", 32, 480),
    Case("dnn", 512, 80),
    Case("slot_dnn", 32, 96),
    Case("slot_dnn", 512, 12),
)


class Run(NamedTuple):
    """One job, after its first epoch."""

    samples_per_second: float
    cpu_per_sample: float
    steps_per_second: float
    """Of one trainer."""
    first_loss: float
    last_loss: float


def write_data(case: Case, feeds: Sequence[Feed], files: Sequence[Path]) -> None:
    """Ids with a long tail, as in click logs, and a label that follows from the first slot."""
    rng = random.Random(0)

    def slot(index: int, feed: Feed, clicked: bool) -> str:
        if feed.dtype == "float32":
            values = [f"{rng.random():.4f}" for _ in range(feed.shape[1])]
        elif feed.rows:
            count = rng.randint(1, 3) if feed.lod_level else 1
            ranks = [int(IDS_PER_SLOT ** rng.random()) for _ in range(count)]
            if index < 8:
                ranks = [2 * rank + clicked for rank in ranks]
            values = [str(1 + (index * 30_011 + rank) % (feed.rows - 1)) for rank in ranks]
        else:
            values = ["1" if feed.name == "show" or clicked else "0"]
        return f"{len(values)} {' '.join(values)}"

    for file in files:
        with file.open("w") as sink:
            for _ in range(case.steps // len(files) * case.batch_size):
                clicked = rng.random() < 0.25
                print(*(slot(*each, clicked) for each in enumerate(feeds)), file=sink)


def cpu_seconds(root: int) -> float:
    """Of a process and all its descendants, living or reaped."""
    children = defaultdict(list)
    ticks = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        children[int(fields[1])].append(int(stat.parent.name))
        ticks[int(stat.parent.name)] = sum(map(int, fields[11:15]))
    family = [root]
    for process in family:
        family += children[process]
    return sum(ticks[process] for process in family) / os.sysconf("SC_CLK_TCK")


def measure(command: Sequence[object], steps: int, options: argparse.Namespace, size: int) -> Run:
    """The job must outlive its last timed epoch for a moment, so that its CPU time can be read."""
    marks = []
    said = []
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        assert job.stdout is not None and job.stderr is not None
        limit = threading.Timer(SECONDS_PER_JOB, job.terminate)
        limit.daemon = True
        limit.start()
        for line in job.stderr:
            said.append(line)
            if line.startswith("epoch "):
                marks.append((time.monotonic(), cpu_seconds(job.pid)))
        output = job.stdout.read()
        limit.cancel()
    if job.returncode != 0:
        sys.exit(f"{command[0]} {command[1]} failed:\n{''.join(said[-30:])}")
    epochs = json.loads(output)["epochs"][: options.epochs + 1]
    counted = [sum(epoch["trainer_steps"]) for epoch in epochs]
    # Threads that race can lose a count.
    if not all(steps * (1 if options.threads == 1 else 0.98) <= n <= steps for n in counted):
        sys.exit(f"{command[1]} took {counted} steps, where each epoch has {steps}")
    first, last = epochs[0]["loss"], epochs[-1]["loss"]
    if first is None or last is None or not math.isfinite(last):
        sys.exit(f"{command[1]} diverged")
    seconds, cpu = (end - start for start, end in zip(marks[0], marks[options.epochs]))
    for epoch in epochs[1:]:
        seconds -= epoch.get("setup_seconds", 0)
        cpu -= epoch.get("setup_cpu", 0)
    timed = steps * options.epochs
    rate = timed / seconds
    return Run(rate * size, cpu / timed / size, rate / options.trainers, first, last)


def share_matrix_kernels() -> None:
    """Scull's trainers choose MKL's code by the processor. Fleet's must get the same choice."""
    choose = (
        "import os; from scull.training.kernels import choose_matrix_kernels;"
        f" choose_matrix_kernels(); print(os.environ.get('{MKL_SETTING}', ''))"
    )
    if chosen := run(fleet_python(), "-c", choose).output.strip():
        os.environ[MKL_SETTING] = chosen
    print(f"{MKL_SETTING} is {chosen or 'unset'} for both jobs", file=sys.stderr)


def median(runs: Sequence[Run]) -> Run:
    return Run(*map(statistics.median, zip(*runs)))


def compare(case: Case, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    model = options.models / case.model
    team = ["--servers", str(options.servers), "--trainers", str(options.trainers)]
    tables = {} if options.own_optimizer else {TABLES[case.model]: {"rule": "adam"}}
    for mode in ("async", "sync") if options.sync else ("async",):
        config = folder / "job.yaml"
        threads = options.threads if mode == "async" else 1
        config.write_text(json.dumps({"mode": mode, "threads": threads, "tables": tables}))
        run(SCULL, "transpile", model, "-o", folder / mode, "--config", config, *team)
    files = [folder / f"part-{index}" for index in range(options.trainers * options.threads)]
    write_data(case, Job.read(folder / "async").roles[0].feeds, files)

    steps = case.steps // len(files) * len(files)
    epochs = options.epochs + 1
    work = ["--batch-size", case.batch_size, "--data", *files]
    # One step of a further epoch keeps the job alive.
    limits = ["--epochs", epochs + 1, "--steps", steps // options.trainers * epochs + 1, "--json"]
    script = Path(__file__).with_name("fleet_job.py")
    fleet = [fleet_python(), script, model, "--log-dir", folder, *team]
    commands = {
        "fleet": [*fleet, "--threads", options.threads, "--epochs", epochs, *work],
        "scull": [SCULL, "run", folder / "async", *limits, *work],
    }
    runs = defaultdict(list)
    for turn in range(options.rounds):
        for name in sorted(commands, reverse=turn % 2 == 1):
            runs[name].append(measure(commands[name], steps, options, case.batch_size))
    if options.sync:
        command = [SCULL, "run", folder / "sync", *limits, *work]
        runs["sync"].append(measure(command, steps, options, case.batch_size))
    pairs = list(zip(runs["scull"], runs["fleet"]))
    return {
        **case._asdict(),
        **{name: median(each)._asdict() for name, each in runs.items()},
        "speed_ratios": [ours.samples_per_second / its.samples_per_second for ours, its in pairs],
        "cpu_ratios": [its.cpu_per_sample / ours.cpu_per_sample for ours, its in pairs],
    }


def show(result: dict[str, Any]) -> None:
    print(f"{result['model']}, batches of {result['batch_size']}")
    for name, title in (("fleet", "Fleet async"), ("scull", "Scull async"), ("sync", "Scull sync")):
        if name in result:
            job = Run(**result[name])
            print(
                f"  {title:12}{job.samples_per_second:8,.0f} samples/s"
                f"{job.cpu_per_sample * 1e6:8,.0f} CPU µs/sample"
                f"{job.steps_per_second:8.1f} steps/s per trainer"
                f"   loss {job.first_loss:.4f} to {job.last_loss:.4f}"
                + ("" if job.last_loss < job.first_loss else ", which is no progress")
            )
    for key, title in (("speed_ratios", "samples/s"), ("cpu_ratios", "samples per CPU second")):
        ratios = result[key]
        print(
            f"  Scull / Fleet, {title}: {statistics.median(ratios):.2f}"
            f" ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=CORPUS / "models")
    parser.add_argument("--model", choices=sorted({case.model for case in CASES}))
    parser.add_argument("--batch-size", type=int, choices=sorted({c.batch_size for c in CASES}))
    for flag, default in (("--servers", 2), ("--trainers", 2), ("--threads", 1), ("--rounds", 3)):
        parser.add_argument(flag, type=int, default=default, help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=1, help="how many are timed; default: 1")
    parser.add_argument("--no-sync", dest="sync", action="store_false", help="skip sync mode")
    parser.add_argument(
        "--own-optimizer", action="store_true", help="train Scull's rows without the servers' Adam"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(options.servers, options.trainers, options.threads, options.rounds, options.epochs) < 1:
        parser.error("counts start at 1")
    if not options.models.is_dir():
        parser.error(f"{options.models} is missing: name the corpus's models with --models")
    # Both jobs run in the same environment, and under the launcher's supervisor.
    os.environ.update(SCULL_PYTHON=str(fleet_python()), PYTHONPATH=str(LAUNCHER))
    share_matrix_kernels()

    results = []
    for case in CASES:
        if options.model in (None, case.model) and options.batch_size in (None, case.batch_size):
            with tempfile.TemporaryDirectory(prefix="scull-training-") as folder:
                results.append(compare(case, Path(folder), options))
            if not options.json:
                show(results[-1])
    if options.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
