"""Brings a job's feeds together with the encoding that an earlier run fixed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scull.data.columns import Code, Encoding, Recipe
from scull.data.feeds import Feed
from scull.errors import UsageError

_NARROW_SIZES = {"bool": 2, "int8": 2**7, "uint8": 2**8, "int16": 2**15, "int32": 2**31}


def recipe_for(feed: Feed) -> Recipe:
    return feed.column or Recipe((feed.name,))


def fresh_code(feed: Feed) -> Code:
    """Without what is learnt from data."""
    recipe = recipe_for(feed)
    sizes = (recipe.size, feed.limit, feed.bound, _NARROW_SIZES.get(feed.dtype))
    count = len(recipe.sources)
    own = [feed.name] if count == 1 else [f"{feed.name}[{index}]" for index in range(count)]
    return Code(
        recipe,
        spaces=tuple(recipe.shared or name for name in own),
        size=min((size for size in sizes if size), default=None),
        padding=tuple(sorted({*feed.padding, *(() if recipe.pad is None else (recipe.pad,))})),
    )


def reconciled(stored: Encoding, feeds: Sequence[Feed]) -> Encoding:
    """With a code for every feed, but those for which one must first be learnt."""
    _require_same_feeds(stored, feeds)
    codes = dict(stored.codes)
    for feed in feeds:
        recipe = recipe_for(feed)
        if feed.name in codes:
            _require_same_meaning(feed.name, codes[feed.name].recipe, recipe)
            codes[feed.name] = replace(codes[feed.name], recipe=recipe)
        elif not recipe.is_learnt:
            codes[feed.name] = fresh_code(feed)
    return replace(stored, codes=codes)


def _require_same_feeds(stored: Encoding, feeds: Sequence[Feed]) -> None:
    """Under a new name, a feed would get new ids for the rows that it has."""
    names = {feed.name for feed in feeds}
    gone = [(name, code) for name, code in stored.codes.items() if name not in names]
    for feed in (each for each in feeds if each.tables and each.name not in stored.codes):
        recipe = recipe_for(feed)
        for name, code in gone:
            is_shared = recipe.shared and recipe.shared == code.recipe.shared
            if recipe.encode and recipe.encode == code.recipe.encode and not is_shared:
                raise UsageError(
                    "encoding-changed",
                    f'these weights were trained with feed "{name}", and not with "{feed.name}",'
                    " whose ids would mean something else to them",
                    "restore the feed's name, or use --warm-start with warm_start.rename",
                )


def require_learnt(encoding: Encoding, feeds: Iterable[Feed]) -> None:
    for feed in feeds:
        if feed.name not in encoding.codes:
            raise UsageError(
                "encoding-missing",
                f'the encoding of feed "{feed.name}" is learnt from the training data,'
                " and these weights were not trained on CSV or Parquet",
                "train on such files first, and give the checkpoint of that run",
            )


def changed_keys(before: Recipe, now: Recipe) -> list[str]:
    """Those that give a value another meaning. An only column may be renamed, a map grow."""
    keys = ("encode", "transform", "buckets", "boundaries", "shared")
    changed = [key for key in keys if getattr(before, key) != getattr(now, key)]
    old, new = ([name.casefold() for name in each.sources] for each in (before, now))
    if old != new and max(len(old), len(new)) > 1:
        changed.append("from")
    numbers = dict(now.map)
    if any(numbers.get(text, number) != number for text, number in before.map):
        changed.append("map")
    return changed


def _require_same_meaning(feed: str, before: Recipe, now: Recipe) -> None:
    changed = changed_keys(before, now)
    if changed:
        raise UsageError(
            "encoding-changed",
            f'feed "{feed}" was trained with another "{changed[0]}" than job.yaml gives it,'
            " so its values would mean something else to these weights",
            "restore its entry in columns, which the checkpoint's encoding.json shows,"
            " or use --warm-start",
        )
