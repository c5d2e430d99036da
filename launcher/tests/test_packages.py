"""Builds the archive and the wheel, and uses each as a user would, far from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hosts import assert_all_succeed
from scull.environment import cache_folder


class User:
    """Has a working folder and a cache of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.cache.mkdir()
        hidden = ("PYTHONPATH", "PYTHONHOME")
        self.env = {key: value for key, value in os.environ.items() if key not in hidden}
        self.env["SCULL_CACHE"] = str(self.cache)

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def borrow_paddle(self):
        for installed in cache_folder().glob("paddle-*/installed.txt"):
            (self.cache / installed.parent.name).symlink_to(installed.parent)

    def trains(self, scull, example):
        self.run(scull, "transpile", example, "-o", "job", "--trainers", "2")
        data = ["--data", *example.glob("train-*"), "--eval", example / "test.txt"]
        results = json.loads(self.run(scull, "run", "job", *data, "--epochs", "2", "--json"))
        assert sum(epoch["samples"] for epoch in results["epochs"]) == 9600
        assert min(results["eval"][0]["auc"].values()) > 0.8


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture(scope="session")
def version(root):
    return ElementTree.parse(root / "pom.xml").getroot().find("{*}version").text


@pytest.fixture(scope="session")
def packages(root, scull, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, root / "release/build.py", "-o", folder], check=True)
    return folder


@pytest.fixture
def unpacked(packages, user, version):
    user.run("mkdir", "my tools")
    user.run("tar", "-xzf", packages / f"scull-{version}-bin.tar.gz", "-C", "my tools")
    home = user.folder / f"my tools/scull-{version}"
    user.run("chmod", "-R", "a-w", home)
    yield home
    user.run("chmod", "-R", "u+w", home)


@pytest.fixture
def installed(packages, user, version, paddle_python):
    """A virtual environment that has the wheel alone."""
    user.run(paddle_python, "-m", "venv", "--without-pip", "my env")
    venv, wheel = user.folder / "my env", packages / f"scull-{version}-py3-none-any.whl"
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    user.run(*pip, "install", "--no-index", "--no-compile", wheel)
    return venv


def files_in(folder):
    """The superuser's Python leaves compiled modules even in a read-only folder."""
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_the_archive_trains_through_a_link_and_stays_unchanged(
    unpacked, user, version, paddle_python
):
    before = files_in(unpacked)
    scull = user.folder / "scull"
    scull.symlink_to(unpacked / "bin/scull")
    user.borrow_paddle()
    user.trains(scull, unpacked / "share/scull/ctr")
    assert files_in(unpacked) == before

    assert len(list(user.cache.glob("classes/**/scull.jsa"))) == 1
    # With this, Java refuses to start unless the class archive fits.
    user.env["SCULL_JAVA_OPTS"] = "-Xshare:on"
    assert user.run(scull, "--version") == f"scull {version}\n"

    user.env.update(SCULL_CACHE="/dev/null/cache", SCULL_JAVA_OPTS="")
    assert user.run(scull, "run", "--version") == f"scull {version}\n"


@pytest.mark.parametrize("shell", ["bash --norc -i", "zsh -f -i"])
def test_the_archive_completes_commands_options_and_files(unpacked, user, shell):
    """Presses Tab at a terminal. The command is a stand-in, which notes the completed words."""
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"{shell.split()[0]} is not installed")
    completed = {
        "tra": "transpile",
        "run --ep": "run --epochs",
        "transpile --mode hal": "transpile --mode half-async",
        "transpile --config par": "transpile --config part-0",
        "run job --data par": "run job --data part-0",
        "run job --data other par": "run job --data other part-0",
        "run job --load cac": "run job --load cache",
    }
    (user.folder / "part-0").touch()
    keys = f"source '{unpacked}/share/bash-completion/completions/scull'\n"
    keys += 'scull() { echo "${*%/}" >>typed; }\n'
    keys += "".join(f"scull {words}\t\n" for words in completed) + "exit\n"
    subprocess.run(
        ["script", "--quiet", "--command", shell, "/dev/null"],
        input=keys.encode(),
        cwd=user.folder,
        env={**user.env, "HOME": str(user.folder), "TERM": "dumb"},
        timeout=60,
    )
    assert (user.folder / "typed").read_text().splitlines() == list(completed.values())


