"""Serves an export in this process: raw values in, predictions out."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.api.findings import explaining
from scull.api.paths import PathName, path_of
from scull.data.columns import Csv
from scull.data.tabular.blocks import batch_of
from scull.data.tabular.codes import reconciled, require_learnt
from scull.data.tabular.library import make_importable
from scull.errors import UsageError
from scull.manifest.export import Export, damaged, manifest_of
from scull.serving.exported import ExportedModel, Tensor


class Predictor:
    """Predicts with what `scull export` wrote. It needs no Java and no server.

    Args:
        prefix: what `export` was given as `-o`.
        threads: how many each request may compute with.
    """

    def __init__(self, prefix: PathName, *, threads: int = 1) -> None:
        with explaining():
            if type(threads) is not int or threads < 1:
                raise UsageError("bad-argument", f"threads is {threads!r}", "give 1 or more")
            make_importable()
            self._version = _Version(manifest_of(path_of(prefix)), threads, None)
        self._threads, self._updating = threads, threading.Lock()

    def update(self, prefix: PathName) -> None:
        """Serves a later export: a whole one, or the changes since the one that it serves.

        Requests go on meanwhile, and each sees one of the two. After an error, nothing has changed.
        """
        with explaining(), self._updating:
            self._version = _Version(manifest_of(path_of(prefix)), self._threads, self._version)

    @property
    def columns(self) -> list[str]:
        """Those that each row must have."""
        return list(self._version.encoder.columns)

    @property
    def fetches(self) -> list[str]:
        return list(self._version.model.fetches)

    def predict(self, rows: Any) -> dict[str, NDArray[Any]]:
        """Takes a list of dicts, a DataFrame or an Arrow table. Threads may call it together.

        Each fetch has an entry for each row. For a sequence, that entry is itself an array.
        """
        with explaining():
            return self._version.predict(rows)


class _Version:
    """All that one export holds. A request keeps to the one that it began with."""

    def __init__(self, manifest: Path, threads: int, earlier: _Version | None) -> None:
        from scull.data.tabular.encoders import Encoder

        before = _identity(manifest)
        if before is None:
            remedy = "give the prefix that scull export was given as -o"
            raise UsageError("no-export", f"{manifest} does not exist", remedy)
        export = Export.read(manifest)
        if export is None:
            raise UsageError(
                "export-outdated",
                f"{manifest} is from a Scull whose exports did not describe their data",
                "export the checkpoint again; stock Paddle still loads this one",
            )
        if export.since:
            _require_next(manifest, export, earlier)
        self.checkpoint: str | None = export.checkpoint
        # An export removes this file first, and puts it back last.
        if not export.program.is_file():
            raise damaged(export.program, "is missing")
        encoding = reconciled(export.encoding, export.slots)
        require_learnt(encoding, export.slots)
        self._slots, self._csv = export.slots, export.csv or Csv()
        self.encoder = Encoder(export.slots, encoding, self._csv)
        self.model: ExportedModel = ExportedModel(
            export, threads, earlier.model if earlier else None
        )
        if not export.program.is_file() or _identity(manifest) != before:
            raise UsageError(
                "export-replaced", f"{manifest} was replaced while it was being read", "try again"
            )

    def predict(self, rows: Any) -> dict[str, NDArray[Any]]:
        from scull.data.tabular.given import cells_of

        cells = cells_of(rows, self.encoder, self._csv.decimal)
        size = len(cells.rows)
        if not size:
            return {name: np.zeros(0, np.float32) for name in self.model.fetches}
        batch = batch_of(
            self.encoder.encode(cells), size, self._slots, lambda row: f"{cells.origin}, row {row}"
        )
        return {name: _by_row(each, size) for name, each in self.model.run(batch).items()}


def _require_next(manifest: Path, changes: Export, served: _Version | None) -> None:
    if served is None:
        raise UsageError(
            "update-order",
            f"{manifest} holds only changes",
            "open a whole export, and give update() each later export of changes in turn",
        )
    if served.checkpoint != changes.since:
        is_repeated = served.checkpoint == changes.checkpoint
        how = "are already applied" if is_repeated else "do not follow the export that is served"
        raise UsageError(
            "update-order",
            f"the changes in {manifest} {how}",
            "apply each delta's changes once and in order, or update with a whole export",
        )


def _by_row(tensor: Tensor, size: int) -> NDArray[Any]:
    values = tensor.values
    if not tensor.levels:
        return values if len(values) == size else values.reshape(size, -1, *values.shape[1:])
    parts, (bounds,) = np.empty(size, object), tensor.levels
    for row in range(size):
        parts[row] = values[bounds[row] : bounds[row + 1]]
    return parts


def _identity(path: Path) -> tuple[int, int] | None:
    found = os.stat(path) if path.is_file() else None
    return (found.st_ino, found.st_mtime_ns) if found else None
