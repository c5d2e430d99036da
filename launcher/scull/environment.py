"""Finds a Python that has Paddle, and installs one in the user's cache if there is none.

`python3 -m scull.environment [VERSION]` prints that interpreter's path.
"""

from __future__ import annotations

import argparse
import fcntl
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from scull.errors import ScullError, UsageError, notice, quote_output

DEFAULT_PADDLE = "2.6.2"
# The minor versions of Python 3 that run the launcher and for which Paddle has wheels.
_PYTHONS = {"2.6.2": range(9, 13), "3.0.0": range(9, 14)}
CLASSIC_PADDLE = "1.8.5"
# The newest release that models are known to be written in. It cannot run a job's roles.
NEWEST_PADDLE = "3.3.1"
# What Paddle 1.8.5 imports. Its own list of requirements no longer resolves.
_CLASSIC_NEEDS = (
    "numpy<1.22 protobuf<3.21 six decorator gast==0.3.3 astor requests Pillow scipy prettytable"
    " pyyaml funcsigs objgraph rarfile graphviz nltk opencv-python-headless<4.6"
)
_OWN_CLASSIC = "or set SCULL_CLASSIC_PYTHON to a Python 3.7 that has paddlepaddle 1.8.5"
_OWN_PYTHON = "or set SCULL_PYTHON to a Python that has paddlepaddle"


def paddle_python(version: str | None = None, installs: bool = True) -> Path:
    """$SCULL_PYTHON, or this Python if its Paddle will do, or else a cached environment.

    `version`, or else $SCULL_PADDLE, insists on one Paddle. The cache's default is 2.6.2.
    Unless it `installs`, that environment may not be there yet.
    """
    chosen = _chosen("SCULL_PYTHON")
    if chosen:
        return chosen
    version = version or os.environ.get("SCULL_PADDLE")
    own = _own_paddle()
    if own and own == (version or own):
        return Path(sys.executable)
    version = installable_paddle(version, f", {_OWN_PYTHON}")
    if not installs:
        return cache_folder() / f"paddle-{version}" / "bin" / "python"
    # Paddle imports setuptools, including parts that version 80 took out, without requiring it.
    requirements = [f"paddlepaddle=={version}", "setuptools<80"]
    return cached_python(f"paddle-{version}", requirements, "paddle", _PYTHONS[version])


def installable_paddle(version: str | None, other_remedy: str = "") -> str:
    """The version, or the default one."""
    if version and version not in _PYTHONS:
        raise UsageError(
            "paddle-version",
            f'Scull cannot install Paddle "{version}"',
            f"set SCULL_PADDLE to one of {', '.join(_PYTHONS)}{other_remedy}",
        )
    return version or DEFAULT_PADDLE


def newest_python() -> Path:
    """A cached Python with the newest Paddle, in which to write models and serve exports."""
    requirements = [f"paddlepaddle=={NEWEST_PADDLE}", "setuptools<80"]
    return cached_python(f"paddle-{NEWEST_PADDLE}", requirements, "paddle", range(9, 14))


def classic_python() -> Path:
    """$SCULL_CLASSIC_PYTHON, or else a cached Python 3.7 with Paddle 1.8.5."""
    requirements = [f"paddlepaddle=={CLASSIC_PADDLE}", *_CLASSIC_NEEDS.split()]
    return _chosen("SCULL_CLASSIC_PYTHON") or _cached(
        f"paddle-{CLASSIC_PADDLE}", requirements, lambda: _classic_installer(requirements)
    )


def cached_python(
    name: str, requirements: Sequence[str], module: str, minors: range = range(9, 100)
) -> Path:
    """The interpreter of a virtual environment that has the requirements and imports `module`."""

    def installer() -> Callable[[Path], None]:
        base = _base_python(minors, requirements[0])
        return lambda python: _install(base, python, requirements, module)

    return _cached(name, requirements, installer)


def has_own_paddle() -> bool:
    """Whether a loop or a launcher in this Python should run its tables here too.

    Any build will do, such as one for GPUs. Releases before 2.6 have no `paddle.base`, and those
    after 3.0 no parameter server. A build from source calls itself 0.0.0.
    """
    if sys.version_info.minor < 9 or importlib.util.find_spec("paddle") is None:
        return False
    version = installed_version("paddlepaddle") or installed_version("paddlepaddle-gpu")
    release = [int(number) for number in re.findall(r"\d+", version)[:2]]
    return not any(release) or [2, 6] <= release <= [3, 0]


def _own_paddle() -> str | None:
    """The version of this Python's Paddle, if that is supported and has what it imports."""
    version = installed_version("paddlepaddle")
    if sys.version_info.minor not in _PYTHONS.get(version, ()):
        return None
    # A trial import takes seconds, so it is made only in doubt.
    setuptools = installed_version("setuptools").partition(".")[0]
    is_sure = setuptools.isdigit() and int(setuptools) < 80
    return version if is_sure or not _failure([sys.executable, "-c", "import paddle"]) else None


def installed_version(distribution: str) -> str:
    """Its version, or nothing. The classic runtime's Python 3.7 has no importlib.metadata."""
    with suppress(ImportError):
        from importlib import metadata

        return metadata.version(distribution)
    return ""


def _chosen(variable: str) -> Path | None:
    chosen = os.environ.get(variable)
    if not chosen:
        return None
    found = shutil.which(os.path.expanduser(chosen))
    if found is None:
        raise UsageError(
            "python-missing",
            f'{variable} is "{chosen}", which is not a program',
            "give the path of a Python that has paddlepaddle, or unset it",
        )
    # Not resolved: a virtual environment's python is a link to one that lacks its packages.
    return Path(found).absolute()


