"""Sets up the libraries under Paddle's ops for the processor, before any role is forked."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from pathlib import Path

_MKL_AVX2 = "5"
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_USUAL_BLOCK, _LARGEST_BLOCK = 32 << 20, 127 << 20
_BLOCKS_KEPT = 16


def choose_matrix_kernels() -> None:
    """Paddle's MKL gives AMD processors its plainest code, which takes three times as long.

    Call this before the process computes anything, or starts Paddle's threads.
    """
    with suppress(OSError):
        processor = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split()
        if {"AuthenticAMD", "avx2", "fma"} <= set(processor):
            os.environ.setdefault("MKL_DEBUG_CPU_TYPE", _MKL_AVX2)


def keep_freed_memory(largest_weight: int) -> None:
    """Every step frees its tensors, and the next would have the system map and clear them anew.

    Gradients are as many bytes as their weights. Before 2.35, glibc refuses all but the usual size.
    """
    configure = ctypes.CDLL(None).mallopt
    configure(_M_TOP_PAD, 2 * _USUAL_BLOCK)
    for block in (_USUAL_BLOCK, min(max(_USUAL_BLOCK, 2 * largest_weight), _LARGEST_BLOCK)):
        if configure(_M_MMAP_THRESHOLD, block):
            configure(_M_TRIM_THRESHOLD, _BLOCKS_KEPT * block)
