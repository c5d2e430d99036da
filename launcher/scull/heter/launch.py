"""The processes of a pipeline, for the supervisor to start."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from scull.errors import ScullError
from scull.heter.layout import Layout
from scull.heter.stage import run_stage
from scull.process.supervisor import Role
from scull.runtime.tables import Cluster
from scull.training import native
from scull.training.request import Request


def stage_roles(
    request: Request, cluster: Cluster, addresses: Sequence[tuple[str, int]]
) -> list[Role]:
    for feed in request.job.roles[0].feeds:
        if not native.can_read(feed):
            raise ScullError(
                "heter-feed",
                f'a pipeline is fed by Paddle\'s own reader, which cannot read "{feed.name}",'
                f" of type {feed.dtype}{list(feed.shape)}",
                "feed int64 or float32, with a fixed shape for each sample or as a sequence of"
                " single values; or transpile without --heter",
            )
    layout = Layout.of(request.job, addresses)
    return [
        Role(seat.name, partial(run_stage, request, cluster, layout, seat)) for seat in layout.seats
    ]
