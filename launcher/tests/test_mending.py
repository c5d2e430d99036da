"""A job with a fault that has been fixed since trains rightly, however it is started."""

import json
import shutil
import subprocess

import pytest

import scull as api
from commands import ROOT
from hosts import assert_all_succeed, endpoints
from scull import mending
from scull.errors import UsageError
from scull.manifest.runtimes import read_job

RELEASED = ROOT / "testdata/released"


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.paddle
def test_a_mean_that_was_weighed_as_a_sum_equals_local_training(scull, shared, tmp_path):
    job = shutil.copytree(shared("faults/stress/old-sync-job"), tmp_path / "job")
    before = content(job)
    done = scull("run", job, "--synthetic", "--steps", 5, "--compare", "--json")
    rows = json.loads(done.stdout)["compare"]
    assert max(row["difference"] for row in rows) < 1e-6 < 1e-3 < min(r["change"] for r in rows)
    assert "notice[mended-job]" in done.stderr
    assert content(job) == before


def test_the_api_gives_the_verdicts_of_today(scull, tmp_path):
    job = shutil.copytree(RELEASED / "tables", tmp_path / "job")
    manifest = job / "job.json"
    manifest.write_text(manifest.read_text().replace('"approximate"', '"exact"'))
    assert api.Job(job).verdicts["id_emb"] == "approximate"


def test_a_job_that_is_mended_in_place_needs_no_more(scull, tmp_path):
    job = shutil.copytree(RELEASED / "geo", tmp_path / "job")
    assert "notice[mended-job]" in scull("mend", job, "-o", job).stderr
    assert scull("check", job).stderr == ""
    with mending.mended(read_job(job)) as same:
        assert same.folder == job


def test_without_java_a_geo_job_is_refused_and_another_is_warned_of(monkeypatch, capsys):
    def fail(*_, **__):
        raise FileNotFoundError("no java")

    monkeypatch.setattr(subprocess, "run", fail)
    with (
        pytest.raises(UsageError, match="cannot be mended"),
        mending.mended(read_job(RELEASED / "geo")),
    ):
        pass
    with mending.mended(read_job(RELEASED / "sync")) as job:
        assert job.folder == RELEASED / "sync"
    assert "warning[unmended-job]" in capsys.readouterr().err


@pytest.mark.paddle
@pytest.mark.sweep
def test_every_role_of_a_cluster_mends_the_job(network):
    lists = ["--servers", endpoints(0, 1), "--trainers", endpoints(2, 3)]
    days = RELEASED / "monday.txt", RELEASED / "tuesday.txt"
    script = ROOT / "launcher/tests/api/stored_loop.py"
    hosts = network.launch([2, 3, 0, 1], lists, script, RELEASED / "geo", *days)
    assert_all_succeed(hosts)
    before, after = map(float, hosts[2].log.partition("LOSSES ")[2].split()[:2])
    assert after < before
    assert "notice[mended-job]" in hosts[2].log
