"""From live programs to a model folder, and on to a job."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from scull.api import programs, scope, tool
from scull.api.findings import Diagnostic, Place, explaining, placed, report
from scull.api.job import Job
from scull.api.paths import PathName, path_of
from scull.api.schedules import rates_of
from scull.api.strategy import translate
from scull.cluster import is_launched, roster
from scull.errors import UsageError
from scull.weights import seeds

_CONFIG = "job.yaml"


def transpile(
    main_program: Any,
    startup_program: Any,
    output: PathName | None = None,
    *,
    feeds: Sequence[Any] | None = None,
    loss: Any = None,
    strategy: Any = None,
    schedulers: Sequence[Any] = (),
    **settings: Any,
) -> Job:
    """Rewrites a training program into a job, checks it, and leaves the programs as they are.

    The job starts from the values that Paddle's current scope holds for the program's variables.

    Args:
        main_program: a `paddle.static.Program`, after `minimize`.
        startup_program: its startup program.
        output: the job's folder. By default a temporary one, which goes when Python exits.
        feeds: variables or names, in the order of the data's slots. By default, as declared.
        loss: needed only where the program does not mark it.
        strategy: a Fleet `DistributedStrategy`.
        schedulers: the `LRScheduler`s, if there are several optimizers.
        settings: any key of job.yaml, such as `mode="sync"` or `trainers=2`. Under Paddle's
            launcher, the counts default to those of the cluster.

    Raises:
        DiagnosticError: with every error. Other findings are `ScullWarning`s.
    """
    with explaining(), tempfile.TemporaryDirectory(prefix="scull-") as scratch:
        model = _model(main_program, startup_program, feeds, loss, strategy, schedulers, settings)
        _take_counts_of_cluster(model.settings)
        if any(each.level == "error" for each in model.findings):
            report(placed(model.findings, {}))
        source = Path(scratch, "main")
        model.write(source)
        folder = _temporary_folder() if output is None else path_of(output)
        outcome = tool.call(["transpile", source, "-o", folder, "--config", source / _CONFIG])
        found = placed([*model.findings, *map(_without_file, outcome.diagnostics)], model.lines)
        report(found, outcome.exit_code)
        return Job(folder, found)


def save_model(
    main_program: Any,
    startup_program: Any,
    folder: PathName,
    *,
    feeds: Sequence[Any] | None = None,
    loss: Any = None,
    strategy: Any = None,
    schedulers: Sequence[Any] = (),
    **settings: Any,
) -> Path:
    """Writes main.pb, startup.pb, model.json and job.yaml, and gives the folder. Needs no Java.

    The arguments are those of `transpile`, and the scope's values go into the folder `values`. The
    schedules and the settings are in job.yaml, so go on with
    `scull transpile FOLDER --config FOLDER/job.yaml -o JOB`.
    """
    with explaining():
        model = _model(main_program, startup_program, feeds, loss, strategy, schedulers, settings)
        report(placed(model.findings, {}))
        target = Path(folder).expanduser()
        model.write(target)
        return target


class _Model(NamedTuple):
    programs: dict[str, bytes]
    values: dict[str, Any]
    description: dict[str, Any]
    settings: dict[str, Any]
    findings: list[Diagnostic]
    lines: dict[str, Place]

    def write(self, folder: Path) -> None:
        """Every file is whole before any is replaced. JSON is also YAML."""
        texts = {"model.json": self.description, _CONFIG: self.settings}
        files = {**self.programs, **{name: _json(value) for name, value in texts.items()}}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".scull-", dir=folder) as drafts:
                for name, content in files.items():
                    Path(drafts, name).write_bytes(content)
                self._replace_values(folder, Path(drafts))
                for name in files:
                    os.replace(Path(drafts, name), folder / name)
        except OSError as error:
            raise UsageError(
                "unwritable-folder",
                f"cannot write in {folder}: {error.strerror}",
                "choose another folder",
            ) from None

    def _replace_values(self, folder: Path, drafts: Path) -> None:
        """Those of a model that was saved here before must go, even if this one has none."""
        # Only now, since the API must load without NumPy.
        from scull.weights import given

        target, draft = folder / given.FOLDER, drafts / given.FOLDER
        if self.values:
            given.write(draft, self.values)
        if (target / given.NAMES).exists():
            target.rename(drafts / "earlier")
        if self.values:
            draft.rename(target)


def _model(
    main: Any,
    startup: Any,
    feeds: Sequence[Any] | None,
    loss: Any,
    strategy: Any,
    schedulers: Sequence[Any],
    stated: Mapping[str, Any],
) -> _Model:
    programs.require_program(main, "main_program")
    programs.require_program(startup, "startup_program")
    values = scope.values_of(main, startup)
    settings: dict[str, Any] = {}
    findings = [] if strategy is None else _apply_strategy(strategy, main, settings)
    _merge(settings, stated)
    findings += _apply_schedules(main, schedulers, settings)
    if "schedule" not in settings:
        scheduled = settings.get("schedules")
        driven = scheduled if isinstance(scheduled, dict) else {}
        findings += [found for name, found in values.overruled.items() if name not in driven]
    if settings.get("strict") is True:
        findings = [replace(each, level="error") for each in findings]
    scheduler = getattr(main, "lr_scheduler", None)
    order = programs.declared_feeds(main) if feeds is None else programs.names_of(feeds, "feeds")
    description = {
        "feeds": order,
        "loss": None if loss is None else programs.name_of(loss, "loss"),
        "lr_scheduler": None if scheduler is None else type(scheduler).__name__,
    }
    description = {key: value for key, value in description.items() if value is not None}
    lines: dict[str, Place] = {}
    both = {"main.pb": programs.copy_of(main), "startup.pb": _startup_with(startup, values)}
    saved = {name: programs.trim_call_stacks(copy, lines) for name, copy in both.items()}
    return _Model(saved, values.tensors, description, settings, findings + values.findings, lines)


def _startup_with(startup: Any, values: scope.Values) -> Any:
    copy = programs.copy_of(startup)
    values.take_over(copy)
    seed = programs.global_seed()
    if seed is not None:
        seeds.record(copy, seed)
    return copy


def _apply_strategy(strategy: Any, main: Any, settings: dict[str, Any]) -> list[Diagnostic]:
    translation = translate(strategy, main.global_block().vars)
    settings.update(translation.settings)
    if not translation.ignored:
        return []
    return [
        Diagnostic(
            "warning",
            "strategy-ignored",
            "the job does not follow these settings of the strategy: "
            + ", ".join(translation.ignored),
            "leave them unset; from-fleet.md says what Scull has in their place",
        )
    ]


def _apply_schedules(
    main: Any, others: Sequence[Any], settings: dict[str, Any]
) -> list[Diagnostic]:
    """A schedule that the user states takes the place of the scheduler."""
    stated = settings.get("schedules", {})
    if "schedule" in settings or not isinstance(stated, dict):
        return []
    rates = rates_of(main, others)
    if rates.schedules:
        settings["schedules"] = {**rates.schedules, **stated}
    lost = [
        Diagnostic(
            "error",
            "schedule-unsupported",
            f"a job cannot follow the {reason}",
            "use a scheduler that depends only on the step, or state a schedule={...} in its place",
        )
        for rate, reason in rates.lost.items()
        if rate not in stated
    ]
    return lost + rates.findings


def _take_counts_of_cluster(settings: dict[str, Any]) -> None:
    if not is_launched():
        return
    servers, trainers, workers = (
        len(roster.endpoints(os.environ, name))
        for name in (roster.SERVERS, roster.TRAINERS, roster.HETER_WORKERS)
    )
    settings.setdefault("servers", servers)
    settings.setdefault("trainers", trainers)
    # Servers are not told how heter workers divide into stages, so only the user can say it.
    if workers and not settings.get("heter"):
        settings["heter"] = True


def _merge(settings: dict[str, Any], overrides: Mapping[Any, Any]) -> None:
    for given, value in overrides.items():
        key = programs.name_of(given, "a setting's key") if hasattr(given, "name") else given
        if isinstance(value, Mapping):
            if not isinstance(settings.get(key), dict):
                settings[key] = {}
            _merge(settings[key], value)
        elif value is not None and not (value is True and isinstance(settings.get(key), dict)):
            settings[key] = value


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=2, default=_plain, ensure_ascii=False).encode() + b"\n"


def _plain(item: Any) -> Any:
    """What stands in a file for a variable, a set or a NumPy value."""
    if hasattr(item, "get_lr"):
        raise UsageError(
            "schedule-rate",
            f"a setting holds a {type(item).__name__}",
            "give the LRScheduler to the optimizer, from which the job takes it",
        )
    if isinstance(item, AbstractSet):
        return sorted(programs.names_of(item, "a setting"))
    is_numpy = hasattr(item, "dtype") and not hasattr(item, "name")
    return item.tolist() if is_numpy else programs.name_of(item, "a setting")


def _without_file(found: Diagnostic) -> Diagnostic:
    """The user wrote no job.yaml, so its lines would only mislead."""
    return replace(found, location="") if found.location.startswith(_CONFIG) else found


def _temporary_folder() -> Path:
    parent, owner = tempfile.mkdtemp(prefix="scull-job-"), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(parent, ignore_errors=True)

    atexit.register(remove)
    return Path(parent, "job")
