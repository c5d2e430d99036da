"""Loads Paddle 1.8.5's C++ core alone. Its Python layers would cost every role seconds."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any

from scull.errors import UsageError


def _enter(package: str) -> bool:
    """Makes a package's modules importable without running its __init__.py."""
    spec = importlib.util.find_spec(package)
    if spec is not None:
        sys.modules[package] = importlib.util.module_from_spec(spec)
    return spec is not None


def _load_core() -> Any:
    found = _enter("paddle") and _enter("paddle.fluid")
    if not found or not importlib.import_module("paddle.version").full_version.startswith("1.8."):
        raise UsageError(
            "paddle-version",
            f"a classic job needs Paddle 1.8.5, and {sys.executable} does not have it",
            "set SCULL_CLASSIC_PYTHON to a Python 3.7 that has, or unset it",
        )
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    loaded = importlib.import_module("paddle.fluid.core")
    # A send whose answer is lost may have been applied, so it must fail, and not be sent again.
    flags = ["--tryfromenv=check_nan_inf,rpc_deadline", "--rpc_retry_times=0"]
    if "FLAGS_check_nan_inf" in os.environ:
        # A lowered lazy Adam writes only some rows of a temporary, and that check reads them all.
        flags.append("--init_allocated_mem")
    loaded.init_gflags(["scull", *flags])
    loaded.init_glog("scull")
    loaded.init_devices(False)
    return loaded


core: Any = _load_core()
framework_pb2: Any = importlib.import_module("paddle.fluid.proto.framework_pb2")
DecodeError: Any = importlib.import_module("google.protobuf.message").DecodeError
