"""Errors about a layer, which point at the user's own line."""

from __future__ import annotations

from scull.api.findings import Diagnostic, Place


class Refusal(BaseException):
    """No `Exception`, so that neither Paddle nor the user's `forward` takes it for its own."""

    def __init__(self, code: str, message: str, help: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.help, self.place = code, message, help, place
        self.layer = ""
        """The innermost one that was running."""

    def diagnostic(self, otherwise: Place) -> Diagnostic:
        line = f"{self.place.filename}:{self.place.lineno}" if self.place else ""
        location = ", ".join(filter(None, (self.layer, line)))
        place = self.place or otherwise
        return Diagnostic("error", self.code, self.message, self.help, location, *place)
