"""Saves a model built with Paddle's static graph as a folder that Scull reads."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import paddle

_FRAME = re.compile(r'\s*File "(?P<file>.*)", line (?P<line>\d+), in (?P<function>.*)')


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
    (folder / "main.pb").write_bytes(_portable_bytes(main))
    (folder / "startup.pb").write_bytes(_portable_bytes(startup))
    description = {"feeds": [feed.name for feed in feeds], "loss": loss.name}
    (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n")


def _portable_bytes(program: Any) -> bytes:
    for block in program.blocks:
        for op in block.ops:
            if op.desc.has_attr("op_callstack"):
                op.desc._set_attr("op_callstack", _own_frame(op.desc.attr("op_callstack")))
    return bytes(program.desc.serialize_to_string())


def _own_frame(callstack: list[str]) -> list[str]:
    """The innermost frame of the model's own code, without this machine's folders."""
    library = Path(paddle.__file__).parent
    for frame in filter(None, map(_FRAME.match, reversed(callstack))):
        file = Path(frame["file"])
        # Paddle's decorators add frames of their own between the caller and the library.
        is_wrapper = file.name.startswith(("<decorator", "contextlib")) or "decorator" in file.parts
        if library not in file.parents and not is_wrapper and file.name != "decorator.py":
            return [f'  File "{file.name}", line {frame["line"]}, in {frame["function"]}']
    return [""]
