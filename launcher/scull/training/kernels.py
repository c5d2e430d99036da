"""Chooses quicker kernels for the same arithmetic, by the processor that a trainer finds.

They round differently, so only async jobs get them: those are not repeatable anyway.
"""

from __future__ import annotations

import functools
import os
from pathlib import Path

_MKL_AVX2 = "5"


@functools.cache
def _processor() -> frozenset[str]:
    """Its vendor and its features, among other words."""
    try:
        return frozenset(Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split())
    except OSError:
        return frozenset()


def choose_matrix_kernels() -> None:
    """Paddle's MKL gives AMD processors its plainest code, which takes three times as long.

    Call this before the process computes anything, or starts Paddle's threads.
    """
    if {"AuthenticAMD", "avx2", "fma"} <= _processor():
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", _MKL_AVX2)
