"""Where a run takes place. This is one machine, and `cluster.host` is one host among several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scull.data.admission import Admission
from scull.data.feeds import Feed
from scull.data.stream import DataOptions
from scull.errors import UsageError, warn
from scull.lifecycle.checkpointing import Saving, arrange, taking_requests
from scull.lifecycle.watchdog import Watchdog
from scull.manifest.checkpoint import Team
from scull.options import RunOptions
from scull.process.isolation import free_ports
from scull.process.supervisor import Listener, Role, supervise
from scull.weights.courier import Courier
from scull.weights.start import Start


class Arrangement(NamedTuple):
    data: DataOptions
    held_out: DataOptions | None
    start: Start
    saving: Saving | None


class Venue:
    leads = True
    """Whether this is where the results are gathered, and the checkpoints written."""

    def arrange(
        self,
        options: RunOptions,
        team: Team,
        feeds: Sequence[Sequence[Feed]] | None,
        read_start: Callable[[Path | None], Start],
    ) -> Arrangement:
        """`feeds` has each program's in the order of the data's slots, if that is known."""
        admission = admission_of(options, feeds)
        data = training_data(options, team.replicas[0], admission)
        held_out = held_out_data(options, data, admission)
        data, start, saving = arrange(options, team, data, read_start(options.load))
        return Arrangement(data, held_out, start, saving)

    def taking_requests(self, saving: Saving | None, scratch: Path) -> AbstractContextManager[None]:
        return taking_requests(saving, scratch)

    def addresses(self, count: int) -> list[tuple[str, int]]:
        """For the servers, and then for the processes of the stages."""
        return [("127.0.0.1", port) for port in free_ports(count)]

    def courier(self, scratch: Path) -> Courier:
        return Courier()

    def board_keepers(self, board: Path) -> list[Role]:
        """What it takes for every classic trainer to see the same board."""
        return []

    def supervise(
        self,
        roles: Sequence[Role],
        scratch: Path,
        logs: Path,
        listeners: Sequence[Listener],
        watchdog: Watchdog,
    ) -> None:
        """Runs those of the job's roles that belong here, until all of the job's have ended."""

        def goes_on(_has_finished: bool) -> bool:
            watchdog.look()
            return False

        supervise(roles, logs, [*listeners, watchdog], goes_on)


def admission_of(options: RunOptions, feeds: Sequence[Sequence[Feed]] | None) -> Admission:
    if (options.data or options.eval) and feeds is None:
        raise UsageError(
            "feeds-unordered",
            "the job does not say in which order the data has its slots",
            "transpile it again with --feeds",
        )
    return Admission(feeds or (), options.pipe_command)


def training_data(
    options: RunOptions, trainers: int, admission: Admission, share: slice = slice(None)
) -> DataOptions:
    files = admission.for_training(options.data, share)
    if 0 < len(files) < trainers:
        warn(
            "idle-trainers",
            f"only {len(files)} of the {trainers} trainers get a file",
            "split the data into at least one file for each trainer",
        )
    return DataOptions(
        files=files,
        synthetic=options.synthetic,
        batch_size=options.batch_size,
        drop_last=options.drop_last,
        epochs=options.epochs,
        steps=options.steps,
        shuffle=options.shuffle,
        seed=options.seed,
        pipe_command=options.pipe_command,
    )


def held_out_data(
    options: RunOptions, data: DataOptions, admission: Admission
) -> DataOptions | None:
    if not options.eval:
        return None
    files = admission.for_scoring("evaluation", options.eval)
    return replace(
        data, files=files, synthetic=False, epochs=1, steps=None, shuffle=False, drop_last=False
    )
