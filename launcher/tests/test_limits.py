"""What the launcher reads is held to the limits, and no name becomes a path outside a folder."""

import json
import random
import re
import shutil
import struct

import numpy as np
import pytest
from classic_jobs import old_python

from jobs import saved_weights
from scull.errors import UsageError
from scull.manifest import limits
from scull.manifest.facts import RuleKind
from scull.manifest.job import Job
from scull.manifest.runtimes import read_job
from scull.manifest.tables import Rule, SparseTable
from scull.weights import checkpoint, saved, shards, tensors

NAMES = ["..", ".", "", "../up", "/root", "a/../../b", "nul\0", ".cursor", "%2E.", "x" * 5000]
# Of equal length, so that they can replace each other in a binary program.
RENAMED = {"id_emb": "../i_e", "tag_emb": "../../e", "hidden.w": "../../hw", "output.b": "a/b/../c"}


def copy_with(root, kind, folder, path, value):
    job = shutil.copytree(root / "testdata/released" / kind, folder / "job")
    place = fields = json.loads((job / "job.json").read_text())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    (job / "job.json").write_text(json.dumps(fields))
    return job


def refusal(action, *arguments):
    with pytest.raises(UsageError) as caught:
        action(*arguments)
    return caught.value.code


def test_the_jobs_of_the_first_release_open(root):
    released = root / "testdata/released"
    tables, heter = Job.read(released / "tables"), Job.read(released / "heter")
    classic = read_job(released / "classic")
    assert (tables.trainers, [table.name for table in tables.remote]) == (2, ["id_emb", "tag_emb"])
    assert [stage.role.folder.name for stage in heter.stages] == ["stage-0", "stage-1"]
    assert (classic.mode, classic.feeds[0].name) == ("sync", "label")


def test_the_limits_are_those_of_the_manual(root):
    page = (root / "docs/limits.md").read_text()
    stated = dict(re.findall(r"^\| ([^|]+) \| ([\d,]+(?: MiB)?) \|", page, re.M))
    assert {
        "Size of a manifest or description": f"{limits.MANIFEST_BYTES >> 20} MiB",
        "Nesting in a manifest or description": f"{limits.MANIFEST_LEVELS}",
        "Shards of a table": f"{limits.SHARDS:,}",
        "Width of a table on the servers": f"{limits.ROW_WIDTH:,}",
        "Processes of a pipeline": f"{limits.PIPELINE_PROCESSES:,}",
        **{key.title(): f"{most:,}" for key, most in limits.COUNTS.items()},
    }.items() <= stated.items()


@pytest.mark.parametrize(
    ("kind", "path", "value", "code"),
    [
        ("tables", ["servers"], 10_001, "over-limit"),
        ("classic", ["trainers"], 2**62, "over-limit"),
        ("tables", ["threads"], 1_025, "over-limit"),
        ("tables", ["sparse_tables", 0, "shards"], 100_001, "over-limit"),
        ("tables", ["sparse_tables", 0, "width"], 2**40, "over-limit"),
        ("heter", ["heter", "stages", 1, "replicas"], 10_001, "over-limit"),
        ("heter", ["heter", "stages"], [{"replicas": 10_000}] * 11, "over-limit"),
        ("tables", ["more"], json.loads("[" * 100 + "]" * 100), "over-limit"),
        ("tables", ["servers"], "two", "damaged-job"),
        ("tables", ["files", 0], "../job/job.json", "path-outside"),
        ("tables", ["roles", 0, "folder"], "/", "path-outside"),
        ("tables", ["roles", 0, "input"], "..", "path-outside"),
        ("tables", ["sparse_tables", 0, "seed"], "../0.pb", "path-outside"),
        ("heter", ["heter", "stages", 0, "folder"], "a/../..", "path-outside"),
        ("classic", ["stored", 0, "file"], "../0", "path-outside"),
        ("classic", ["stored", 0, "saved_files"], ["/0"], "path-outside"),
        ("classic", ["bindings", "steps_file"], "../steps", "path-outside"),
    ],
)
def test_a_manifest_is_refused(root, tmp_path, kind, path, value, code):
    assert refusal(read_job, copy_with(root, kind, tmp_path, path, value)) == code


def test_a_huge_or_deep_manifest_is_refused(tmp_path):
    with (tmp_path / "job.json").open("wb") as file:
        file.truncate(limits.MANIFEST_BYTES + 1)
    assert refusal(read_job, tmp_path) == "over-limit"
    (tmp_path / "job.json").write_text("[" * 1_000_000)
    assert refusal(read_job, tmp_path) == "over-limit"


