"""The settings of columns in a manifest, and encoding.json, which docs/job-format.md describes."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from scull.data.columns import (
    ENCODINGS,
    TRANSFORMS,
    VOCABULARY,
    Buckets,
    Code,
    Csv,
    Encoding,
    Moments,
    Recipe,
    Vocabulary,
)
from scull.errors import UsageError
from scull.manifest import limits
from scull.manifest.fields import Field, GarbledError, open_manifest

ENCODING_FILE = "encoding.json"
FORMAT_VERSION = 1


def recipe_of(fields: Field) -> Recipe:
    if not fields["from"].texts():
        raise fields["from"].garbled("a list with a column")
    return Recipe(
        sources=tuple(fields["from"].texts()),
        encode=fields.get("encode", lambda each: each.one_of(ENCODINGS), None),
        split=fields.get("split", Field.text, None),
        transform=tuple(fields["transform"].each(lambda each: each.one_of(TRANSFORMS))),
        missing=fields.get("missing", Field.text, None),
        map=tuple(fields["map"].named(Field.whole).items()),
        buckets=fields.get("buckets", Field.count, None),
        boundaries=tuple(fields["boundaries"].each(Field.number)),
        min_count=fields.get("min_count", Field.count, None),
        size=fields.get("size", Field.count, None),
        shared=fields.get("shared", Field.text, None),
        pad=fields.get("pad", Field.whole, None),
        cut=fields.get("cut", lambda each: each.one_of(("start", "end")), None),
    )


def csv_of(fields: Field) -> Csv:
    return Csv(
        names=tuple(fields["names"].texts()),
        separator=fields.get("separator", Field.text, None),
        missing=tuple(fields["missing"].texts()),
        decimal=fields.get("decimal", Field.text, None),
        encoding=fields.get("encoding", Field.text, None),
        quoted=fields["quoted"].flag(),
    )


def read_encoding(path: Path) -> Encoding:
    try:
        fields = open_manifest(path, "encoding", FORMAT_VERSION, "scull run --save")
        vocabularies = fields["vocabularies"].named(_vocabulary)
        return Encoding(fields["feeds"].named(lambda each: _code(each, vocabularies)), vocabularies)
    except GarbledError as error:
        raise UsageError("damaged-encoding", f"{path} {error}", "copy it again") from None


def encoding_text(encoding: Encoding) -> str:
    """Raises if `read_encoding` would refuse it for its size."""
    fields = {
        "format": "scull-encoding",
        "format_version": FORMAT_VERSION,
        "feeds": {name: _code_json(code) for name, code in encoding.codes.items()},
        "vocabularies": {name: each._asdict() for name, each in encoding.vocabularies.items()},
    }
    text = json.dumps(fields) + "\n"
    if len(text) > limits.MANIFEST_BYTES:
        raise UsageError(
            "over-limit",
            f"the vocabularies take more than {limits.MANIFEST_BYTES >> 20} MiB",
            'give the largest a "min_count", or use "encode: hash" for it',
        )
    return text


def _code_json(code: Code) -> dict[str, Any]:
    recipe = asdict(code.recipe)
    return {
        "column": {"from": recipe.pop("sources"), **recipe, "map": dict(code.recipe.map)},
        "spaces": code.spaces,
        "size": code.size,
        "padding": code.padding,
        "buckets": [each._asdict() for each in code.buckets],
        "moments": [each._asdict() for each in code.moments],
    }


def _code(fields: Field, vocabularies: dict[str, Vocabulary]) -> Code:
    code = Code(
        recipe=recipe_of(fields["column"]),
        spaces=tuple(fields["spaces"].texts()),
        size=fields.get("size", Field.count, None),
        padding=tuple(fields["padding"].wholes()),
        buckets=tuple(fields["buckets"].each(_buckets)),
        moments=tuple(
            fields["moments"].each(
                lambda it: Moments(it["mean"].number(), it["deviation"].number())
            )
        ),
    )
    if code.recipe.encode == VOCABULARY:
        learnt = sum(space in vocabularies for space in code.spaces)
    else:
        learnt = len(code.buckets or code.moments) if code.recipe.is_learnt else len(code.spaces)
    if not learnt == len(code.spaces) == len(code.recipe.sources):
        raise fields.garbled("an encoding for each of its columns")
    return code


def _buckets(fields: Field) -> Buckets:
    boundaries, ids = fields["boundaries"].each(Field.number), fields["ids"].wholes()
    if len(ids) != len(boundaries) + 1:
        raise fields["ids"].garbled("an id for each bucket")
    return Buckets(tuple(boundaries), tuple(ids), fields["missing"].whole())


def _vocabulary(fields: Field) -> Vocabulary:
    return Vocabulary(fields["ids"].named(Field.whole), fields.get("unknown", Field.whole, None))
