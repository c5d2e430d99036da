"""Each metric against scikit-learn, however the data is cut into batches."""

import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as reference

from scull.manifest.metrics import Kind, Metric
from scull.metrics.cases import Fetched, UndefinedError
from scull.metrics.measuring import Measure
from scull.metrics.ranking import GroupRanking, Ranking

COUNT = 600
rng = np.random.default_rng(3)
# Rounded, so that there are ties.
LOGITS = rng.normal(0, 2, COUNT).round(1)
CHANCES = 1 / (1 + np.exp(-LOGITS))
CLASS_LOGITS = rng.normal(0, 2, (COUNT, 4))
CLASS_CHANCES = np.exp(CLASS_LOGITS) / np.exp(CLASS_LOGITS).sum(axis=1, keepdims=True)
DATA = {
    "p": CHANCES,
    "z": LOGITS,
    "pair": np.stack([1 - CHANCES, CHANCES], axis=1),
    "pair_z": np.stack([np.ones(COUNT), LOGITS + 1], axis=1),
    "y": (rng.random(COUNT) < CHANCES).astype(np.int64),
    "many": CLASS_CHANCES,
    "many_z": CLASS_LOGITS,
    "class": rng.integers(0, 4, COUNT),
    "user": rng.integers(-40, 40, COUNT) * 2**56,
    "mask": rng.random(COUNT) < 0.7,
    "w": rng.random(COUNT) * rng.integers(0, 5, COUNT),
}
DATA["one_hot"] = np.eye(4)[DATA["class"]]


def measured(metric, data=DATA, cuts=(1, 2, 70, 71, 400)):
    measure = Measure(metric)
    for part in np.split(np.arange(len(data[metric.prediction])), cuts):
        batch = {name: np.asarray(data[name])[part] for name in metric.variables}
        fetched = {name: Fetched(rows.reshape(len(part), -1)) for name, rows in batch.items()}
        measure.add(fetched, len(part))
    return measure.value()


def group_auc(labels, scores, groups, weights):
    areas, totals = [], []
    for group in np.unique(groups):
        own = (groups == group) & (weights > 0)
        if len(set(labels[own])) == 2:
            areas.append(
                reference.roc_auc_score(labels[own], scores[own], sample_weight=weights[own])
            )
            totals.append(weights[own].sum())
    return np.average(areas, weights=totals)


def expected(kind, y, p, groups, w):
    if kind is Kind.GROUP_AUC:
        return group_auc(y, p, groups, w)
    if kind is Kind.CALIBRATION:
        return np.average(p, weights=w) / np.average(y, weights=w)
    if kind is Kind.ACCURACY:
        return reference.accuracy_score(y, p > 0.5, sample_weight=w)
    return {
        Kind.AUC: reference.roc_auc_score,
        Kind.LOG_LOSS: reference.log_loss,
        Kind.MAE: reference.mean_absolute_error,
        Kind.RMSE: reference.root_mean_squared_error,
    }[kind](y, p, sample_weight=w)


COMPARING = [kind for kind in Kind if kind not in (Kind.MEAN, Kind.SUM)]
CHOICES = [{}, {"mask": "mask"}, {"weight": "w"}, {"mask": "mask", "weight": "w"}]


def weights_of(choice):
    return np.prod([np.ones(COUNT), *(DATA[name] for name in choice.values())], axis=0)


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: "-".join(choice))
@pytest.mark.parametrize("kind", COMPARING, ids=lambda kind: kind.value)
def test_a_yes_or_no_task_in_each_form_of_prediction(kind, choice):
    wanted = expected(kind, DATA["y"], CHANCES, DATA["user"], weights_of(choice))
    group = "user" if kind is Kind.GROUP_AUC else None
    for name in ("p", "z", "pair", "pair_z"):
        form = {"logits": "z" in name, "classes": "pair" in name}
        metric = Metric("m", kind, name, "y", group, **choice, **form)
        assert measured(metric) == pytest.approx(wanted, abs=1e-9), name


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: "-".join(choice))
@pytest.mark.parametrize("label", ["class", "one_hot"])
@pytest.mark.parametrize("name", ["many", "many_z"])
def test_a_task_of_many_classes(name, label, choice):
    def of(kind, **more):
        form = {"logits": name == "many_z", "classes": True}
        return measured(Metric("m", kind, name, label, **choice, **form, **more))

    true, given = DATA["class"], {"sample_weight": weights_of(choice)}
    assert [
        of(Kind.LOG_LOSS),
        of(Kind.ACCURACY),
        of(Kind.ACCURACY, top=2),
        of(Kind.AUC, column=0),
    ] == pytest.approx(
        [
            reference.log_loss(true, CLASS_CHANCES, **given),
            reference.accuracy_score(true, CLASS_CHANCES.argmax(axis=1), **given),
            reference.top_k_accuracy_score(true, CLASS_CHANCES, k=2, **given),
            reference.roc_auc_score(true == 0, CLASS_CHANCES[:, 0], **given),
        ]
    )


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: "-".join(choice))
def test_means_and_sums(choice):
    weights = weights_of(choice)
    mean = measured(Metric("m", Kind.MEAN, "many_z", **choice))
    assert mean == pytest.approx(np.average(CLASS_LOGITS.mean(axis=1), weights=weights))
    total = measured(Metric("m", Kind.SUM, "many_z", column=2, **choice))
    assert total == pytest.approx(weights @ CLASS_LOGITS[:, 2])


