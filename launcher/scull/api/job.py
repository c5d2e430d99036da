"""A job folder, as the Python API hands it out."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from scull.api import tool
from scull.api.findings import Diagnostic, explaining, placed, report
from scull.api.paths import Files, PathName, path_of, paths_of, require_some, sources_of, spelt
from scull.api.programs import names_of
from scull.environment import has_own_paddle
from scull.errors import UsageError
from scull.manifest.job import Job as TablesJob
from scull.manifest.job import Model
from scull.manifest.runtimes import read_job
from scull.mending import mended

if TYPE_CHECKING:
    from scull.api.role import Role


class Job:
    """What `transpile` gives. `Job(folder)` opens one that was made earlier, by any means."""

    def __init__(self, folder: PathName, diagnostics: Sequence[Diagnostic] = ()) -> None:
        self.folder = path_of(folder)
        self.diagnostics = tuple(diagnostics)
        """The warnings and notices of `transpile`."""
        with explaining():
            job = read_job(self.folder)
        programs: Sequence[Model] = job.roles if isinstance(job, TablesJob) else [job]
        self.runtime: str = "tables" if isinstance(job, TablesJob) else "classic"
        self.mode: str = job.mode
        self.servers: int = job.servers
        self.trainers: int = job.trainers
        self.feeds: list[str] = [feed.name for feed in programs[0].feeds]
        """In the order of the data's slots."""
        self.programs: list[str] = [each.program for each in programs]
        self._stored = job
        self._verdicts = job.verdicts if job.written_by else None

    @property
    def verdicts(self) -> dict[str, str]:
        """For each parameter, "exact" or "approximate". An earlier Scull's job is judged anew."""
        if self._verdicts is None:
            with explaining(), mended(self._stored, tells=False) as job:
                self._verdicts = job.verdicts
        return self._verdicts

    def __repr__(self) -> str:
        return f"<Job {self.folder}: {self.mode}, servers={self.servers}, trainers={self.trainers}>"

    def role(
        self,
        load: PathName | None = None,
        wait: float = 600,
        stall_timeout: float = 600,
        *,
        warm_start: Files | None = None,
    ) -> Role:
        """Makes this process the role that Paddle's launcher has given it.

        Without the launcher it is the job's only trainer, and the rest starts on this machine.

        Args:
            load: a checkpoint, or a folder of tensor files, to start from.
            wait: the seconds to wait for the other roles.
            stall_timeout: the seconds after which a call that makes no progress fails.
            warm_start: one path or several, of which the weights that match are kept.
        """
        if self.runtime == "classic" or sys.version_info.minor < 9:
            with explaining():
                raise UsageError(
                    "role-call",
                    "a Python loop needs a job on the tables runtime, and Python 3.9 or later",
                    "call job.run(), or start scull/join.py under Paddle's launcher",
                )
        # Only now, since all else here also runs on the Python 3.7 of Paddle 1.8.5.
        from scull.api.role import Role

        return Role(self.folder, load, sources_of(warm_start), wait, stall_timeout)

    def run(
        self,
        data: Files | None = None,
        *,
        eval: Files | None = None,
        eval_every: int | str | None = None,
        keep_best: str | None = None,
        early_stop: int | None = None,
        batch_size: int = 32,
        epochs: int = 1,
        steps: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        pipe_command: str | None = None,
        sample_id: bool = False,
        load: PathName | None = None,
        warm_start: Files | None = None,
        rewind: bool = False,
        save: PathName | None = None,
        save_every: int | str | None = None,
        save_mode: str | None = None,
        resume: bool = False,
        max_restarts: int = 0,
        stop_timeout: float = 120,
        compare: bool = False,
        log_dir: PathName | None = None,
        stall_timeout: float = 600,
    ) -> dict[str, Any]:
        """Trains with every role on this machine, and gives what `scull run --json` prints.

        Without `data`, the batches are synthetic. SIGTERM to this process saves, before it has its
        usual effect.
        """
        with explaining():
            flags = tool.flags(
                data=None if data is None else require_some(paths_of(data), "data"),
                synthetic=data is None,
                eval=paths_of(eval or ()),
                eval_every=eval_every,
                keep_best=keep_best,
                early_stop=early_stop,
                batch_size=batch_size,
                epochs=epochs,
                steps=steps,
                shuffle=bool(shuffle),
                seed=seed,
                drop_last=bool(drop_last),
                pipe_command=pipe_command,
                sample_id=bool(sample_id),
                load=load and spelt(load),
                warm_start=sources_of(warm_start),
                rewind=bool(rewind),
                save=save and spelt(save),
                save_every=save_every,
                save_mode=save_mode,
                resume=bool(resume),
                max_restarts=max_restarts,
                stop_timeout=stop_timeout,
                compare=bool(compare),
                log_dir=log_dir and spelt(log_dir),
                stall_timeout=stall_timeout,
            )
            return self._launch("run", flags)

    def evaluate(
        self,
        checkpoint: PathName,
        data: Files,
        *,
        batch_size: int = 32,
        pipe_command: str | None = None,
        sample_id: bool = False,
    ) -> dict[str, Any]:
        """Scores a checkpoint on held-out files, and gives what `scull eval --json` prints."""
        with explaining():
            flags = tool.flags(
                checkpoint=spelt(checkpoint),
                data=require_some(paths_of(data), "data"),
                batch_size=batch_size,
                pipe_command=pipe_command,
                sample_id=bool(sample_id),
            )
            return self._launch("eval", flags)

    def _launch(self, command: str, flags: Sequence[str]) -> dict[str, Any]:
        own = {}
        if self.runtime == "tables" and has_own_paddle():
            own["SCULL_PYTHON"] = os.getenv("SCULL_PYTHON") or sys.executable
        outcome = tool.call([command, self.folder, *flags], own, echoes=True)
        errors = [each for each in outcome.diagnostics if each.level == "error"]
        report(placed(errors, {}), outcome.exit_code)
        return dict(outcome.result)

    def export(
        self,
        checkpoint: PathName,
        fetch: Any = None,
        prefix: PathName | None = None,
        *,
        lookups: str = "auto",
        changes_only: bool = False,
        program: str | None = None,
    ) -> dict[str, Any]:
        """Writes a model for `scull.Predictor` or stock Paddle, and gives its export.json."""
        with explaining():
            if prefix is None:
                raise UsageError("export-prefix", "export needs a prefix", 'add prefix="DIR/NAME"')
            flags = tool.flags(
                checkpoint=spelt(checkpoint),
                fetch=None if fetch is None else names_of(fetch, "fetch"),
                output=spelt(prefix),
                lookups=lookups,
                changes_only=bool(changes_only),
                program=program,
            )
            outcome = tool.call(["export", self.folder, *flags])
            report(placed(outcome.diagnostics, {}), outcome.exit_code)
        return dict(outcome.result)
