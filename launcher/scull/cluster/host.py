"""A run as one member of a cluster sees it: it plays its own role, and watches the others."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from scull.cluster import agreement
from scull.cluster.assembly import Assembly, assemble
from scull.cluster.crew import Crew, PeerError
from scull.cluster.mirror import mirror
from scull.cluster.preflight import require_possible
from scull.cluster.pulse import Pulse
from scull.cluster.roster import Roster
from scull.cluster.shipping import Shipper, keep_desk
from scull.data.columns import Encoding
from scull.data.stream import DataOptions
from scull.errors import ScullError, UsageError, notice, warn
from scull.lifecycle import stopping
from scull.lifecycle.attempt import Runtime, attempt
from scull.lifecycle.checkpointing import Saving, reading_of, taking_requests
from scull.lifecycle.pacing import request_file
from scull.lifecycle.restarting import Course
from scull.lifecycle.results import Results
from scull.lifecycle.venue import Arrangement, Venue, admission_of, arranged, training_data
from scull.lifecycle.watchdog import Watchdog
from scull.manifest.checkpoint import MANIFEST, Reading, Team
from scull.manifest.job import Model
from scull.options import RunOptions
from scull.process.supervisor import Listener, Reporter, Role, supervise
from scull.weights.courier import Courier
from scull.weights.start import Start

# After SIGTERM the others wait this much longer than the leader, to hear from it how the job ended.
_SECONDS_FOR_LEADER = 2


def take_part(runtime: Runtime, options: RunOptions, course: Course) -> Results | None:
    """One attempt. Returns when the whole job has ended well. Only the leader has results."""
    roster = Roster.read(os.environ, runtime.servers, runtime.team.replicas)
    facts = agreement.facts_of(options)
    with closing(assemble(roster, options.wait)) as assembly:
        crew = Crew(roster, {member: lines.watch for member, lines in assembly.lines.items()})
        crew.on_stop_request = course.stopper.ask
        try:
            agreement.require_agreement(roster, crew.gather(facts), runtime.servers_load)
            options = _agree_on_course(roster, crew, course)
            starts = crew.gather(agreement.start_of(options))
            agreement.require_same_start(roster, starts, options, runtime.servers_load)
            if roster.leads and options.joins:
                require_possible(options.job)
            notice("joined", f"this is {roster.me}; {roster.leader.name} reports on the job")
            own = options.for_member(trains=roster.me.kind == "TRAINER", leads=roster.leads)
            host = _Host(course, own, roster, assembly, crew, runtime.servers_load)
            results = attempt(runtime, own, host)
        except ScullError as error:
            cause = crew.settle(error, course.goes_on_after)
            if not cause:
                return None
            course.ruling = crew.ruling
            if course.goes_on_after(cause) or cause.exit_code == stopping.EXIT_CODE:
                raise cause from None
            raise _explained(course.stopper.outcome(cause), options.save) from None
        if not roster.leads:
            return None
        crew.dismiss()
        return results


def _agree_on_course(roster: Roster, crew: Crew, course: Course) -> RunOptions:
    """The leader's limits hold for all. If it is itself new, the others know what the run saved."""
    limits = [course.max_restarts, course.stopper.seconds]
    course.max_restarts, seconds = crew.gather(limits)[roster.leader.name]
    course.stopper.seconds = seconds + (0 if roster.leads else _SECONDS_FOR_LEADER)
    has_saved = any(crew.gather(course.has_saved()).values())
    resumes = course.resumes() or (has_saved and course.has_checkpoint())
    return course.next_options(crew.gather(resumes)[roster.leader.name])


