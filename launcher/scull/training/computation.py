"""The compute segment of a sync step, in which trainers may meet to combine totals."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from scull.runtime.dialect import OVER_TRAINERS
from scull.runtime.engine import Runner, Variables, core, ops_of, paddle
from scull.runtime.peers import Peers

_SUM, _MEAN = OVER_TRAINERS
_UNLESS_EMPTY = "scull_unless_empty"
_MEETING, _PLAIN = "meeting", "plain"
_GRADIENT = "@GRAD"
# More than this would take more meetings than a trade through the outboxes does.
_MOST_BYTES_IN_MEETINGS = 56


def runner_of(main: Any, first: int, end: int, kept: Collection[str]) -> Runner:
    """A run of a program's ops. It keeps what the later ones use."""
    ops = ops_of(main.block(0))
    part = core.ProgramDesc(main)
    part.block(0)._remove_op(end, len(ops))
    part.block(0)._remove_op(0, first)
    later = {name for op in ops[end:] for name in op.input_arg_names() + op.output_arg_names()}
    return Runner(part, kept={*later, *kept})


class _Piece(Protocol):
    def run(self, step: Variables) -> None: ...


class Computation:
    """The first `end` ops of a program, cut wherever the launcher has something to do."""

    def __init__(self, main: Any, end: int, kept: Collection[str], peers: Peers) -> None:
        block = main.block(0)
        ops = ops_of(block)[:end]

        def kind(index: int) -> str | int:
            if ops[index].type() in (_SUM, _MEAN):
                return _MEETING
            return index if ops[index].has_attr(_UNLESS_EMPTY) else _PLAIN

        runs = [(key, list(run)) for key, run in groupby(range(end), kind)]
        self._pieces: list[_Piece] = []
        if all(key == _PLAIN for key, _ in runs):
            self._pieces.append(runner_of(main, 0, end, kept))
        else:
            runners = _as_blocks(main, [run for key, run in runs if key != _MEETING])
            for key, run in runs:
                if key == _MEETING:
                    self._pieces.append(_Meeting(block, [ops[index] for index in run], peers))
                elif key == _PLAIN:
                    self._pieces.append(next(runners))
                else:
                    self._pieces.append(_Guarded(block, ops[run[0]], next(runners)))
        self._meetings = [piece for piece in self._pieces if isinstance(piece, _Meeting)]

    @property
    def combines(self) -> bool:
        return bool(self._meetings)

    def run(self, step: Variables) -> None:
        for piece in self._pieces:
            piece.run(step)

    def attend(self) -> None:
        """A trainer without a batch comes to the meetings with nothing."""
        for meeting in self._meetings:
            meeting.trade(b"")


def _as_blocks(main: Any, runs: Sequence[Sequence[int]]) -> Iterator[Runner]:
    """Each run of ops becomes a block of one program, in which no temporary is freed early.

    A branch and its gradient op may then be in different runs. Paddle pairs them up, and notes
    which values the branch must keep, when it prepares block 0.
    """
    program = core.ProgramDesc(main)
    root = program.block(0)
    first = program.num_blocks()
    for run in runs:
        block = program.append_block(root)
        for index in run:
            block.append_op().copy_from(root.op(index))
    root._remove_op(0, root.op_size())
    Runner(program)
    return (Runner(program, block=first + index) for index in range(len(runs)))


class _Guarded:
    """An op on what a mask leaves. Paddle would refuse to run it on nothing."""

    def __init__(self, block: Any, op: Any, runner: Runner) -> None:
        self._guard = op.attr(_UNLESS_EMPTY)
        self._runner = runner
        declared = {name: block.find_var(name.encode()) for name in op.output_arg_names()}
        self._zeros = {name: _zeros(var) for name, var in declared.items() if var}

    def run(self, step: Variables) -> None:
        if _elements(step, self._guard):
            self._runner.run(step)
            return
        for name, zeros in self._zeros.items():
            like = step.tensor(_differentiated(name)).shape() if _GRADIENT in name else zeros.shape
            # Later ops want even an empty tensor to have memory.
            step[name] = np.zeros([max(1, extent) for extent in like], zeros.dtype)
            step.tensor(name)._set_dims(list(like))


class _Meeting:
    """Ops that combine values, none of which depends on another, in one message."""

    def __init__(self, block: Any, ops: Sequence[Any], peers: Peers) -> None:
        self._peers = peers
        self._means = [op.type() == _MEAN for op in ops]
        self._inputs = [{slot: op.input(slot)[0] for slot in op.input_names()} for op in ops]
        self._outputs = [{slot: op.output(slot)[0] for slot in op.output_names()} for op in ops]
        # Every trainer must choose the same way, so the declarations decide.
        sizes = [_zeros(block.find_var(each["X"].encode())).nbytes for each in self._inputs]
        self._is_short = all(sizes) and sum(sizes) + 8 * sum(self._means) <= _MOST_BYTES_IN_MEETINGS

    def trade(self, message: bytes) -> list[bytes]:
        if self._is_short:
            return self._peers.share(message)
        return [each.tobytes() for each in self._peers.trade([np.frombuffer(message, np.uint8)])]

    def run(self, step: Variables) -> None:
        """Every trainer adds in the same order, so all get the same bits and branch alike."""
        values = [step[inputs["X"]] for inputs in self._inputs]
        weights = np.array([_weight(step, each) for each in self._inputs])
        layout = np.dtype(
            [(f"value {n}", value.dtype, value.shape) for n, value in enumerate(values)]
            + [(f"weight {n}", np.float64) for n, is_mean in enumerate(self._means) if is_mean]
        )
        own = np.array((*values, *weights[self._means]), layout)
        brought = np.frombuffer(b"".join(self.trade(own.tobytes())), layout)
        for n, (inputs, outputs) in enumerate(zip(self._inputs, self._outputs)):
            parts = brought[f"value {n}"]
            if self._means[n]:
                counts = brought[f"weight {n}"]
                # Where no trainer has a value to average, the mean is zero and moves nothing.
                whole = counts.sum() or 1.0
                present = counts != 0
                combined = np.tensordot(counts[present] / whole, parts[present], 1)
                if "Share" in outputs:
                    step[outputs["Share"]] = np.array(weights[n] / whole)
                else:
                    divisor = outputs["DivisorOut"]
                    step[divisor] = np.full_like(step[divisor], whole)
            else:
                combined = parts.sum(0) * (step[inputs["Share"]] if "Share" in inputs else 1)
            step[inputs["X"]] = np.asarray(combined, values[n].dtype)


def _weight(step: Variables, inputs: dict[str, str]) -> float:
    if "Elements" in inputs:
        return float(_elements(step, inputs["Elements"]))
    return float(step[inputs["Divisor"]].item()) if "Divisor" in inputs else 1.0


def _elements(step: Variables, name: str) -> int:
    return int(np.prod(step.tensor(name).shape()))


def _differentiated(gradient: str) -> str:
    return gradient.partition(_GRADIENT)[0]


def _zeros(declaration: Any) -> NDArray[Any]:
    """An unknown extent becomes 0."""
    dtype = paddle.base.data_feeder.convert_dtype(declaration.dtype())
    return np.zeros([max(0, extent) for extent in declaration.shape()], dtype)
