"""Lines up what one batch gives a metric: a prediction, a label and a weight for each case.

A case is a sample, or one step of its sequence.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Column
from scull.manifest.metrics import Kind, Metric


class UndefinedError(Exception):
    """The data gives the metric no value. The text says why."""


class Fetched(NamedTuple):
    values: NDArray[Any]
    levels: Sequence[Sequence[int]] = ()
    """Its LoD."""

    @staticmethod
    def of(tensor: Any) -> Fetched:
        return Fetched(np.array(tensor), tensor.lod())

    @staticmethod
    def fed(column: Column) -> Fetched:
        return Fetched(column.values, () if column.offsets is None else [column.offsets.tolist()])

    def lengths(self, samples: int) -> NDArray[np.intp] | None:
        """The rows of each sample, if it holds sequences."""
        if not self.levels or len(self.levels[0]) != samples + 1:
            return None
        bounds = np.arange(samples + 1)
        for level in self.levels:
            bounds = np.array(level, np.intp)[bounds]
        return np.diff(bounds) if self.values.shape[:1] == (bounds[-1],) else None


class Cases(NamedTuple):
    """Only those that count."""

    predictions: NDArray[Any]
    """Of the model's own type. With classes, there is a row for each case."""
    labels: NDArray[np.float64]
    """With classes, a class or a row of shares for each case."""
    weights: NDArray[np.float64]
    groups: NDArray[np.uint64]


def cases_of(metric: Metric, fetched: Mapping[str, Fetched], samples: int) -> Cases:
    scores = fetched[metric.prediction].values
    has_classes = metric.classes and scores.ndim > 1 and scores.shape[-1] > 1

    def values(name: str) -> NDArray[Any]:
        own = fetched[name].values
        if has_classes or metric.column is None or own.ndim < 2 or own.shape[-1] == 1:
            return own.ravel()
        if not 0 <= metric.column < own.shape[-1]:
            raise UndefinedError(f'"{name}" has no column {metric.column}')
        return own[..., metric.column].ravel()

    predictions = scores.reshape(-1, scores.shape[-1]) if has_classes else values(metric.prediction)
    count, judged = len(predictions), metric.label or metric.prediction
    labels = values(metric.label).astype(np.float64) if metric.label else np.zeros(count)
    if has_classes and labels.size == predictions.size:
        labels = labels.reshape(predictions.shape)
    elif labels.size != count:
        raise _misfit(metric.prediction, judged, fetched)

    def spread(name: str) -> NDArray[Any]:
        """One value for each case, though it may have only one for each sample."""
        own, lengths = values(name), fetched[judged].lengths(samples)
        own_lengths = fetched[name].lengths(samples)
        is_by_sample = len(own) == samples and (own_lengths is None or (own_lengths == 1).all())
        if lengths is not None and is_by_sample and count % max(1, lengths.sum()) == 0:
            return np.repeat(own, lengths * (count // max(1, lengths.sum())))
        if len(own) == count:
            return own
        if len(own) in (samples, *fetched[judged].values.shape[:1]) and count % len(own) == 0:
            return np.repeat(own, count // len(own))
        raise _misfit(name, judged, fetched)

    weights = spread(metric.weight).astype(np.float64) if metric.weight else np.ones(count)
    if metric.whole_batch and metric.kind is Kind.MEAN:
        weights = weights * samples
    counts = weights != 0
    if metric.mask:
        counts &= spread(metric.mask) != 0
    if metric.ignore is not None and labels.ndim == 1:
        counts &= labels != metric.ignore
    groups = _keys(spread(metric.group)) if metric.group else np.zeros(count, np.uint64)
    cases = Cases(predictions[counts], labels[counts], weights[counts], groups[counts])
    if not (np.isfinite(cases.weights) & (cases.weights > 0)).all():
        raise UndefinedError(f'"{metric.weight}" has a weight that is negative or not finite')
    for name, numbers in ((metric.prediction, cases.predictions), (judged, cases.labels)):
        if np.isnan(numbers).any():
            raise UndefinedError(f'"{name}" has a value that is not a number')
    return cases


def _keys(groups: NDArray[Any]) -> NDArray[np.uint64]:
    wide = groups.astype(np.float64) + 0.0 if groups.dtype.kind == "f" else groups.astype(np.int64)
    return wide.view(np.uint64)


def _misfit(first: str, second: str, fetched: Mapping[str, Fetched]) -> UndefinedError:
    one, other = (list(fetched[name].values.shape) for name in (first, second))
    return UndefinedError(f'"{first}" of shape {one} does not match "{second}" of shape {other}')
