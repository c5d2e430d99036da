"""Where trainers leave their state and their place in the data, for the one that saves."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scull.data.position import Cursor
from scull.weights import tensors


class Handover:
    """A part is one of the job's programs, or one stage of a pipeline."""

    def __init__(self, scratch: Path) -> None:
        self.folder = scratch / "handover"

    def leave(
        self, part: int, trainer: int, state: Mapping[str, NDArray[Any]], cursor: Cursor
    ) -> None:
        folder = self._folder(part, trainer)
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in state.items():
            tensors.write(folder / tensors.file_name(name), value)
        (folder / ".cursor").write_text(json.dumps(cursor))

    def state(self, part: int, trainer: int, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        """Those of the variables that the trainer left."""
        paths = {name: self._folder(part, trainer) / tensors.file_name(name) for name in names}
        return {name: tensors.read(path) for name, path in paths.items() if path.exists()}

    def cursors(self, part: int, trainers: int) -> list[Cursor]:
        paths = (self._folder(part, trainer) / ".cursor" for trainer in range(trainers))
        return [Cursor(*json.loads(path.read_text())) for path in paths]

    def _folder(self, part: int, trainer: int) -> Path:
        return self.folder / f"{part}-{trainer}"
