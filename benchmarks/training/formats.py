"""Trains dnn on the same samples as MultiSlot text, CSV and Parquet, and compares speed and memory.

The formats take turns, in one job. The first epoch is left out, and with it all start-up.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "launcher"))

from bench import write_samples
from measuring import CORPUS, SCULL, row, run
from timing import required, watch

from scull.data.feeds import Feed
from scull.data.tabular.library import make_importable
from scull.manifest.job import Job
from scull.process.activity import family

TARGETS = {"parquet": 1.0, "csv": 0.8}
MOST_GROWTH = 1.2


def columns_of(feed: Feed) -> list[str]:
    return [feed.name] if feed.shape[1] == 1 else [f"{feed.name}_{n}" for n in range(feed.shape[1])]


def convert(text: Path, feeds: Sequence[Feed]) -> None:
    """Writes the file's samples beside it in each format, and again ten times over."""
    make_importable()
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    names = [name for feed in feeds for name in (f"count of {feed.name}", *columns_of(feed))]
    table = pyarrow.csv.read_csv(
        text, pyarrow.csv.ReadOptions(column_names=names), pyarrow.csv.ParseOptions(delimiter=" ")
    ).select([name for feed in feeds for name in columns_of(feed)])
    for stem, rows in ((text.name, table), (f"{text.name}-long", pa.concat_tables([table] * 10))):
        pyarrow.csv.write_csv(rows, text.with_name(f"{stem}.csv"))
        pyarrow.parquet.write_table(rows, text.with_name(f"{stem}.parquet"))


def peak_megabytes(*command: object) -> tuple[float, float]:
    """The sum of each process's peak resident memory, and the largest peak of a reader."""
    peaks: dict[int, float] = {}
    readers = set()
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            for process in family(job.pid):
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{process}/status").read_text()
                    peaks[process] = int(status.split("VmHWM:")[1].split()[0]) / 1024
                    if b"scull.data.tabular" in Path(f"/proc/{process}/cmdline").read_bytes():
                        readers.add(process)
            time.sleep(0.1)
    if job.returncode:
        sys.exit(f"{' '.join(words)} failed")
    return sum(peaks.values()), max(peaks[process] for process in readers)


def compare_speed(job: Path, texts: Sequence[Path], options: argparse.Namespace) -> None:
    steps = options.steps // options.trainers * options.trainers
    limits = ["--epochs", 2, "--json"]
    rates, costs = defaultdict(list), defaultdict(list)
    kinds = ["text", *TARGETS]
    for turn in range(options.rounds):
        for kind in kinds[turn % 3 :] + kinds[: turn % 3]:
            files = [text if kind == "text" else f"{text}.{kind}" for text in texts]
            command = [SCULL, "run", job, *limits, "--batch-size", options.batch_size]
            timed = required(watch([*command, "--eval", files[0], "--data", *files], 2 * steps))
            rates[kind].append(steps * options.batch_size / timed.after_first("seconds"))
            costs[kind].append(timed.after_first("cpu") * 1e6 / steps / options.batch_size)
    for kind in kinds:
        rate, cost = statistics.median(rates[kind]), statistics.median(costs[kind])
        print(f"  {kind:8}{rate:8,.0f} samples/s{cost:8,.1f} CPU µs/sample")
    for kind, target in TARGETS.items():
        ratios = [ours / text for ours, text in zip(rates[kind], rates["text"])]
        ratio = statistics.median(ratios)
        figures = f"{ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        row(f"{kind} / text, samples/s", figures, f"at least {target}", ratio >= target)


def compare_memory(job: Path, texts: Sequence[Path], options: argparse.Namespace) -> None:
    command = [SCULL, "run", job, "--shuffle", "--batch-size", options.batch_size, "--data"]
    for kind in TARGETS:
        short, long = (
            peak_megabytes(*command, *(f"{text}{length}.{kind}" for text in texts))
            for length in ("", "-long")
        )
        for what, less, more in zip(("the job", "a reader"), short, long):
            figures = f"{less:,.0f} and {more:,.0f} MiB: {more / less:.2f}"
            target = f"at most {MOST_GROWTH}"
            row(f"{kind}, 10 times the rows, {what}", figures, target, more <= MOST_GROWTH * less)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=CORPUS / "models")
    parser.add_argument("--only", choices=("speed", "memory"))
    for flag, default in (("--batch-size", 512), ("--steps", 160), ("--rounds", 3)):
        parser.add_argument(flag, type=int, default=default, help="default: %(default)s")
    parser.set_defaults(trainers=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="scull-formats-") as scratch:
        job, config = Path(scratch, "job"), Path(scratch, "job.yaml")
        transpile = [SCULL, "transpile", options.models / "dnn", "-o", job, "--trainers", 2]
        run(*transpile)
        feeds = Job.read(job).roles[0].feeds
        config.write_text(
            "columns:\n" + "".join(f'  "{f.name}": {{from: {columns_of(f)}}}\n' for f in feeds)
        )
        run(*transpile, "--config", config)
        texts = [Path(scratch, f"part-{rank}") for rank in range(options.trainers)]
        write_samples(job, dict.fromkeys(texts, options.steps // len(texts) * options.batch_size))
        for text in texts:
            convert(text, feeds)
        if options.only != "memory":
            compare_speed(job, texts, options)
        if options.only != "speed":
            compare_memory(job, texts, options)


if __name__ == "__main__":
    main()
