"""The start of each role's process, on Python 3.7."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from functools import partial
from pathlib import Path

from scull.classic.order import Order
from scull.locales import restore_locale
from scull.process.roles import Reporter, attend
from scull.weights import seeds


def main() -> None:
    restore_locale()
    order_file, kind, rank, channel = sys.argv[1:]
    order = pickle.loads(Path(order_file).read_bytes())
    os.set_inheritable(int(channel), False)
    # Without Paddle's static destructors, which wait for servers that are gone.
    os._exit(attend(partial(_play, order, kind, int(rank)), Reporter(int(channel))))


def _play(order: Order, kind: str, rank: int, reporter: Reporter) -> None:
    is_spared = signal.getsignal(signal.SIGTERM) == signal.SIG_IGN
    # Imported here, so that the supervisor hears of a wrong Paddle.
    from scull.classic.engine import Engine
    from scull.classic.local import train_locally
    from scull.classic.native import core
    from scull.classic.trainer import Trainer
    from scull.runtime.warming import warm_up

    # Paddle has just set a handler, and a pipe command would then no longer be spared.
    if is_spared:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    warm_up(core)
    engine = Engine(order)
    if kind == "server":
        os.chdir(order.scratch)
        startup = engine.read(f"server-{rank}/startup.pb")
        seeds.fix(startup, order.data.seed)
        engine.run(startup)
        engine.load(f"server-{rank}/load.pb")
        engine.run(engine.read(f"server-{rank}/main.pb"))
    elif kind == "trainer":
        Trainer(order, engine, rank, reporter).run()
    else:
        train_locally(order, engine, reporter)
