"""Keeps the encoding of a feed for as long as the tables that it looks up are kept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from scull.data.columns import HASH, VOCABULARY, Code, Encoding, Vocabulary
from scull.data.feeds import Feed
from scull.data.tabular.codes import changed_keys, fresh_code, recipe_for
from scull.errors import UsageError, notice, warn
from scull.weights.warm.matching import Match
from scull.weights.warm.source import Source


def carried(feeds: Sequence[Feed], matches: Sequence[Match], sources: Sequence[Source]) -> Encoding:
    """What it lacks is then learnt from the data. `sources` has the main one first."""
    givers = {each.target.name: [offer.source for offer in each.offers] for each in matches}
    codes: dict[str, Code] = {}
    vocabularies: dict[str, Vocabulary] = {}
    growing: set[str] = set()
    for feed in feeds:
        of_tables = [source for table in feed.tables for source in givers.get(table, ())]
        found = _trained_with(feed, of_tables if feed.tables else sources)
        if not found:
            continue
        (source, code), *others = found
        meaning = _meaning(source, code)
        for other, _ in (it for it in others if feed.tables and _meaning(*it) != meaning):
            raise _conflict(feed, source, other)
        adapted, learnt = _adapted(feed, source, code)
        if adapted:
            codes[feed.name] = adapted
        if (fresh_code(feed).size or 0) > (code.size or math.inf):
            growing.update(learnt)
        for space, vocabulary in learnt.items():
            if vocabularies.setdefault(space, vocabulary) != vocabulary:
                raise _conflict(feed, source, next(it for it in sources if it is not source))
    for table, own in givers.items():
        for source in own:
            _require_known_feed(table, source, feeds)
    return Encoding(codes, vocabularies, frozenset(growing))


def _require_known_feed(table: str, source: Source, feeds: Sequence[Feed]) -> None:
    """Under a new name, a feed would get new ids, and find the rows of other values."""
    readers = [each for each in feeds if table in each.tables]
    if not source.encoding.codes or any(_stored_code(it, source) for it in readers):
        return
    spaces = {space for code in source.encoding.codes.values() for space in code.spaces}
    for feed in (each for each in readers if each.name not in source.settings.fresh):
        recipe = recipe_for(feed)
        if recipe.is_learnt or (
            recipe.encode == HASH and spaces.isdisjoint(fresh_code(feed).spaces)
        ):
            raise UsageError(
                "encoding-changed",
                f'{source.path} has table "{table}" but no feed "{feed.name}",'
                " so that feed's ids would mean something else to the rows that are kept",
                "give the feed's old name under warm_start.rename,"
                " or list the table under warm_start.fresh",
            )


def _stored_code(feed: Feed, source: Source) -> Code | None:
    settings = source.settings
    names = [old for old, new in settings.renames.items() if new == feed.name]
    names += [] if feed.name in settings.renames else [feed.name]
    code = next(filter(None, map(source.encoding.codes.get, names)), None)
    if code is None:
        return None
    # A feed and a column often share a name, so only a column that is gone counts as renamed.
    now = recipe_for(feed).sources
    moved = {old: new for old, new in settings.renames.items() if new in now and old not in now}
    columns = tuple(moved.get(name, name) for name in code.recipe.sources)
    return replace(code, recipe=replace(code.recipe, sources=columns))


def _trained_with(feed: Feed, sources: Sequence[Source]) -> list[tuple[Source, Code]]:
    sources = [each for each in sources if feed.name not in each.settings.fresh]
    found = [(it, code) for it in sources if (code := _stored_code(feed, it))]
    is_learnt = feed.tables and recipe_for(feed).is_learnt
    if is_learnt and sources and not any(source.encoding.codes for source in sources):
        warn(
            "warm-start-ids",
            f'the ids of feed "{feed.name}" are learnt from the data,'
            f" so they need not be those of the rows in {sources[0].path}",
            'to choose the ids, give "map" under columns',
        )
    return found


def _vocabularies(source: Source, code: Code) -> list[Vocabulary]:
    """By column."""
    is_learnt = code.recipe.encode == VOCABULARY
    return [source.encoding.vocabularies[space] for space in code.spaces if is_learnt]


def _meaning(source: Source, code: Code) -> tuple[Code, list[Vocabulary]]:
    return code, _vocabularies(source, code)


def _adapted(feed: Feed, source: Source, code: Code) -> tuple[Code | None, dict[str, Vocabulary]]:
    """A feed may gain, lose and reorder columns of text. Each of the others keeps its ids."""
    recipe, before = recipe_for(feed), code.recipe
    changed = changed_keys(before, recipe)
    if not changed:
        return code, dict(zip(code.spaces, _vocabularies(source, code)))
    old = [name.casefold() for name in before.sources]
    new = [name.casefold() for name in recipe.sources]
    lost, gained = set(old) - set(new), set(new) - set(old)
    if changed == ["from"] and lost and gained:
        notice(
            "encoding-changed",
            f'feed "{feed.name}" reads "{min(gained)}" as a new column, and not as "{min(lost)}"',
            "if it is the same column, say so under warm_start.rename",
        )
    if changed == ["from"] and recipe.encode == HASH:
        known = dict(zip(old, code.spaces))
        spaces = (known.get(it) or recipe.shared or f"{feed.name}[{it!r}]" for it in new)
        return replace(code, recipe=recipe, spaces=tuple(spaces)), {}
    if changed == ["from"] and recipe.encode == VOCABULARY:
        learnt = dict(zip(old, _vocabularies(source, code)))
        columns = zip(new, fresh_code(feed).spaces)
        return None, {space: learnt[column] for column, space in columns if column in learnt}
    if feed.tables or before.encode:
        raise UsageError(
            "encoding-changed",
            f'feed "{feed.name}" has another "{changed[0]}" than in {source.path},'
            " so its ids would mean something else to the weights that are kept",
            "restore its entry in columns, or list it and its tables under warm_start.fresh",
        )
    notice(
        "encoding-changed",
        f'feed "{feed.name}" has another "{changed[0]}" than in {source.path},'
        " so it is encoded anew",
    )
    return None, {}


def _conflict(feed: Feed, one: Source, other: Source) -> UsageError:
    return UsageError(
        "encoding-changed",
        f'{one.path} and {other.path} give the values of feed "{feed.name}" different ids',
        "take all of its tables from one of them",
    )
