"""The few 64-bit keys that the runtime keeps for itself. Every other one is the model's."""

from __future__ import annotations

# A million numbers with the same arbitrary first digits. They are far from 0, -1 and every power
# of two, around which ids and sentinels gather, and they have one spelling, signed or not.
RESERVED_DIGITS = b"7391640528173"
RESERVED = range(int(RESERVED_DIGITS) * 10**6, (int(RESERVED_DIGITS) + 1) * 10**6)

NO_KEY = RESERVED[0]
"""The padding of a lookup that has none."""
SKIPPED_KEY = RESERVED[998_080]
"""Stands first among a step's ids, so that those are never empty. It is never sent."""
HEADER_KEY = RESERVED[999_104]
"""The row with a table's seed. Like the key 1,024 below it, it is a constant of RowFormat."""
MARKERS = RESERVED[1:998_000]
"""The rows by which sync trainers see that a push has been applied."""


def reserved_fault(key: int) -> tuple[str, str]:
    """What is wrong with a feed that has this key, and the remedy."""
    return (
        f"holds {key}, and the runtime reserves the keys from {RESERVED[0]} to {RESERVED[-1]}",
        "give that feature another key",
    )
