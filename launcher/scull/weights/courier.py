"""How the files that roles leave in their scratch folder reach the first trainer, and back."""

from __future__ import annotations

import shutil
from pathlib import Path


class Courier:
    """On one machine all roles have the same scratch folder, so there is nothing to carry."""

    def for_servers(self, path: Path) -> str:
        """The name by which servers know a path in the scratch folder."""
        return str(path)

    def deliver_shards(self, folder: Path) -> None:
        """Puts a table's shards where the servers can load them."""

    def collect_from_servers(self, folder: Path) -> None:
        """Takes what the servers have written in a folder."""

    def collect_from_trainers(self, folder: Path) -> None:
        """Takes what the other trainers and stages have written in a folder."""

    def discard(self, folder: Path) -> None:
        """Removes a folder, here and on the servers."""
        shutil.rmtree(folder, ignore_errors=True)

    def call_roll(self) -> None:
        """Raises unless every server still runs. Paddle's pulls from a dead one fail silently."""
