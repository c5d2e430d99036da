"""Learns vocabularies, buckets and moments in one pass, in memory that the rows do not add to."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scull.data.columns import BUCKETS, VOCABULARY, Buckets, Csv, Encoding, Moments, Vocabulary
from scull.data.feeds import Feed
from scull.data.tabular.cells import Cells, Items, show
from scull.data.tabular.codes import fresh_code
from scull.data.tabular.encoders import transformed
from scull.errors import UsageError, render

DEFAULT_BUCKETS = 10
MOST_WORDS = 5_000_000
MOST_CLASSES = 100_000
_COUNTED_AT_LEAST = 100_000
_SAMPLED = 1 << 16
_CLASSES_SHOWN = 6


class _Tally:
    """Counts texts. Where there are far more than can get an id, it forgets the rarest."""

    def __init__(self, room: int, least: int, are_classes: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.least, self.are_classes = least, are_classes
        self._kept = max(2 * room, _COUNTED_AT_LEAST)

    def add(self, texts: Any) -> None:
        words, counts = texts.value_counts().flatten()
        self.counts.update(dict(zip(words.to_pylist(), counts.to_pylist())))
        if len(self.counts) > 2 * self._kept:
            self.counts = Counter(dict(self.counts.most_common(self._kept)))


class _Sample:
    """A uniform sample of numbers. It does not depend on how they are cut into chunks."""

    def __init__(self) -> None:
        self._random = np.random.RandomState(0)
        self._values: NDArray[np.float64] = np.zeros(0)
        self._draws: NDArray[np.float64] = np.zeros(0)

    def add(self, values: NDArray[np.float64]) -> None:
        self._values = np.concatenate([self._values, values])
        self._draws = np.concatenate([self._draws, self._random.random_sample(len(values))])
        if len(self._values) > 2 * _SAMPLED:
            self._thin()

    def _thin(self) -> None:
        kept = np.argsort(self._draws)[:_SAMPLED]
        self._values, self._draws = self._values[kept], self._draws[kept]

    def boundaries(self, buckets: int) -> tuple[float, ...]:
        """Equal numbers share a bucket, and the buckets that are left divide the rest evenly."""
        self._thin()
        ordered, start, found = np.sort(self._values), 0, []
        for left in range(buckets, 1, -1):
            if start == len(ordered) or ordered[start] == ordered[-1]:
                break
            last = ordered[start + max((len(ordered) - start) // left, 1) - 1]
            start = int(np.searchsorted(ordered, last, "left" if last == ordered[-1] else "right"))
            # Midway, so that a number lands alike as a float32 and as text.
            found.append(float(ordered[start - 1] / 2 + ordered[start] / 2))
        return tuple(found)


class _Spread:
    def __init__(self) -> None:
        self._count, self._mean, self._squares = 0, 0.0, 0.0

    def add(self, values: NDArray[np.float64]) -> None:
        if len(values):
            total, mean = self._count + len(values), float(values.mean())
            shift = mean - self._mean
            self._squares += float(np.square(values - mean).sum())
            self._squares += shift * shift * self._count * len(values) / total
            self._count, self._mean = total, self._mean + shift * len(values) / total

    def moments(self) -> Moments:
        """Rounded, so that the order of the sums does not show."""
        deviation = (self._squares / max(self._count, 1)) ** 0.5
        is_constant = deviation <= 1e-12 * abs(self._mean)
        return Moments(
            float(f"{self._mean:.12g}"), 1.0 if is_constant else float(f"{deviation:.9g}")
        )


@dataclass(frozen=True)
class _Part:
    """One column of one feed."""

    feed: Feed
    column: str
    space: str


class Learner:
    """Completes an encoding with the feeds that it lacks."""

    def __init__(self, feeds: Sequence[Feed], known: Encoding, csv: Csv) -> None:
        self._feeds, self._known, self._csv = feeds, known, csv
        self._codes = {f.name: fresh_code(f) for f in feeds if f.name not in known.codes}
        for feed in feeds:
            if (code := known.codes.get(feed.name)) and known.growing & set(code.spaces):
                self._codes[feed.name] = replace(code, size=fresh_code(feed).size)
        self._parts: list[_Part] = []
        self._tallies: dict[str, _Tally] = {}
        self._numbers: dict[_Part, Any] = {}
        for feed in feeds:
            if code := self._codes.get(feed.name):
                for column, space in zip(code.recipe.sources, code.spaces):
                    self._watch(_Part(feed, column, space))
        self.columns = {part.column: part.feed.name for part in self._parts}
        """Those that it must see."""

    def _watch(self, part: _Part) -> None:
        code = self._codes[part.feed.name]
        recipe = code.recipe
        if recipe.encode != VOCABULARY:
            self._numbers[part] = _Sample() if recipe.encode == BUCKETS else _Spread()
        elif part.space in self._known.vocabularies and part.space not in self._known.growing:
            return
        else:
            are_classes = not (recipe.size or part.feed.rows or part.feed.tables)
            room = MOST_CLASSES if are_classes else min(code.size or MOST_WORDS, MOST_WORDS)
            self._tallies.setdefault(part.space, _Tally(room, recipe.min_count or 1, are_classes))
        if not recipe.boundaries:
            self._parts.append(part)

    def see(self, cells: Cells) -> None:
        for part in self._parts:
            recipe = self._codes[part.feed.name].recipe
            items = Items(cells, part.column, recipe, self._csv)
            if recipe.encode == VOCABULARY:
                self._tallies[part.space].add(items.texts())
            else:
                values = transformed(items, recipe)
                self._numbers[part].add(values[~np.isnan(values)])

    def conclude(self, say: Callable[[str], None]) -> Encoding:
        vocabularies = dict(self._known.vocabularies)
        buckets: dict[_Part, Buckets] = {}
        for space, tally in self._tallies.items():
            if tally.are_classes:
                vocabularies[space] = _classes(space, tally, say)
        for group in self._groups():
            self._number(group, vocabularies, buckets, say)
        codes = dict(self._codes)
        for part, seen in self._numbers.items():
            code = codes[part.feed.name]
            if part in buckets:
                codes[part.feed.name] = replace(code, buckets=(*code.buckets, buckets[part]))
            else:
                codes[part.feed.name] = replace(code, moments=(*code.moments, seen.moments()))
        return Encoding({**self._known.codes, **codes}, vocabularies)

    def _groups(self) -> list[list[_Part]]:
        """The columns whose ids meet in a table, and so must differ."""
        codes = {**self._known.codes, **self._codes}
        parts = [
            _Part(feed, column, space)
            for feed in self._feeds
            if (code := codes[feed.name]).recipe.encode in (VOCABULARY, BUCKETS)
            for column, space in zip(code.recipe.sources, code.spaces)
        ]
        leaders: dict[tuple[str, str], tuple[str, str]] = {}

        def leader(key: tuple[str, str]) -> tuple[str, str]:
            while leaders.setdefault(key, key) != key:
                key = leaders[key]
            return key

        for part in parts:
            for table in part.feed.tables:
                leaders[leader(("space", part.space))] = leader(("table", table))
        groups = defaultdict(list)
        for part in parts:
            groups[leader(("space", part.space))].append(part)
        return list(groups.values())

    def _number(
        self,
        group: list[_Part],
        vocabularies: dict[str, Vocabulary],
        buckets: dict[_Part, Buckets],
        say: Callable[[str], None],
    ) -> None:
        """Buckets and unknowns get their ids first. The commonest texts get those that are left."""
        codes = [fresh_code(feed) for feed in dict.fromkeys(part.feed for part in group)]
        size = min((code.size for code in codes if code.size), default=None)
        taken = {key for code in codes for key in code.padding}
        for part in group:
            if known := vocabularies.get(part.space):
                taken.update(known.ids.values(), [] if known.unknown is None else [known.unknown])
            if code := self._known.codes.get(part.feed.name):
                taken.update(key for each in code.buckets for key in (*each.ids, each.missing))
        free: Iterator[int] = (
            key for key in (range(size) if size else count()) if key not in taken
        )
        room = size - sum(0 <= key < size for key in taken) if size else MOST_WORDS
        spaces = list(dict.fromkeys(p.space for p in group if p.space in self._tallies))
        grown = {space: vocabularies[space] for space in spaces if space in self._known.growing}
        spaces = [space for space in spaces if space not in vocabularies]
        edges = {part: self._boundaries(part) for part in group if part in self._numbers}
        needed = sum(len(each) + 2 for each in edges.values()) + 2 * len(spaces)
        if needed > room:
            names = ", ".join(dict.fromkeys(f'"{part.feed.name}"' for part in group))
            raise UsageError(
                "encoding-room",
                f"encoding {names} takes at least {needed:,} ids, and there is room for {room:,}",
                'give the table more rows, or ask for fewer "buckets"',
            )
        for part, boundaries in edges.items():
            ids = tuple(next(free) for _ in range(len(boundaries) + 1))
            buckets[part] = Buckets(boundaries, ids, next(free))
        frequent = (
            (-times, space, text)
            for space in (*grown, *spaces)
            for text, times in self._tallies[space].counts.items()
            if times >= self._tallies[space].least
            and not (space in grown and text in grown[space].ids)
        )
        words = defaultdict(list)
        for _, space, text in heapq.nsmallest(
            min(room - needed + len(spaces), MOST_WORDS), frequent
        ):
            words[space].append(text)
        for space, (known_ids, other) in grown.items():
            vocabularies[space] = Vocabulary({**known_ids, **dict(zip(words[space], free))}, other)
            message = f'the vocabulary of "{space}" gains {len(words[space]):,} values'
            say(render("notice", "vocabulary-grown", message, "", ""))
        for space in spaces:
            unknown = next(free)
            vocabularies[space] = Vocabulary(dict(zip(words[space], free)), unknown)
            tally = self._tallies[space]
            if len(words[space]) < sum(times >= tally.least for times in tally.counts.values()):
                message = (
                    f'the vocabulary of "{space}" has room for only its {len(words[space]):,}'
                    " commonest values, and the others share one id"
                )
                remedy = 'to tell more apart, give the table more rows, or use "encode: hash"'
                say(render("notice", "vocabulary-full", message, "", remedy))

    def _boundaries(self, part: _Part) -> tuple[float, ...]:
        recipe = self._codes[part.feed.name].recipe
        learnt = recipe.boundaries or self._numbers[part].boundaries(
            recipe.buckets or DEFAULT_BUCKETS
        )
        return tuple(learnt)


def _classes(space: str, tally: _Tally, say: Callable[[str], None]) -> Vocabulary:
    """In the order of their texts, which the data's balance cannot change. Empty is no class."""
    texts = sorted(text for text in tally.counts if text)
    if len(texts) > MOST_CLASSES:
        raise UsageError(
            "over-limit",
            f'"{space}" has more than {MOST_CLASSES:,} classes, which is Scull\'s limit',
            'give it a "size" under columns, and the rarest share one id',
        )
    shown = ", ".join(f"{show(text)} is {at}" for at, text in enumerate(texts[:_CLASSES_SHOWN]))
    more = f", and so on to {len(texts) - 1:,}" if len(texts) > _CLASSES_SHOWN else ""
    remedy = 'to choose the numbers, give "map" under columns'
    say(render("notice", "classes", f'in "{space}", {shown}{more}', "", remedy))
    return Vocabulary({text: at for at, text in enumerate(texts)}, None)
