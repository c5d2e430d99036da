"""Trains Scull's jobs and Fleet's own side by side, and prints the ratios with their targets.

dnn, wide_deep, slot_dnn, slot_dnn-64, dnn-32:  speed, held-out loss, and the time to Fleet's loss
ffm, deepfefm:  speed at batch 8, and memory at batch 512
sync:     dnn's speed in sync mode, against Fleet's async job
traffic:  a sync trainer's, from 2 to 8 trainers
start:    from `scull run` to the first step

Both sides get the same model, files, batch size, processes and matrix kernels, and their default
settings. Run it on an idle machine.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "launcher"))

from bench import EPOCHS, Bench, Case, write_samples
from measuring import CORPUS, LAUNCHER, ROOT, SCULL, fleet_python, row, run
from timing import Run, required

MKL_SETTING = "MKL_DEBUG_CPU_TYPE"
SOONER = 3
TRIES_FOR_LOSS = 4
GIBIBYTES = 4
USUAL_BATCH = 32
LAUNCHES = 9
SYNC_ROUNDS = 7
AS_ON_A_CLUSTER = {"SCULL_SHARED_MEMORY": "0"}

Part = Callable[[Path, Path, float], None]


def note(what: str, figures: str) -> None:
    row(what, figures, "", met=True)


def describe(name: str, bench: Bench, timed: Run) -> None:
    speed, cpu = bench.samples_per_second(timed), bench.cpu_per_sample(timed) * 1e6
    losses = ", ".join(f"{epoch['loss']:.3f}" for epoch in timed.epochs)
    note(name, f"{speed:,.0f} samples/s, {cpu:,.0f} CPU µs each; loss {losses}")


def at_least(what: str, ratio: float, target: float, detail: str = "") -> None:
    row(what, f"{ratio:.2f} times{detail}", f"at least {target:g}", ratio >= target)


def at_most(what: str, ratio: float, target: float, detail: str = "") -> None:
    row(what, f"{ratio:.2f} times{detail}", f"at most {target:g}", ratio <= target)


def longer(case: Case, length: float) -> Case:
    return replace(case, steps=max(1, round(case.steps * length)))


def against_fleet(case: Case, target: float, models: Path, folder: Path, length: float) -> None:
    bench = Bench(longer(case, length), models, folder)
    print(f"{case}: {EPOCHS} epochs of {bench.case.steps} steps on each trainer", flush=True)
    fleet, scull = required(bench.fleet()), bench.scull()
    describe("Fleet", bench, fleet)
    describe("Scull", bench, scull)
    fleets = bench.samples_per_second(fleet)
    thrift = f"; {bench.cpu_per_sample(fleet) / bench.cpu_per_sample(scull):.2f} by CPU time"
    at_least("Samples per second", bench.samples_per_second(scull) / fleets, target, thrift)
    apart = bench.samples_per_second(bench.scull(environment=AS_ON_A_CLUSTER))
    note("Without shared memory", f"{apart / fleets:.2f} times")
    time_to_loss(bench, fleet, scull)
    if scull.held_out > fleet.held_out:
        note("Paddle in one process", f"held-out loss {bench.local_loss():.4f}")
        print("  From the first values that Fleet's servers use", flush=True)
        bench.start_as_fleet_does()
        note("Paddle in one process", f"held-out loss {bench.local_loss():.4f}")
        time_to_loss(bench, fleet, bench.scull())
    if case == DNN:
        for kind in ("without hot rows", "under the servers' Adam"):
            other = bench.scull(kind)
            describe(f"Scull, {kind}", bench, other)
            ratio = bench.samples_per_second(other) / fleets
            note("", f"{ratio:.2f} times Fleet's speed; held-out loss {other.held_out:.4f}")
    kinds = {"floor": "The matrix products alone", "paddle": "Paddle in one process"}
    kinds.update({"torch": "PyTorch in one process"} if case == DNN else {})
    for kind, name in {} if case.wide_keys else kinds.items():
        cpu = bench.alone(kind)
        note(name, f"{cpu * 1e6:,.0f} CPU µs a sample, without reading" if cpu else "no micromamba")


def in_sync(models: Path, folder: Path, length: float) -> None:
    """The two are closer than one run is to the next, so they take turns."""
    bench = Bench(longer(DNN, length), models, folder)
    print(f"{DNN}, in sync mode: the median of {SYNC_ROUNDS} rounds", flush=True)
    ratios = []
    for _ in range(SYNC_ROUNDS):
        fleet, sync = required(bench.fleet()), bench.scull("sync")
        describe("Fleet, async", bench, fleet)
        describe("Scull, sync", bench, sync)
        ratios.append(bench.samples_per_second(sync) / bench.samples_per_second(fleet))
    spread = f"; from {min(ratios):.2f} to {max(ratios):.2f}"
    at_least("Samples per second", statistics.median(ratios), 1, spread)


def time_to_loss(bench: Bench, fleet: Run, whole: Run) -> None:
    """Each try is a new run, which stops after fewer or more steps than the last."""
    losses = f"{whole.held_out:.4f}, and Fleet's {fleet.held_out:.4f}"
    row("Held-out loss", losses, "no worse", whole.held_out <= fleet.held_out)
    reached, too_few, enough = whole, 0.0, float(EPOCHS)
    if whole.held_out > fleet.held_out:
        row("Time to Fleet's loss", "not reached", f"at least {SOONER}", met=False)
        return
    for _ in range(TRIES_FOR_LOSS):
        epochs = (too_few + enough) / 2
        shorter = bench.scull(epochs=epochs)
        if shorter.held_out <= fleet.held_out:
            reached, enough = shorter, epochs
        else:
            too_few = epochs
    ratio = fleet.training_seconds() / reached.training_seconds()
    at_least("Time to Fleet's loss", ratio, SOONER, f" as soon, within {enough:g} epochs")


def with_pairs(case: Case, models: Path, folder: Path, length: float) -> None:
    print(case, flush=True)
    bench = Bench(longer(case, length), models, folder)
    scull = bench.scull(epochs=2)
    describe("Scull", bench, scull)
    # The others take a hundred times as long for a step.
    brief = Bench(replace(case, steps=3), models, folder)
    fleet = brief.fleet(2) if case.model == "ffm" else "Fleet cannot rewrite it"
    if isinstance(fleet, str):
        theirs = 1 / (brief.alone("paddle") or 0)
        note("Paddle in one process", f"{theirs:,.0f} samples/s, without reading")
    else:
        theirs = brief.samples_per_second(fleet)
        describe("Fleet", brief, fleet)
    at_least("Samples per second", bench.samples_per_second(scull) / theirs, 10)
    large = Bench(replace(case, batch_size=512, steps=2), models, folder).scull(epochs=1)
    held = large.marks[-1].memory / 2**30
    row(
        "A trainer's memory at batch 512",
        f"{held:.2f} GiB",
        f"at most {GIBIBYTES}",
        held <= GIBIBYTES,
    )


def traffic(models: Path, folder: Path, length: float) -> None:
    print("Sync dnn, batch 512, through the servers as on a cluster", flush=True)
    found = []
    for trainers in (2, 8):
        (own := folder / str(trainers)).mkdir()
        bench = Bench(longer(replace(DNN, steps=6), length), models, own, trainers)
        timed = bench.scull("sync", 2, AS_ON_A_CLUSTER)
        found.append(timed.after_first("traffic") / bench.case.steps / trainers / 1e6)
    at_most(
        "A trainer's traffic, 8 against 2",
        found[1] / found[0],
        1.5,
        "; {:.1f} and {:.1f} MB a step".format(*found[::-1]),
    )


def seconds_to_first_step(job: Path, *, python_is_named: bool = True) -> float:
    """An epoch has one step, and the run reports the end of each at once."""
    began, seconds = time.monotonic(), None
    command = [str(SCULL), "run", str(job), "--data", f"{job}.txt", "--epochs", "2"]
    env = {key: it for key, it in os.environ.items() if python_is_named or key != "SCULL_PYTHON"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env
    ) as process:
        assert process.stderr
        for line in process.stderr:
            if seconds is None and line.startswith(b"epoch "):
                seconds = time.monotonic() - began
    if process.returncode or seconds is None:
        sys.exit(f"{' '.join(command)} failed")
    return seconds


def start(models: Path, folder: Path, _length: float) -> None:
    print(f"From scull run to the first step, median of {LAUNCHES}", flush=True)
    for model in (models / "dnn", ROOT / "testdata" / "ctr"):
        run(SCULL, "transpile", model, "-o", folder / model.name, "--servers", 2, "--trainers", 2)
        write_samples(folder / model.name, {folder / f"{model.name}.txt": 2 * USUAL_BATCH})
    # Paddle's modules were compiled when it was installed. An installed Scull's are, too.
    run(fleet_python(), "-m", "compileall", LAUNCHER / "scull")
    bare = (fleet_python(), "-c", "import os, paddle; os._exit(0)")
    rounds = [
        (
            *(seconds_to_first_step(folder / name) for name in ("dnn", "ctr")),
            seconds_to_first_step(folder / "ctr", python_is_named=False),
            run(*bare).seconds,
        )
        for _ in range(LAUNCHES)
    ]
    dnn, ctr, unnamed, importing = map(statistics.median, zip(*rounds))
    at_most("dnn against testdata/ctr", dnn / ctr, 1.2, f"; {dnn:.2f} and {ctr:.2f} s")
    at_most(
        "testdata/ctr against import paddle",
        ctr / importing,
        1.5,
        f"; that takes {importing:.2f} s",
    )
    at_most("the same, without SCULL_PYTHON", unnamed / importing, 1.5, f"; {unnamed:.2f} s")


DNN = Case("dnn", 512, 80)
PARTS: dict[str, Part] = {
    "dnn": partial(against_fleet, DNN, 1.5),
    "wide_deep": partial(against_fleet, Case("wide_deep", 512, 80), 1.5),
    "slot_dnn": partial(against_fleet, Case("slot_dnn", 512, 60), 2),
    "slot_dnn-64": partial(against_fleet, Case("slot_dnn", 512, 60, wide_keys=True), 2),
    "dnn-32": partial(against_fleet, Case("dnn", 32, 640), 2),
    "ffm": partial(with_pairs, Case("ffm", 8, 60)),
    "deepfefm": partial(with_pairs, Case("deepfefm", 8, 60)),
    "sync": in_sync,
    "traffic": traffic,
    "start": start,
}


def share_matrix_kernels() -> None:
    """Scull's launcher chooses MKL's code by the processor. All others must get the same choice."""
    choose = (
        "import os; from scull.training.kernels import choose_matrix_kernels;"
        f" choose_matrix_kernels(); print(os.environ.get('{MKL_SETTING}', ''))"
    )
    if chosen := run(fleet_python(), "-c", choose).output.strip():
        os.environ[MKL_SETTING] = chosen
    print(f"{MKL_SETTING} is {chosen or 'unset'} for all", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--models", type=Path, default=CORPUS / "models")
    parser.add_argument("--length", type=float, default=1, help="a factor for each epoch's steps")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; the parts are {', '.join(PARTS)}")
    if not options.length > 0:
        parser.error("--length must be above 0")
    if not options.models.is_dir():
        parser.error(f"{options.models} is missing: name the corpus's models with --models")
    # Both sides run in the same environment, and under the launcher's supervisor.
    os.environ.update(SCULL_PYTHON=str(fleet_python()), PYTHONPATH=str(LAUNCHER))
    share_matrix_kernels()
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="scull-training-") as folder:
            PARTS[part](options.models, Path(folder), options.length)


if __name__ == "__main__":
    main()
