"""Saves a model built with Paddle's static graph as a folder that Scull reads."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import paddle

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))

from scull.api.programs import trim_call_stacks


def save_model(folder: Path | str, build: Callable[[], tuple[Sequence[Any], Any]]) -> None:
    """Writes main.pb, startup.pb and model.json.

    `build` adds the network and its optimizer to the default programs. It returns the feed
    variables, in the order of the data's slots, and the loss.
    """
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    main.random_seed = startup.random_seed = 1
    with paddle.utils.unique_name.guard(), paddle.static.program_guard(main, startup):
        feeds, loss = build()
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.pb").write_bytes(trim_call_stacks(main.desc, {}))
    (folder / "startup.pb").write_bytes(trim_call_stacks(startup.desc, {}))
    description = {"feeds": [feed.name for feed in feeds], "loss": loss.name}
    (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n")
