"""Has Hatch put Scull's Java tool into the wheel."""

from __future__ import annotations

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryTool(BuildHookInterface):  # type: ignore[misc]
    """The tree has a launcher of its own, apart from the importable package.

    That one may run in another Python, which must not see this environment's other packages.
    """

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="scull-wheel-")
        if version == "editable":
            return
        # Hatch loads this file by its path, so its neighbours cannot be imported.
        layout = runpy.run_path(str(Path(self.root, "release/layout.py")))
        tree, completion = Path(self._scratch.name), layout["COMPLETION"]
        layout["assemble"](tree)
        build_data["force_include"][str(tree)] = "scull/release"
        build_data["shared_data"][str(tree / completion)] = completion

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
