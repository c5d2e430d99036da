import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from scull import environment
from scull.environment import cache_folder, cached_python, paddle_python
from scull.errors import ScullError, UsageError


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCULL_CACHE", str(tmp_path))
    monkeypatch.delenv("SCULL_PYTHON", raising=False)
    monkeypatch.delenv("SCULL_PADDLE", raising=False)


@pytest.fixture
def installs(monkeypatch):
    """Stands in for pip, and lists what it was asked for."""
    asked = []

    def install(base, python, requirements, module):
        asked.append(requirements[0])
        python.parent.mkdir(parents=True)
        python.touch()
        time.sleep(0.05)

    monkeypatch.setattr(environment, "_install", install)
    monkeypatch.setattr(environment, "_base_python", lambda *_: sys.executable)
    return asked


def test_installs_once_however_many_ask(tmp_path, installs, capsys):
    with ThreadPoolExecutor(4) as threads:
        found = set(threads.map(paddle_python, [None] * 4))
    assert found == {tmp_path / "paddle-2.6.2/bin/python"}
    assert installs == ["paddlepaddle==2.6.2"]
    assert "installing paddlepaddle==2.6.2" in capsys.readouterr().err


def test_redoes_a_half_made_environment(tmp_path, installs):
    paddle_python()
    (tmp_path / "paddle-2.6.2/installed.txt").rename(tmp_path / "paddle-2.6.2/debris")
    paddle_python()
    assert len(installs) == 2
    assert not (tmp_path / "paddle-2.6.2/debris").exists()


def test_the_version_is_the_argument_or_else_the_variable(installs, monkeypatch):
    monkeypatch.setenv("SCULL_PADDLE", "3.0.0")
    paddle_python()
    paddle_python("2.6.2")
    assert installs == ["paddlepaddle==3.0.0", "paddlepaddle==2.6.2"]
    with pytest.raises(UsageError, match=r'cannot install Paddle "9\.9"'):
        paddle_python("9.9")


def test_the_cache_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv("SCULL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "scull"


def test_prints_the_users_own_python(root, monkeypatch):
    command = [sys.executable, "-m", "scull.environment"]
    for python, expected in {
        sys.executable: (0, f"{sys.executable}\n"),
        "/absent": (2, ""),
    }.items():
        monkeypatch.setenv("SCULL_PYTHON", python)
        result = subprocess.run(command, cwd=root / "launcher", capture_output=True, text=True)
        assert (result.returncode, result.stdout) == expected
    assert result.stderr.startswith("error[python-missing]")


@pytest.mark.parametrize("version", [None, "2.5.2", "3.3.1"])
def test_refuses_a_chosen_python_without_servers(root, scull, tmp_path, version):
    venv.create(tmp_path / "own")
    if version:
        packages = next(tmp_path.glob("own/lib/*/site-packages"))
        (packages / "paddle.py").touch()
        (packages / f"paddlepaddle-{version}.dist-info").mkdir()
        metadata = packages / f"paddlepaddle-{version}.dist-info/METADATA"
        metadata.write_text(f"Name: paddlepaddle\nVersion: {version}\n")
    job, chosen = root / "testdata/released/tables", str(tmp_path / "own/bin/python")
    result = scull("run", job, "--synthetic", env={"SCULL_PYTHON": chosen}, check=False)
    assert result.returncode == 2
    assert result.stderr.startswith(f"error[python-paddle]: {chosen} has no Paddle")


def test_says_which_pythons_would_do():
    with pytest.raises(ScullError, match=r"needs Python 3\.98 to 3\.99"):
        cached_python("future", ["paddlepaddle==2.6.2"], "paddle", range(98, 100))


def test_names_the_paddle_that_has_a_wheel_for_this_python(monkeypatch):
    minor = sys.version_info.minor
    pythons = {"2.6.2": range(98, 100), "3.0.0": range(minor, minor + 1)}
    monkeypatch.setattr(environment, "_PYTHONS", pythons)
    monkeypatch.setattr(environment, "_own_paddle", lambda: None)
    with pytest.raises(ScullError) as caught:
        paddle_python()
    assert caught.value.help.startswith("set SCULL_PADDLE=3.0.0, which has a wheel")


@pytest.mark.sweep
def test_reports_a_missing_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(ScullError, match="has no wheel"):
        cached_python("empty", ["paddlepaddle==2.6.2"], "paddle")
    assert not (tmp_path / "empty/installed.txt").exists()


def test_tells_a_missing_network_from_a_missing_wheel():
    output = "WARNING: Retrying (Retry(total=0))\nERROR: No matching distribution found for x"
    assert "cannot be reached" in environment._pip_error("x", output, "").message


@pytest.mark.parametrize(
    ("paddle", "setuptools", "loads", "asked", "installed"),
    [
        ("3.0.0", "65.5.0", False, None, []),
        ("3.0.0", "65.5.0", False, "3.0.0", []),
        ("3.0.0", "65.5.0", True, "2.6.2", ["paddlepaddle==2.6.2"]),
        ("3.1.0", "65.5.0", True, None, ["paddlepaddle==2.6.2"]),
        ("3.0.0", "80.1.0", True, None, []),
        ("3.0.0", "", False, None, ["paddlepaddle==2.6.2"]),
    ],
)
def test_uses_its_own_paddle_if_that_will_do(
    installs, monkeypatch, paddle, setuptools, loads, asked, installed
):
    monkeypatch.setitem(environment._PYTHONS, "3.0.0", range(100))
    versions = {"paddlepaddle": paddle, "setuptools": setuptools}
    monkeypatch.setattr(environment, "installed_version", versions.get)
    monkeypatch.setattr(environment, "_failure", lambda _: None if loads else "ImportError")
    assert (str(paddle_python(asked)) == sys.executable) == (not installed)
    assert installs == installed


def test_gzip_works_after_paddle(run_paddle):
    code = "import scull, paddle, gzip, numpy.random; print(gzip.decompress(gzip.compress(b'ab')))"
    assert run_paddle("-c", code).stdout == "b'ab'\n"
