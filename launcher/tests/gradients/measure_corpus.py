"""Compares a saved model's own gradients with those that Scull derives from its forward ops.

Usage: measure_corpus.py FOLDER MODEL... It writes measured.json to the folder.
"""

import gzip
import itertools
import json
import multiprocessing
import sys
import zlib  # noqa: F401  Loaded after Paddle 2.6.2, it crashes.
from dataclasses import replace
from pathlib import Path

import deriving
import paddle
from deriving import is_update, ops, without
from paddle.base import core

from feeding import feed_of
from scull.data.multislot import Parser
from scull.data.synthetic import synthetic_lines
from scull.manifest.job import Job
from scull.training.compare import local_program

SAMPLES = 4


def content(model, name):
    plain = model / name
    return (
        plain.read_bytes()
        if plain.exists()
        else gzip.decompress((model / f"{name}.gz").read_bytes())
    )


def optimizer_of(main):
    """As job.yaml states it, but for its numbers, which no gradient or verdict depends on."""
    program = core.ProgramDesc(main)
    updates = [op for op in ops(program) if is_update(op)]
    steps = [op for op in updates if "Param" in op.input_names()]
    trained = [op.input("Param")[0] for op in steps]
    groups = [
        {"parameters": op.input("X"), "weight_decay": {"l1" if op.type() == "sign" else "l2": 0.1}}
        for op in updates
        if op.type() in ("sign", "scale") and op.input("X")[0] in trained
    ]
    lazy = {"lazy_mode": True} if steps[0].type() == "adam" and steps[0].attr("lazy_mode") else {}
    return {"type": steps[0].type(), "learning_rate": 0.01, "groups": groups, **lazy}


def compare(folder):
    own, derived = (Job.read(each / "job").roles[0] for each in (folder, folder / "derived"))
    programs = [without(local_program(role, "main.pb"), is_update) for role in (own, derived)]
    read = {name for op in programs[0].global_block().ops for name in op.input_arg_names}
    startup = without(
        local_program(own, "startup.pb"), lambda op: not read & {*op.output_arg_names()}
    )
    scope = core.Scope()
    paddle.static.Executor(paddle.CPUPlace()).run(startup, scope=scope)
    weights = [name for name, var in programs[0].global_block().vars.items() if var.persistable]
    # Few keys, so that rows repeat.
    feeds = [replace(feed, limit=min(feed.limit or feed.rows or 2, 50)) for feed in own.feeds]
    lines = itertools.islice(synthetic_lines(feeds, 1), SAMPLES)
    feed = feed_of(Parser(feeds).batch(list(lines)))
    expected, found = (deriving.gradients(each, weights, feed, scope) for each in programs)
    return {"difference": deriving.difference(expected, found), "gradients": len(expected)}


def outcome(folder):
    paddle.enable_static()
    return deriving.outcome(folder, lambda: compare(folder))


def main(scratch, *models):
    folders = []
    for model in map(Path, models):
        facts = json.loads((model / "model.json").read_text())
        main, startup = content(model, "main.pb"), content(model, "startup.pb")
        settings = {"loss": facts["loss"], "feeds": facts["feeds"], "optimizer": optimizer_of(main)}
        folders.append(deriving.save(Path(scratch, model.name), main, startup, **settings))
    deriving.derive(folders, verdicts=True)
    # Paddle never gives memory back, and some of these tables take gigabytes.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        found = dict(zip((each.name for each in folders), pool.map(outcome, folders, 1)))
    Path(scratch, "measured.json").write_text(json.dumps(found))


if __name__ == "__main__":
    paddle.enable_static()
    main(*sys.argv[1:])
