"""Trains a saved model with Fleet's own rewriter, servers and train_from_dataset.

bench.py starts this, in a Python that has Paddle 2.6.2 and protobuf 4.25. It reports as
`scull run --json` does: a line on standard error after each epoch, and the results at the end.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from multiprocessing import Barrier
from pathlib import Path
from typing import Any

from alone import program_bytes

from scull.errors import ScullError
from scull.process.isolation import free_ports, isolate
from scull.process.supervisor import Event, Reporter, Role, supervise


class Stopwatch:
    """Stands in for Paddle's C++ executor, and notes when train_from_dataset first needs it.

    Up to then, Python prepares the program anew in every epoch. That is start-up, not training.
    """

    def __init__(self, executor: Any) -> None:
        self._executor = executor
        self.reached = (0.0, 0.0)

    @staticmethod
    def now() -> tuple[float, float]:
        return time.monotonic(), time.thread_time()

    def init_for_dataset(self, *arguments: Any) -> Any:
        self.reached = self.now()
        return self._executor.init_for_dataset(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)


@dataclass(frozen=True)
class EpochDone(Event):
    epoch: int
    steps: int
    loss: float
    seconds: float
    setup: list[float]


@dataclass(frozen=True)
class Scored(Event):
    loss: float


class FleetJob:
    def __init__(self, options: argparse.Namespace) -> None:
        import paddle

        paddle.enable_static()
        self._options = options
        self._model = json.loads((options.model / "model.json").read_text())
        self._ports = free_ports(options.servers + options.trainers)
        self._barrier = Barrier(options.trainers)

    def _rewrite(self, role: str, port: int, rank: int) -> Any:
        import paddle
        from paddle.distributed import fleet

        class AlreadyApplied(paddle.optimizer.Adam):  # type: ignore[misc]
            """Fleet must be given an optimizer, and a saved program has its ops already."""

            def minimize(self, *_: Any, **__: Any) -> tuple[list[Any], list[Any]]:
                return [], []

        options = self._options
        addresses = [f"127.0.0.1:{each}" for each in self._ports]
        os.environ.update(
            TRAINING_ROLE=role,
            POD_IP="127.0.0.1",
            PADDLE_PORT=str(port),
            PADDLE_TRAINER_ID=str(rank),
            PADDLE_TRAINERS_NUM=str(options.trainers),
            PADDLE_PSERVERS_IP_PORT_LIST=",".join(addresses[: options.servers]),
            PADDLE_TRAINER_ENDPOINTS=",".join(addresses[options.servers :]),
            PADDLE_WITH_GLOO="0",
            CPU_NUM=str(options.threads),
        )
        main, startup = (
            paddle.static.Program.parse_from_string(program_bytes(options.model, name))
            for name in ("main.pb", "startup.pb")
        )
        paddle.framework.switch_main_program(main)
        paddle.base.framework.switch_startup_program(startup)
        fleet.init(is_collective=False)
        strategy = fleet.DistributedStrategy()
        strategy.a_sync = True
        loss = main.global_block().var(self._model["loss"])
        fleet.distributed_optimizer(AlreadyApplied(), strategy).minimize(loss)
        return fleet

    def serve(self, index: int, _reporter: Reporter) -> None:
        fleet = self._rewrite("PSERVER", self._ports[index], 0)
        fleet.init_server()
        fleet.run_server()

    def train(self, rank: int, reporter: Reporter) -> None:
        import numpy as np
        import paddle

        options = self._options
        fleet = self._rewrite("TRAINER", self._ports[options.servers + rank], rank)
        main = paddle.static.default_main_program()
        totals = self._count_steps_and_losses(main)
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(paddle.static.default_startup_program())
        fleet.init_worker()

        dataset = paddle.distributed.QueueDataset()
        dataset.init(
            batch_size=options.batch_size,
            thread_num=options.threads,
            pipe_command="cat",
            use_var=[main.global_block().var(name) for name in self._model["feeds"]],
        )
        dataset.set_filelist(options.data[rank :: options.trainers])
        tensors = [paddle.static.global_scope().var(name).get_tensor() for name in totals]
        stopwatch = executor._default_executor = Stopwatch(executor._default_executor)
        self._barrier.wait()
        for epoch in range(1, options.epochs + 1):
            for tensor in tensors:
                tensor.set(np.zeros(1, np.float32), paddle.CPUPlace())
            began = stopwatch.now()
            executor.train_from_dataset(main, dataset, thread=options.threads)
            setup = [end - start for start, end in zip(began, stopwatch.reached)]
            self._barrier.wait()
            seconds = stopwatch.now()[0] - stopwatch.reached[0]
            steps, loss = (float(np.array(tensor).sum()) for tensor in tensors)
            reporter.send(EpochDone(epoch, int(steps), loss, seconds, setup))
        # The last pushes arrive, and the benchmark reads this process's CPU time.
        time.sleep(1)
        if options.eval and rank == 0:
            for tensor in tensors:
                tensor.set(np.zeros(1, np.float32), paddle.CPUPlace())
            dataset.set_filelist([options.eval])
            executor.infer_from_dataset(main, dataset, thread=1)
            steps, loss = (float(np.array(tensor).sum()) for tensor in tensors)
            reporter.send(Scored(loss / steps))

    def _count_steps_and_losses(self, main: Any) -> tuple[str, str]:
        """Two scalar ops, which show that the job trains. Scull's programs count the same."""
        block = main.global_block()
        steps, losses = (
            block.create_var(name=name, shape=[1], dtype="float32", persistable=True)
            for name in ("counted_steps", "counted_losses")
        )
        block.append_op(
            type="scale", inputs={"X": steps}, outputs={"Out": steps}, attrs={"bias": 1.0}
        )
        loss = block.var(self._model["loss"])
        block.append_op(
            type="elementwise_add", inputs={"X": losses, "Y": loss}, outputs={"Out": losses}
        )
        return steps.name, losses.name