def test_a_mean_of_whole_batches_counts_each_by_its_samples():
    measure = Measure(Metric("m", Kind.MEAN, "x", whole_batch=True))
    for part in np.split(CLASS_LOGITS, [4, 500]):
        measure.add({"x": Fetched(part.mean(axis=0))}, len(part))
    assert measure.value() == pytest.approx(CLASS_LOGITS.mean())


def test_ignored_and_masked_samples_may_hold_anything():
    kept = DATA["mask"]
    data = {**DATA, "p": np.where(kept, CHANCES, np.nan), "y": np.where(kept, DATA["y"], -100)}
    wanted = pytest.approx(reference.roc_auc_score(DATA["y"][kept], CHANCES[kept]))
    assert measured(Metric("m", Kind.AUC, "p", "y", ignore=-100), data) == wanted
    assert measured(Metric("m", Kind.AUC, "p", "y", mask="mask"), data) == wanted


def test_a_column_is_taken_of_each_variable_that_has_several():
    metric = Metric("m", Kind.AUC, "many", "one_hot", weight="w", column=3)
    wanted = reference.roc_auc_score(
        DATA["class"] == 3, CLASS_CHANCES[:, 3], sample_weight=DATA["w"]
    )
    assert measured(metric) == pytest.approx(wanted)


def test_a_sample_lends_its_group_and_weight_to_every_step_of_its_sequence():
    """There are as many steps as samples, though the lengths differ."""
    lengths = np.tile([0, 0, 4, 0, 1], COUNT // 5)
    levels = [np.cumsum([0, *lengths]).tolist()]
    measure = Measure(Metric("m", Kind.GROUP_AUC, "p", "y", "user", weight="w"))
    fetched = {name: Fetched(DATA[name], levels if name in "py" else ()) for name in DATA}
    measure.add(fetched, COUNT)
    groups, weights = (np.repeat(DATA[name], lengths) for name in ("user", "w"))
    assert measure.value() == pytest.approx(group_auc(DATA["y"], CHANCES, groups, weights))


def test_a_certain_and_wrong_answer_has_a_finite_log_loss():
    data = {"p": np.array([0, 1, 0.5], np.float32), "y": np.array([1, 0, 1])}
    found = measured(Metric("m", Kind.LOG_LOSS, "p", "y"), data, ())
    assert found == pytest.approx(reference.log_loss(data["y"], data["p"]), rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "data", "reason"),
    [
        (Kind.AUC, {"y": [1, 1]}, "all the same"),
        (Kind.AUC, {"y": [0, 3]}, "a label is 3, and neither"),
        (Kind.AUC, {"p": [0.1, np.nan]}, '"p" has a value that is not a number'),
        (Kind.AUC, {"p": [[1, 2, 3]] * 2}, r"shape \[2, 3\] does not match"),
        (Kind.AUC, {"w": [1, -1]}, "negative"),
        (Kind.GROUP_AUC, {}, "no group has both"),
        (Kind.LOG_LOSS, {"p": [0.1, 2.5]}, "logits: true"),
        (Kind.LOG_LOSS, {"y": [0, 2]}, "not between 0 and 1"),
        (Kind.CALIBRATION, {"y": [0, 0]}, "add up to 0"),
        (Kind.MAE, {"w": [0, 0]}, "every sample is masked"),
        (Kind.RMSE, {"p": [0, np.inf]}, "not finite"),
    ],
)
def test_a_metric_without_a_value_says_why(kind, data, reason):
    given = {"p": [0.2, 0.7], "y": [0, 1], "w": [1, 1], "user": [5, 6], **data}
    with pytest.raises(UndefinedError, match=reason):
        measured(Metric("m", kind, "p", "y", "user", weight="w"), given, ())


def noisy_scores(count, seed=0):
    own = np.random.default_rng(seed)
    scores = own.normal(size=count)
    return scores, (scores + own.normal(size=count) > 1).astype(float)


def test_an_auc_of_more_scores_than_are_held_stays_close():
    scores, labels = noisy_scores(100_000)
    ranking = Ranking(most=4096)
    for part in np.split(np.arange(len(scores)), 100):
        ranking.add(scores[part], labels[part], 1 - labels[part])
    area, weight = ranking.area()
    assert area / weight == pytest.approx(reference.roc_auc_score(labels, scores), abs=1e-5)


def test_groups_that_go_to_files_give_the_same_auc():
    """One of them is itself larger than the memory."""
    scores, labels = noisy_scores(3000)
    scores = scores.round(1)
    groups = np.maximum(rng.integers(0, 100, 3000), 30).astype(np.uint64)
    ranking = GroupRanking(most=100)
    for part in np.split(np.arange(3000), 60):
        ranking.add(groups[part], scores[part], labels[part], 1 - labels[part])
    area, weight = ranking.area()
    assert area / weight == pytest.approx(group_auc(labels, scores, groups, np.ones(3000)))


@pytest.mark.parametrize("kind", [Ranking, GroupRanking])
def test_memory_does_not_grow_with_the_samples(kind):
    def peak(batches):
        ranking = kind(most=20_000)
        tracemalloc.start()
        for seed in range(batches):
            scores, labels = noisy_scores(2000, seed)
            groups = [np.arange(2000, dtype=np.uint64) + 7 * seed] * (kind is GroupRanking)
            ranking.add(*groups, scores, labels, 1 - labels)
        ranking.area()
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 1.5 * peak(40)
