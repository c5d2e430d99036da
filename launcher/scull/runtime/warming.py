"""Starts Paddle's math library in one thread, before many threads use it. It loads on 3.7.

At its first large sum, MKL starts OpenMP, which sets an environment variable. Each other thread
reads the environment at its own first sum, and crashes if the environment is moved meanwhile.
A server's first dense push does both at once, in ten threads.
"""

from __future__ import annotations

from typing import Any

import numpy as np

_LARGE = 1 << 16


def warm_up(core: Any) -> None:
    """`core` is that of either Paddle. A fork undoes this, so each role must do it for itself."""
    program, scope, place = core.ProgramDesc(), core.Scope(), core.Place()
    add = program.block(0).append_op()
    add.set_type("elementwise_add")
    add.set_input("X", ["x"])
    add.set_input("Y", ["x"])
    add.set_output("Out", ["x"])
    add._set_attr("axis", -1)
    scope.var("x").get_tensor().set(np.zeros(_LARGE, np.float32), core.CPUPlace())
    place.set_place(core.CPUPlace())
    core.Executor(place).run(program, scope, 0, False, False, [])
