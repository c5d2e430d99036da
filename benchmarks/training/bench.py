"""One model with its generated data, and the ways to train it."""

from __future__ import annotations

import json
import math
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from measuring import LAUNCHER, SCULL, fleet_python, run
from timing import Run, required, watch

from scull.environment import cache_folder

EPOCHS = 3
SETTINGS = {
    "async": "mode: async",
    "sync": "mode: sync",
    "without hot rows": "passes: {keep-hot-rows: false}",
    "under the servers' Adam": "tables: {SparseFeatFactors: {rule: adam}}",
}
SERVERS = TRAINERS = 2
_HERE = Path(__file__).parent
_HELD_OUT_BATCHES = 4


@dataclass(frozen=True)
class Case:
    model: str
    batch_size: int
    steps: int
    """Of one trainer, in one epoch."""
    wide_keys: bool = False

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch_size}" + ", 64-bit keys" * self.wide_keys


def write_samples(job: Path, counts: Mapping[Path, int], wide_keys: bool = False) -> None:
    files = [f"{file}={count}" for file, count in counts.items()]
    script = ["env", f"PYTHONPATH={LAUNCHER}", fleet_python(), _HERE / "samples.py"]
    run(*script, job, *files, *["--wide-keys"] * wide_keys)


def _at_usual_rate(model: Path, copy: Path) -> Path:
    """slot_dnn's own rate is 5e-6, at which its loss would take hours to fall."""
    if model.name != "slot_dnn":
        return model
    copy.mkdir()
    for name in ("main.pb", "model.json"):
        shutil.copyfile(model / name, copy / name)
    startup, text = copy / "startup.pb", copy / "startup.scull"
    run(SCULL, "convert", model / startup.name, "-o", text)
    usual = text.read_text().replace('"5e-06", value: 5.0E-6', '"0.001", value: 0.001')
    text.write_text(usual)
    run(SCULL, "convert", text, "-o", startup)
    text.unlink()
    return copy


class Bench:
    def __init__(self, case: Case, models: Path, folder: Path, trainers: int = TRAINERS) -> None:
        self.case = case
        self.trainers = trainers
        self._model = _at_usual_rate(models / case.model, folder / "model")
        self._folder = folder
        self._files = [folder / f"part-{rank}" for rank in range(trainers)]
        self._held_out = folder / "held-out"
        self._start: list[object] = []
        held_out = case.batch_size * max(_HELD_OUT_BATCHES, case.steps // 8)
        sizes = dict.fromkeys(self._files, case.steps * case.batch_size)
        write_samples(self.job("async"), {**sizes, self._held_out: held_out}, case.wide_keys)

    def job(self, kind: str) -> Path:
        """One of the kinds in SETTINGS."""
        if not (job := self._folder / kind).exists():
            team = ["--servers", SERVERS, "--trainers", self.trainers]
            config = self._folder / "job.yaml"
            config.write_text(SETTINGS[kind])
            run(SCULL, "transpile", self._model, "-o", job, "--config", config, *team)
        return job

    def samples_per_second(self, timed: Run) -> float:
        return self._timed_samples(timed) / timed.after_first("seconds")

    def cpu_per_sample(self, timed: Run) -> float:
        return timed.after_first("cpu") / self._timed_samples(timed)

    def _timed_samples(self, timed: Run) -> int:
        return (len(timed.epochs) - 1) * self.case.steps * self.trainers * self.case.batch_size

    def _work(self, epochs: int) -> list[object]:
        data = ["--eval", self._held_out, "--data", *self._files]
        return ["--epochs", epochs, "--batch-size", self.case.batch_size, *data]

    def fleet(self, epochs: int = EPOCHS) -> Run | str:
        team = ["--servers", SERVERS, "--trainers", self.trainers, "--threads", 1]
        command = [fleet_python(), _HERE / "fleet_job.py", self._model, "--log-dir", self._folder]
        return watch(
            [*command, *team, *self._work(epochs)], epochs * self.case.steps * self.trainers
        )

    def scull(
        self,
        kind: str = "async",
        epochs: float = EPOCHS,
        environment: Mapping[str, str] | None = None,
    ) -> Run:
        steps = math.ceil(epochs * self.case.steps)
        command = [SCULL, "run", self.job(kind), "--json", "--steps", steps, *self._start]
        return required(
            watch([*command, *self._work(math.ceil(epochs))], steps * self.trainers, environment)
        )

    def alone(self, kind: str) -> float | None:
        """CPU seconds for a sample, as alone.py measures them. None if PyTorch cannot be had."""
        python = _torch_python() if kind == "torch" else fleet_python()
        if not python:
            return None
        arguments = (kind, self.job("async"), *self._work(1))
        return float(json.loads(run(python, _HERE / "alone.py", *arguments).output))

    def start_as_fleet_does(self) -> None:
        """For all later runs. Fleet's servers start column 0 at zero, whatever the model says."""
        self._start = ["--warm-start", self._folder / "start.npz"]
        arguments = ("start", self.job("async"), *self._start, *self._work(1))
        run(fleet_python(), _HERE / "alone.py", *arguments)

    def local_loss(self) -> float:
        """The held-out loss of the unrewritten model."""
        arguments = ("loss", self.job("async"), *self._start, *self._work(EPOCHS))
        return float(json.loads(run(fleet_python(), _HERE / "alone.py", *arguments).output))


def _torch_python() -> Path | None:
    python = cache_folder() / "pytorch" / "bin" / "python"
    if not python.exists() and shutil.which("micromamba"):
        packages = ["python=3.11", "pytorch-cpu", "numpy"]
        create = ["micromamba", "create", "-y", "-q", "-p", str(python.parents[1])]
        subprocess.run([*create, "-c", "conda-forge", *packages], check=False)
    return python if python.exists() else None
