"""Each rule of the importer: the imported program, against Paddle 3 on the PIR program itself."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from commands import ROOT, run, run_python, run_unflagged
from scull import environment

HERE = Path(__file__).parent

# These relate the samples of a batch, and so are not exact with two trainers.
# Its own gradients of expand_as, and of gather on a later axis, are far from finite differences.
WRONG_IN_3_0_0 = ("gather", "gather_one", "tile_expand")
MIXING = {
    "accuracy",
    "batch_norm",
    "batch_norm_of_steps",
    "old_batch_norm",
    "eye_of_batch",
    "in_batch_negatives",
    "longest_length",
    "running_mean",
}


class Survey(NamedTuple):
    rules: set[str]
    used: set[str]
    findings: dict[str, str]
    """The warnings and errors of each case's sync job."""
    distances: dict[str, dict]


@pytest.fixture(scope="module", params=["newest", pytest.param("3.0.0", marks=pytest.mark.sweep)])
def survey(request, scull, newest_python, paddle_python, tmp_path_factory):
    """Files of the newest Paddle run on the default one, and those of 3.0.0 on itself."""
    writer, runner = newest_python, paddle_python
    if request.param != "newest":
        writer = runner = environment.paddle_python(request.param)
    folder = tmp_path_factory.mktemp("pir")
    recorded = run_unflagged(writer, HERE / "record.py", folder, timeout=600).stdout
    # Paddle 3.0.0 cannot differentiate its own causal attention.
    unwritten = set() if request.param == "newest" else {"dot_product_attention"}
    assert json.loads(recorded.splitlines()[-1]).keys() == unwritten
    java = ("java", "-XX:TieredStopAtLevel=1", "-cp", ROOT / "cli/target/scull.jar")
    rules, *lines = run(*java, HERE / "ImportAll.java", folder, timeout=600).stdout.splitlines()
    used = {
        op["#"].removeprefix("1.").removesuffix("_")
        for file in folder.glob("*/*.json")
        for op in json.loads(file.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
    }
    replayed = run_python(runner, HERE / "replay.py", folder, timeout=600).stdout
    distances = json.loads(replayed.splitlines()[-1])
    findings = dict(line.split("\t") for line in lines)
    assert distances.keys() == findings.keys(), findings
    if request.param != "newest":
        used.add("masked_fill")  # It is no op of its own yet.
        for name in WRONG_IN_3_0_0:
            del distances[name], findings[name]
    return Survey(set(rules.split()), used, findings, distances)


def beyond(survey, measure, most):
    return {
        name: found for name, found in survey.distances.items() if not found.get(measure, 1) <= most
    }


def test_every_rule_has_a_case(survey):
    assert survey.rules - survey.used == set()


def test_the_values_agree(survey):
    assert beyond(survey, "values", 1e-5) == {}


def test_the_weights_agree_after_training(survey):
    assert beyond(survey, "weights", 1e-5) == {}
    assert [name for name, found in survey.distances.items() if found["moved"] < 2e-4] == []


def test_the_initializers_draw_alike(survey):
    assert beyond(survey, "starts", 0.15) == {}


def test_only_what_mixes_samples_is_approximate(survey):
    said = {name: text for name, text in survey.findings.items() if text}
    assert said.keys() == MIXING, said
    assert all(text.startswith("warning[approximate]") for text in said.values())