def test_the_wheel_trains_on_the_paddle_beside_it(installed, user, version, paddle_python, root):
    venv = installed
    (site,) = venv.glob("lib/*/site-packages")
    finder = "import importlib.util as u; print(u.find_spec('paddle').origin, end='')"
    (site / "paddle.pth").write_text(str(Path(user.run(paddle_python, "-c", finder)).parents[1]))
    user.env.pop("SCULL_PYTHON", None)
    user.env["PIP_NO_INDEX"] = "1"

    assert user.run(venv / "bin/scull", "--version") == f"scull {version}\n"
    user.trains(venv / "bin/scull", shutil.copytree(root / "testdata/ctr", user.folder / "ctr"))
    assert [path.name for path in user.cache.iterdir()] == ["classes"]
    assert (venv / "share/bash-completion/completions/scull").is_file()

    asker = "import scull.installation as i; print(i.command()[-1], end='')"
    assert Path(user.run(venv / "bin/python", "-c", asker)).is_relative_to(venv.resolve())


@pytest.mark.parametrize("runtime", ["tables", pytest.param("classic", marks=pytest.mark.sweep)])
@pytest.mark.sweep
def test_the_wheels_roles_run_in_another_python_without_its_neighbours(
    installed, user, network, root, runtime
):
    """Here a Paddle that has no servers."""
    (site,) = installed.glob("lib/*/site-packages")
    (site / "paddle.py").write_text("raise SystemExit('the wrong Paddle was imported')")
    (site / "paddlepaddle-3.3.1.dist-info").mkdir()
    (site / "paddlepaddle-3.3.1.dist-info/METADATA").write_text("Version: 3.3.1\n")
    job = user.folder / "job"
    flags = ["-o", job, "--servers=1", f"--runtime={runtime}"]
    user.run(installed / "bin/scull", "transpile", root / "testdata/ctr", *flags)
    variables = {"SCULL_PYTHON": str(network.python), "SCULL_CACHE": str(cache_folder())}
    command = ["-m", "scull.join", job, "--synthetic", "--steps", 2]
    how = {"python": installed / "bin/python", "PYTHONPATH": "", "JAVA_HOME": "/absent"}
    assert_all_succeed(network.play_all([0], [1], *command, **how, **variables))


@pytest.mark.sweep
def test_pip_installs_from_git(user, version, paddle_python, root):
    """This builds the last commit, and not the working tree."""
    user.run(sys.executable, "-m", "venv", "env")
    user.run("env/bin/pip", "install", f"git+{root.as_uri()}")
    user.borrow_paddle()
    assert user.run("env/bin/scull", "--version") == f"scull {version}\n"
    user.trains("env/bin/scull", shutil.copytree(root / "testdata/ctr", user.folder / "ctr"))


def test_the_notice_names_every_library_in_the_jar(scull, root):
    with zipfile.ZipFile(root / "cli/target/scull.jar") as jar:
        notice = (root / "NOTICE").read_text()
        assert "META-INF/scull/NOTICE" in jar.namelist()
        classes = [name for name in jar.namelist() if name.endswith(".class")]
    packages = {re.sub(r"^META-INF/versions/\d+/", "", name).replace("/", ".") for name in classes}
    table = next(part for part in notice.split("\n\n") if "com.google.protobuf" in part)
    named = [line[25:58].strip() for line in table.splitlines()[1:]]
    known = tuple(f"{package}." for package in ("scull", *named))
    assert {name for name in packages if not name.startswith(known)} == set()
