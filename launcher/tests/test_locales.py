"""A name means the same file in every locale."""

import json
import os
import shutil
import sys

import pytest

from commands import ROOT, run, run_python

SWEEP = pytest.mark.sweep
CTR = ROOT / "testdata/ctr"
UNSET = {"LC_ALL": "", "LC_CTYPE": "", "LANG": ""}
LOCALES = {
    "C": {"LC_ALL": "C"},
    "POSIX": {"LANG": "POSIX"},
    "unset": {},
    "uninstalled": {"LC_ALL": "xx_XX.UTF-8"},
    "half-installed": {"LANG": "C.UTF-8", "LC_TIME": "xx_XX.UTF-8"},
    "no-utf8-mode": {"LC_ALL": "C", "PYTHONUTF8": "0"},
}
NOT_UTF8 = os.fsdecode(b"\xfc")


@pytest.fixture(scope="module")
def latin(tmp_path_factory):
    """The variables of a locale in which every byte is a letter."""
    folder = tmp_path_factory.mktemp("locales")
    if shutil.which("localedef"):
        run("localedef", "-c", "-i", "POSIX", "-f", "ISO-8859-1", folder / "latin", check=False)
    if not (folder / "latin/LC_CTYPE").exists():
        pytest.skip("localedef cannot make a locale here")
    return {**UNSET, "LOCPATH": str(folder), "LC_CTYPE": "latin"}


@pytest.mark.parametrize("locale", LOCALES)
def test_java_reads_and_writes_the_files_that_are_named(scull, tmp_path, locale):
    here = tmp_path / "données"
    here.mkdir()
    shutil.copy(CTR / "main.pb", here / "周一.pb")
    scull("convert", "周一.pb", "-o", "周二.scull", cwd=here, env={**UNSET, **LOCALES[locale]})
    assert sorted(path.name for path in here.iterdir()) == ["周一.pb", "周二.scull"]


def train(scull, folder, env, runtime):
    """Gives what the pipe command saw of its locale."""
    lines = (CTR / "test.txt").read_text().splitlines(keepends=True)
    (folder / "ü.txt").write_text("".join(lines[:10]))
    (folder / "t1.txt").write_text("".join(lines[:100]))
    (folder / "临时").mkdir()
    options = {"cwd": folder, "env": {**env, "TMPDIR": str(folder / "临时")}}
    scull("transpile", CTR, "-o", "任务", "--runtime", runtime, **options)
    pipe = 'echo "${LC_ALL-none} ${LC_CTYPE-none} é" >seen; cat'
    flags = ("--data", "ü.txt", "--save", "saved/周一", "--pipe-command", pipe, "--json")
    result = json.loads(scull("run", "任务", *flags, **options).stdout)
    assert result["epochs"][0]["samples"] == 10
    assert [path.name for path in (folder / "saved").iterdir()] == ["周一"]
    return (folder / "seen").read_text()


@pytest.mark.paddle
@pytest.mark.parametrize("runtime", ["tables", pytest.param("classic", marks=SWEEP)])
def test_a_run_without_a_locale(scull, tmp_path, monkeypatch, runtime):
    for name in UNSET:
        monkeypatch.delenv(name, raising=False)
    assert train(scull, tmp_path, {}, runtime) == "none none é\n"


@pytest.mark.paddle
@pytest.mark.parametrize("runtime", [pytest.param("tables", marks=SWEEP), "classic"])
@pytest.mark.sweep
def test_a_run_in_a_latin_locale(scull, tmp_path, latin, runtime):
    assert train(scull, tmp_path, {**latin, "LC_ALL": "latin"}, runtime) == "latin latin é\n"


def test_a_name_that_is_not_utf8_is_refused(scull, tmp_path):
    job, odd = ROOT / "testdata/released/tables", tmp_path / NOT_UTF8
    odd.mkdir()
    for done in (
        scull("run", job, "--synthetic", "--save", odd, check=False),
        scull("transpile", CTR, "-o", "job", cwd=odd, check=False),
        run(sys.executable, ROOT / "launcher/scull/join.py", job, "--data", odd, check=False),
    ):
        assert (done.returncode, done.stderr[:20]) == (2, "error[name-encoding]")
    assert list(tmp_path.rglob("*")) == [odd]


def test_java_alone_refuses_what_its_locale_cannot_spell(scull, tmp_path):
    command = ("java", "-jar", ROOT / "cli/target/scull.jar", "transpile", CTR, "-o", "ü")
    done = run(*command, cwd=tmp_path, env={"LC_ALL": "C"}, check=False)
    assert (done.returncode, done.stderr[:21]) == (2, "error[locale-missing]")


def test_the_python_api_passes_paths_as_bytes_and_names_as_text(scull, tmp_path, latin):
    code = r"""
import os, pathlib, sys
from scull.api import tool
assert sys.getfilesystemencoding() == "iso8859-1"
(model,) = pathlib.Path().iterdir()
assert tool.call(["inspect", model]).exit_code == 0
print(ascii(tool.call(["inspect", model, "--\xfc"]).diagnostics[0].message))
"""
    shutil.copy(CTR / "main.pb", tmp_path / "周一.pb")
    said = run_python(sys.executable, "-c", code, cwd=tmp_path, env=latin).stdout
    assert r"--\xfc" in said
