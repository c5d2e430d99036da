"""A job folder, as the Python API hands it out."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scull.api import programs, tool
from scull.api.findings import Diagnostic, explaining, placed, report
from scull.api.paths import Files, PathName, paths_of
from scull.job import read_job_fields, reading_fields

if TYPE_CHECKING:
    from scull.api.role import Role


class Job:
    """What `transpile` gives. `Job(folder)` opens one that was made earlier, by any means."""

    def __init__(self, folder: PathName, diagnostics: Sequence[Diagnostic] = ()) -> None:
        self.folder = Path(folder).absolute()
        self.diagnostics = tuple(diagnostics)
        """The warnings and notices of `transpile`."""
        with explaining(), reading_fields(self.folder):
            fields = read_job_fields(self.folder)
            self.runtime: str = fields.get("runtime", "tables")
            self.mode: str = fields["mode"]
            self.servers: int = fields["servers"]
            self.trainers: int = fields["trainers"]
            first = fields if self.runtime == "classic" else fields["roles"][0]
            self.feeds: list[str] = [feed["name"] for feed in first["feeds"]]
            """In the order of the data's slots."""
            self.verdicts: dict[str, str] = {
                v["parameter"]: v["verdict"] for v in fields["verdicts"]
            }
            """For each parameter, "exact" or "approximate"."""

    def __repr__(self) -> str:
        return f"<Job {self.folder}: {self.mode}, servers={self.servers}, trainers={self.trainers}>"

    def role(self, load: PathName | None = None, wait: float = 600) -> Role:
        """Makes this process the role that Paddle's launcher has given it.

        Without the launcher it is the job's only trainer, and the rest starts on this machine.

        Args:
            load: a checkpoint, or a folder of tensor files, to start from.
            wait: the seconds to wait for the other roles.
        """
        # Only now, since all else here also runs on the Python 3.7 of Paddle 1.8.5.
        from scull.api.role import Role

        return Role(self.folder, load, wait)

    def run(
        self,
        data: Files | None = None,
        *,
        eval: Files | None = None,
        batch_size: int = 32,
        epochs: int = 1,
        steps: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        pipe_command: str | None = None,
        load: PathName | None = None,
        save: PathName | None = None,
        save_every: int | str | None = None,
        compare: bool = False,
    ) -> dict[str, Any]:
        """Trains with every role on this machine, and gives what `scull run --json` prints.

        Without `data`, the batches are synthetic.
        """
        values = {
            "batch-size": batch_size,
            "epochs": epochs,
            "steps": steps,
            "seed": seed,
            "pipe-command": pipe_command,
            "load": load,
            "save": save,
            "save-every": save_every,
        }
        switches = {"synthetic": data is None, "shuffle": shuffle, "compare": compare}
        flags = [f"--{flag}={value}" for flag, value in values.items() if value is not None]
        flags += [f"--{flag}" for flag, is_on in switches.items() if is_on]
        for flag, files in (("data", data), ("eval", eval)):
            flags += [f"--{flag}={path}" for path in paths_of(files or ())]
        is_fit = self.runtime == "tables" and sys.version_info.minor >= 9
        has_paddle = is_fit and importlib.util.find_spec("paddle") is not None
        own = {"SCULL_PYTHON": os.getenv("SCULL_PYTHON") or sys.executable} if has_paddle else {}
        with explaining():
            outcome = tool.call(["run", self.folder, *flags], own, echoes=True)
            errors = [each for each in outcome.diagnostics if each.level == "error"]
            report(placed(errors, {}), outcome.exit_code)
        return dict(outcome.result)

    def export(
        self, checkpoint: PathName, fetch: Any, prefix: PathName, *, lookups: str = "local"
    ) -> dict[str, Any]:
        """Writes a model for `paddle.static.load_inference_model`, and gives its export.json."""
        with explaining():
            flags = [f"--fetch={name}" for name in programs.names_of(fetch, "fetch")]
            flags += [f"--checkpoint={checkpoint}", f"--output={prefix}", f"--lookups={lookups}"]
            outcome = tool.call(["export", self.folder, *flags])
            report(placed(outcome.diagnostics, {}), outcome.exit_code)
        return dict(outcome.result)
