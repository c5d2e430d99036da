"""Which processes a pipeline has, and where they listen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from scull.manifest.job import Job


@dataclass(frozen=True)
class Seat:
    """One process of one stage. Ranks count through all stages, from the first."""

    rank: int
    stage: int
    replica: int
    address: tuple[str, int]

    @property
    def name(self) -> str:
        return f"stage-{self.stage}.{self.replica}"

    @property
    def endpoint(self) -> str:
        return f"{self.address[0]}:{self.address[1]}"


@dataclass(frozen=True)
class Layout:
    seats: list[Seat]

    @staticmethod
    def of(job: Job, addresses: Sequence[tuple[str, int]]) -> Layout:
        places = [(i, r) for i, stage in enumerate(job.stages) for r in range(stage.replicas)]
        return Layout([Seat(rank, *place, addresses[rank]) for rank, place in enumerate(places)])

    def of_stage(self, stage: int) -> list[Seat]:
        return [seat for seat in self.seats if seat.stage == stage]

    def endpoints(self, stage: int) -> list[str]:
        return [seat.endpoint for seat in self.of_stage(stage)]

    def bound_values(self, seat: Seat) -> dict[str, str | int | list[str]]:
        """What each kind of binding site holds in one process."""
        return {
            "own_address": seat.endpoint,
            "next_addresses": self.endpoints(seat.stage + 1),
            "previous_addresses": self.endpoints(seat.stage - 1),
            "replica": seat.replica,
        }
