"""A program's metrics, as job.json lists them, and what a checkpoint records of its scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from scull.manifest.fields import Field


class Kind(Enum):
    AUC = "auc"
    GROUP_AUC = "group_auc"
    LOG_LOSS = "log_loss"
    CALIBRATION = "calibration"
    MAE = "mae"
    RMSE = "rmse"
    ACCURACY = "accuracy"
    MEAN = "mean"
    SUM = "sum"


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    prediction: str
    """For a mean or a sum, its variable."""
    label: str | None = None
    group: str | None = None
    mask: str | None = None
    weight: str | None = None
    ignore: int | None = None
    """The label of a sample that has none."""
    column: int | None = None
    """The one that counts, of each variable that has several."""
    logits: bool = False
    """Whether a sigmoid or a softmax is still to be applied to the prediction."""
    classes: bool = False
    """Whether the prediction's last axis has a score for each class."""
    top: int = 1
    whole_batch: bool = False
    """Whether a mean's variable describes its whole batch, as a loss does."""
    better: str | None = None
    """Of a mean or a sum: "higher" or "lower"."""

    @property
    def variables(self) -> list[str]:
        names = (self.prediction, self.label, self.group, self.mask, self.weight)
        return [name for name in names if name is not None]


def metrics_of(model: Field) -> list[Metric]:
    """The first release listed only the pairs whose AUC it reported."""
    pairs = model.get("scored", lambda scored: scored.each(_pair), None)
    return model["metrics"].each(_metric) if pairs is None else pairs


def _pair(fields: Field) -> Metric:
    prediction = fields["prediction"].text()
    return Metric(f"{prediction}_auc", Kind.AUC, prediction, fields["label"].text(), classes=True)


def _metric(fields: Field) -> Metric:
    return Metric(
        name=fields["name"].text(),
        kind=fields["type"].member(Kind),
        prediction=fields["prediction"].text(),
        label=fields.get("label", Field.text, None),
        group=fields.get("group", Field.text, None),
        mask=fields.get("mask", Field.text, None),
        weight=fields.get("weight", Field.text, None),
        ignore=fields.get("ignore", Field.whole, None),
        column=fields.get("column", Field.whole, None),
        logits=fields["logits"].flag(),
        classes=fields["classes"].flag(),
        top=fields["top"].count(),
        whole_batch=fields["whole_batch"].flag(),
        better=fields.get("better", lambda better: better.one_of(("higher", "lower")), None),
    )


@dataclass(frozen=True)
class Standing:
    """How a run has fared in its evaluations. With it, a resumed run judges as it would have."""

    run: str = ""
    """Tells the run's own best checkpoint from another's."""
    metric: str | None = None
    """The one that is watched, if one is."""
    basis: str = ""
    """A fingerprint of that metric's definition, and of the held-out data."""
    best: float | None = None
    best_steps: int = 0
    scores: list[dict[str, Any]] = field(default_factory=list)
    """The best evaluation's events, one for each program."""
    misses: int = 0
    """The evaluations since the best."""
    steps_since: int = 0
    """The most steps that a trainer has taken since the last evaluation."""
    stands_apart: bool = False
    """Whether --save was left to another run's checkpoint, which knows nothing of the best."""

    @staticmethod
    def read(fields: Field) -> Standing:
        return Standing(
            run=fields["run"].text(),
            metric=fields.get("metric", Field.text, None),
            basis=fields["basis"].text(),
            best=fields.get("best", Field.number, None),
            best_steps=fields["best_steps"].whole(),
            scores=fields["scores"].each(_scores),
            misses=fields["misses"].whole(),
            steps_since=fields["steps_since"].whole(),
            stands_apart=fields.get("stands_apart", Field.flag, False),
        )


def _scores(fields: Field) -> dict[str, Any]:
    def figure(each: Field) -> float | None:
        return None if each.value is None else each.number()

    return {
        "program": fields["program"].text(),
        "samples": fields["samples"].whole(),
        "loss": fields.get("loss", Field.number, None),
        "auc": fields["auc"].named(figure),
        "metrics": fields["metrics"].named(figure),
        "undefined": fields["undefined"].named_texts(),
        "steps": fields["steps"].whole(),
    }
