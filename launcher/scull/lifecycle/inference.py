"""A test program's folder, as inference.json describes it, and what one prediction is asked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from scull.data.admission import Admission
from scull.data.columns import Csv, Encoding
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.data.stream import DataOptions
from scull.data.tabular.formats import Result, is_table_output, named_format
from scull.data.tabular.library import arrow_python
from scull.data.tabular.reader import Reader
from scull.errors import UsageError
from scull.manifest.columns import csv_of
from scull.manifest.fields import open_manifest
from scull.manifest.job import Held, feed_of, held_of
from scull.manifest.tables import SparseTable, sparse_tables_of
from scull.options import LaunchOptions
from scull.process.progress import PREDICTING
from scull.weights import publishing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Inference:
    folder: Path
    servers: int
    feeds: list[Feed]
    feeds_ordered: bool
    csv: Csv | None
    used_feeds: list[str]
    results: list[Result]
    sparse: list[SparseTable]
    held: list[Held]
    program: int
    trainers: int = 1

    @property
    def fetches(self) -> list[str]:
        return [each.name for each in self.results]

    @property
    def tables_text(self) -> str:
        return (self.folder / "tables.pbtxt").read_text(encoding="utf-8")

    @staticmethod
    def read(folder: Path) -> Inference:
        path = folder / "inference.json"
        fields = open_manifest(path, "inference", FORMAT_VERSION, "scull")
        types = fields["fetch_types"].each(
            lambda t: (t["dtype"].text(), t["lod_level"].whole() > 0)
        )
        return Inference(
            folder=folder.absolute(),
            servers=fields["servers"].count(),
            feeds=fields["feeds"].each(feed_of),
            feeds_ordered=fields["feeds_ordered"].flag(),
            csv=fields.get("csv", csv_of, None),
            used_feeds=fields["used_feeds"].texts(),
            results=[Result(name, *kind) for name, kind in zip(fields["fetches"].texts(), types)],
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
    """Where the lines go. The output is made of it when all has gone well."""

    def trained_as(self, variables: Iterable[Held]) -> Task:
        """A test program does not show which of its weights are frozen. Those of training do."""
        frozen = {each.name for each in variables if each.frozen}
        held = [replace(each, frozen=each.name in frozen) for each in self.inference.held]
        return replace(self, inference=replace(self.inference, held=held))


@contextmanager
def task_of(
    options: LaunchOptions,
    patterns: Sequence[str],
    encoding: Encoding,
    slots: Sequence[str] = (),
    *,
    every_feed: bool = False,
    inference: Inference | None = None,
) -> Iterator[Task | None]:
    """`slots` names the feeds in the order of MultiSlot text, if the test program does not.

    Of a table, only the columns that the fetches need are read, unless `every_feed` is.
    """
    if not patterns:
        yield None
        return
    assert options.inference and options.output
    inference = inference or Inference.read(options.inference)
    output, kept = options.output, list(dict.fromkeys(options.keep))
    if output.exists() and (
        not output.is_file() or any(map(output.samefile, find_files(patterns).files))
    ):
        what = "one of the data files" if output.is_file() else "not a regular file"
        raise UsageError("output-exists", f"{output} is {what}", "choose another file with -o")
    ordered = [feed for name in slots for feed in inference.feeds if feed.name == name]
    admission = Admission(
        [ordered or inference.feeds],
        options.pipe_command,
        csv=inference.csv,
        sample_id=options.sample_id,
    )
    reads_tables = admission.are_tables(patterns)
    if reads_tables:
        feeds = [
            feed for feed in inference.feeds if every_feed or feed.name in inference.used_feeds
        ]
    else:
        feeds = _slots(inference, slots)
    _require_keepable(kept, inference, output, reads_tables)
    admitted = replace(admission, feeds=[feeds]).for_scoring("prediction", patterns, kept)
    data = DataOptions(
        admitted.files,
        batch_size=options.batch_size,
        pipe_command=options.pipe_command,
        sample_id=options.sample_id,
        tabular=admitted.tabular(encoding),
        task=PREDICTING,
    )
    writes_table = is_table_output(output, reads_tables or options.sample_id)
    results = [Result("id", "string", False)] * options.sample_id + inference.results
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(publishing.draft_of(output.resolve()))
            lines = draft.with_name("lines") if writes_table else draft
            lines.touch()
        except OSError as error:
            raise UsageError(
                "unwritable-file",
                f"cannot write {output}: {error.strerror}",
                "choose another file with -o",
            ) from None
        yield Task(inference, feeds, data, output, lines)
        if writes_table:
            files, paths = list(map(str, data.files)), (str(lines), str(draft), str(output))
            with closing(Reader(str(arrow_python()))) as reader:
                list(reader.call("write_table", files, data.tabular, kept, results, paths))


def _require_keepable(
    kept: Sequence[str], inference: Inference, output: Path, reads_tables: bool
) -> None:
    if kept and not reads_tables:
        raise UsageError(
            "keep-option",
            "--keep names a column, and MultiSlot text has none",
            "name a feed in --fetch, or give --sample-id if each line starts with a text id",
        )
    if kept and not named_format(output):
        raise UsageError(
            "keep-option",
            f"--keep needs an output with columns, and {output} would be plain lines",
            "end its name in .csv, .tsv or .parquet",
        )
    for name in set(kept) & set(inference.fetches):
        raise UsageError(
            "keep-option", f'"{name}" is both kept and fetched', "leave it out of one of them"
        )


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
