"""The options of run and predict, which Java, the launcher and Job.run each declare."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

from scull.api.job import Job
from scull.options import PredictOptions, RunOptions, parse

# Java spends the first two on a test program, which it passes as the third.
JAVA_ONLY = {"fetch", "program", "help", "version"}
LAUNCHER_ONLY = {"inference", "orders"}


def flags_of(options):
    return {each.name: each.default for each in fields(options) if "parsing" in each.metadata}


@pytest.mark.parametrize(("command", "options"), [("run", RunOptions), ("predict", PredictOptions)])
def test_java_declares_the_launchers_flags_and_defaults(scull, command, options):
    page = scull(command, "--help").stdout
    entries = re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)(.*(?:\n {7,}.*)*)", page, re.MULTILINE)
    declared = {name.replace("-", "_"): " ".join(text.split()) for name, text in entries}
    own = flags_of(options)
    assert set(declared) - JAVA_ONLY == set(own) - LAUNCHER_ONLY
    for name, text in declared.items():
        if stated := re.search(r"Default: (\d+)\.", text):
            assert own[name] == int(stated[1]), name


def test_eval_is_a_run_that_only_loads_and_scores():
    run = parse(["eval", "job", "--checkpoint=saved", "--data=a", "--batch-size=5"])[1].as_run()
    assert (run.load, run.eval, run.batch_size) == (Path("saved"), ("a",), 5)
    assert (run.data, run.epochs, run.save) == ((), 0, None)


def test_job_run_takes_the_launchers_flags_and_defaults():
    """It has no predictions and no cluster, and the lack of data stands for --synthetic."""
    keywords = list(inspect.signature(Job.run).parameters.values())[1:]
    lacking = {"predict", "keep", "output", "wait", "json", "debug", "synthetic", *LAUNCHER_ONLY}
    own = {name: value for name, value in flags_of(RunOptions).items() if name not in lacking}
    assert {each.name: each.default for each in keywords} == {
        name: None if value == () else value for name, value in own.items()
    }


def test_lists_are_joined_and_the_rest_keeps_its_default():
    words = ["join", "--data", "a", "b", "--data=c", "--shuffle", "--orders", "3", "4", "--", "job"]
    expected = RunOptions(job=Path("job"), data=("a", "b", "c"), shuffle=True, orders=(3, 4))
    assert parse(words) == ("join", expected)
    assert parse(["predict", "--feeds", "x", "model"])[1].feeds == ("x",)


def test_a_member_drops_what_only_others_use():
    options = RunOptions(data=("a",), eval=("b",), compare=True, epochs=3)
    assert options.for_member(trains=True, leads=True) == options
    assert options.for_member(trains=True, leads=False) == RunOptions(data=("a",), epochs=3)
    assert options.for_member(trains=False, leads=False) == RunOptions(epochs=3)


def test_hosts_may_save_in_different_folders_but_all_must_save():
    here = RunOptions(save=Path("a"), log_dir=Path("a")).terms()
    assert here == RunOptions(save=Path("b")).terms()
    assert here != RunOptions().terms()
    assert here != RunOptions(save=Path("a"), seed=1).terms()
