"""Chooses the device that a stage runs on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from scull.errors import UsageError

_SELECTIONS = {"gpu": "FLAGS_selected_gpus", "xpu": "FLAGS_selected_xpus"}


class Device(NamedTuple):
    kind: str = "cpu"
    number: int = 0


def choose(label: str, replica: int, count: int, environment: Mapping[str, str]) -> Device:
    """The CPU, if Paddle has no such device.

    A label's index counts among the selected devices, or else among all `count` of that kind.
    Further replicas take the devices after it, and then start over.
    """
    kind, _, index = label.partition(":")
    if kind == "cpu" or not count:
        return Device()
    flag = _SELECTIONS[kind]
    words = environment.get(flag, "").replace(",", " ").split()
    if not all(word.isdecimal() and int(word) < count for word in words):
        raise UsageError(
            "device-selection",
            f"{flag} is {environment[flag]}, but Paddle has {count} {kind} devices",
            f"list numbers from 0 to {count - 1}, with commas between them",
        )
    numbers = [int(word) for word in words] or range(count)
    first = int(index or 0)
    if first >= len(numbers):
        return Device()
    return Device(kind, numbers[(first + replica) % len(numbers)])


def find(core: Any, label: str, replica: int) -> Device:
    """Counting starts the driver, which does not survive a fork, so each stage asks for itself."""
    count = 0
    if label.startswith("gpu") and core.is_compiled_with_cuda():
        count = core.get_cuda_device_count()
    elif label.startswith("xpu") and core.is_compiled_with_xpu():
        count = core.get_xpu_device_count()
    return choose(label, replica, count, os.environ)


def place_of(core: Any, device: Device) -> Any:
    if device.kind == "cpu":
        return core.CPUPlace()
    return (core.CUDAPlace if device.kind == "gpu" else core.XPUPlace)(device.number)
