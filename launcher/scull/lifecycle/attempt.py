"""One attempt at a run, on either runtime: it checks the request, and sees the roles through."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scull.data.stream import DataOptions
from scull.lifecycle import best, watching
from scull.lifecycle.checkpointing import Saving
from scull.lifecycle.curves import CurveFiles, Curves
from scull.lifecycle.events import Published
from scull.lifecycle.examining import Examination
from scull.lifecycle.extras import writes_events
from scull.lifecycle.inference import Task, task_of
from scull.lifecycle.printing import showing_progress
from scull.lifecycle.results import Results
from scull.lifecycle.room import naming_full_disk
from scull.lifecycle.venue import Venue
from scull.lifecycle.watchdog import Watchdog
from scull.lifecycle.workspace import workspace
from scull.manifest.checkpoint import Team
from scull.manifest.job import Model
from scull.options import RunOptions
from scull.process.supervisor import Event, Listener, Role
from scull.weights.start import Start


@dataclass(frozen=True)
class Assignment:
    """What an attempt asks of a runtime."""

    data: DataOptions
    held_out: DataOptions | None
    start: Start
    saving: Saving | None
    compare: bool
    prediction: Task | None
    scratch: Path
    """A folder that goes when the attempt ends. On a cluster, each role has its own."""
    orders: int | None
    """The descriptor through which a user's loop directs the trainer, if one does."""
    examination: Examination | None


@dataclass(frozen=True)
class Cast:
    """The processes of one attempt."""

    roles: Sequence[Role]
    compare: Callable[[Path], None]
    """Trains the input locally, once the roles have ended. It is given the folder for its log."""
    listeners: Sequence[Listener] = ()
    """What the runtime itself does in the supervisor when a role reports."""


class Runtime(ABC):
    """A job, and how to make processes of it."""

    team: Team
    servers: int
    models: Sequence[Model]
    predicts_with_labels = False
    """Whether --predict runs the program of --eval, which needs every feed."""
    servers_load: bool
    """Whether servers read --load themselves, and are not filled by a trainer."""

    @abstractmethod
    def read_start(self, options: RunOptions) -> Start: ...

    @abstractmethod
    def cast(self, assignment: Assignment, venue: Venue, announce: Listener) -> Cast:
        """`announce` takes the events of `Cast.compare`, and those of the runtime's listeners."""


def attempt(runtime: Runtime, options: RunOptions, venue: Venue) -> Results:
    """Prints progress, but no result. Raises RoleDiedError if a process of the job dies.

    Either way no process is left, so it can be called again.
    """
    team = runtime.team
    watching.require_sensible(options, runtime.models, venue.leads)
    arrangement = venue.arrange(options, team, runtime.models, runtime.read_start)
    data, held_out, start, saving, encoding = arrangement
    examination = best.examination_of(options, runtime.models, data, held_out, start, saving)
    programs = [model.program for model in runtime.models]
    results = Results(team.mode, team.replicas[0], programs, options)
    journal, stopper = venue.course.journal, venue.course.stopper
    earlier = [start.steps(index) for index in range(len(programs))]
    for role, leg in journal.turn_over(sum(earlier)):
        results(role, leg)
    has_finished = options.resume and not saving
    if has_finished:
        results("", Published(str(options.save), sum(earlier), finished=True))
    if venue.agrees(has_finished and not (held_out or options.predict)):
        return results
    listeners: list[Listener] = [results, journal, stopper]
    if options.log_dir:
        files = CurveFiles(options.log_dir, writes_events(options))
        listeners.append(Curves(team, programs, earlier, files.add))
    with (
        workspace(options) as (scratch, logs),
        naming_full_disk(scratch),
        venue.taking_requests(saving, scratch),
        task_of(
            options, options.predict, encoding, every_feed=runtime.predicts_with_labels
        ) as task,
        showing_progress(options, team.replicas[0], programs) as printer,
    ):
        listeners.append(printer)
        orders = options.orders[0] if options.orders else None
        assignment = Assignment(
            data, held_out, start, saving, options.compare, task, scratch, orders, examination
        )
        cast = runtime.cast(assignment, venue, partial(_announce, listeners))
        watchdog = Watchdog(options.stall_timeout)
        everyone = [*listeners, *cast.listeners]
        venue.supervise(cast.roles, scratch, logs, everyone, watchdog, saves=bool(saving))
        if venue.leads and saving and examination and examination.best_folders:
            results("", best.publish_best(examination, saving))
        if options.compare:
            cast.compare(logs)
    return results


def _announce(listeners: Sequence[Listener], role: str, event: Event) -> None:
    for listener in listeners:
        listener(role, event)
