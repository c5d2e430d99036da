"""The Python API. Its cases need Paddle in their own process, so they run in Paddle's Python."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import classic_jobs
import pytest

from commands import run_python
from hosts import LAUNCHER, assert_all_succeed, endpoint, endpoints
from scull import environment

HERE = Path(__file__).parent
sweep = pytest.mark.sweep

_PYTEST = "import sys; sys.path.append(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"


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
    tools = Path(pytest.__file__).parents[1]
    flags = ["-o", "pythonpath=. tests", "--noconftest", "-p", "no:cacheprovider", "--tb=short"]
    flags += ["--basetemp", tmp_path]
    done = run_paddle(
        *("-c", _PYTEST, tools, HERE / f"cases_{cases}.py", *flags, "-m", choice),
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        timeout=900,
    )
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


@sweep
def test_paddle_3_says_how_to_turn_pir_off(scull, tmp_path):
    python = environment.paddle_python("3.0.0")
    code = """
from ctr_model import build, paddle
import scull
print(scull.transpile(*build(paddle.optimizer.SGD(0.1), plain=True)[:2]).mode)
"""
    variables = {key: value for key, value in os.environ.items() if "pir_api" not in key}
    variables["PYTHONPATH"] = f"{LAUNCHER}:{HERE}"

    def run(code, **more):
        options = {"env": {**variables, **more}, "capture_output": True, "text": True}
        return subprocess.run([python, "-c", code], timeout=300, **options)

    refused = run(code).stderr
    assert "error[pir-program]" in refused
    assert "set FLAGS_enable_pir_api=0 in the environment, or import scull before" in refused
    assert run(code, FLAGS_enable_pir_api="0").stdout == "async\n"
    assert run("import scull" + code).stdout == "async\n"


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