def _absolute(path: str) -> Path:
    return Path(path).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=_absolute)
    parser.add_argument("--data", nargs="+", type=os.path.abspath, required=True)
    parser.add_argument("--eval", type=os.path.abspath, help="a file of whole batches")
    parser.add_argument("--log-dir", type=_absolute, required=True)
    for flag in ("--servers", "--trainers", "--threads", "--batch-size", "--epochs"):
        parser.add_argument(flag, type=int, required=True)
    options = parser.parse_args()

    if not isolate():
        sys.exit("Fleet's ports have no authentication, so this needs a private network")

    reports: dict[int, list[EpochDone]] = defaultdict(list)

    evaluations = []

    def on_event(_role: str, report: Event) -> None:
        if isinstance(report, Scored):
            evaluations.append({"loss": report.loss})
        if not isinstance(report, EpochDone):
            return
        reports[report.epoch].append(report)
        if len(reports[report.epoch]) == options.trainers:
            print(f"epoch {report.epoch}: done", file=sys.stderr, flush=True)

    # train_from_dataset leaves files in the working folder.
    os.chdir(options.log_dir)
    job = FleetJob(options)
    roles = [
        Role(f"server-{index}", partial(job.serve, index), background=True)
        for index in range(options.servers)
    ]
    roles += [Role(f"trainer-{rank}", partial(job.train, rank)) for rank in range(options.trainers)]
    try:
        supervise(roles, options.log_dir, [on_event])
    except ScullError as error:
        sys.exit(error.render())
    epochs = [
        {
            "trainer_steps": [report.steps for report in each],
            "loss": sum(report.loss for report in each) / sum(r.steps for r in each),
            "seconds": min(report.seconds for report in each),
            "setup_seconds": max(report.setup[0] for report in each),
            "setup_cpu": sum(report.setup[1] for report in each),
        }
        for each in reports.values()
    ]
    print(json.dumps({"epochs": epochs, "eval": evaluations}))


if __name__ == "__main__":
    main()
