"""Runs the commands and the scripts of the tests."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
_FOR_SCRIPTS = {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "launcher"), str(ROOT / "testdata")]),
    "FLAGS_enable_pir_api": "0",
}
# Containers often set this, and then each of some thousand launches compiles the launcher anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def run(*command, timeout=180, check=True, env=None, cwd=None):
    """Runs a command to its end. At the time limit, kills its process group and fails the test.

    A variable of `env` that is None is unset.
    """
    command = [str(word) for word in command]
    variables = {**os.environ, **(env or {})}
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env={name: value for name, value in variables.items() if value is not None},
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


def run_python(python, *arguments, env=None, **options):
    """With launcher/ and testdata/ importable."""
    return run(python, *arguments, env={**_FOR_SCRIPTS, **(env or {})}, **options)


def run_unflagged(python, *arguments, env=None, **options):
    """As users start it: with PIR on or off as that release of Paddle has it."""
    unset = {"FLAGS_enable_pir_api": None}
    return run_python(python, *arguments, env={**unset, **(env or {})}, **options)


@contextmanager
def asking(python, script):
    """Calls the functions of a script in one lasting process, since Paddle is slow to load."""
    with subprocess.Popen(
        [python, script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **_FOR_SCRIPTS},
    ) as process:

        def call(function, *arguments):
            print(json.dumps([function, *map(str, arguments)]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "error" not in answer, answer["error"]
            return answer["result"]

        yield call


def give_up(reason):
    """Skips the test for something that is not installed, or fails it in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
