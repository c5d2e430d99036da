"""Names what a file is in place of MultiSlot text, so that a refusal can give the cause."""

from __future__ import annotations

import re
from typing import NamedTuple

_EXAMINED_BYTES = 1 << 16
_CONVERT = "convert it to MultiSlot text, or give a --pipe-command that does"
_NAME_AS_CSV = 'end the name of a CSV file in .csv, or state "csv: {}" in job.yaml'
_COMPRESSIONS = (
    (rb"BZh[1-9]", "bzip2", "bzip2 -dc"),
    (rb"\xfd7zXZ", "xz", "xz -dc"),
    (rb"\x5d\x00\x00", "lzma", "xz -dc"),
    (rb"\x28\xb5\x2f\xfd", "zstd", "zstd -dc"),
    (rb"\x04\x22\x4d\x18", "lz4", "lz4 -dc"),
    (rb"\x89LZO", "lzop", "lzop -dc"),
    (rb"\x1f\x9d", "compress", "gzip -dc"),
    (rb"\x1f\x8b", "gzip once more", "gzip -dc"),
    (rb"\x78[\x01\x9c\xda]", "zlib (deflate)", "pigz -dz"),
    (rb"\xff\x06\x00\x00sNaPpY|\x82SNAPPY", "snappy", "snzip -dc"),
)
_ARCHIVES = (
    (rb"PK\x03\x04", "zip"),
    (rb"7z\xbc\xaf", "7z"),
    (rb"Rar!", "rar"),
    (rb".{257}ustar", "tar"),
)
_TABLES = (
    (rb"PAR1", "Parquet"),
    (rb"ORC\b", "ORC"),
    (rb"Obj\x01", "Avro"),
    (rb"SEQ\x06", "a SequenceFile"),
)
_ENCODINGS = (
    (rb"\xff\xfe\x00\x00|\x00\x00\xfe\xff", "UTF-32"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16"),
    (rb"(?:[\t -~]\x00){3}", "UTF-16LE"),
    (rb"(?:\x00[\t -~]){3}", "UTF-16BE"),
)


class Form(NamedTuple):
    problem: str
    remedy: str


def _piping(command: str) -> str:
    return f'give --pipe-command "{command}"'


# The first pattern that matches the start of the line decides.
_FORMS = (
    *(
        (start, Form(f"the file is compressed with {name}", f"unpack it, or {_piping(command)}"))
        for start, name, command in _COMPRESSIONS
    ),
    *(
        (start, Form(f"the file is a {name} archive", "unpack it, and name the files in it"))
        for start, name in _ARCHIVES
    ),
    *((start, Form(f"the file is {name}", _CONVERT)) for start, name in _TABLES),
    *(
        (
            start,
            Form(
                f"the file is {name} text",
                f"save it as UTF-8, or {_piping(f'iconv -f {name} -t UTF-8')}",
            ),
        )
        for start, name in _ENCODINGS
    ),
    (
        rb".*[\x00-\x08]",
        Form(
            "the file holds binary data",
            f"if it is compressed, and not with gzip, unpack it; otherwise {_CONVERT}",
        ),
    ),
    (
        rb"[^\r]*\r+[^\s]",
        Form(
            "the lines end in CR (carriage return) alone",
            "save the file with LF or CRLF line ends, or " + _piping(r"tr '\r' '\n'"),
        ),
    ),
    (rb"[{\[]", Form("the line looks like JSON", _CONVERT)),
    (
        # A word before a number is rather a sample's id.
        rb"(?![^\s,;|]+[\s,;|]+[-\d])[\"'#\s]*[A-Za-z_\xc3-\xed]",
        Form(
            "the line looks like a header row or a title",
            "MultiSlot text has none: remove it, or leave the file out if it is not data;"
            f" {_NAME_AS_CSV}; to skip each file's first line, {_piping('tail -n +2')}",
        ),
    ),
    (rb"[^\s,;|]+[,;|]", Form("the values are separated as in CSV", _NAME_AS_CSV)),
)


def foreign_form(line: bytes) -> Form | None:
    start = line[:_EXAMINED_BYTES]
    return next((form for pattern, form in _FORMS if re.match(pattern, start, re.DOTALL)), None)
