"""Where `scull run` hands over a classic job."""

from __future__ import annotations

import argparse
from typing import Any

from scull.errors import UsageError


def run_classic(fields: dict[str, Any], options: argparse.Namespace) -> None:
    raise UsageError("runtime-missing", "this version cannot run classic jobs", "upgrade Scull")
