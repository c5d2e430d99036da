"""Where a run takes place. This is one machine, and `cluster.host` is one host among several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scull.data.admission import Admission, Admitted
from scull.data.columns import Encoding
from scull.data.position import Position
from scull.data.stream import DataOptions
from scull.lifecycle.checkpointing import Saving, arrange, taking_requests
from scull.lifecycle.pacing import request_file
from scull.lifecycle.restarting import Course
from scull.lifecycle.watchdog import Watchdog
from scull.manifest.checkpoint import Reading, Team
from scull.manifest.job import Model
from scull.options import RunOptions
from scull.process.isolation import free_ports
from scull.process.progress import EVALUATING, TRAINING
from scull.process.supervisor import Listener, Role, supervise
from scull.weights.courier import Courier
from scull.weights.start import Start


class Arrangement(NamedTuple):
    data: DataOptions
    held_out: DataOptions | None
    start: Start
    saving: Saving | None
    encoding: Encoding


class Venue:
    leads = True
    """Whether this is where the results are gathered, and the checkpoints written."""
    is_one_machine = True

    def __init__(self, course: Course) -> None:
        self.course = course

    def arrange(
        self,
        options: RunOptions,
        team: Team,
        models: Sequence[Model],
        read_start: Callable[[RunOptions], Start],
    ) -> Arrangement:
        admission = admission_of(options, team, models)
        training = admission.for_training(options.data)
        return arranged(options, team, admission, training, read_start)

    def taking_requests(self, saving: Saving | None, scratch: Path) -> AbstractContextManager[None]:
        return taking_requests(saving, scratch)

    def agrees(self, claim: bool) -> bool:
        """The leader's claim, on every host."""
        return claim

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
        saves: bool,
    ) -> None:
        """Runs those of the job's roles that belong here, until all of the job's have ended."""
        stopper = self.course.stopper

        def goes_on(_has_finished: bool) -> bool:
            stopper.look()
            watchdog.look()
            return False

        with stopper.saving_through(request_file(scratch).touch if saves else None):
            supervise(roles, logs, [*listeners, watchdog], goes_on, stopper.ask if saves else None)


def admission_of(options: RunOptions, team: Team, models: Sequence[Model]) -> Admission:
    return Admission(
        [model.feeds for model in models],
        options.pipe_command,
        csv=models[0].csv,
        are_ordered=all(model.feeds_ordered for model in models),
        sample_id=options.sample_id,
        is_pipeline=len(team.replicas) > 1,
    )


def arranged(
    options: RunOptions,
    team: Team,
    admission: Admission,
    training: Admitted,
    read_start: Callable[[RunOptions], Start],
    reading: Reading | None = None,
    writes: bool = True,
) -> Arrangement:
    """On a cluster, the first trainer says what the `reading` is, and it alone `writes`."""
    if options.synthetic:
        admission.require_slots()
    scoring = admission.for_scoring("evaluation", options.eval) if options.eval else None
    data = training_data(options, training)
    data, start, saving = arrange(options, team, data, read_start(options), reading, writes)
    encoding = start.encoding()
    if tabular := training.tabular(encoding):
        data, encoding = replace(data, tabular=tabular), tabular.encoding
    held_out = None
    if scoring:
        held_out = replace(
            data,
            files=scoring.files,
            tabular=scoring.tabular(encoding),
            synthetic=False,
            epochs=1,
            steps=None,
            shuffle=False,
            drop_last=False,
            position=Position(),
            task=EVALUATING,
        )
    return Arrangement(data, held_out, start, saving and saving.with_encoding(encoding), encoding)


def training_data(options: RunOptions, training: Admitted) -> DataOptions:
    return DataOptions(
        files=training.files,
        synthetic=options.synthetic,
        batch_size=options.batch_size,
        drop_last=options.drop_last,
        epochs=options.epochs,
        steps=options.steps,
        shuffle=options.shuffle,
        seed=options.seed,
        pipe_command=options.pipe_command,
        sample_id=options.sample_id,
        task=TRAINING,
    )
