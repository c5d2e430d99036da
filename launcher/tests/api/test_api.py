"""The Python API. Its cases need Paddle in their own process, so they run in Paddle's Python."""

import ast
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import classic_jobs
import pytest

from commands import run_python, run_unflagged
from hosts import LAUNCHER, assert_all_succeed, endpoint, endpoints
from scull import environment

HERE = Path(__file__).parent
sweep = pytest.mark.sweep

_PYTEST = """
import os, sys
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
sys.path.append(sys.argv.pop(1))
import pytest
sys.exit(pytest.main())
"""


@pytest.mark.parametrize(
    ("cases", "choice"),
    [
        ("transpiling", ""),
        ("playing", "not sweep"),
        ("starting", "not sweep"),
        pytest.param("starting", "sweep", marks=sweep),
        pytest.param("playing", "sweep", marks=sweep),
    ],
)
def test_cases(run_paddle, scull, tmp_path, cases, choice):
    run_cases(run_paddle, tmp_path, cases, choice)


@pytest.mark.parametrize(
    ("release", "cases", "choice"),
    [
        ("newest", "tracing", ""),
        ("newest", "layers", "not sweep"),
        ("newest", "pir", "not sweep"),
        pytest.param("newest", "layers", "sweep", marks=sweep),
        pytest.param("newest", "pir", "sweep", marks=sweep),
        pytest.param("2.6.2", "tracing", "", marks=sweep),
        pytest.param("2.6.2", "layers", "", marks=sweep),
        pytest.param("3.0.0", "tracing", "", marks=sweep),
        pytest.param("3.0.0", "layers", "not sweep", marks=sweep),
        pytest.param("3.0.0", "pir", "", marks=sweep),
        pytest.param("3.0.0 without PIR", "tracing", "", marks=sweep),
        pytest.param("3.0.0 without PIR", "layers", "not sweep", marks=sweep),
    ],
)
def test_cases_on_each_release(request, paddle_python, scull, tmp_path, release, cases, choice):
    if release == "newest":
        run = request.getfixturevalue("run_newest")
    else:
        python = environment.paddle_python(release.split()[0])
        flag = "1" if release == "3.0.0" else "0"
        run = partial(run_python, python, env={"FLAGS_enable_pir_api": flag})
    run_cases(run, tmp_path, cases, choice)


def run_cases(run, tmp_path, cases, choice):
    tools = Path(pytest.__file__).parents[1]
    flags = ["-o", "pythonpath=. tests", "--noconftest", "-p", "no:cacheprovider", "--tb=short"]
    flags += ["--basetemp", tmp_path]
    done = run("-c", _PYTEST, tools, HERE / f"cases_{cases}.py", *flags, "-m", choice, timeout=1800)
    assert " passed" in done.stdout


def test_import_needs_neither_paddle_nor_numpy():
    code = "import scull, sys; assert not {'paddle', 'numpy'} & set(sys.modules); scull.transpile"
    subprocess.run([sys.executable, "-c", code], cwd=LAUNCHER, check=True)


@pytest.mark.parametrize(
    ("package", "is_fit"),
    [
        ("paddlepaddle-2.6.1", True),
        ("paddlepaddle_gpu-3.0.0", True),
        ("paddlepaddle-3.10.0", False),
    ],
)
def test_a_paddle_without_servers_builds_the_model_but_does_not_run_it(tmp_path, package, is_fit):
    (tmp_path / "paddle.py").touch()
    (tmp_path / f"{package}.dist-info").mkdir()
    (tmp_path / f"{package}.dist-info/METADATA").write_text(f"Version: {package.split('-')[1]}\n")
    code = f"from scull.environment import has_own_paddle; assert has_own_paddle() is {is_fit}"
    variables = {**os.environ, "PYTHONPATH": str(LAUNCHER)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=variables, check=True)


