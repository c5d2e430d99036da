"""The values that a model brings along, in the folder `values` beside its programs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from scull.errors import UsageError
from scull.weights import tensors

FOLDER = "values"
NAMES = "names.json"
"""Lists the variables. The file of each is named after its position there."""


def write(folder: Path, values: Mapping[str, Any]) -> None:
    """Each value is copied only while it is written."""
    folder.mkdir()
    for index, value in enumerate(values.values()):
        tensors.write(folder / str(index), np.asarray(value))
    (folder / NAMES).write_text(json.dumps({"names": list(values)}, indent=2) + "\n", "ascii")


def read(model: Path) -> dict[str, Path]:
    """The tensor file of each variable that has one."""
    listing = model / FOLDER / NAMES
    if not listing.exists():
        return {}
    try:
        names = json.loads(listing.read_bytes())["names"]
    except (OSError, ValueError, LookupError, TypeError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UsageError("damaged-job", f"{listing} has no list of names", "transpile it again")
    return {name: listing.with_name(str(index)) for index, name in enumerate(names)}
