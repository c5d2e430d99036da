"""The progress bar, its plain lines, and the curves in --log-dir."""

import fcntl
import gzip
import io
import json
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from commands import ROOT, run
from scull.api import tool
from scull.data import stream
from scull.data.columns import Csv, Encoding, Tabular
from scull.data.feeds import Feed
from scull.data.position import Cursor, Position
from scull.data.tabular.codes import reconciled
from scull.data.tabular.library import arrow_python
from scull.environment import cached_python
from scull.errors import ScullError
from scull.lifecycle import extras
from scull.lifecycle.bar import Bar
from scull.lifecycle.curves import CurveFiles, Curves, Point
from scull.lifecycle.events import Evaluated, LegReport, Status, Stepped
from scull.lifecycle.printing import ProgressPrinter
from scull.manifest.checkpoint import Team
from scull.options import RunOptions
from scull.process import progress
from scull.process.progress import TRAINING, Advanced
from scull.weights import shards

FEEDS = [Feed("id", "int64", (-1, 1))]
READ_EVENTS = """
import json, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1]).Reload()
tags = events.Tags()["scalars"]
print(json.dumps([[tag, it.step, it.value] for tag in tags for it in events.Scalars(tag)]))
"""


@pytest.fixture
def told(monkeypatch):
    """What roles would tell the supervisor, with nothing held back."""
    events = []
    monkeypatch.setattr(progress.Throttle, "is_due", lambda _: True)
    for module in (stream, progress):
        monkeypatch.setattr(module, "tell", events.append)
    return events


def read_all(**options):
    data = stream.DataOptions(task=TRAINING, **options)
    return sum(len(batch) for each in stream.Stream(data, FEEDS, 0, 1).epochs() for batch in each)


@pytest.mark.parametrize("kind", ["text", "gzip", "shuffled", "piped", "csv", "parquet"])
def test_the_part_done_follows_the_samples_taken(told, tmp_path, kind):
    keys = np.random.default_rng(0).integers(10**17, 10**18, 90_000).tolist()
    files, options = [], {}
    for name, part in (("a", keys[:60_000]), ("b", keys[60_000:])):
        files.append(path := tmp_path / name)
        if kind == "parquet":
            from test_columns import pa, parquet

            parquet.write_table(pa.table({"id": part}), path)
        elif kind == "csv":
            path.write_text("id\n" + "".join(f"{key}\n" for key in part))
        else:
            # What the pipes and cat hold counts as read, so it must be a small part of the file.
            width = 200 if kind == "piped" else 0
            text = "".join(f"1 {key}".ljust(width) + "\n" for key in part).encode()
            path.write_bytes(gzip.compress(text, 1) if kind == "gzip" else text)
    if kind in ("csv", "parquet"):
        options["tabular"] = Tabular(str(arrow_python()), Csv(), reconciled(Encoding(), FEEDS))
    options.update(shuffle=kind == "shuffled", pipe_command="cat" if kind == "piped" else None)
    assert read_all(files=tuple(files), batch_size=3000, epochs=2, **options) == 180_000
    assert len(told) > 60 and told[-1].done == 1
    assert max(abs(each.done - each.count / 180_000) for each in told) < 0.08


def test_steps_may_end_a_run_first_and_a_resumed_run_begins_midway(told, tmp_path):
    (path := tmp_path / "a").write_text("1 7\n" * 100)
    read_all(files=(path,), batch_size=10, epochs=5, steps=4)
    assert [each.done for each in told] == [0, 0.25, 0.5, 0.75, 1]
    told.clear()
    read_all(files=(path,), batch_size=10, epochs=2, position=Position(0, 1, [[Cursor(1, 50, 15)]]))
    assert (told[0].done, told[0].count, told[0].epoch) == (0.75, 0, 1)


def test_going_through_a_table_counts_its_rows(told, tmp_path):
    files = [tmp_path / "a", tmp_path / "b"]
    for path in files:
        path.write_bytes(b"".join(b"%d 0 0 0 0 0 0.5\n" % key for key in range(10**5, 150_000)))
    assert sum(1 for _ in shards.lines(files)) == 100_000 and not told
    with progress.working_on("saving"), progress.working_on("saving emb"):
        list(shards.lines(files))
    assert [each.task for each in (*told[:2], told[-1])] == ["saving", "saving emb", "saving"]
    parts = told[2:-1]
    assert len(parts) > 4 and parts[-1] == Advanced("saving emb", 100_000, "rows", 1)
    assert [each.done for each in parts] == pytest.approx([each.count / 10**5 for each in parts])


def play(events, bar=None):
    now = [0.0]
    printer = ProgressPrinter(2, ["main"], bar, lambda: now[0])
    for now[0], role, event in events:
        printer(role, event)


