"""Chooses what a run starts from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from scull.manifest.job import Common, Model
from scull.options import RunOptions
from scull.weights.start import Needs, Start
from scull.weights.warm.starting import warm_start


def start_of(options: RunOptions, needs: Needs, job: Common, models: Sequence[Model]) -> Start:
    """A run that goes on from its own checkpoint has its warm start behind it."""
    if options.load or not options.warm_start:
        start = Start.read(needs, options.load)
        earlier = start.saved.manifest.applied if start.saved else job.warm_start
        return replace(start, applied=job.warm_start.shared_with(earlier))
    feeds = {feed.name: feed for model in models for feed in model.feeds}
    return warm_start(needs, list(feeds.values()), job.warm_start, options.warm_start)
