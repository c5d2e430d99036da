"""The async, half-async and geo loop, stepped from Python."""

from __future__ import annotations

from scull.manifest.job import Job
from scull.process.waiting import wait_until
from scull.runtime.engine import Runner
from scull.training import ids
from scull.training.keeping import Keeping
from scull.training.turn import Turn


def step_through(job: Job, turn: Turn, kept: Keeping) -> None:
    replica, feeder = turn.replica, turn.feeder
    # A lone trainer has all the changes already, unless the servers do more than add them up.
    is_alone = job.trainers == 1 and not any(
        each.table.is_summary for each in replica.role.receipts
    )
    receives = job.mode != "geo" and not is_alone
    main = Runner(turn.id_ops.rest, [*feeder.kept, *turn.id_ops.results, *kept.names])
    while turn.has_batch() and (batch := turn.take()):
        feeder.read_ahead()
        kept.trade_weights()
        if job.mode == "half-async":
            lead = _lead(turn)
            if lead > job.max_lead:
                wait_until(lambda: _lead(turn) <= job.max_lead)
                kept.trade_weights()
                lead = job.max_lead
            turn.largest_lead = max(turn.largest_lead, lead)
        elif replica.follows_schedule:
            turn.trade_steps()
        if receives:
            replica.receive(kept.tables)
        with main.step(replica.variables) as step:
            ids.feed(step, batch)
            kept.lend(step, batch)
            main.run(step)
            kept.take_back(step, batch)
            turn.require_sound()
            feeder.after_step(step)
        turn.progress.report_if_due()


def _lead(turn: Turn) -> int:
    """A trainer that has gone on to the next meeting is out of data, and holds nobody back."""
    meetings = turn.peers.note.meetings
    working = [note.steps for note in turn.trade_steps() if note.meetings == meetings]
    return turn.steps - min(working, default=turn.steps)