RESUMED = [
    (0, "trainer-0", Advanced(TRAINING, 0, "samples", 0.5)),
    (0, "trainer-1", Advanced(TRAINING, 0, "samples", 0.5)),
    (8, "trainer-0", Advanced(TRAINING, 5000, "samples", 0.7)),
    (8, "trainer-1", Advanced(TRAINING, 3000, "samples", 0.6)),
    (9, "trainer-0", Stepped(50, 0.25)),
    (10, "trainer-0", Advanced("servers are saving emb")),
    (13, "trainer-0", Status("a line")),
    (20, "trainer-0", Advanced("saving emb", 100, "rows", 0)),
    (21, "trainer-0", Advanced("saving emb", 600, "rows", 0.1)),
    (22, "trainer-0", Advanced("saving emb", 1100, "rows", 0.2)),
]


def test_lines_have_the_rate_and_the_time_left(capsys):
    play(RESUMED)
    assert capsys.readouterr().err.splitlines() == [
        "trainer-0: step 50, loss 0.2500; job 60%, 1,000 samples/s, 00:32 left",
        "a line",
        "saving emb: 1,100 rows, 20%, 500 rows/s, 00:08 left",
    ]


@pytest.mark.parametrize("columns", [100, 50, 20])
def test_the_bar_has_them_too_and_fits(monkeypatch, columns):
    monkeypatch.setenv("SCULL_PROGRESS", "bar")
    monkeypatch.setenv("COLUMNS", str(columns))
    assert extras.draws_bar(RunOptions()) and not extras.draws_bar(RunOptions(orders=(3, 4)))
    terminal = io.StringIO()
    play(RESUMED, Bar(terminal))
    drawn = terminal.getvalue().split("\r")
    assert max(map(len, drawn)) < columns
    if columns == 100:
        assert {re.sub(r"\|.*\|", "|", each).strip() for each in drawn} >= {
            "epoch 1  60%| loss 0.2500, 1,000 samples/s, 00:32 left",
            "servers are saving emb: 00:03 so far",
            "saving emb  20%| 500 rows/s, 00:08 left",
        }


def leg(steps, program=0, **fields):
    return LegReport(0, program, "python", False, steps, 8 * steps, 2, steps / 2, **fields)


def losses(mode, events, programs=("main",)):
    points = []
    team = Team(mode, len(programs), [2])
    curves = Curves(team, programs, [1000] * len(programs), points.append)
    for role, event in events:
        curves(role, event)
    return [point[:3] for point in points if "samples" not in point.name]


def test_steps_count_as_in_a_checkpoint():
    stepping = [("a", Stepped(10, 0.25)), ("b", Stepped(10, 0.75)), ("a", Stepped(20, 1))]
    assert losses("async", [*stepping, ("a", leg(30)), ("b", leg(12))]) == [
        ("train/loss", 1020, 0.5),
        ("train/loss", 1030, 1),
        ("epoch/loss", 1042, 0.5),
    ]
    ending = [("a", leg(30, shared_steps=30)), ("b", leg(12, shared_steps=30))]
    assert [step for _, step, _ in losses("sync", [*stepping, *ending])] == [1010, 1020, 1030]
    piped = [("a", leg(30)), ("b", leg(12)), ("last", Stepped(50, 1)), ("last", Stepped(60, 1))]
    assert [step for _, step, _ in losses("async", piped)] == [1042, 1050]


def test_an_epoch_ends_at_its_own_step_though_a_later_leg_is_heard_first():
    ahead = replace(leg(5), epoch=1, goes_on=True)
    events = [("a", leg(30)), ("a", ahead), ("b", leg(12))]
    assert losses("async", events) == [("epoch/loss", 1042, 0.5)]


def test_each_program_has_its_curves_with_its_metrics():
    score = Evaluated("update", 9, float("nan"), {}, {"auc": 0.75, "mae": None}, steps=1007)
    events = [("a", leg(3, 1)), ("b", leg(4, 1)), ("a", score)]
    assert losses("async", events, ("join", "update")) == [
        ("epoch/update/loss", 1007, 0.5),
        ("eval/update/auc", 1007, 0.75),
    ]


def test_curves_that_cannot_be_written_do_not_end_the_job(tmp_path, capsys):
    (tmp_path / "curves.jsonl").mkdir()
    files = CurveFiles(tmp_path, writes_events=False)
    for step in range(2):
        files.add(Point("train/loss", step, 0.5, 1, 0))
    assert capsys.readouterr().err.count("warning[curves-unwritable]") == 1


def test_a_library_that_cannot_be_installed_is_tried_once_a_day(monkeypatch, tmp_path, capsys):
    tries = []

    def fail(*arguments):
        tries.append(arguments)
        raise ScullError("environment", "the package index cannot be reached")

    monkeypatch.setenv("SCULL_CACHE", str(tmp_path))
    monkeypatch.setattr(extras, "cached_python", fail)
    has = partial(extras._has.__wrapped__, "absent_library", "", "progress bar")
    assert (has(), has(), len(tries)) == (False, False, 1)
    os.utime(next(tmp_path.glob("*.failed")), (0, 0))
    assert (has(), len(tries)) == (False, 2)
    assert capsys.readouterr().err.count("notice[library-missing]") == 3


