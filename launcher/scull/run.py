"""`scull run`, once the job is read: makes its attempts here or on a cluster, and reports."""

from __future__ import annotations

from scull.cluster import is_launched
from scull.lifecycle.attempt import Runtime, attempt
from scull.lifecycle.restarting import Course
from scull.lifecycle.results import Results
from scull.lifecycle.venue import Venue
from scull.options import RunOptions


def run(runtime: Runtime, options: RunOptions) -> None:
    course = Course(options)

    def once() -> Results | None:
        if is_launched():
            from scull.cluster.host import take_part

            return take_part(runtime, options, course)
        return attempt(runtime, course.next_options(course.resumes()), Venue(course))

    results = course.follow(once)
    if results and not options.orders:
        print(results.json() if options.json else results.text(), end="", flush=True)
