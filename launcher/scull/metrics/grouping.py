"""Groups a table's rows by their own text, which ids do not always tell apart. It loads on 3.7."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from scull.data.columns import HASH, VOCABULARY, Code, Recipe, Tabular
from scull.data.feeds import Feed
from scull.manifest.metrics import Metric


def by_text(
    metrics: Sequence[Metric], feeds: Sequence[Feed], tabular: Tabular
) -> tuple[list[Metric], list[Feed], Tabular]:
    """Gives the metrics with other groups, the further feeds that hold those, and their encoding.

    Unknown values share one id, and so may hashes in a bounded table. Those of 64 bits do not.
    """
    codes, groups = dict(tabular.encoding.codes), {metric.group for metric in metrics}
    twins: dict[str | None, Feed] = {}
    for feed in (each for each in feeds if each.name in groups):
        code = codes[feed.name]
        own = code.recipe
        if own.encode == VOCABULARY or (own.encode == HASH and code.size):
            name = f"{feed.name} (as a group)"
            recipe = Recipe(own.sources, HASH, own.split, (), own.missing, pad=own.pad, cut=own.cut)
            twins[feed.name] = replace(feed, name=name, dtype="int64", limit=None, column=recipe)
            codes[name] = Code(recipe, code.spaces, padding=code.padding)
    return (
        [replace(it, group=twins[it.group].name) if it.group in twins else it for it in metrics],
        list(twins.values()),
        replace(tabular, encoding=replace(tabular.encoding, codes=codes)),
    )
