"""From live programs or a layer to a model folder, and on to a job."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scull.api import pir, programs, scope, tool
from scull.api.findings import Diagnostic, Place, caller, explaining, fail, placed, report
from scull.api.job import Job
from scull.api.model import CONFIG, Model, merge
from scull.api.paths import PathName, path_of
from scull.api.schedules import rates_of
from scull.api.strategy import translate
from scull.cluster import is_launched, roster
from scull.weights import seeds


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
    with explaining():
        model = _model(main_program, startup_program, feeds, loss, strategy, schedulers, settings)
        return _job_of(model, output)


def from_layer(
    layer: Any,
    output: PathName | None = None,
    *,
    loss: Callable[..., Any],
    optimizer: Any,
    inputs: Any,
    labels: Any = (),
    **settings: Any,
) -> Job:
    """Makes a job that trains a `paddle.nn.Layer`. The layer and the optimizer stay as they are.

    The job starts from the layer's weights, and calls them as its `state_dict` does.

    Args:
        layer: the model.
        output: the job's folder. By default a temporary one, which goes when Python exits.
        loss: the job minimizes `loss(layer(*inputs), *labels)`.
        optimizer: one of `paddle.optimizer`. The job goes on from its state.
        inputs: a `paddle.static.InputSpec` for each argument of the layer.
        labels: the same for the loss. The data's slots are the inputs and then the labels.
        settings: any key of job.yaml, as for `transpile`.

    Raises:
        DiagnosticError: with every error. Other findings are `ScullWarning`s.
    """
    # Only now, since the API must load without Paddle.
    from scull.api.layers.reading import model_of
    from scull.api.layers.refusal import Refusal

    with explaining():
        try:
            model = model_of(layer, loss, optimizer, inputs, labels, settings)
        except Refusal as refusal:
            error = refusal.diagnostic(caller())
        else:
            return _job_of(_strictly(model), output)
        fail([error])


def _job_of(model: Model, output: PathName | None) -> Job:
    _take_counts_of_cluster(model.settings)
    if any(each.level == "error" for each in model.findings):
        report(placed(model.findings, {}))
    with tempfile.TemporaryDirectory(prefix="scull-") as scratch:
        source = Path(scratch, "main")
        model.write(source)
        folder = _temporary_folder() if output is None else path_of(output)
        outcome = tool.call(["transpile", source, "-o", folder, "--config", source / CONFIG])
    reported = [_without_files(each, source) for each in outcome.diagnostics]
    found = placed([*model.findings, *reported], model.lines)
    report(found, outcome.exit_code)
    return Job(folder, found)


def _strictly(model: Model) -> Model:
    if model.settings.get("strict") is not True:
        return model
    errors = [replace(it, level="error") if it.level == "warning" else it for it in model.findings]
    return model._replace(findings=errors)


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
    """Writes both programs, model.json and job.yaml, and gives the folder. Needs no Java.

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


def _model(
    main: Any,
    startup: Any,
    feeds: Sequence[Any] | None,
    loss: Any,
    strategy: Any,
    schedulers: Sequence[Any],
    stated: Mapping[str, Any],
) -> Model:
    programs.require_program(main, "main_program")
    programs.require_program(startup, "startup_program")
    values = scope.values_of(main, startup)
    settings: dict[str, Any] = {}
    findings = [] if strategy is None else _apply_strategy(strategy, main, settings)
    merge(settings, stated)
    findings += _apply_schedules(main, schedulers, settings)
    if "schedule" not in settings:
        scheduled = settings.get("schedules")
        driven = scheduled if isinstance(scheduled, dict) else {}
        findings += [found for name, found in values.overruled.items() if name not in driven]
    scheduler = getattr(main, "lr_scheduler", None)
    order = programs.declared_feeds(main) if feeds is None else programs.names_of(feeds, "feeds")
    description = {
        "feeds": order,
        "loss": None if loss is None else programs.name_of(loss, "loss"),
        "lr_scheduler": None if scheduler is None else type(scheduler).__name__,
    }
    description = {key: value for key, value in description.items() if value is not None}
    lines: dict[str, Place] = {}
    saved = _saved(main, startup, values, lines)
    model = _strictly(Model(saved, values.tensors, description, settings, findings, lines))
    return model._replace(findings=model.findings + values.findings)


def _saved(
    main: Any, startup: Any, values: scope.Values, lines: dict[str, Place]
) -> dict[str, bytes]:
    if programs.is_pir(main):
        return {
            "main.json": pir.encoded(pir.document_of(main, lines, pir.forward_values(main))),
            "startup.json": pir.encoded(pir.startup_document(startup, lines, values.constants)),
        }
    both = {"main.pb": programs.copy_of(main), "startup.pb": _startup_with(startup, values)}
    return {name: programs.trim_call_stacks(copy, lines) for name, copy in both.items()}


def _startup_with(startup: Any, values: scope.Values) -> Any:
    copy = programs.copy_of(startup)
    values.take_over(copy)
    seed = programs.global_seed()
    if seed is not None:
        seeds.record(copy, seed)
    return copy


def _apply_strategy(strategy: Any, main: Any, settings: dict[str, Any]) -> list[Diagnostic]:
    translation = translate(strategy, programs.variables_of(main))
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


def _without_files(found: Diagnostic, source: Path) -> Diagnostic:
    """The user wrote no job.yaml and no main.json, so to name them would only mislead."""
    location = found.location.replace(f" of {source / 'main.json'}", "")
    return replace(found, location="" if location.startswith(CONFIG) else location)


def _temporary_folder() -> Path:
    parent, owner = tempfile.mkdtemp(prefix="scull-job-"), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(parent, ignore_errors=True)

    atexit.register(remove)
    return Path(parent, "job")
