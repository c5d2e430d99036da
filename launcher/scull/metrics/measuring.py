"""Adds batches up to a metric's value, which does not depend on how the data was cut."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.manifest.metrics import Kind, Metric
from scull.metrics.cases import Cases, Fetched, UndefinedError, cases_of
from scull.metrics.ranking import Floats, GroupRanking, Ranking


class Measure:
    """Every metric is a ratio of two totals, or the root of one."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self._above = self._below = 0.0
        self._has_cases = False
        self._ranking, self._groups = Ranking(), GroupRanking()
        self._fault: UndefinedError | None = None

    def add(self, fetched: Mapping[str, Fetched], samples: int) -> None:
        """What does not suit this metric must not cost the run, or the other metrics."""
        if self._fault:
            return
        try:
            cases = cases_of(self.metric, fetched, samples)
            if len(cases.weights):
                self._has_cases = True
                with np.errstate(all="ignore"):
                    self._add(cases)
        except UndefinedError as fault:
            self._fault = fault

    def value(self) -> float:
        """To be called once. Raises UndefinedError."""
        kind, above, below = self.metric.kind, self._above, self._below
        if self._fault:
            raise self._fault
        if kind is Kind.SUM:
            below = 1
        elif not self._has_cases:
            raise UndefinedError("every sample is masked, ignored or of no weight")
        elif kind in (Kind.AUC, Kind.GROUP_AUC):
            above, below = (self._ranking if kind is Kind.AUC else self._groups).area()
        if not below:
            raise UndefinedError(_NOTHING_TO_COMPARE[kind])
        if not math.isfinite(above / below):
            raise UndefinedError("it is not finite")
        return math.sqrt(above / below) if kind is Kind.RMSE else above / below

    def _add(self, cases: Cases) -> None:
        metric, kind, weights = self.metric, self.metric.kind, cases.weights
        predictions, labels = cases.predictions, cases.labels
        if predictions.ndim == 2:
            shares = _shares(labels, predictions.shape[1])
            if metric.column is None and kind in (Kind.ACCURACY, Kind.LOG_LOSS):
                judge = _class_hits if kind is Kind.ACCURACY else _class_losses
                self._count(judge(metric, predictions, shares), weights)
                return
            predictions, labels = _one_class(metric, predictions, shares)
        if kind in (Kind.AUC, Kind.GROUP_AUC):
            _require_binary(labels)
            ranked = predictions.astype(np.float64), weights * labels, weights * (1 - labels)
            if kind is Kind.AUC:
                self._ranking.add(*ranked)
            else:
                self._groups.add(cases.groups, *ranked)
        elif kind is Kind.CALIBRATION:
            self._above += float(weights @ _activated(metric, predictions))
            self._below += float(weights @ labels)
        elif kind is Kind.LOG_LOSS:
            self._count(_losses(metric, predictions, labels), weights)
        elif kind is Kind.ACCURACY:
            self._count(_hits(metric, predictions, labels), weights)
        else:
            # A mean or a sum has labels of zero.
            errors = _activated(metric, predictions) - labels
            sizes = {Kind.MAE: np.abs, Kind.RMSE: np.square}.get(kind, np.positive)(errors)
            self._count(sizes, weights)

    def _count(self, values: NDArray[Any], weights: Floats) -> None:
        self._above += float(weights @ values)
        self._below += float(weights.sum())


_NOTHING_TO_COMPARE = {
    Kind.AUC: "the labels are all the same",
    Kind.GROUP_AUC: "no group has both labels",
    Kind.CALIBRATION: "the labels add up to 0",
}


def _activated(metric: Metric, predictions: NDArray[Any]) -> Floats:
    values = predictions.astype(np.float64)
    return np.exp(-np.logaddexp(0, -values)) if metric.logits else values


