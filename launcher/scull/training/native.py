"""The async and geo loop in Paddle's multi-threaded C++ trainer.

Paddle's reader aborts on a malformed line without saying where, so it reads from pipes that are
filled here, with lines that have been checked.
"""

from __future__ import annotations

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from paddle.base.proto import data_feed_pb2, trainer_desc_pb2

from scull.data.feeds import Feed
from scull.data.places import RecentBatches
from scull.data.reading import EmptySequenceError
from scull.errors import UsageError
from scull.manifest.job import Job, JobRole
from scull.process.logs import has_failed_op, telling_lines
from scull.runtime.engine import core, executor
from scull.training import probes
from scull.training.keeping import Keeping
from scull.training.stepping import step_through
from scull.training.turn import Turn

_SLOT_TYPES = {"int64": "uint64", "float32": "float"}
# The reader's queue holds 100 batches, and counts their samples in 32 bits.
LARGEST_BATCH = (2**31 - 1) // 100
_SECONDS_BETWEEN_TRADES = 0.01
_SECONDS_BETWEEN_LOOKS = 0.05
_LOG = Path("/proc/self/fd/2")
# Of a failed op in the log. One may have been half written at the last look.
_LONGEST_MARK = 256


def can_read(feed: Feed) -> bool:
    """Paddle's reader knows two types, and shapes a sequence only as a column."""
    inner = feed.shape[1:]
    has_shape = inner == (1,) if feed.lod_level else bool(feed.shape) and -1 not in inner
    return feed.dtype in _SLOT_TYPES and has_shape


def train_natively(job: Job, turn: Turn, kept: Keeping, batch_size: int, scratch: Path) -> None:
    """From the first batch with an empty sequence on, the launcher takes the steps itself."""
    if not turn.has_met_empty:
        _run_workers(job, turn, batch_size, scratch)
    if turn.has_met_empty:
        turn.recent = None
        step_through(job, turn, kept)


def _run_workers(job: Job, turn: Turn, batch_size: int, scratch: Path) -> None:
    pipes = make_pipes(scratch, job.threads)
    dataset = piped_dataset(turn, pipes, batch_size, numbered=True)
    turn.recent = turn.recent or RecentBatches(batch_size, job.threads)
    # An executor that has run this loop once crashes if it is used again.
    engine = executor()
    replica = turn.replica
    program = probes.with_latch(replica.main, replica.role.bindings, numbered=True)
    trainer = engine.init_for_dataset(
        program, _description(job, turn), replica.variables.scope, dataset
    )
    finished = threading.Event()
    # Not a with block: if Paddle fails, nothing would ever unblock the threads that it waits for.
    threads = ThreadPoolExecutor(2)
    tasks = [
        threads.submit(_fill_until_empty, turn, pipes),
        threads.submit(_watch, turn, finished),
    ]
    engine.run_from_dataset(trainer)
    engine.release_trainer(trainer)
    dataset.destroy_readers()
    finished.set()
    for task in tasks:
        task.result()
    threads.shutdown()
    turn.require_sound()
    # A geo round may be over before the watching thread first looks.
    turn.progress.report_if_due()


def make_pipes(scratch: Path, count: int) -> list[Path]:
    """They take the place of this process's last ones, which a reader may still have open."""
    folder = scratch / f"pipes-{os.getpid()}"
    folder.mkdir(exist_ok=True)
    pipes = [folder / str(thread) for thread in range(count)]
    for pipe in pipes:
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
    return pipes


def _fill_until_empty(turn: Turn, pipes: list[Path]) -> None:
    try:
        fill_pipes(turn, pipes, numbered=True)
    except EmptySequenceError:
        turn.has_met_empty = True


def fill_pipes(turn: Turn, pipes: list[Path], *, numbered: bool = False) -> None:
    """Deals batches in turn, as Paddle pulls weights only when all threads have stepped."""
    with ExitStack() as stack:
        sinks = [stack.enter_context(pipe.open("wb")) for pipe in pipes]
        for sink, lines in zip(itertools.cycle(sinks), turn.texts()):
            first_slot = b"1 %d " % turn.steps if numbered else b""
            sink.write(first_slot + first_slot.join(lines))
            sink.flush()


def _watch(turn: Turn, finished: threading.Event) -> None:
    trades = turn.replica.follows_schedule and turn.peers.count > 1
    first = logged = os.fstat(2).st_size
    while not finished.wait(_SECONDS_BETWEEN_TRADES if trades else _SECONDS_BETWEEN_LOOKS):
        if trades:
            turn.trade_steps()
        turn.require_sound()
        turn.progress.report_if_due()
        # When an op fails in one of Paddle's threads, the others wait for ever for their batches.
        if (size := os.fstat(2).st_size) > logged:
            if has_failed_op(telling_lines(_LOG, max(first, logged - _LONGEST_MARK))):
                os._exit(1)
            logged = size


def read_description(role: JobRole) -> Any:
    text = (role.folder / "trainer.pbtxt").read_text(encoding="utf-8")
    return text_format.Parse(text, trainer_desc_pb2.TrainerDesc())


def _description(job: Job, turn: Turn) -> bytes:
    description = read_description(turn.replica.role)
    description.trainer_id = description.mpi_rank = turn.peers.rank
    description.mpi_size = job.trainers
    return bytes(description.SerializeToString())


def piped_dataset(turn: Turn, pipes: list[Path], batch_size: int, *, numbered: bool = False) -> Any:
    """If `numbered`, the lines begin with one more slot, for `probes.BATCH`."""
    if batch_size > LARGEST_BATCH:
        raise UsageError(
            "data-option", f"--batch-size is {batch_size}", f"give {LARGEST_BATCH} or less"
        )
    description = data_feed_pb2.DataFeedDesc(name="MultiSlotDataFeed", batch_size=batch_size)
    first_slots = [Feed(probes.BATCH, "int64", (-1, 1))] if numbered else []
    for feed in (*first_slots, *turn.replica.role.feeds):
        description.multi_slot_desc.slots.add(
            name=feed.name,
            type=_SLOT_TYPES[feed.dtype],
            is_used=True,
            is_dense=not feed.lod_level,
            shape=() if feed.lod_level else (-1, *feed.shape[1:]),
        )
    dataset = core.Dataset("MultiSlotDataset")
    dataset.set_thread_num(len(pipes))
    dataset.set_filelist([str(pipe) for pipe in pipes])
    dataset.set_data_feed_desc(text_format.MessageToString(description))
    dataset.create_readers()
    return dataset
