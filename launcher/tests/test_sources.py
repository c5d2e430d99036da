import gzip
import random
import tracemalloc
from itertools import islice

import pytest

from scull.data import sources
from scull.data.sources import LINE_BYTES, deal, read_lines
from scull.errors import ScullError, UsageError

MESSY = b"\xef\xbb\xbf1 a\r\n\r\n \t\n1\tb\t\n1 c"


def write(path, content=b"1 1\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_deals_in_turn():
    assert deal("abcde", 2) == [list("ace"), list("bd")]
    assert deal("a", 2) == [["a"], []]


@pytest.mark.parametrize("command", [None, "cat"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_reads_messy_text_with_true_line_numbers(tmp_path, pack, command):
    path = write(tmp_path / "data", pack(MESSY))
    found = [(line.path, line.number, line.text) for line in read_lines([path], command)]
    assert found == [(path, 1, b"1 a"), (path, 4, b"1\tb"), (path, 5, b"1 c")]


@pytest.mark.parametrize("command", [None, "cat"])
def test_reports_unreadable_files(tmp_path, command):
    path = write(tmp_path / "data.gz", gzip.compress(MESSY)[:-6])
    with pytest.raises(UsageError, match="cut-off gzip"):
        list(read_lines([path], command))
    with pytest.raises(UsageError, match=r"cannot read .*gone"):
        list(read_lines([tmp_path / "gone"], command))


def test_a_command_may_leave_input_unread(tmp_path):
    path = write(tmp_path / "data", b"\xef\xbb\xbf" + b"7\n" * 500_000)
    (line,) = read_lines([path], "head -n 1 | sed 's/^/1 /'")
    assert line.text == b"1 7"
    assert line.location == f"{path}:1 (in the output of pipe_command)"


def test_reports_a_failed_command_with_its_complaint(tmp_path):
    path = write(tmp_path / "data")
    with pytest.raises(ScullError, match=r"code 3\n  \| 42 bad rows") as caught:
        list(read_lines([path], "cat; echo $((6 * 7)) bad rows >&2; exit 3"))
    assert caught.value.location == str(path)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("(cat; exit 3) | cat", 3),
        ("no-such-program | cat", 127),
        ("cat no-such-file; cat", 1),
        ("(false; cat) | cat", 1),
        ("(exit 3) | yes 1 | head -n 1", 3),
        ("sh -c 'kill -9 $$' | cat", 137),
        ("cat | head -n 1; exit 4", 4),
        ("f() { false | cat; }; f; cat", 1),
        ("cat |", 2),
    ],
)
def test_a_command_fails_if_any_part_does(tmp_path, command, status):
    with pytest.raises(ScullError, match=f"exited with code {status}"):
        list(read_lines([write(tmp_path / "data", b"7\n" * 100_000)], command))


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("cat | head -n 2", 2),
        ("cat | head -n 2; echo 7 # and a comment", 3),
        ("(cat | head -n 5) | head -n 2", 2),
        ("{ grep 8 || true; } | cat", 0),
        ("if grep -q 8; then exit 1; fi; echo 7", 1),
    ],
)
def test_a_part_that_is_cut_short_or_tested_has_not_failed(tmp_path, command, count):
    lines = read_lines([write(tmp_path / "data", b"7\n" * 500_000)], command)
    assert [line.text for line in lines] == [b"7"] * count


def test_a_command_that_scull_cuts_short_is_not_judged(tmp_path):
    lines = read_lines([write(tmp_path / "data", b"7\n" * 500_000)], "(cat; exit 3) | cat")
    assert len(list(islice(lines, 5))) == 5
    lines.close()


def test_a_line_may_be_as_long_as_the_limit(tmp_path):
    path = write(tmp_path / "data", b"1" * (LINE_BYTES - 1) + b"\n2\n" + b"3" * LINE_BYTES + b"\n")
    lines = read_lines([path])
    assert [len(line.text) for line in islice(lines, 2)] == [LINE_BYTES - 1, 1]
    with pytest.raises(ScullError, match=r"longer than the limit of 8 MiB$") as caught:
        next(lines)
    assert caught.value.location == f"{path}:3"


def test_an_endless_line_is_refused_in_bounded_memory_with_its_cause(tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(ScullError, match="8 MiB: the lines end in CR"):
            list(read_lines([write(tmp_path / "data")], r"yes 1 7 | tr '\n' '\r'"))
        assert tracemalloc.get_traced_memory()[1] < 3 * LINE_BYTES
    finally:
        tracemalloc.stop()


def test_stopping_early_ends_the_whole_pipeline(tmp_path, wait_until_ended):
    path = write(tmp_path / "data", b"7\n" * 500_000)
    lines = read_lines([path], "sh -c 'echo $$; exec sleep 600' | cat")
    sleeper = int(next(lines).text)
    lines.close()
    wait_until_ended([sleeper])


def test_shuffling_is_a_seeded_permutation(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SHUFFLE_BUFFER_LINES", 16)
    files = [write(tmp_path / name, b"x\n" * 50) for name in "abcdef"]
    first, again, other = (list(read_lines(files, None, random.Random(n))) for n in (1, 1, 2))
    assert first == again != other
    assert sorted(first) == list(read_lines(files))
    assert list(dict.fromkeys(line.path for line in first)) != files
    numbers = [line.number for line in first if line.path == files[0]]
    assert numbers != sorted(numbers)
