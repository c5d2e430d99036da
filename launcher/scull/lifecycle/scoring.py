"""Scores a model on held-out data, on either runtime."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from scull.data.batches import Batch
from scull.data.feeds import Feed
from scull.data.stream import DataOptions, Stream
from scull.errors import UsageError
from scull.lifecycle.events import Evaluated
from scull.lifecycle.pacing import Pacer, SaveRequestedError
from scull.manifest.job import Model
from scull.manifest.metrics import Kind
from scull.metrics.cases import Fetched, UndefinedError
from scull.metrics.grouping import by_text
from scull.metrics.measuring import Measure


def fetches_of(model: Model) -> list[str]:
    names = (name for metric in model.metrics for name in metric.variables)
    return list(dict.fromkeys([model.loss, *names]))


def score(
    model: Model,
    data: DataOptions,
    run: Callable[[Batch], Sequence[Fetched]],
    steps: int,
    pacer: Pacer | None = None,
) -> Evaluated:
    """The mean loss per sample, and every metric. `run` gives the model's fetches.

    With a `pacer`, a request for a checkpoint raises SaveRequestedError.
    """
    metrics = list(model.metrics)
    groups: list[Feed] = []
    if data.tabular:
        metrics, groups, tabular = by_text(metrics, model.feeds, data.tabular)
        data = replace(data, tabular=tabular)
    stream, names = Stream(data, [*model.feeds, *groups], rank=0, trainers=1), fetches_of(model)
    measures = [Measure(metric) for metric in metrics]
    samples, loss_total = 0, 0.0
    for part in next(stream.epochs()):
        if pacer and pacer.is_save_requested():
            raise SaveRequestedError
        columns = dict(part.batch().columns)
        fetched = {feed.name: Fetched.fed(columns.pop(feed.name)) for feed in groups}
        fetched.update(zip(names, run(Batch(len(part), columns))))
        loss = fetched[model.loss].values
        samples += len(part)
        loss_total += float(loss.sum() if model.loss_sums else loss.mean() * len(part))
        for measure in measures:
            measure.add(fetched, len(part))
    if not samples:
        raise UsageError("no-data", "the held-out files hold no samples", "check their content")
    values: dict[str, float | None] = {}
    undefined = {}
    for measure in measures:
        name = measure.metric.name
        try:
            values[name] = measure.value()
        except UndefinedError as reason:
            values[name], undefined[name] = None, str(reason)
    aucs = _by_prediction(model, values)
    return Evaluated(model.program, samples, loss_total / samples, aucs, values, undefined, steps)


def _by_prediction(model: Model, values: Mapping[str, float | None]) -> dict[str, float | None]:
    """The first AUC of each, as the first release reported it."""
    aucs: dict[str, float | None] = {}
    for metric in model.metrics:
        if metric.kind is Kind.AUC:
            aucs.setdefault(metric.prediction, values[metric.name])
    return aucs
