"""The values that a model brings along, in the folder `values` beside its programs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scull.errors import UsageError
from scull.weights import tensors

FOLDER = "values"
NAMES = "names.json"
"""Lists the variables. The file of each is named after its position there."""


class StateDict(NamedTuple):
    keys: dict[str, str]
    """The variable under each key. Layers that share a weight have a key each."""
    files: dict[str, Path]
    """The first value of each of those variables."""


def write(
    folder: Path, values: Mapping[str, Any], state_dict: Mapping[str, str] | None = None
) -> None:
    """Each value is copied only while it is written."""
    folder.mkdir()
    for index, value in enumerate(values.values()):
        tensors.write(folder / str(index), np.asarray(value))
    listing = {"names": list(values), **({"state_dict": state_dict} if state_dict else {})}
    (folder / NAMES).write_text(json.dumps(listing, indent=2) + "\n", "ascii")


def read(model: Path) -> dict[str, Path]:
    """The tensor file of each variable that has one."""
    names, _ = _listing(model)
    return {name: model / FOLDER / str(index) for index, name in enumerate(names)}


def state_dicts(models: Iterable[Path]) -> StateDict:
    """That of the layers which these models were made from."""
    keys: dict[str, str] = {}
    files: dict[str, Path] = {}
    for model in models:
        keys, files = {**_listing(model)[1], **keys}, {**read(model), **files}
    return StateDict(keys, {name: files[name] for name in keys.values() if name in files})


def _listing(model: Path) -> tuple[list[str], dict[str, str]]:
    path = model / FOLDER / NAMES
    if not path.exists():
        return [], {}
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        listing = json.loads(path.read_bytes())
        names, keys = listing["names"], listing.get("state_dict", {})
        if isinstance(names, list) and all(isinstance(n, str) for n in (*names, *keys.values())):
            return names, keys
    raise UsageError("damaged-job", f"{path} has no list of names", "transpile it again")