def _cached(
    name: str, requirements: Sequence[str], installer: Callable[[], Callable[[Path], None]]
) -> Path:
    """`installer` finds the tools, before anything is announced or removed."""
    folder = cache_folder() / name
    python = folder / "bin" / "python"
    receipt = folder / "installed.txt"
    wanted = "".join(f"{requirement}\n" for requirement in requirements)

    def is_ready() -> bool:
        return python.exists() and receipt.exists() and receipt.read_text() == wanted

    try:
        if is_ready():
            return python
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(folder.parent / f"{name}.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                notice("environment", f"waiting for another process to set up {folder}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_ready():
                install = installer()
                notice("environment", f"installing {requirements[0]} in {folder} (first use only)")
                shutil.rmtree(folder, ignore_errors=True)
                install(python)
                # Written last: without it, the folder counts as half made.
                receipt.write_text(wanted)
    except OSError as error:
        raise ScullError(
            "environment",
            f"cannot set up {folder}: {error.strerror}",
            "set SCULL_CACHE to a folder that you can write to",
        ) from None
    return python


def cache_folder() -> Path:
    if os.environ.get("SCULL_CACHE"):
        return Path(os.environ["SCULL_CACHE"]).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "scull"


def _base_python(minors: range, requirement: str) -> str:
    if sys.version_info.minor in minors:
        return sys.executable
    for minor in reversed(minors):
        found = shutil.which(f"python3.{minor}")
        # A version manager's shim can be on the path without its Python.
        if found and _failure([found, "-c", ""]) is None:
            return found
    fitting = [version for version, each in _PYTHONS.items() if sys.version_info.minor in each]
    other = f"set SCULL_PADDLE={fitting[0]}, which has a wheel for this one, or " if fitting else ""
    raise ScullError(
        "python-version",
        f"{requirement} needs Python 3.{minors[0]} to 3.{minors[-1]},"
        f" and this is {platform.python_version()}",
        f"{other}put python3.{minors[-1]} on the PATH, {_OWN_PYTHON}",
    )


def _install(base: str, python: Path, requirements: Sequence[str], module: str) -> None:
    output = _failure([base, "-m", "venv", str(python.parent.parent)])
    if output:
        raise _failed(
            f"{base} cannot make a virtual environment",
            output,
            f"install its venv module (on Debian, python3-venv), {_OWN_PYTHON}",
        )
    _pip(python, ["--only-binary=:all:", *requirements], requirements[0], _OWN_PYTHON)
    _require_loads(python, module, requirements[0], _OWN_PYTHON)


def _classic_installer(requirements: Sequence[str]) -> Callable[[Path], None]:
    micromamba = shutil.which(os.environ.get("MAMBA_EXE") or "micromamba")
    if micromamba is None:
        raise ScullError(
            "micromamba-missing",
            "the classic runtime needs Python 3.7, and micromamba, which fetches it,"
            " is not on the PATH",
            f"install micromamba, {_OWN_CLASSIC}",
        )

    def install(python: Path) -> None:
        folder = python.parent.parent
        create = [micromamba, "create", "--yes", "--quiet", "--prefix", str(folder)]
        channel = ["--override-channels", "--channel", "conda-forge"]
        output = _failure([*create, *channel, "python=3.7", "pip"])
        if output:
            remedy = f"check that conda-forge can be reached, {_OWN_CLASSIC}"
            raise _failed("micromamba cannot install Python 3.7", output, remedy)
        paddle, *needs = requirements
        _pip(python, ["--prefer-binary", "--no-compile", *needs], paddle, _OWN_CLASSIC)
        _pip(python, ["--no-deps", paddle], paddle, _OWN_CLASSIC)
        _require_loads(python, "paddle.fluid", paddle, _OWN_CLASSIC)

    return install


def _pip(python: Path, arguments: list[str], goal: str, otherwise: str) -> None:
    pip = [str(python), "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
    output = _failure([*pip, *arguments])
    if output:
        raise _pip_error(goal, output, otherwise)


def _require_loads(python: Path, module: str, requirement: str, otherwise: str) -> None:
    output = _failure([str(python), "-c", f"import {module}"])
    if output:
        raise _failed(
            f"{requirement} was installed, but does not load",
            output,
            f"install the system library that it names (on Debian, libgomp1), {otherwise}",
        )


def _pip_error(requirement: str, output: str, otherwise: str) -> ScullError:
    # Without a network, pip also ends by saying that nothing matches.
    if any(sign in output for sign in ("Retrying (", "ConnectionError", "Could not fetch URL")):
        cause, remedy = "the package index cannot be reached", "check the network and pip's proxy"
    elif "No matching distribution" in output:
        cause = f"the package index has no wheel for this Python on {platform.machine()}"
        remedy = "use Python 3.11 on x86-64 Linux"
    else:
        cause, remedy = "pip failed", "mend what pip reports"
    return _failed(f"cannot install {requirement}: {cause}", output, f"{remedy}, {otherwise}")


def _failed(message: str, output: str, remedy: str) -> ScullError:
    return ScullError("environment", message + quote_output(output.splitlines()[-4:]), remedy)


def _failure(command: list[str]) -> str | None:
    """The command's output if it fails."""
    # Packages on the caller's PYTHONPATH would pass for installed.
    # The trial import also leaves compiled modules behind, which saves every later one seconds.
    hidden = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        errors="replace",
    )
    if result.returncode == 0:
        return None
    return result.stdout.strip() or f"exit code {result.returncode}"


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m scull.environment", description=__doc__)
    others = {CLASSIC_PADDLE: classic_python, NEWEST_PADDLE: newest_python}
    parser.add_argument("version", nargs="?", help=" or ".join([*_PYTHONS, *others]))
    version = parser.parse_args().version
    try:
        print(others[version]() if version in others else paddle_python(version))
    except ScullError as error:
        print(error.render(), file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
