"""Reading CSV and Parquet, and encoding their cells, in this process."""

import gzip
import random
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from scull.data.columns import Csv, Encoding, Recipe, Tabular
from scull.data.feeds import Feed
from scull.data.keys import RESERVED
from scull.data.stream import DataOptions
from scull.data.tabular import hashing, library
from scull.data.tabular.blocks import batch_of, joined
from scull.data.tabular.codes import reconciled
from scull.errors import ScullError
from scull.lifecycle.scoring import score
from scull.manifest.columns import encoding_text, read_encoding
from scull.manifest.metrics import Kind, Metric
from scull.metrics.cases import Fetched

library.make_importable()
pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
services = pytest.importorskip("scull.data.tabular.services")
given = pytest.importorskip("scull.data.tabular.given")
files = pytest.importorskip("scull.data.tabular.files")
regular = pytest.importorskip("scull.data.tabular.regular")


def ids(name, rows=None, *, width=1, lod=0, padding=(), table=None, **recipe):
    """A feed that is looked up in a table, which is hashed if it has no `rows`."""
    column = Recipe(tuple(recipe.pop("sources", [name])), **recipe)
    tables = (table or name,)
    return Feed(name, "int64", (-1, width), lod, rows, rows or 9, tables, rows, padding, column)


def plain(name, dtype="float32", width=1, **recipe):
    column = Recipe(tuple(recipe.pop("sources", [name])), **recipe)
    return Feed(name, dtype, (-1, width), column=column)


def learn(files, feeds, csv=None, stored=None):
    tabular = Tabular("", csv or Csv(), reconciled(stored or Encoding(), feeds))
    *said, encoding = services.learn(list(map(str, files)), tabular, feeds)
    return replace(tabular, encoding=encoding), said


def values_of(batch):
    return {name: batch.by_sample(name) for name in batch.columns}


def read(path, feeds, csv=None, tabular=None, stripe=(0, 1), seed=None):
    tabular = tabular or learn([path], feeds, csv)[0]
    block = joined(list(services.read([str(path)], tabular, feeds, stripe, seed)))
    return values_of(batch_of(block.columns, len(block), feeds, str))


def encode(rows, feeds, tabular):
    encoder = services.Encoder(feeds, tabular.encoding, tabular.csv)
    columns = encoder.encode(given.cells_of(rows, encoder, None))
    return values_of(batch_of(columns, len(rows), feeds, str))


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def specified_hash(space, text):
    """As docs/columns.md has it."""
    state = 0xCBF29CE484222325
    for byte in f"{space}\0{text}".encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def key(space, text):
    return (specified_hash(space, text) + 2**63) % 2**64 - 2**63


FEEDS = [
    plain("label", "int64", sources=["clicked"]),
    ids("user", encode="hash"),
    ids("tags", lod=1, encode="hash", split="|"),
    plain("price", missing="0"),
]
CLEAN = 'clicked,user,tags,price\n1,007,a|b,1.5\n0,"Öl, ""x""\ny",,\n1,7,b,2\n'
ROWS = [["1", "007", "a|b", "1.5"], ["0", '"Öl, ""x""\ny"', "", ""], ["1", "7", "b", "2"]]
HEADER = ["clicked", "user", "tags", "price"]
EXPECTED = {
    "label": [[1], [0], [1]],
    "user": [[key("user", "007")], [key("user", 'Öl, "x"\ny')], [key("user", "7")]],
    "tags": [[key("tags", "a"), key("tags", "b")], [], [key("tags", "b")]],
    "price": [[1.5], [0], [2]],
}


def text(separator=",", end="\n", rows=(HEADER, *ROWS)):
    return "".join(separator.join(row) + end for row in rows)


