"""What `scull run` says when it cannot run a classic job."""

import json
import sys

import pytest
from classic_jobs import old_python, transpile

from commands import ROOT
from scull import environment
from scull.errors import ScullError


@pytest.fixture(scope="module")
def job(scull, tmp_path_factory):
    return transpile(scull, ROOT / "testdata/ctr", tmp_path_factory.mktemp("classic") / "job")


def test_names_micromamba_where_it_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("SCULL_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("MAMBA_EXE", raising=False)
    monkeypatch.delenv("SCULL_CLASSIC_PYTHON", raising=False)
    with pytest.raises(ScullError) as raised:
        environment.classic_python()
    assert raised.value.code == "micromamba-missing"
    assert "SCULL_CLASSIC_PYTHON" in raised.value.help


def test_refuses_an_interpreter_without_that_paddle(scull, job):
    environ = {"SCULL_CLASSIC_PYTHON": sys.executable}
    done = scull("run", job, "--synthetic", check=False, env=environ)
    assert done.returncode == 2
    assert "error[paddle-version]" in done.stderr


def test_refuses_weights_of_another_model(scull, job, tmp_path):
    old_python()
    done = scull("run", job, "--synthetic", "--load", tmp_path, check=False)
    assert done.returncode == 2
    assert "error[load-mismatch]" in done.stderr


def test_refuses_a_garbled_manifest(scull, job, tmp_path):
    old_python()
    fields = json.loads((job / "job.json").read_text())
    del fields["stored"]
    (tmp_path / "job.json").write_text(json.dumps({**fields, "files": []}))
    done = scull("run", tmp_path, "--synthetic", check=False)
    assert done.returncode == 2
    assert "error[damaged-job]" in done.stderr
