"""One role of a job, as Paddle's launcher starts it, with the other roles on other hosts."""

from __future__ import annotations

import os


def is_launched() -> bool:
    """Whether Paddle's variables make this process one role of a job."""
    return bool(os.environ.get("TRAINING_ROLE"))
