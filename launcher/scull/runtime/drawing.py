"""Runs initializers so that a seed fixes their numbers."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scull.runtime.engine import Runner, Variables, core, read_program
from scull.weights import seeds


def initialize(variables: Variables, startup: Path, seed: int) -> None:
    program = read_program(startup)
    seeds.fix(program, seed)
    with drawing_from(seeds.of_initializer(seed, "")):
        Runner(program).run_on(variables)


@contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    """For the ops that take no seed, such as bernoulli, and use the process's generator."""
    generator = core.default_cpu_generator()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        # Trainers must not all drop out the same units.
        generator.manual_seed(secrets.randbits(53))
