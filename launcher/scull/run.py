"""`scull run`, once the job is read: makes its attempt here or on a cluster, and reports."""

from __future__ import annotations

from scull.cluster import is_launched
from scull.cluster.host import take_part
from scull.lifecycle.attempt import Runtime, attempt
from scull.lifecycle.venue import Venue
from scull.options import RunOptions


def run(runtime: Runtime, options: RunOptions) -> None:
    results = take_part(runtime, options) if is_launched() else attempt(runtime, options, Venue())
    if results and not options.orders:
        print(results.json() if options.json else results.text(), end="", flush=True)
