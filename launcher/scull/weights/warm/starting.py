"""Makes a job's start of the paths of --warm-start, and says what it keeps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from scull.data.feeds import Feed
from scull.errors import UsageError, notice, quote_output, some
from scull.manifest.job import WarmStart
from scull.weights import finite, given
from scull.weights.layers import SavedTable, Tensor, tensors_of
from scull.weights.overlay import Overlay, Vectors
from scull.weights.start import Needs, Start, Warmth
from scull.weights.warm import encodings
from scull.weights.warm.matching import Match, Names, match, targets_of
from scull.weights.warm.opening import open_source
from scull.weights.warm.source import Source
from scull.weights.warm.state import Carried, checked


def warm_start(
    needs: Needs, feeds: Sequence[Feed], settings: WarmStart, arguments: Sequence[str]
) -> Start:
    targets, names = targets_of(needs), Names(needs)
    own = {each.name for held in needs.held for each in held}
    own.update((each.name for each in targets), (each.name for each in feeds))
    own.update(given.state_dicts(needs.inputs).keys)
    sources = [_with_settings(open_source(each), settings, own) for each in arguments]
    used: set[Source] = set()
    matches = [match(target, sources, names, used) for target in targets]
    for source in (each for each in sources if each not in used):
        raise _nothing_fits(source, matches, names)
    _require_renamed(sources)
    counts = Counter(offer.source for each in matches for offer in each.offers)
    ranked = sorted(counts, key=lambda each: (-counts[each], -sources.index(each)))
    brought = [given.read(each) for each in needs.inputs]
    carried = Carried(needs, list(map(tensors_of, brought)), matches)
    carried.take_the_rest(sources, names)
    start = Start(
        weights=dict(_tensors(matches)),
        tables=carried.tables,
        states=carried.states,
        saved=next((each.saved for each in ranked if each.saved), None),
        folder=ranked[0].path,
        given=brought,
        applied=settings,
        warmth=Warmth(
            {each.target.name: _overlay(each) for each in matches if each.vectors},
            encodings.carried(feeds, matches, ranked),
            [each.saved for each in sources if each.saved],
        ),
    )
    _tell(matches, sources, carried, start.steps(0))
    return start.completed(needs)


def _with_settings(source: Source, settings: WarmStart, own: Container[str]) -> Source:
    """An entry that stays in job.yaml must not reset or move what has been trained since."""
    done = settings.shared_with(source.saved.manifest.applied) if source.saved else WarmStart()
    renames = {old: new for old, new in settings.renames.items() if old not in done.renames}
    # Where a new entry vacates one of the job's `own` names, the layers are shifting once more.
    for _ in done.renames:
        renames |= {old: new for old, new in done.renames.items() if new in renames and new in own}
    if left_out := [*(old for old in done.renames if old not in renames), *done.fresh]:
        notice(
            "warm-start",
            f"{source.path} already has warm_start's entries for {some(left_out)} behind it,"
            " so they do not apply again",
        )
    fresh = [name for name in settings.fresh if name not in done.fresh]
    return replace(source, settings=WarmStart(renames, fresh))


def _tensors(matches: Sequence[Match]) -> Iterator[tuple[str, Tensor]]:
    for each in matches:
        if each.whole and not isinstance(value := each.whole.value, (SavedTable, Vectors)):
            yield each.target.name, checked(value, each.target)


def _overlay(found: Match) -> Overlay:
    files = [value for offer in found.vectors if isinstance(value := offer.value, Vectors)]
    for file in files:
        for _, rows in file.rows():
            finite.require_tensor(found.target.name, rows, file.path)
    return Overlay(tuple(files))


def _require_renamed(sources: Sequence[Source]) -> None:
    """A source may already have the new name, so that job.yaml can stay as it is."""

    def is_known(name: str) -> bool:
        codes = (code for it in sources for code in it.encoding.codes.values())
        return any(name in code.recipe.sources for code in codes) or any(
            it.entry(name) or it.state(0, name) or name in it.encoding.codes for it in sources
        )

    for old, new in (pair for each in sources for pair in each.settings.renames.items()):
        if not (is_known(old) or is_known(new)):
            raise UsageError(
                "warm-start-rename",
                f'job.yaml renames "{old}" to "{new}", but no path of --warm-start has either',
                "correct warm_start.rename; scull inspect lists a checkpoint's weights",
            )


def _nothing_fits(source: Source, matches: Sequence[Match], names: Names) -> UsageError:
    why = f"it has {some(list(source.values)) or 'none'}"
    why += f", and the job has {some([each.target.name for each in matches])}"
    for alone in (match(each.target, [source], names, set()) for each in matches):
        if names.offer(alone.target.name, source) and not alone.offers:
            why = f'as for "{alone.target.name}", {alone.why_not}'
    return UsageError(
        "warm-start-mismatch",
        _printable(f"no weight of {source.path} fits the job: {why}"),
        "weights match by name and shape; rename in job.yaml, or give one as NAME=PATH",
    )


def _tell(
    matches: Sequence[Match], sources: Sequence[Source], carried: Carried, steps: int
) -> None:
    kept = [each for each in matches if each.offers]
    fresh = [each for each in matches if not each.offers]
    width = max(len(each.target.name) for each in matches)
    lines = [f"kept    {it.target.name:{width}}  {_origin(it, carried)}" for it in kept]
    lines += [f"afresh  {it.target.name:{width}}  {it.why_not}" for it in fresh]
    taken = {*carried.taken, *(offer for each in kept for offer in each.offers)}
    for source in sources:
        if left := [name for name in source.values if (source, name) not in taken]:
            lines.append(f"unused in {source.path}: {some(left)}")
    if steps:
        lines.append(f"schedules go on from step {steps:,}")
    notice(
        "warm-start",
        f"keeping {len(kept):,} of the job's {len(matches):,} weights"
        + quote_output(list(map(_printable, lines))),
    )


def _origin(found: Match, carried: Carried) -> str:
    parts = []
    for offer in found.offers:
        value, is_renamed = offer.value, found.target.name not in offer.source.names(offer.entry)
        rows = f"{len(value.ordered):,} rows " if isinstance(value, Vectors) else ""
        name = f'"{offer.entry}" in ' if is_renamed else ""
        parts.append(f"{rows}from {name}{offer.source.path}")
    share = carried.shares.get(found.target.name)
    how = "with" if share == 1 else "with a part of" if share else "without"
    return ", then ".join(parts) + ("" if share is None else f", {how} its optimizer state")


def _printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)