def _require_binary(labels: Floats) -> None:
    others = labels[(labels != 0) & (labels != 1)]
    if len(others):
        raise UndefinedError(f"a label is {others[0]:g}, and neither 0 nor 1")


def _require_shares(labels: Floats) -> None:
    others = labels[(labels < 0) | (labels > 1)]
    if len(others):
        raise UndefinedError(f"a label is {others[0]:g}, and not between 0 and 1")


def _probabilities(metric: Metric, predictions: NDArray[Any]) -> Floats:
    """Kept from 0 and 1 by the precision of their type, so that their logarithms are finite."""
    least = float(np.finfo(predictions.dtype if predictions.dtype.kind == "f" else float).eps)
    values = predictions.astype(np.float64)
    others = values[(values < -least) | (values > 1 + least)]
    if len(others):
        raise UndefinedError(
            f'"{metric.prediction}" has {others[0]:g}, which is no probability;'
            ' if it holds logits, state "logits: true"'
        )
    return np.clip(values, least, 1 - least)


def _losses(metric: Metric, predictions: NDArray[Any], labels: Floats) -> Floats:
    _require_shares(labels)
    if metric.logits:
        logits = predictions.astype(np.float64)
        return np.asarray(np.logaddexp(0, logits) - labels * logits)
    chances = _probabilities(metric, predictions)
    return np.asarray(-labels * np.log(chances) - (1 - labels) * np.log1p(-chances))


def _hits(metric: Metric, predictions: NDArray[Any], labels: Floats) -> NDArray[np.bool_]:
    """A prediction of a whole type is itself the class."""
    if predictions.dtype.kind != "f":
        return np.asarray(predictions == labels)
    _require_binary(labels)
    answers = predictions > 0 if metric.logits else _probabilities(metric, predictions) > 0.5
    return np.asarray(answers == labels)


def _shares(labels: Floats, classes: int) -> Floats:
    """A row for each case, with the share of each class in its label."""
    if labels.ndim == 2:
        _require_shares(labels)
        return labels
    others = labels[(labels < 0) | (labels >= classes) | (labels % 1 != 0)]
    if len(others):
        raise UndefinedError(f"a label is {others[0]:g}, and none of the {classes} classes")
    shares = np.zeros((len(labels), classes))
    shares[np.arange(len(labels)), labels.astype(np.intp)] = 1
    return shares


def _class_losses(metric: Metric, scores: NDArray[Any], shares: Floats) -> Floats:
    if metric.logits:
        logarithms = scores - _log_of_total(scores)[:, None]
    else:
        logarithms = np.log(_probabilities(metric, scores))
    return np.asarray(-np.where(shares > 0, shares * logarithms, 0).sum(axis=1))


def _class_hits(metric: Metric, scores: NDArray[Any], shares: Floats) -> NDArray[np.bool_]:
    """Of equal scores, the first class is the answer, as with argmax."""
    true = shares.argmax(axis=1)[:, None]
    own, is_earlier = np.take_along_axis(scores, true, 1), np.arange(scores.shape[1]) < true
    ahead = (scores > own) | ((scores == own) & is_earlier)
    return np.asarray(ahead.sum(axis=1) < metric.top)


def _one_class(metric: Metric, scores: NDArray[Any], shares: Floats) -> tuple[NDArray[Any], Floats]:
    """One class against the rest. Of two, it is the second unless a column is stated."""
    classes, column = scores.shape[1], 1 if metric.column is None else metric.column
    if not 0 <= column < classes or (metric.column is None and classes > 2):
        raise UndefinedError(f'"column" must choose one of the {classes} classes')
    own = scores[:, column]
    if metric.logits:
        own = own - _log_of_total(np.delete(scores, column, axis=1))
    return own, shares[:, column]


def _log_of_total(logits: NDArray[Any]) -> Floats:
    largest = logits.max(axis=1).astype(np.float64)
    return np.asarray(largest + np.log(np.exp(logits - largest[:, None]).sum(axis=1)))
