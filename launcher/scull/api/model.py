"""A model as the API has gathered it, and its folder."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from pathlib import Path
from typing import Any, NamedTuple

from scull.api import programs
from scull.api.findings import Diagnostic, Place
from scull.errors import UsageError

CONFIG = "job.yaml"


class Model(NamedTuple):
    programs: dict[str, bytes]
    values: dict[str, Any]
    description: dict[str, Any]
    settings: dict[str, Any]
    findings: list[Diagnostic]
    lines: dict[str, Place]
    state_dict: dict[str, str] | None = None
    """For a layer: the variable under each key of its state dict."""

    def write(self, folder: Path) -> None:
        """Every file is whole before any is replaced. JSON is also YAML."""
        texts = {"model.json": self.description, CONFIG: self.settings}
        files = {**self.programs, **{name: _json(value) for name, value in texts.items()}}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".scull-", dir=folder) as drafts:
                for name, content in files.items():
                    Path(drafts, name).write_bytes(content)
                self._replace_values(folder, Path(drafts))
                for name in files:
                    os.replace(Path(drafts, name), folder / name)
                self._remove_other_form(folder)
        except OSError as error:
            raise UsageError(
                "unwritable-folder",
                f"cannot write in {folder}: {error.strerror}",
                "choose another folder",
            ) from None

    def _remove_other_form(self, folder: Path) -> None:
        """Another release of Paddle may have saved a model here before."""
        for name in {"main.pb", "startup.pb", "main.json", "startup.json"} - self.programs.keys():
            if (folder / name).is_file():
                (folder / name).unlink()

    def _replace_values(self, folder: Path, drafts: Path) -> None:
        """Those of a model that was saved here before must go, even if this one has none."""
        # Only now, since the API must load without NumPy.
        from scull.weights import given

        target, draft = folder / given.FOLDER, drafts / given.FOLDER
        if self.values:
            given.write(draft, self.values, self.state_dict)
        if (target / given.NAMES).exists():
            target.rename(drafts / "earlier")
        if self.values:
            draft.rename(target)


def merge(settings: dict[str, Any], overrides: Mapping[Any, Any]) -> None:
    for given, value in overrides.items():
        key = programs.name_of(given, "a setting's key") if programs.is_variable(given) else given
        if isinstance(value, Mapping):
            if not isinstance(settings.get(key), dict):
                settings[key] = {}
            merge(settings[key], value)
        elif value is not None and not (value is True and isinstance(settings.get(key), dict)):
            settings[key] = value


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=2, default=_plain, ensure_ascii=False).encode() + b"\n"


def _plain(item: Any) -> Any:
    """What stands in a file for a variable, a set or a NumPy value."""
    if hasattr(item, "get_lr"):
        raise UsageError(
            "schedule-rate",
            f"a setting holds a {type(item).__name__}",
            "give the LRScheduler to the optimizer, from which the job takes it",
        )
    if isinstance(item, AbstractSet):
        return sorted(programs.names_of(item, "a setting"))
    is_numpy = hasattr(item, "dtype") and not programs.is_variable(item)
    return item.tolist() if is_numpy else programs.name_of(item, "a setting")
