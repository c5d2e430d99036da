"""Sets up the libraries under Paddle's ops for the processor, before any role is forked."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from pathlib import Path

_MKL_AVX2 = "5"
# glibc's M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, of which this is the largest value.
_ALLOCATOR = {-1: 512 << 20, -2: 64 << 20, -3: 32 << 20}


def choose_matrix_kernels() -> None:
    """Paddle's MKL gives AMD processors its plainest code, which takes three times as long.

    Call this before the process computes anything, or starts Paddle's threads.
    """
    with suppress(OSError):
        processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split()
        if {"AuthenticAMD", "avx2", "fma"} <= set(processor):
            os.environ.setdefault("MKL_DEBUG_CPU_TYPE", _MKL_AVX2)


def keep_freed_memory() -> None:
    """Every step frees its tensors, and the next would have the system map and clear them anew."""
    for option, size in _ALLOCATOR.items():
        ctypes.CDLL(None).mallopt(option, size)
