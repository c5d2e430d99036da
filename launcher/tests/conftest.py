"""What tests share: Paddle, the reference material beside the project, and the command line."""

import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from commands import ROOT, asking, give_up, run, run_python, run_unflagged
from hosts import Network
from jobs import Workshop
from scull import environment
from scull.errors import ScullError


def _shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"../shared/{path} is absent")
    return found


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        kept = item.get_closest_marker("sweep_except")
        if kept and item.callspec.id not in kept.args:
            item.add_marker("sweep")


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
    give_up(f"Paddle is missing: {reason}")


@pytest.fixture(scope="session")
def run_paddle(paddle_python):
    """run_paddle("-c", code) runs Paddle's Python, with launcher/ and testdata/ importable."""
    return partial(run_python, paddle_python)


@pytest.fixture(scope="session")
def newest_python():
    """The path of a Python that has the newest Paddle, which has PIR and no parameter server."""
    try:
        return environment.newest_python()
    except ScullError as error:
        give_up(f"Paddle {environment.NEWEST_PADDLE} is missing: {error.render()}")


@pytest.fixture(scope="session")
def run_newest(newest_python):
    """As run_paddle, on the newest Paddle, with no flag set."""
    return partial(run_unflagged, newest_python)


@pytest.fixture(scope="session")
def locally(paddle_python):
    """locally("predict", ...) calls that function of local_predictions.py."""
    with asking(paddle_python, Path(__file__).with_name("local_predictions.py")) as call:
        yield call


@pytest.fixture(scope="session")
def scull():
    """scull("run", job, ...) runs ./scull, and fails the test on an error unless check=False."""
    # A build, if one is due, must not count against a test's time limit.
    run(ROOT / "scull", "--version", timeout=900)
    return partial(run, ROOT / "scull")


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


def _built(script, folder):
    """Models are always built with the default Paddle."""
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    run_python(python, Path(__file__).with_name(script), folder, timeout=300)
    return folder


@pytest.fixture(scope="session")
def models(run_paddle, tmp_path_factory):
    """The folder of the models in training_models.py."""
    return _built("training_models.py", tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def counters(run_paddle, tmp_path_factory):
    """The folder of the models in counting_models.py."""
    return _built("counting_models.py", tmp_path_factory.mktemp("counters"))


@pytest.fixture(scope="session")
def row_models(run_paddle, tmp_path_factory):
    """The folder of the models in row_models.py."""
    return _built("row_models.py", tmp_path_factory.mktemp("row_models"))


@pytest.fixture
def network(paddle_python, tmp_path):
    """Test hosts on a private bridge. All that runs on them ends with the test."""
    with Network(tmp_path / "hosts", paddle_python) as made:
        yield made


@pytest.fixture
def shop(scull, paddle_python, tmp_path):
    """Transpiles and runs jobs in the test's folder."""
    return Workshop(scull, tmp_path)


@pytest.fixture(scope="session")
def slot_models(run_paddle, tmp_path_factory):
    """The folder of the models in slot_models.py."""
    return _built("slot_models.py", tmp_path_factory.mktemp("slots"))


@pytest.fixture(scope="session")
def warm_models(run_paddle, tmp_path_factory):
    """The folder of the models and files in warm_models.py."""
    return _built("warm_models.py", tmp_path_factory.mktemp("warm"))