def test_python_finds_a_diagnostic_behind_the_bar(capsys):
    said = "\repoch 1 █\r   \rerror[stalled]: no step\n  help: wait\n\repoch 1\r   \r"
    reader, writer = os.pipe()
    os.write(writer, said.encode())
    os.close(writer)
    assert tool._heard(reader, echoes=True) == ["error[stalled]: no step", "  help: wait"]
    assert capsys.readouterr().err == said
    os.close(reader)


def on_terminal(*command):
    """All that the command writes there."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    words, written = ["timeout", "180", *map(str, command)], b""
    variables = {**os.environ, "TERM": "xterm", "PYTHONPATH": str(ROOT / "launcher")}
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(words, env=variables, **streams) as process:
        os.close(theirs)
        with open(ours, "rb", 0) as terminal, suppress(OSError):
            while piece := terminal.read(1 << 16):
                written += piece
    assert process.returncode == 0, written.decode()
    return written.decode().replace("\r\n", "\n")


def assert_bar_came_and_went(written):
    assert re.search(r"\repoch \d +\d+%\|.*\| loss 0\.\d{4}", written)
    assert "\rsaving" in written and "\revaluating" in written
    assert not any("%|" in line.rpartition("\r")[2] for line in written.split("\n"))


@pytest.mark.paddle
def test_a_run_draws_a_bar_and_tensorboard_reads_its_curves(shop, root):
    shop.transpile(root / "testdata/ctr")
    data, logs, saved = root / "testdata/ctr", shop.folder / "logs", shop.folder / "saved"
    flags = ["--data", data / "train-0.txt", data / "train-1.txt", "--eval", data / "test.txt"]
    flags += ["--save", saved, "--log-dir", logs]
    written = on_terminal(
        root / "scull", "run", shop.job, *flags, "--epochs", 2, "--eval-every", 50
    )
    assert_bar_came_and_went(written)
    assert "\rloading id_emb" in written and re.search(r"\rsaving id_emb +\d+%", written)
    resumed = shop.scull("run", shop.job, *flags, "--load", saved, "--json")
    assert "%|" not in resumed.stderr

    result = json.loads(resumed.stdout)
    points = list(map(json.loads, (logs / "curves.jsonl").read_text().splitlines()))
    epochs = [point for point in points if point["name"] == "epoch/loss"]
    assert [(each["epoch"], each["step"]) for each in epochs] == [(1, 150), (2, 300), (3, 450)]
    assert (epochs[-1]["value"], 450) == (result["epochs"][0]["loss"], result["saved"][0]["steps"])
    scored = [point["step"] for point in points if point["name"] == "eval/label_auc"]
    assert scored == [100, 200, 300, 450]
    last = {point["name"]: point["value"] for point in points}
    for name, value in {"loss": result["eval"][0]["loss"], **result["eval"][0]["metrics"]}.items():
        assert last[f"eval/{name}"] == value

    reader = cached_python("tensorboard-reader", ["tensorboard==2.21.0"], "tensorboard")
    read = json.loads(run(reader, "-c", READ_EVENTS, logs).stdout)
    kept = [[point["name"], point["step"], float(np.float32(point["value"]))] for point in points]
    assert sorted(read) == sorted(kept)


@pytest.mark.paddle
def test_a_sync_trainer_that_is_out_of_data_reports_no_loss(shop, root):
    shop.transpile(root / "testdata/ctr", mode="sync")
    lines = (root / "testdata/ctr/train-0.txt").read_text().splitlines(keepends=True)
    files = [shop.folder / "short", shop.folder / "long"]
    for path, count in zip(files, (1, 40)):
        path.write_text("".join(lines[:count]))
    slowly = 'while read -r line; do sleep 0.1; echo "$line"; done'
    flags = ["--data", *files, "--batch-size", 1, "--pipe-command", slowly]
    said = shop.scull("run", shop.job, *flags).stderr
    reports = re.findall(r"^(trainer-\d): step (\d+), loss", said, re.MULTILINE)
    assert {role for role, step in reports if step != "1"} == {"trainer-1"}


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "sync"},
        {"mode": "half-async"},
        {"mode": "geo"},
        {"threads": 2},
        {"heter": {"auto_place": True}},
        {"runtime": "classic", "mode": "sync"},
    ],
    ids=["sync", "half-async", "geo", "threads", "pipeline", "classic"],
)
def test_every_mode_shows_progress_from_python(shop, root, paddle_python, settings):
    shop.transpile(root / "testdata/ctr", **settings)
    script = """import scull, sys
job, data, folder = sys.argv[1:]
scull.Job(job).run(f"{data}/train-*", eval=f"{data}/test.txt", epochs=2, batch_size=4,
                   save=f"{folder}/saved", log_dir=f"{folder}/logs")"""
    arguments = [shop.job, root / "testdata/ctr", shop.folder]
    assert_bar_came_and_went(on_terminal(paddle_python, "-c", script, *arguments))
    points = map(json.loads, (shop.folder / "logs/curves.jsonl").read_text().splitlines())
    steps = [point["step"] for point in points]
    saved = json.loads((shop.folder / "saved/checkpoint.json").read_text())
    assert steps == sorted(steps) and steps[-1] == saved["programs"][0]["steps"]