@pytest.mark.parametrize(
    ("package", "flag"),
    [
        ("paddlepaddle-2.6.2", "0"),
        ("paddlepaddle_gpu-3.0.0", "0"),
        ("paddlepaddle-3.3.1", None),
        ("paddlepaddle_gpu-3.10.0", None),
    ],
)
def test_import_turns_pir_off_only_up_to_3_0_0(tmp_path, package, flag):
    (tmp_path / "paddle").mkdir()
    (tmp_path / "paddle/__init__.py").touch()
    (tmp_path / f"{package}.dist-info").mkdir()
    code = "import os, scull; print(os.getenv('FLAGS_enable_pir_api'))"
    assert run_unflagged(sys.executable, "-c", code, cwd=tmp_path).stdout == f"{flag}\n"


@sweep
def test_transpiles_on_paddle_1_8(scull, tmp_path):
    code = """
import paddle.fluid as fluid, scull
y, x = fluid.data("y", [-1, 1]), fluid.data("x", [-1, 3])
loss = fluid.layers.mean(fluid.layers.square_error_cost(fluid.layers.fc(x, 1), y))
fluid.optimizer.SGD(0.1).minimize(loss)
programs = fluid.default_main_program(), fluid.default_startup_program()
job = scull.transpile(*programs, feeds=[y, x], runtime="classic")
try:
    job.role()
except scull.ScullError as error:
    print([error.code, job.feeds, job.run(steps=3)["epochs"][0]["trainer_steps"]])
"""
    output = run_python(classic_jobs.old_python(), "-c", code).stdout
    assert ast.literal_eval(output) == ["role-call", ["y", "x"], [3]]


def outcome(started):
    return json.loads(started.log.partition("OUTCOME ")[2].splitlines()[0])


@pytest.mark.parametrize(
    "mode", ["sync", *(pytest.param(m, marks=sweep) for m in ("async", "half-async", "geo"))]
)
def test_a_users_loop_is_each_role(scull, network, tmp_path, root, mode):
    lists = ["--servers", endpoint(0), "--trainers", endpoints(1, 2)]
    hosts = network.launch([1, 2, 0], lists, HERE / "own_loop.py", mode, root / "testdata/ctr")
    assert_all_succeed(hosts)
    first, second = outcome(hosts[1]), outcome(hosts[2])
    assert (first["rank"], second["rank"]) == (0, 1)
    assert first["refusal"] == "trainer 0 called save, but trainer 1 called evaluate"
    assert first["scores"] == second["scores"]
    assert first["scores"][0] > 0.65 > 0.6 > first["scores"][1]
    assert first["trained"] == second["trained"] == [9600, 300]
    saved = json.loads((network.disk(1) / "saved/checkpoint.json").read_text())
    assert saved["programs"][0]["steps"] == (5 + 150 if mode == "sync" else 3 + 5 + 300)
    if mode == "sync":
        assert first["difference"] < 1e-6 < 1e-3 < first["change"]


@sweep
def test_a_users_loop_is_each_role_of_a_pipeline(scull, network, root):
    lists = ["--servers", endpoint(0), "--workers", endpoints(1, 2)]
    lists += ["--heter_workers", endpoint(3), "--heter_devices", "cpu"]
    hosts = network.launch(range(4), lists, HERE / "own_loop.py", "heter", root / "testdata/ctr")
    assert_all_succeed(hosts)
    assert outcome(hosts[2])["scores"][0] > 0.65 > 0.6 > outcome(hosts[2])["scores"][1]


@sweep
def test_a_dead_server_is_an_exception_in_the_loop(scull, network, root):
    hosts = network.play_all([0], [1, 2], HERE / "own_loop.py", "endless", root / "testdata/ctr")
    hosts[2].await_text("stepping")
    hosts[0].kill()
    for trainer in (hosts[1], hosts[2]):
        assert trainer.wait() == 1
        assert "role.step(" in trainer.log
        assert "DiagnosticError: error[peer-" in trainer.log
        assert f"]: server-0 ({endpoint(0)})" in trainer.log
