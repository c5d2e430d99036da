import gzip
import os
import random

import pytest

from scull.data import sources
from scull.data.sources import deal, find_files, read_lines
from scull.errors import ScullError, UsageError

MESSY = b"\xef\xbb\xbf1 a\r\n\r\n \t\n1\tb\t\n1 c"


def write(path, content=b"1 1\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_finds_files_in_folders_and_globs(tmp_path):
    for name in ("_SUCCESS", ".a.crc", ".git/config", "a/_SUCCESS"):
        write(tmp_path / name)
    files = [write(tmp_path / name) for name in ("a/1.txt", "a/2.gz", "b[0].txt")]
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    assert find_files([str(tmp_path)]) == files
    (tmp_path / "a/loop").unlink()
    assert find_files([f"{tmp_path}/*"]) == files
    assert find_files([f"{tmp_path}/**"]) == files
    assert find_files([str(files[2]), f"{tmp_path}/a/*.txt"]) == [files[2], files[0]]


@pytest.mark.parametrize("pattern", ["absent.txt", "*.csv", ""])
def test_every_pattern_must_match(tmp_path, pattern):
    good = write(tmp_path / "good/a.txt")
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="no data file matches"):
        find_files([str(good), f"{tmp_path}/empty/{pattern}"])


def test_refuses_a_pipe_that_could_be_read_only_once(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(UsageError, match="not a regular file"):
        find_files([str(tmp_path / "fifo")])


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
