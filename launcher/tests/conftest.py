"""What tests share: Paddle, the reference material beside the project, and the command line."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hosts import Network
from jobs import Workshop
from scull import environment
from scull.errors import ScullError

ROOT = Path(__file__).resolve().parents[2]


def _shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is absent")
    return found


def _run(command, timeout, check, env, cwd):
    """Runs a command to its end. At the time limit, kills its process group and fails the test."""
    command = [str(word) for word in command]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"{command} ran over {timeout} s:\n{process.communicate(timeout=10)[1]}")
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if check and process.returncode != 0:
        pytest.fail(f"{command} exited with {process.returncode}:\n{out}\n{err}")
    return subprocess.CompletedProcess(command, process.returncode, out, err)


@pytest.fixture(autouse=True)
def _honour_markers(request):
    for marker in request.node.iter_markers("shared"):
        _shared(*marker.args)
    if request.node.get_closest_marker("paddle"):
        request.getfixturevalue("paddle_python")


@pytest.fixture(scope="session")
def root():
    """The project's folder."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """shared("corpus/models/dnn") is that path in ../shared, or skips the test."""
    return _shared


@pytest.fixture(scope="session")
def paddle_python():
    """The path of a Python that has Paddle. Without one the test is skipped, or fails in CI."""
    try:
        python = environment.paddle_python()
        finder = "import importlib.util as u; raise SystemExit(u.find_spec('paddle') is None)"
        if subprocess.run([python, "-c", finder]).returncode == 0:
            return python
        reason = f"{python} has no paddle package"
    except ScullError as error:
        reason = error.render()
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"Paddle is missing: {reason}")


@pytest.fixture(scope="session")
def run_paddle(paddle_python):
    """run_paddle("-c", code) runs Paddle's Python, with launcher/ and testdata/ importable."""

    def run(*arguments, timeout=120, check=True, env=None, cwd=None):
        path = os.pathsep.join([str(ROOT / "launcher"), str(ROOT / "testdata")])
        env = {"PYTHONPATH": path, "FLAGS_enable_pir_api": "0", **(env or {})}
        return _run([paddle_python, *arguments], timeout, check, env, cwd)

    return run


@pytest.fixture(scope="session")
def scull():
    """scull("run", job, ...) runs ./scull, and fails the test on an error unless check=False."""

    def run(*arguments, timeout=180, check=True, env=None, cwd=None):
        return _run([ROOT / "scull", *arguments], timeout, check, env, cwd)

    # A build, if one is due, must not count against a test's time limit.
    run("--version", timeout=900)
    return run


@pytest.fixture(scope="session")
def wait_until_ended():
    """wait_until_ended(pids) fails the test if one of those processes lives on."""

    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False

    def wait(pids):
        deadline = time.monotonic() + 30
        while running := list(filter(is_running, pids)):
            assert time.monotonic() < deadline, f"processes {running} were left running"
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="session")
def models(run_paddle, tmp_path_factory):
    """The folder of the models in training_models.py, always built with the default Paddle."""
    folder = tmp_path_factory.mktemp("models")
    builder = Path(__file__).with_name("training_models.py")
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    _run([python, builder, folder], 300, True, {"PYTHONPATH": str(ROOT / "testdata")}, None)
    return folder


@pytest.fixture
def network(paddle_python, tmp_path):
    """Test hosts on a private bridge. All that runs on them ends with the test."""
    with Network(tmp_path / "hosts", paddle_python) as made:
        yield made


@pytest.fixture
def shop(scull, paddle_python, tmp_path):
    """Transpiles and runs jobs in the test's folder."""
    return Workshop(scull, tmp_path)