def test_any_name_is_saved_inside_the_checkpoint_and_loads_again(tmp_path):
    def write(folder, changed, parent=None, **facts):
        with checkpoint.Writer(folder, parent, **facts) as writer:
            for index, name in enumerate(NAMES):
                value = np.full((64, 2), index, np.float32)
                value[0] = changed
                writer.add_weight(name, value)
                rule = Rule(RuleKind.SGD, 1)
                table = SparseTable(index, name, 0, 1, False, None, 1, "sparse", rule, None, False)
                writer.add_table(table, [(changed, b"%d 0 0 0 0 0 1\n" % changed)])
            state = dict.fromkeys(NAMES, np.zeros(1))
            writer.add_program(1, state, [dict.fromkeys(NAMES, np.ones(1))])
        return saved.read(folder)

    place = tmp_path / "a/b"
    delta = write(place / "delta", 2, write(place / "base", 1, kind="base"))
    assert [delta.weights[name].read()[1, 0] for name in NAMES] == list(range(len(NAMES)))
    assert list(delta.manifest.weight_changes) == list(delta.programs[0].states[1]) == NAMES
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [p for p in files if not {place / "base", place / "delta"} & set(p.parents)] == []


def test_a_checkpoint_cannot_name_a_file_outside_itself(tmp_path):
    with checkpoint.Writer(tmp_path / "saved") as writer:
        writer.add_weight("w", np.zeros(1))
    shutil.copy(tmp_path / "saved/dense/w", tmp_path / "w")
    manifest = tmp_path / "saved/checkpoint.json"
    manifest.write_text(manifest.read_text().replace("dense/w", "../w"))
    assert refusal(saved.read, tmp_path / "saved") == "path-outside"


@pytest.mark.parametrize("shape", [[2**64 - 2], [0, 2**63], [0, 2**40, 2**40], [1] * 100])
def test_an_impossible_shape_in_a_tensor_file_is_refused(tmp_path, shape):
    description = b"\x08\x05" + b"".join(b"\x10" + tensors._varint(extent) for extent in shape)
    header = struct.pack("=IQIi", 0, 0, 0, len(description)) + description
    (tmp_path / "t").write_bytes(header + bytes(4 * all(shape)))
    assert refusal(tensors.read, tmp_path / "t") == "bad-tensor"


def test_damaged_tensors_and_shards_are_read_or_refused(tmp_path):
    path, rng, layout = tmp_path / "value", random.Random(1), shards.Layout(2, "sparse", "sgd")
    tensors.write(path, np.ones((2, 1), np.float32))
    for sound, read in [
        (path.read_bytes(), tensors.read),
        (b"7 0 0 0 0 0 1 2\n" * 2, lambda file: list(shards.read([file], layout))),
    ]:
        outcomes = set()
        for _ in range(500):
            content = bytearray(sound)
            for _ in range(rng.randint(1, 3)):
                content[rng.randrange(len(content))] = rng.choice(b"\0\1\x7f\x80\xff -9\n")
            path.write_bytes(content)
            try:
                read(path)
                outcomes.add("read")
            except UsageError:
                outcomes.add("refused")
        assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("runtime", ["tables", "classic"])
@pytest.mark.sweep_except("tables")
def test_paddle_saves_and_loads_names_that_look_like_paths(shop, root, tmp_path, runtime):
    if runtime == "classic":
        old_python()
    model = shutil.copytree(root / "testdata/ctr", tmp_path / "model")
    for file in model.glob("*.pb"):
        content = file.read_bytes()
        for old, new in RENAMED.items():
            content = content.replace(old.encode(), new.encode())
        file.write_bytes(content)
    sliced = {"classic": {"min_block_size": 8}} if runtime == "classic" else {}
    shop.transpile(model, runtime=runtime, trainers=1, **sliced)
    watched = tmp_path / "watched"
    place = watched / "a/b/c"
    place.mkdir(parents=True)
    options = {"env": {"TMPDIR": str(place)}, "cwd": place}
    shop.run("--synthetic", "--steps", 2, "--save", place / "first", **options)
    again = ("--load", place / "first", "--save", place / "second")
    shop.run("--synthetic", "--steps", 0, *again, **options)

    first, second = saved_weights(place / "first"), saved_weights(place / "second")
    assert set(RENAMED.values()) <= set(first)
    np.testing.assert_equal(second["../../hw"], first["../../hw"])
    files = [path for path in watched.rglob("*") if path.is_file()]
    assert [p for p in files if not {place / "first", place / "second"} & set(p.parents)] == []
