"""Imports no more of Paddle than a job's roles need. It is for a process of the launcher's own."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import sys
from types import ModuleType

# Paddle imports these, and with them all of setuptools, but uses them only to compile custom ops.
_UNUSED = ("paddle.utils.cpp_extension", "paddle.utils.cpp_extension.extension_utils")


def load_paddle(*, whole: bool) -> None:
    """Unless it is `whole`, only `paddle.base`, which starts the C++ core.

    The rest builds models, and tells a build for GPUs where its libraries are.
    """
    for name in _UNUSED:
        sys.modules.setdefault(name, ModuleType(name))
    spec = None if whole or "paddle" in sys.modules else importlib.util.find_spec("paddle")
    if spec:
        # Its modules can now be imported, though its __init__.py has not run.
        sys.modules["paddle"] = importlib.util.module_from_spec(spec)
    gc.disable()
    try:
        importlib.import_module("scull.runtime.engine")
    finally:
        # What Paddle makes as it loads stays for good, so no process need look it over.
        gc.freeze()
        gc.enable()
