"""Diagnostics, in the same form as the Java side's."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

_SYMPTOMS = ("load-failed", "pull-failed", "request-failed", "save-failed", "server-missing")
_MISHAPS = ("job-lost", "peer-lost", "pull-failed", "request-failed", "server-missing", "stalled")


class ScullError(Exception):
    """A failure in the user's terms: what, where, and what to do."""

    def __init__(
        self, code: str, message: str, help: str = "", *, location: str = "", exit_code: int = 1
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.help = help
        self.location = location
        self.exit_code = exit_code

    @staticmethod
    def of(fields: dict[str, Any]) -> ScullError:
        """The error of which another process sent the `vars`."""
        code, message, help, location = (fields[k] for k in ("code", "message", "help", "location"))
        if "role" in fields:
            ending = {key: fields[key] for key in ("role", "role_exit_code", "signal", "is_mishap")}
            return RoleDiedError(code, message, help, **ending)
        if fields["exit_code"] == 2:
            return UsageError(code, message, help, location=location)
        return ScullError(code, message, help, location=location, exit_code=fields["exit_code"])

    @property
    def may_be_symptom(self) -> bool:
        """Whether the death of another process could have caused it."""
        return self.code in _SYMPTOMS

    @property
    def would_recur(self) -> bool:
        """Whether the fault is in the job or its input, so that another attempt is no use."""
        return self.code not in _MISHAPS

    def render(self) -> str:
        """The lines that the command line prints, without a final line break."""
        return render("error", self.code, self.message, self.location, self.help)


class UsageError(ScullError):
    """Wrong usage or an unreadable file."""

    def __init__(self, code: str, message: str, help: str = "", *, location: str = "") -> None:
        super().__init__(code, message, help, location=location, exit_code=2)


class RoleDiedError(ScullError):
    """A process of the job has ended before its time, with either an exit code or a signal."""

    def __init__(
        self,
        code: str,
        message: str,
        help: str,
        *,
        role: str,
        role_exit_code: int | None = None,
        signal: int | None = None,
        is_mishap: bool = False,
    ) -> None:
        """`is_mishap` says that it was killed, crashed or lost a link, and did not fail itself."""
        super().__init__(code, message, help)
        self.role = role
        self.role_exit_code = role_exit_code
        self.signal = signal
        self.is_mishap = is_mishap

    @property
    def would_recur(self) -> bool:
        return not self.is_mishap


def warn(code: str, message: str, help: str = "") -> None:
    print(render("warning", code, message, "", help), file=sys.stderr, flush=True)


def notice(code: str, message: str, help: str = "") -> None:
    print(render("notice", code, message, "", help), file=sys.stderr, flush=True)


def some(names: Sequence[str], most: int = 4) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def quote_output(lines: list[str]) -> str:
    """Another program's lines, set off so that they can follow a message."""
    return "".join(f"\n  | {line[:400]}" for line in lines)


def render(level: str, code: str, message: str, location: str, help: str) -> str:
    at = f"\n  at {location}" if location else ""
    remedy = f"\n  help: {help}" if help else ""
    return f"{level}[{code}]: {message}{at}{remedy}"
