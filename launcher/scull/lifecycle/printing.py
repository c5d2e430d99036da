"""The listener that shows a run's progress: as a bar on a terminal, and elsewhere in lines."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from datetime import timedelta

from scull.lifecycle.bar import Bar
from scull.lifecycle.events import SECONDS_BETWEEN_REPORTS, LegReport, Published, Status, Stepped
from scull.lifecycle.extras import draws_bar
from scull.lifecycle.meters import Meter
from scull.lifecycle.passes import PassTally
from scull.options import LaunchOptions
from scull.process.progress import TRAINING, Advanced
from scull.process.roles import Event

_SECONDS_BETWEEN_DRAWINGS = 0.1


@contextmanager
def showing_progress(
    options: LaunchOptions, trainers: int = 0, programs: Sequence[str] = ()
) -> Iterator[ProgressPrinter]:
    """Whatever is printed meanwhile goes above the bar, which is gone afterwards."""
    if not draws_bar(options):
        yield ProgressPrinter(trainers, programs)
        return
    bar = Bar(sys.stderr)
    try:
        with redirect_stderr(bar):
            yield ProgressPrinter(trainers, programs, bar)
    finally:
        # The terminal may have hung up.
        with suppress(OSError):
            bar.clear()


class ProgressPrinter:
    def __init__(
        self,
        trainers: int = 0,
        programs: Sequence[str] = (),
        bar: Bar | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._tally = PassTally(trainers, programs)
        self._programs = len(programs)
        self._bar = bar
        self._clock = clock
        self._training: Meter | None = None
        self._current: Meter | None = None
        self._losses: dict[str, float] = {}
        self._shown = 0.0

    def __call__(self, role: str, event: Event) -> None:
        before = self._current
        if isinstance(event, Advanced):
            self._advance(role, event)
        line = self._line(role, event)
        if line:
            print(line, file=sys.stderr, flush=True)
        now, meter = self._clock(), self._current
        if meter is None:
            return
        if self._bar:
            if line or meter is not before or now - self._shown >= _SECONDS_BETWEEN_DRAWINGS:
                self._shown = now
                self._draw(self._bar, meter)
        elif meter is not before:
            self._shown = now
        elif _is_news(event) and now - self._shown >= SECONDS_BETWEEN_REPORTS:
            self._shown = now
            part = [] if meter.done is None else [f"{meter.done:.0%}"]
            figures = [f"{meter.count:,} {meter.last.unit}", *part, *_pace(meter)]
            print(f"{meter.last.task}: {', '.join(figures)}", file=sys.stderr, flush=True)

    def _advance(self, role: str, event: Advanced) -> None:
        now, meter = self._clock(), self._current
        if event.task == TRAINING:
            meter = self._training = self._training or Meter(event, now, self._programs or 1)
        elif not (meter and _continues(event, meter.last)):
            meter = Meter(event, now)
        meter.add(role, event, now)
        self._current = meter

    def _line(self, role: str, event: Event) -> str | None:
        if isinstance(event, Status):
            return event.text
        if isinstance(event, Stepped):
            self._losses[role] = event.loss
            return None if self._bar else self._step_line(role, event)
        if isinstance(event, Published) and not event.finished:
            return f"saved {event.folder} at step {event.steps:,}"
        if isinstance(event, LegReport) and (done := self._tally.add(role, event)):
            self._losses = {role: done.loss}
            return (
                f"epoch {done.epoch}{self._tally.naming(done.program)}: {done.samples:,} samples"
                f" in {done.seconds:.1f} s, loss {done.loss:.4f}"
            )
        return None

    def _step_line(self, role: str, event: Stepped) -> str:
        line, meter = f"{role}: step {event.steps:,}, loss {event.loss:.4f}", self._training
        if meter and meter.done is not None:
            line += f"; job {', '.join([f'{meter.done:.0%}', *_pace(meter)])}"
        return line

    def _draw(self, bar: Bar, meter: Meter) -> None:
        task, figures = meter.last.task, _pace(meter)
        if meter is self._training:
            task = f"epoch {meter.last.epoch + 1}"
            if self._losses:
                figures.insert(0, f"loss {sum(self._losses.values()) / len(self._losses):.4f}")
        elif meter.done is None:
            figures.append(f"{_duration(self._clock() - meter.began)} so far")
        bar.draw(task, meter.done, ", ".join(figures))


def _continues(event: Advanced, last: Advanced) -> bool:
    return (event.task, event.unit) == (last.task, last.unit) and event.count >= last.count


def _is_news(event: Event) -> bool:
    """Training has the trainers' own lines."""
    return isinstance(event, Advanced) and event.task != TRAINING and event.count > 0


def _pace(meter: Meter) -> list[str]:
    rate, left = meter.rate, meter.seconds_left
    figures = [f"{rate:,.{0 if rate >= 10 else 1}f} {meter.last.unit}/s"] if rate else []
    return figures if left is None else [*figures, f"{_duration(left)} left"]


def _duration(seconds: float) -> str:
    """As in 01:05 or 2:01:05."""
    return str(timedelta(seconds=round(min(seconds, 1e12)))).removeprefix("0:")
