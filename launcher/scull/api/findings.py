"""Diagnostics as Python's warnings and exceptions, placed at the user's own line."""

from __future__ import annotations

import inspect
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn

from scull.errors import ScullError, render

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_BUILT_AT = re.compile(r"built at (.+?:\d+)")


class Place(NamedTuple):
    filename: str
    lineno: int


@dataclass(frozen=True)
class Diagnostic:
    """One finding. docs/diagnostics.md lists the codes."""

    level: str
    """One of error, warning and notice."""
    code: str
    message: str
    help: str = ""
    location: str = ""
    """In the command line's words, such as "op 3 (lookup_table), built at net.py:42"."""
    filename: str = ""
    lineno: int = 0
    """The line that built the op at fault, or else the one that called Scull."""

    def __str__(self) -> str:
        return render(self.level, self.code, self.message, self.location, self.help)


class _Finding(UserWarning):
    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class ScullWarning(_Finding):
    """The job differs from the model as written, or a setting has no effect."""


class ScullNotice(_Finding):
    """Something to know, such as a cost, that leaves the training as written."""


class DiagnosticError(ScullError):
    """Has the fields of the first error, and every error in `diagnostics`."""

    def __init__(self, diagnostics: Sequence[Diagnostic], exit_code: int = 1) -> None:
        first = diagnostics[0]
        super().__init__(
            first.code, first.message, first.help, location=first.location, exit_code=exit_code
        )
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return DiagnosticError, (self.diagnostics, self.exit_code)


def caller() -> Place:
    """The innermost line outside Scull."""
    frame = inspect.currentframe()
    while frame is not None:
        name = frame.f_code.co_filename
        if not os.path.abspath(name).startswith(PACKAGE) and not name.endswith("contextlib.py"):
            return Place(name, frame.f_lineno)
        frame = frame.f_back
    return Place("<unknown>", 0)


def placed(found: Sequence[Diagnostic], lines: Mapping[str, Place]) -> list[Diagnostic]:
    """`lines` has the whole path for each "net.py:42" that the tool may name."""
    here, result = caller(), []
    for each in found:
        named = _BUILT_AT.findall(f"{each.location}\n{each.message}")
        place = next((lines[name] for name in named if name in lines), here)
        result.append(replace(each, filename=place.filename, lineno=place.lineno))
    return result


def report(found: Sequence[Diagnostic], exit_code: int = 1) -> None:
    """Warns of each finding that is no error, and then raises the errors, if there are any."""
    for each in found:
        if each.level != "error":
            kind = ScullNotice if each.level == "notice" else ScullWarning
            warnings.warn_explicit(kind(each), kind, each.filename, each.lineno)
    errors = [each for each in found if each.level == "error"]
    if errors:
        fail(errors, exit_code)


def fail(errors: Sequence[Diagnostic], exit_code: int = 1) -> NoReturn:
    _raise_at(Place(errors[0].filename, errors[0].lineno), DiagnosticError(errors, exit_code))


@contextmanager
def explaining() -> Iterator[None]:
    """Gives the launcher's errors their code and remedy in a traceback."""
    try:
        yield
    except DiagnosticError:
        raise
    except ScullError as error:
        found = Diagnostic("error", error.code, error.message, error.help, error.location)
        raise DiagnosticError(placed([found], {}), error.exit_code) from None


def _raise_at(place: Place, error: DiagnosticError) -> NoReturn:
    """The op was built long before, so its line is added to the traceback as the last frame."""
    if place != caller() and place.lineno > 0:
        # The spaces keep Python from underlining a part of the line.
        source = "\n" * (place.lineno - 1) + f"raise (error{' ' * 500})"
        exec(compile(source, place.filename, "exec"), {"error": error})
    raise error