VARIANTS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bom": "\ufeff" + CLEAN,
    "bom before a quote": '\ufeff"clicked"' + CLEAN[7:],
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "no last line end": CLEAN[:-1],
    "blank rows": "\n \n" + text(end="\n\n,,,\n  \n"),
    "spaces": text(", "),
    "more spaces": text(";   "),
    "extra columns": text(rows=[[f"x{at}", *row, "y"] for at, row in enumerate([HEADER, *ROWS])]),
    "another order": text(rows=[row[::-1] for row in [HEADER, *ROWS]]),
    "letter case": text(rows=[[name.upper() for name in HEADER], *ROWS]),
    "joined with cat": text(rows=[HEADER, ROWS[0], ["\ufeffclicked", *HEADER[1:]], *ROWS[1:]]),
    "joined, in another case": text(
        rows=[HEADER, ROWS[0], list(map(str.upper, HEADER)), *ROWS[1:]]
    ),
    "as pandas spells": CLEAN.replace("\n1,", "\n1.0,").replace("\n0,", "\nFalse,"),
    "words for missing": CLEAN.replace('y",,', 'y",,NA'),
    "loose lists": CLEAN.replace("a|b", " a | b |"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(write, variant):
    assert read(write(VARIANTS[variant]), FEEDS) == EXPECTED


@pytest.mark.parametrize(
    ("content", "csv"),
    [
        (text(rows=ROWS), Csv(names=tuple(HEADER))),
        (VARIANTS["another order"], Csv(names=tuple(HEADER))),
        (text(rows=[ROWS[0], HEADER, *ROWS[1:]]), Csv(names=tuple(HEADER))),
        (CLEAN.encode("utf-16"), Csv(encoding="utf-16")),
        (CLEAN.encode("cp1252"), Csv(encoding="cp1252")),
        (text(";").replace("1.5", "1,5"), Csv(decimal=",")),
        (text("\x01"), Csv(separator="\x01")),
        (CLEAN.replace('y",,', 'y", ?, ?'), Csv(missing=("?",))),
    ],
)
def test_job_yaml_says_what_a_file_does_not(write, content, csv):
    assert read(write(content), FEEDS, csv) == EXPECTED


TYPED = {
    "Clicked": [True, False, True],
    "user": ["007", 'Öl, "x"\ny', "7"],
    "tags": [["a", "b"], None, ["b"]],
    "price": [1.5, float("nan"), 2],
}


@pytest.mark.parametrize("packed", [False, True])
def test_parquet_reads_as_csv_does(write, tmp_path, packed):
    table = pa.table({**TYPED, "user": pa.array(TYPED["user"]).dictionary_encode()})
    parquet.write_table(table, tmp_path / "part", row_group_size=2)
    content = (tmp_path / "part").read_bytes()
    assert read(write(gzip.compress(content) if packed else content, "part"), FEEDS) == EXPECTED


def test_given_rows_read_as_csv_does(write):
    tabular, _ = learn([write(CLEAN)], FEEDS)
    table = pa.table(TYPED)
    assert encode(pa.concat_tables([table[:1], table[1:]]), FEEDS, tabular) == EXPECTED
    assert encode(table.to_pylist(), FEEDS, tabular) == EXPECTED
    loose = [
        {"clicked": "1", "user": "007", "tags": ("a", "b"), "price": np.float32(1.5)},
        {"CLICKED": 0, "user": TYPED["user"][1]},
        {"clicked": 1.0, "user": 7, "tags": np.array(["b"]), "price": "2"},
    ]
    assert encode(loose, FEEDS, tabular) == EXPECTED
    mixed = [{**loose[0], "tags": tags} for tags in (["ab"], "ab|c", None)]
    assert [len(each) for each in encode(mixed, FEEDS, tabular)["tags"]] == [1, 2, 0]


@pytest.mark.parametrize(
    ("content", "said", "place"),
    [
        (CLEAN.replace("price", "cost"), 'the column "price", which is not among', "row 1"),
        (CLEAN.replace("tags,", "USER,").replace("user", "User"), 'both called "user"', "row 1"),
        ("Report\n" + CLEAN, 'not among "Report"', "row 1"),
        (CLEAN + "1,u,a,1,5\n", "5 cells, but the header names 4", "row 6"),
        (CLEAN + "user,clicked,tags,price\n", "a header with the columns in another", "row 6"),
        (CLEAN + "1,u\n", "2 cells, but the header names 4", "row 6"),
        (CLEAN + '1,"u,a,1\n', "not valid CSV", "row 6"),
        (CLEAN + '1,u,a,"1,5"\n', '"1,5" is not a number', 'row 6, column "price"'),
        (CLEAN + "1,u,a,inf\n", "is not finite", 'row 6, column "price"'),
        (CLEAN + "1,u,a,1e39\n", "too large for float32", 'row 6, column "price"'),
        (CLEAN + "yes,u,a,1\n", '"yes" is not an integer', 'row 6, column "clicked"'),
        (CLEAN + "1.2E+17,u,a,1\n", "is not an integer", 'row 6, column "clicked"'),
        (CLEAN + f"{RESERVED[5]},u,a,1\n", "reserved", 'row 6, column "clicked"'),
        (CLEAN + ",u,a,1\n", "a value is missing", 'row 6, column "clicked"'),
        (CLEAN.encode("cp1252"), "is not UTF-8", 'row 3, column "user"'),
        (CLEAN.encode("utf-16"), "the file is UTF-16", ""),
    ],
)
def test_a_fault_is_named_with_its_place(write, content, said, place):
    path = write(content)
    with pytest.raises(ScullError) as raised:
        read(path, FEEDS)
    assert said in raised.value.message
    assert raised.value.location == f"{path}, {place}".removesuffix(", ")


def test_a_header_that_lacks_a_column_is_not_taken_for_a_row(write):
    with pytest.raises(ScullError, match='the column "user", which is not among'):
        read(write(CLEAN.replace("user", "who")), FEEDS[1:3], Csv(names=tuple(HEADER)))


def test_a_cut_off_parquet_file_is_named(write, tmp_path):
    parquet.write_table(pa.table(TYPED), tmp_path / "whole")
    with pytest.raises(ScullError, match="damaged or cut-off Parquet"):
        read(write((tmp_path / "whole").read_bytes()[:-9], "a.parquet"), FEEDS)


def test_hashes_are_as_specified(root):
    rng = random.Random(1)
    texts = ["".join(rng.choices("ab7ü😀", k=rng.randrange(30))) for _ in range(300)] + ["x" * 999]
    feeds = [
        ids("any", sources=["t"], encode="hash"),
        ids("few", 5, sources=["t"], encode="hash", padding=(2,), shared="s"),
        ids("pair", 7, width=2, sources=["t", "u"], encode="hash"),
    ]
    tabular = Tabular("", Csv(), reconciled(Encoding(), feeds))
    for some in (texts, texts[:3]):
        found = encode([{"t": each, "u": "z"} for each in some], feeds, tabular)
        assert found["any"] == [[key("any", each)] for each in some]
        assert found["few"] == [[[0, 1, 3, 4][specified_hash("s", each) % 4]] for each in some]
        last = specified_hash("pair[1]", "z") % 7
        assert found["pair"] == [[specified_hash("pair[0]", each) % 7, last] for each in some]
    assert str(specified_hash("user", "007")) in (root / "docs/columns.md").read_text("utf-8")


def test_a_hash_is_never_padding_or_reserved():
    found = np.array([0, 5, RESERVED[7]], np.uint64)
    assert hashing.ids_of(found, None, [0]).tolist() == [10**6, 5, RESERVED[7] + 10**6]


def test_vocabularies_in_one_table_get_rows_of_their_own(write):
    path = write("a,b\n" + "x,x\n" * 5 + "y,p\n" * 3 + "y,q\n" + "z,r\n")
    feeds = [ids(name, 7, table="t", padding=(0,), encode="vocabulary") for name in "ab"]
    tabular, said = learn([path], feeds)
    assert tabular.encoding.vocabularies == {"a": ({"x": 2, "y": 3}, 1), "b": ({"x": 5, "p": 6}, 4)}
    assert sum("vocabulary-full" in line for line in said) == 2
    assert encode([{"a": "new", "b": None}], feeds, tabular) == {"a": [[1]], "b": [[4]]}


def test_a_shared_vocabulary_gives_equal_texts_equal_ids(write):
    shared = {"encode": "vocabulary", "shared": "item", "table": "t", "min_count": 2}
    feeds = [ids("item", 9, **shared), ids("seen", 9, lod=1, split=" ", **shared)]
    found = read(write("item,seen\nb,a  b\na,b c\n"), feeds)
    assert found == {"item": [[1], [2]], "seen": [[2, 1], [1, 0]]}


def test_a_number_finds_its_spelling_in_a_vocabulary(write):
    feeds = [ids(name, 9, encode="vocabulary") for name in "abc"]
    path = write("a,b,c\n007,2.50,True\n")
    tabular, _ = learn([path], feeds)
    assert encode([{"a": 7, "b": 2.5, "c": True}], feeds, tabular) == read(path, feeds)
    assert encode([{"a": "7", "b": 3.5, "c": False}], feeds, tabular) == {n: [[0]] for n in "abc"}


def test_text_labels_are_classes_or_mapped(write):
    path = write("y\nyes\nyes\nno\n")
    classes, mapped = plain("y", encode="vocabulary"), plain("y", encode="map", map=(("yes", 1),))
    tabular, said = learn([path], [classes])
    assert read(path, [classes]) == {"y": [[1], [1], [0]]}
    assert '"no" is 0, "yes" is 1' in said[-1]
    with pytest.raises(ScullError, match=r'"yes\." is none of the classes'):
        encode([{"y": "yes."}], [classes], tabular)
    with pytest.raises(ScullError, match='"no" is not in the "map"'):
        read(path, [mapped])


def test_statistics_are_learnt_and_stored(write, tmp_path):
    numbers = np.random.default_rng(1).exponential(50, 9000).round(3)
    rows = "".join(f"{x},{x if at % 10 == 0 else 0},5\n" for at, x in enumerate(numbers))
    path = write(f"x,rare,same\n{rows},,5\n")
    feeds = [
        plain("z", width=2, sources=["x", "same"], transform=("log1p", "standardize")),
        ids("even", 9, sources=["x"], encode="buckets", buckets=4),
        ids("rare", 9, encode="buckets", buckets=4),
        ids("fixed", 9, sources=["x"], encode="buckets", boundaries=(numbers[0],)),
    ]
    tabular, _ = learn([path], feeds)
    found, logs = read(path, feeds, tabular=tabular), np.log1p(numbers)
    expected = [[each, 0] for each in (*(logs - logs.mean()) / logs.std(), 0)]
    np.testing.assert_allclose(found["z"], expected, atol=1e-6)
    assert np.bincount(np.ravel(found["even"])).tolist() == pytest.approx([2250] * 4 + [1], abs=2)
    assert np.bincount(np.ravel(found["rare"])).tolist() == [8100, 300, 300, 300, 1]
    assert np.ravel(found["fixed"]).tolist() == [*(numbers >= numbers[0]), 2]
    (tmp_path / "encoding.json").write_text(encoding_text(tabular.encoding))
    assert read_encoding(tmp_path / "encoding.json") == tabular.encoding


def test_a_stored_encoding_is_kept_and_a_new_feed_gets_other_rows(write):
    old = [ids("a", 6, table="t", encode="vocabulary"), ids("h", 6, encode="hash")]
    stored = learn([write("a,h\nx,1\n")], old)[0].encoding
    grown = [ids(name, 60, table="t", encode="vocabulary") for name in "ab"]
    grown.append(ids("h", 60, encode="hash", sources=["renamed"]))
    path = write("a,b,renamed\ny,y,1\n")
    found = read(path, grown, tabular=learn([path], grown, stored=stored)[0])
    assert found == {"a": [[0]], "b": [[3]], "h": [[specified_hash("h", "1") % 6]]}
    with pytest.raises(ScullError, match='"a" was trained with another "encode"'):
        reconciled(stored, [ids("a", 6, encode="hash")])


@pytest.mark.parametrize(("encode", "rows"), [("vocabulary", 9), ("hash", 1)])
def test_users_who_share_an_id_are_groups_of_their_own(write, encode, rows):
    """Each user's samples are in the right order, but those of both together are not."""
    feeds = [ids("user", rows, encode=encode), plain("p"), plain("y")]
    tabular = learn([write("user,p,y\nann,0,0\n")], feeds)[0]
    tabular = replace(tabular, python=str(library.arrow_python()))
    path = write("user,p,y\nbob,.1,0\nbob,.2,1\neve,.3,0\neve,.4,1\n", "held.csv")
    metrics = [Metric("m", Kind.GROUP_AUC, "p", "y", "user")]
    model = SimpleNamespace(program="main", feeds=feeds, metrics=metrics, loss="p", loss_sums=False)

    def run(batch):
        assert list(batch.columns) == ["user", "p", "y"]
        return [Fetched.fed(batch.columns[name]) for name in ("p", "y", "user")]

    assert score(model, DataOptions((path,), tabular=tabular), run, 0).metrics == {"m": 1.0}


def test_lists_fill_feeds_of_every_shape(write):
    path = write("s,n\n1 2 3,9\n,8\n4,7\n")
    lists = {"sources": ["s"], "split": " "}
    feeds = [
        ids("padded", 20, width=3, padding=(19,), **lists),
        ids("latest", 20, width=2, pad=0, cut="start", **lists),
        ids("first", 20, width=2, pad=0, cut="end", **lists),
        ids("longest", 20, width=-1, padding=(0,), **lists),
        ids("filled", 20, lod=1, missing="5", **lists),
        ids("both", 20, lod=1, sources=["s", "n"], split=" "),
    ]
    assert read(path, feeds) == {
        "padded": [[1, 2, 3], [19, 19, 19], [4, 19, 19]],
        "latest": [[2, 3], [0, 0], [4, 0]],
        "first": [[1, 2], [0, 0], [4, 0]],
        "longest": [[1, 2, 3], [0, 0, 0], [4, 0, 0]],
        "filled": [[1, 2, 3], [5], [4]],
        "both": [[1, 2, 3, 9], [8], [4, 7]],
    }
    for feed, said in (
        (ids("s", 20, width=2, pad=0, split=" "), "gets 3 values"),
        (ids("s", 20, width=3, split=" "), "gets 0 values"),
        (ids("s", 4, lod=1, split=" "), r'"4" is outside \[0, 4\)'),
    ):
        with pytest.raises(ScullError, match=said):
            read(path, [feed])


def test_large_keys_keep_their_bits_or_are_refused(write):
    feeds = [ids("k")]
    tabular, _ = learn([], feeds)
    expected = {"k": [[-1], [2**53 + 1]]}
    assert read(write(f"k\n{2**64 - 1}\n{2**53 + 1}\n"), feeds) == expected
    assert encode([{"k": 2**64 - 1}, {"k": 2**53 + 1}], feeds, tabular) == expected
    unsigned = pa.table({"k": pa.array([2**64 - 1, 2**53 + 1], pa.uint64())})
    assert encode(unsigned, feeds, tabular) == expected
    with pytest.raises(ScullError, match="too large to have kept all the digits"):
        encode([{"k": 2.0**60}], feeds, tabular)


def test_trainers_share_and_shuffle_both_formats_alike(write, tmp_path):
    count, feeds = 45_000, [ids("n"), ids("s", lod=1, split=" ")]
    lists = [[n] * (n % 3) for n in range(count)]
    path = write("n,s\n" + "".join(f"{n},{f'{n} ' * (n % 3)}\n" for n in range(count)))
    table = pa.table({"n": range(count), "s": lists})
    parquet.write_table(table, tmp_path / "a.parquet", row_group_size=7001)
    shares = [read(path, feeds, stripe=(rank, 2), seed=rank) for rank in range(2)]
    assert shares[1] == read(tmp_path / "a.parquet", feeds, stripe=(1, 2), seed=1)
    for rank, share in enumerate(shares):
        order = np.ravel(share["n"]).tolist()
        assert order != sorted(order) == list(range(rank, count, 2))
        assert share["s"] == [lists[n] for n in order]


@pytest.mark.parametrize("seed", range(4))
def test_arrow_reads_lines_as_the_csv_module_does(write, monkeypatch, seed):
    rng, tables = random.Random(seed), []
    usual = ["a", "", " b ", "ü", '"c,d"', '"e""f"', '""', "7", "\\", "#"]
    odd = [
        '"g\nh"',
        ' "i,j"',
        'k"l',
        '"m"n',
        '"',
        "\xa0",
        "\x1c",
        "x",
        "y",
        "\r",
        ",",
        "\0",
        "\ufeff",
    ]
    arrow_table = regular.RegularRows.table

    def outcome(path, wanted, table):
        monkeypatch.setattr(regular.RegularRows, "table", table)
        try:
            return [
                (row, *(cell.strip(" ") for cell in cells))
                for chunk in files.read_cells(path, wanted)
                for row, *cells in zip(chunk.rows, *(c.to_pylist() for c in chunk.columns.values()))
            ]
        except ScullError as error:
            return error.render()

    def noting(self, lines):
        tables.append(arrow_table(self, lines))
        return tables[-1]

    for _ in range(150):
        rows = [rng.choices(usual * 4 + odd, k=2) for _ in range(8)]
        names = rng.choice([(), ("x", "y")])
        content = text(
            ",", rng.choice(["\n", "\r\n", "\r"]), rows if names else [["x", "y"], *rows]
        )
        csv = Csv(names, ",", quoted=rng.random() < 0.8)
        wanted = files.Wanted(
            {"x": "", "y": ""}, csv, rng.choice([(0, 1), (1, 3)]), rng.randint(1, 4)
        )
        path = write(content[: rng.choice([None, -1])])
        assert outcome(path, wanted, noting) == outcome(path, wanted, lambda *_: None), content
    assert len(tables) / 5 < sum(table is not None for table in tables) < len(tables)


def test_rows_keep_their_numbers_across_chunks(write):
    path = write('\n,\nx,y\n1,a\n2,"b\n\nb"\n\n3,c\nx,y\n4,d\n5,e\n')
    for size in range(1, 6):
        for stripe, rows in (((0, 1), [4, 5, 9, 11, 12]), ((1, 2), [5, 11])):
            chunks = files.read_cells(path, files.Wanted({"x": ""}, Csv(), stripe, size))
            assert [row for chunk in chunks for row in chunk.rows] == rows


def test_a_tsv_file_of_one_column_keeps_its_commas(write):
    assert read(write("user\na,b\n", "one.tsv"), FEEDS[1:2]) == {"user": [[key("user", "a,b")]]}


@pytest.mark.parametrize("split", [None, "|"])
def test_a_whole_number_of_any_type_hashes_as_its_digits(split):
    feeds = [ids("k", lod=1, encode="hash", split=split)]
    tabular, _ = learn([], feeds)
    decimals = pa.array(map(Decimal, (70, 0, -3)), pa.decimal128(38, 10))
    for column in (decimals, pa.array(np.array([70, 0, -3], np.float16))):
        found = encode(pa.table({"k": column}), feeds, tabular)
        assert found == {"k": [[key("k", digits)] for digits in ("70", "0", "-3")]}


def test_a_growing_vocabulary_keeps_its_ids_and_fills_the_new_rows(tmp_path):
    (first := tmp_path / "first.csv").write_text("city\nOslo\nOslo\nLima\n")
    (second := tmp_path / "second.csv").write_text("city\nRome\nPune\nPune\nKiel\nKiel\nLima\n")
    known = learn([first], [ids("city", 3, encode="vocabulary")])[0].encoding
    growing = replace(known, growing=frozenset(["city"]))
    grown = learn([second], [ids("city", 5, encode="vocabulary")], stored=growing)[0].encoding
    assert grown.vocabularies["city"] == ({"Oslo": 1, "Lima": 2, "Kiel": 3, "Pune": 4}, 0)
    assert (grown.codes["city"].size, grown.growing) == (5, frozenset())