class _Host(Venue):
    is_one_machine = False

    def __init__(
        self,
        course: Course,
        options: RunOptions,
        roster: Roster,
        assembly: Assembly,
        crew: Crew,
        servers_load: bool,
    ) -> None:
        super().__init__(course)
        self.leads = roster.leads
        self._options = options
        self._roster = roster
        self._assembly = assembly
        self._crew = crew
        self._loads = servers_load or roster.me.kind != "PSERVER"
        self._is_save_wanted = False

    def arrange(
        self,
        options: RunOptions,
        team: Team,
        models: Sequence[Model],
        read_start: Callable[[RunOptions], Start],
    ) -> Arrangement:
        roster, admission = self._roster, admission_of(options, team, models)
        share = slice(roster.me.rank, None, team.replicas[0])
        training = admission.for_training(options.data, share)
        gathered = self._crew.gather(reading_of(training_data(options, training), team))
        readings = {name: Reading(*values) for name, values in gathered.items()}
        agreement.require_same_data(roster, readings)
        own = Arrangement(DataOptions(), None, Start(), None, Encoding())
        if self._loads:
            reading = readings[roster.leader.name]
            own = arranged(options, team, admission, training, read_start, reading, self.leads)
        self._warn_unless_shared(options.save if self._loads else None)
        return own

    def _warn_unless_shared(self, folder: Path | None) -> None:
        with agreement.probe_beside(folder if self.leads else None) as own:
            probe = self._crew.gather(own)[self._roster.leader.name]
            finds = self._crew.gather(
                not (folder and probe) or agreement.finds_probe(folder, probe)
            )
        apart = [name for name, has_found in sorted(finds.items()) if not has_found]
        if apart and self.leads:
            problem = f"{folder} is written on this host, where {', '.join(apart)} cannot see it"
            if self.course.max_restarts:
                raise UsageError(
                    "not-shared",
                    f"{problem} to restart from",
                    "save on a shared file system, or leave out --max-restarts",
                )
            warn(
                "not-shared",
                problem,
                "copy it to their hosts before you load it, or save on a shared file system",
            )

    @contextmanager
    def taking_requests(self, saving: Saving | None, scratch: Path) -> Iterator[None]:
        """Any member passes a request on to all."""

        def request(_number: int, _frame: object) -> None:
            self._is_save_wanted = True

        if saving:
            self._crew.on_save_request = request_file(scratch).touch
        with taking_requests(
            saving if self.leads else None, scratch, request if self._options.save else None
        ):
            yield

    def agrees(self, claim: bool) -> bool:
        return bool(self._crew.gather(claim)[self._roster.leader.name])

    def addresses(self, count: int) -> list[tuple[str, int]]:
        known = self._assembly.addresses
        return [(known[member.name], member.port) for member in self._roster.members[:count]]

    def courier(self, scratch: Path) -> Courier:
        if not self.leads:
            return Courier()
        lines = {member: lines.files for member, lines in self._assembly.lines.items()}
        return Shipper(self._roster, lines, scratch)

    def board_keepers(self, board: Path) -> list[Role]:
        me = self._roster.me
        lines = {m.rank: to.board for m, to in self._assembly.lines.items() if m.kind == "TRAINER"}
        if me.kind != "TRAINER" or not lines:
            return []
        return [Role(f"{me.name}-board", partial(mirror, board, me.rank, lines), background=True)]

    def supervise(
        self,
        roles: Sequence[Role],
        scratch: Path,
        logs: Path,
        listeners: Sequence[Listener],
        watchdog: Watchdog,
        saves: bool,
    ) -> None:
        me, crew, stopper = self._roster.me, self._crew, self.course.stopper
        own = [role for role in roles if role.name in (me.name, f"{me.name}-board")]
        if me.kind == "PSERVER":
            own = [replace(role, run=partial(_within, scratch, role.run)) for role in own]
        if self.leads:
            crew.listeners = [*listeners, watchdog]
        else:
            line = self._assembly.lines[self._roster.leader].files
            desk = partial(keep_desk, line, scratch, (self._assembly.addresses[me.name], me.port))
            own.append(Role(f"{me.name}-files", desk, background=True))

        beats = {member: lines.pulse for member, lines in self._assembly.lines.items()}
        pulse = Pulse(beats, is_directed=bool(self._options.orders))

        def goes_on(has_finished: bool) -> bool:
            # Only now, so that the roles are forked without its thread.
            pulse.start()
            if pulse.silent:
                raise crew.give_up_on(pulse.silent)
            if self._is_save_wanted:
                self._is_save_wanted = False
                crew.request_save()
            is_needed = crew.goes_on(has_finished)
            if is_needed or self.leads:
                stopper.look()
            if self.leads:
                watchdog.look()
            return is_needed

        def save_and_stop() -> None:
            crew.request_stop()
            if self.leads:
                crew.request_save()

        # Only the leader knows whether the job saves. A user's loop does that itself.
        is_spared = (saves or not self.leads) and not self._options.orders
        told = crew.listeners if self.leads else [crew.relay]
        try:
            with stopper.saving_through(save_and_stop if is_spared else None):
                supervise(own, logs, told, goes_on, stopper.ask if is_spared else None)
        finally:
            pulse.stop()
        self.courier(scratch).call_roll()


def _within(folder: Path, run: Callable[[Reporter], None], reporter: Reporter) -> None:
    os.chdir(folder)
    run(reporter)


def _explained(error: ScullError, checkpoint: Path | None) -> ScullError:
    """Says whose failure it is, and how to go on."""
    again = "start every role again"
    if checkpoint and (checkpoint / MANIFEST).exists():
        again += f", with --resume to go on from {checkpoint}"
    if error.code == "peer-lost":
        return ScullError("peer-lost", error.message, f"look in its log, and {again}")
    if not isinstance(error, PeerError) or error.code in ("cluster-mismatch", "not-shared"):
        return error.original if isinstance(error, PeerError) else error
    return ScullError(
        "peer-failed",
        f"{error.member} failed with {error.code}: {error.message}",
        f"look in its log, and {again}",
        location=error.location,
    )
