"""A test program's folder, as inference.json describes it, and what one prediction is asked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from scull.data.admission import Admission
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.data.stream import DataOptions
from scull.errors import UsageError
from scull.manifest.fields import open_manifest
from scull.manifest.job import Held, SparseTable, feed_of, held_of, sparse_tables_of
from scull.options import LaunchOptions
from scull.weights import publishing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Inference:
    folder: Path
    servers: int
    feeds: list[Feed]
    feeds_ordered: bool
    used_feeds: list[str]
    fetches: list[str]
    sparse: list[SparseTable]
    held: list[Held]
    program: int
    trainers: int = 1

    @property
    def tables_text(self) -> str:
        return (self.folder / "tables.pbtxt").read_text(encoding="utf-8")

    @staticmethod
    def read(folder: Path) -> Inference:
        path = folder / "inference.json"
        fields = open_manifest(path, "inference", FORMAT_VERSION, "scull")
        return Inference(
            folder=folder.absolute(),
            servers=fields["servers"].count(),
            feeds=fields["feeds"].each(feed_of),
            feeds_ordered=fields["feeds_ordered"].flag(),
            used_feeds=fields["used_feeds"].texts(),
            fetches=fields["fetches"].texts(),
            sparse=sparse_tables_of(fields, path),
            held=fields["held"].each(held_of),
            program=fields["program"].whole(),
        )


@dataclass(frozen=True)
class Task:
    inference: Inference
    feeds: list[Feed]
    """The slots of the data."""
    data: DataOptions
    output: Path
    draft: Path
    """Where the lines go. It becomes the output when all has gone well."""

    def trained_as(self, variables: Iterable[Held]) -> Task:
        """A test program does not show which of its weights are frozen. Those of training do."""
        frozen = {each.name for each in variables if each.frozen}
        held = [replace(each, frozen=each.name in frozen) for each in self.inference.held]
        return replace(self, inference=replace(self.inference, held=held))


@contextmanager
def task_of(
    options: LaunchOptions, patterns: Sequence[str], slots: Sequence[str] = ()
) -> Iterator[Task | None]:
    """`slots` names the feeds in the order of the data, if the test program does not."""
    if not patterns:
        yield None
        return
    assert options.inference and options.output
    inference = Inference.read(options.inference)
    feeds = _slots(inference, slots)
    output = options.output
    if output.exists() and (
        not output.is_file() or any(map(output.samefile, find_files(patterns).files))
    ):
        what = "one of the data files" if output.is_file() else "not a regular file"
        raise UsageError("output-exists", f"{output} is {what}", "choose another file with -o")
    files = Admission([feeds], options.pipe_command).for_scoring("prediction", patterns)
    data = DataOptions(files, batch_size=options.batch_size, pipe_command=options.pipe_command)
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(publishing.draft_of(output.resolve()))
            draft.touch()
        except OSError as error:
            raise UsageError(
                "unwritable-file",
                f"cannot write {output}: {error.strerror}",
                "choose another file with -o",
            ) from None
        yield Task(inference, feeds, data, output, draft)


def _slots(inference: Inference, names: Sequence[str]) -> list[Feed]:
    feeds = {feed.name: feed for feed in inference.feeds}
    remedy = f"name the data's slots in order with --feeds, from: {', '.join(feeds)}"
    if not names:
        if not inference.feeds_ordered:
            raise UsageError(
                "feeds-unordered", "nothing says in which order the data has its slots", remedy
            )
        return inference.feeds
    for name in names:
        if name not in feeds or names.count(name) > 1:
            fault = "twice" if name in feeds else "but that is no feed"
            raise UsageError("feeds-option", f'--feeds names "{name}", {fault}', remedy)
    for name in inference.used_feeds:
        if name not in names:
            raise UsageError("feeds-option", f'--feeds lacks "{name}", which is needed', remedy)
    return [feeds[name] for name in names]
