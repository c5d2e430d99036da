"""job.json and checkpoint.json have one reader in each language, and one page of the manual."""

import json
import re
import shutil

import pytest

from scull.errors import UsageError
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.facts import Holding
from scull.manifest.runtimes import read_job

# The keys of these objects are names, and no part of the format.
NAMED = {"weights", "tables", "state", "other_states", "weight_changes", "table_changes"}
NAMED |= {"files", "checksums", "schedules", "communicator", "ops_by_block"}
SCHEDULE = "{type: warmup, warmup_steps: 2, start_lr: 0, end_lr: 1}"
SETTINGS = {
    "tables": f"{{mode: sync, trainers: 2, schedule: {SCHEDULE}}}",
    "heter": "{heter: {auto_place: true}}",
    "classic": "{runtime: classic}",
}


def keys_of(value, are_names=False):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, are_names)}
    if not isinstance(value, dict):
        return set()
    inner = (keys_of(item, key in NAMED and not are_names) for key, item in value.items())
    return set(() if are_names else value).union(*inner)


@pytest.fixture(scope="module")
def written(root, scull, tmp_path_factory):
    """A job of each kind, as this Scull writes it."""
    folder = tmp_path_factory.mktemp("written")
    for kind, settings in SETTINGS.items():
        (folder / "job.yaml").write_text(settings)
        scull(
            "transpile", root / "testdata/ctr", "--config", folder / "job.yaml", "-o", folder / kind
        )
    return folder


@pytest.fixture(scope="module")
def keys(root, written, tmp_path_factory):
    released, again = root / "testdata/released", tmp_path_factory.mktemp("again")
    CheckpointManifest.read(released / "checkpoints/delta").write(again)
    paths = [*written.glob("*/job.json"), *released.glob("*/job.json"), again / "checkpoint.json"]
    paths += released.glob("checkpoints/*/checkpoint.json")
    return {key for path in paths for key in keys_of(json.loads(path.read_text()))}


def test_the_manual_has_every_key(root, keys):
    page = (root / "docs/job-format.md").read_text()
    assert {"deviations", "binding_sites", "saved_files", "first_epoch", "end_lr"} <= keys
    assert {key for key in keys if f"`{key}`" not in page} == set()


def test_only_the_manifest_package_opens_a_manifest(root):
    folders = ("benchmarks", "launcher/scull", "release", "scripts", "testdata")
    sources = [path for folder in folders for path in (root / folder).rglob("*.py")]
    naming = re.compile(r"""(job|checkpoint)\.json["']""")
    openers = {path.parent for path in sources if naming.search(path.read_text())}
    assert openers == {root / "launcher/scull/manifest"}


def test_only_the_manifest_packages_read_a_key_by_name(root, keys):
    """A key of one word cannot be told from other words, but no reader could do with only those."""
    named = "|".join(key for key in keys if "_" in key)
    reading = re.compile(
        rf"""(?:\w\[|\]\[|\.(?:get|has|text|flag|object|each)\()["']({named})["']"""
    )
    sources = [*(root / "launcher/scull").rglob("*.py"), *root.glob("*/src/main/**/*.java")]
    readers = {path for path in sources if reading.search(path.read_text())}
    # job.yaml, inference.json and Paddle's optimizers share some words with job.json.
    others = {path for path in readers if path.parent.name not in ("manifest", "yaml")}
    others.remove(root / "launcher/scull/lifecycle/inference.py")
    others.remove(root / "launcher/scull/api/layers/optimizers.py")
    assert {path.suffix for path in readers} == {".py", ".java"}
    assert {
        (path.name, key) for path in others for key in reading.findall(path.read_text())
    } == set()


@pytest.mark.parametrize("kind", ["tables", "classic"])
@pytest.mark.parametrize(
    ("change", "code"),
    [({"format_version": 3}, "format-version"), ({"servers": "2"}, "damaged-job")],
)
def test_the_launcher_refuses_what_the_other_commands_do(
    written, scull, tmp_path, kind, change, code
):
    job = shutil.copytree(written / kind, tmp_path / "job")
    fields = json.loads((job / "job.json").read_text())
    (job / "job.json").write_text(json.dumps({**fields, **change}))
    with pytest.raises(UsageError) as refusal:
        read_job(job)
    assert refusal.value.code == code
    if kind == "tables":
        assert f"error[{code}]" in scull("run", job, "--synthetic", check=False).stderr


def test_a_stored_table_gets_its_holding(root):
    for kind, holding in (("geo", Holding.TRAINER_COPY), ("sync", Holding.SERVER_RULE)):
        (table,) = read_job(root / "testdata/released" / kind).sparse
        assert (table.holding, bool(table.rule)) == (holding, holding.servers_apply_optimizer)


def test_a_checkpoint_may_lack_the_later_keys(root, tmp_path):
    fields = json.loads((root / "testdata/released/checkpoints/full/checkpoint.json").read_text())
    for key in ("kind", "finished", "team", "position", "checksums"):
        del fields[key]
    (tmp_path / "checkpoint.json").write_text(json.dumps(fields))
    found = CheckpointManifest.read(tmp_path)
    assert (found.kind, found.finished, found.bookmark, found.checksums) == ("full", True, None, {})
