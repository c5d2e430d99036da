"""What Scull claims of each op, against what Paddle's own gradients show."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest
from classic_jobs import old_python

from commands import ROOT, run, run_python
from scull import environment

HERE = Path(__file__).parent

# Paddle refuses these shapes.
IMPOSSIBLE = {"cross @2", "unbind @2", "unstack @0", "weights_first @1"}


class Claim(NamedTuple):
    case: str
    claim: str
    cause: str
    types: set[str]
    weightings: list[str]
    """The ways of weighing the parts that give the whole."""

    @property
    def is_exact(self):
        return self.claim in ("mean", "sum")


class Survey(NamedTuple):
    known: set[str]
    losses: list[Claim]
    probes: list[Claim]
    """Of a running total along one axis of a case's result."""
    unsplit: set[str]
    errors: dict[str, str]


@pytest.fixture(scope="module")
def survey(scull, paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    measured = []
    pythons = {
        "use_cases": environment.paddle_python(environment.DEFAULT_PADDLE),
        "classic_cases": old_python(),
    }
    for module, python in pythons.items():
        run_python(python, HERE / "measure.py", module, folder, timeout=600)
        prefix = "classic " if module == "classic_cases" else ""
        cases = json.loads((folder / "measured.json").read_text())
        measured += [{**case, "name": prefix + case["name"]} for case in cases]
    ran = [case for case in measured if "error" not in case]
    listing = folder / "losses.tsv"
    listing.write_text("".join("\t".join([c["program"], *c["losses"]]) + "\n" for c in ran))
    printed = run("java", "-cp", ROOT / "cli/target/scull.jar", HERE / "Claims.java", listing)
    known, *lines = printed.stdout.splitlines()
    answers = (line.split("\t") for line in lines)
    losses, probes = [], []
    for case in ran:
        for index, weightings in enumerate(case["losses"].values()):
            claim, cause, types = next(answers)
            found = Claim(case["name"], claim, cause, set(types.split()), weightings)
            (probes if index else losses).append(found)
    unsplit = {case["name"] for case in ran if not case["splits"]}
    errors = {case["name"]: case["error"] for case in measured if "error" in case}
    return Survey(set(known.split()), losses, probes, unsplit, errors)


def test_every_case_runs(survey):
    assert {name: why for name, why in survey.errors.items() if name not in IMPOSSIBLE} == {}


def test_where_scull_says_that_gradients_add_up_they_do(survey):
    wrong = [each for each in survey.losses if each.is_exact and each.claim not in each.weightings]
    assert [each.case for each in wrong] == []


def test_scull_knows_which_axis_of_a_result_has_the_batch(survey):
    exact = {each.case for each in survey.losses if each.is_exact}
    wrong = [
        each
        for each in survey.probes
        if each.case in exact and each.is_exact != ("mean" in each.weightings)
    ]
    assert [(each.case, each.claim, each.cause) for each in wrong] == []


def test_scull_names_only_what_ties_samples_together(survey):
    named = [each for each in survey.losses if not each.is_exact]
    harmless = [each for each in named if each.weightings and each.case not in survey.unsplit]
    assert {each.case: each.cause for each in harmless} == {}
    assert len(named) > 100


def test_every_op_type_with_a_rule_has_a_case(survey):
    shown = set().union(*(each.types for each in survey.losses if each.is_exact))
    assert survey.known - shown == set()
