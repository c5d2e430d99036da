"""The loop over a run's epochs."""

from scull.data.feeds import Feed
from scull.data.stream import DataOptions, Stream
from scull.lifecycle.epochs import Learner, train_epochs
from scull.lifecycle.events import LegReport


def test_a_save_comes_between_legs_and_an_epoch_ends_after_every_program(tmp_path):
    calls = []

    class OneStepAtATime(Learner):
        def take_leg(self, program, batches):
            calls.append(f"leg {program}")
            lines = next(batches)
            return LegReport(
                batches.epoch, program, "", bool(batches.next_size()), 1, len(lines), 0, 0
            )

        settle = scores = save = None

        def save_midway(self, epoch):
            calls.append(f"save {epoch}")

        def end_epoch(self):
            calls.append("end")

        def meet(self, value):
            return [value]

    (tmp_path / "data").write_text("1 1\n1 2\n")
    data = DataOptions((tmp_path / "data",), batch_size=1, epochs=2)
    streams = [Stream(data, [Feed("id", "int64", (-1, 1))], 0, 1, program) for program in (0, 1)]
    train_epochs(OneStepAtATime(), streams, None)
    epoch = "leg 0, save {0}, leg 0, leg 1, save {0}, leg 1, end"
    assert ", ".join(calls) == f"{epoch.format(0)}, {epoch.format(1)}"
