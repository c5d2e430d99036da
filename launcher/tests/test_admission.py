"""Which files are read, and what is wrong with their starts, as told before launch."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from commands import ROOT
from jobs import saved_weights
from scull.data import admission
from scull.data.admission import Admission
from scull.data.columns import Csv, Encoding, Recipe
from scull.data.feeds import Feed
from scull.data.finding import find_files
from scull.errors import ScullError, UsageError

FEEDS = [Feed("id", "int64", (-1, 1), 0, 1000)]
CLEAN = "1 7\n1 8\n"
LEFTOVERS = """
_temporary/0/part-0 _logs/history _metadata _committed_12 part-0._COPYING_ day_$folder$ part-0~
part-0.~1~ #part-0# ~$part-0 part-0.bak PART-0.BAK part-0.bak2 part-0.orig part-0.swp part-0.save.1
part-0.tmp part-0.crc part-0.crdownload Thumbs.db __MACOSX/part-0
"""


def write(path, content=b"1 1\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def found(patterns):
    return find_files(list(map(str, patterns))).files


def admit(*patterns, pipe_command=None, share=slice(None)):
    said = []
    Admission([FEEDS], pipe_command, said.append).for_training(list(map(str, patterns)), share)
    return said


def test_finds_files_in_folders_and_globs(tmp_path):
    for name in ("_SUCCESS", ".a.crc", ".git/config", "a/_SUCCESS"):
        write(tmp_path / name)
    files = [write(tmp_path / name) for name in ("a/1.txt", "a/2.gz", "b[0].txt")]
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    assert found([str(tmp_path)]) == files
    (tmp_path / "a/loop").unlink()
    assert found([f"{tmp_path}/*"]) == files
    assert found([f"{tmp_path}/**"]) == files
    assert found([str(files[2]), f"{tmp_path}/a/*.txt"]) == [files[2], files[0]]


@pytest.mark.parametrize("pattern", ["absent.txt", "*.csv", ""])
def test_every_pattern_must_match(tmp_path, pattern):
    good = write(tmp_path / "good/a.txt")
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="no data file matches"):
        found([str(good), f"{tmp_path}/empty/{pattern}"])


def test_refuses_a_pipe_that_could_be_read_only_once(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(UsageError, match="not a regular file"):
        found([str(tmp_path / "fifo")])


def test_leftovers_are_skipped_however_the_folder_is_named(tmp_path):
    day = tmp_path / "day"
    for name in LEFTOVERS.split():
        write(day / name)
    files = [write(day / name) for name in ("_hour=1/part-0", "bakery.txt", "part-0", "template")]
    assert found([day]) == found([day / "*"]) == found([day / "**"]) == files
    assert found([day / "**/part-*"]) == [files[0], files[2]]
    assert found(sorted(day.iterdir())) == files, "as the shell expands day/*"
    notice, count = admit(day)
    assert f" and {len(LEFTOVERS.split()) - 5} more" in notice
    assert count == "reading 4 files for training"


def test_hadoops_drafts_are_skipped_at_any_depth_of_a_list(tmp_path):
    drafts = [write(tmp_path / f"_temporary/0/part-{index}") for index in range(2)]
    part = write(tmp_path / "day/part-0")
    assert found([*drafts, part]) == found([drafts[0].parent, part]) == [part]
    assert f"left over: {tmp_path}/_temporary\n" in admit(*drafts, part)[0]
    assert found(drafts) == drafts


def test_nothing_that_is_named_is_skipped_unsaid(tmp_path):
    hidden, part = write(tmp_path / ".extra/part-1").parent, write(tmp_path / "part-0")
    assert f"left over: {hidden}\n" in admit(hidden, part)[0]
    assert admit(tmp_path) == ["reading 1 file for training"]


def test_a_leftover_that_is_asked_for_is_read(tmp_path):
    backup, part = write(tmp_path / "a.bak"), write(tmp_path / "_temporary/a")
    assert found([backup]) == found([tmp_path / "*.bak"]) == [backup]
    assert found([part.parent]) == found([tmp_path / "_temporary/*"]) == [part]
    with pytest.raises(UsageError, match=r"only leftovers such as .*_temporary"):
        found([tmp_path])


def test_a_folder_may_hold_names_that_are_not_utf8(tmp_path):
    write(tmp_path / os.fsdecode(b"\xfc"))
    assert admit(tmp_path) == ["reading 1 file for training"]


def test_a_fifo_keeps_its_content(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    ends = os.open(tmp_path / "fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(ends, b"1 7\n")
    with pytest.raises(UsageError, match="not a regular file"):
        admit(tmp_path)
    assert os.read(ends, 10) == b"1 7\n"
    os.close(ends)


def test_a_descriptor_stands_for_its_file(tmp_path):
    with write(tmp_path / "a").open() as file:
        assert found([f"/dev/fd/{file.fileno()}"]) == [(tmp_path / "a").resolve()]


def test_files_to_score_must_hold_a_sample(tmp_path):
    scoring = Admission([FEEDS], None).for_scoring
    blank = write(tmp_path / "a", b"\n")
    with pytest.raises(UsageError, match="the files for evaluation hold no samples"):
        scoring("evaluation", [str(tmp_path)])
    other = write(tmp_path / "b")
    assert scoring("evaluation", [str(tmp_path)]).files == (blank, other)


def test_a_pipeline_refuses_an_empty_sequence_before_launch(tmp_path):
    feeds = [Feed("ids", "int64", (-1, 1), 1, column=Recipe(("ids",), split=" "))]
    for name, content in (("a", b"1 7\n0\n"), ("b.csv", b"ids,x\n7,a\n,b\n")):
        patterns = [str(write(tmp_path / name, content))]
        Admission([feeds], None).for_training(patterns).tabular(Encoding())
        with pytest.raises(ScullError, match="empty sequence"):
            Admission([feeds], None, is_pipeline=True).for_training(patterns).tabular(Encoding())


def test_a_name_tells_a_table_from_text(tmp_path):
    def are_tables(*paths, pipe_command=None, csv=None):
        return Admission([FEEDS], pipe_command, csv=csv).are_tables(list(map(str, paths)))

    table, bare = write(tmp_path / "a.CSV", b"id\n7\n"), write(tmp_path / "b", b"id\n7\n")
    assert are_tables(table, write(tmp_path / "part-0", b"PAR1"))
    assert are_tables(bare, csv=Csv())
    assert not are_tables(bare)
    assert not are_tables(table, pipe_command="cat")
    assert not are_tables(write(tmp_path / "slots.tsv", b"1\t7\n"))
    with pytest.raises(UsageError, match="is not named so"):
        are_tables(table, bare)


def test_cr_line_ends_are_named_without_splitting_the_whole_file(tmp_path):
    path = write(tmp_path / "a", b"1 77\r" * 1_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(ScullError, match="end in CR"):
            admit(path)
        assert tracemalloc.get_traced_memory()[1] < 4 * path.stat().st_size
    finally:
        tracemalloc.stop()


def archive(kind):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as file:
            file.writestr("part-0", CLEAN)
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as file:
            file.addfile(tarfile.TarInfo("part-0"))
    return buffer.getvalue()


FOREIGN = {
    "end in CR": CLEAN.replace("\n", "\r").encode(),
    "is UTF-16 text": CLEAN.encode("utf-16"),
    "is UTF-16LE text": CLEAN.encode("utf-16-le"),
    "is UTF-16BE text": CLEAN.encode("utf-16-be"),
    "is UTF-32 text": CLEAN.encode("utf-32"),
    "with bzip2": bz2.compress(CLEAN.encode()),
    "with xz": lzma.compress(CLEAN.encode()),
    "with zlib": zlib.compress(CLEAN.encode()),
    "with zstd": b"\x28\xb5\x2f\xfd\x04\x58",
    "with gzip once more": gzip.compress(gzip.compress(CLEAN.encode())),
    "zip archive": archive("zip"),
    "tar archive": archive("tar"),
    "ORC": b"ORC\x00",
    "binary data": b"\x00\x00\x01\x00\x00\x00\x00\x20",
    "header row": f"label ids\n{CLEAN}".encode(),
    "header row or": f"标签 特征\n{CLEAN}".encode(),
    "CSV": b"1,7\n",
    "JSON": b'{"id": 7}\n',
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_names_what_a_file_is_in_place_of_multislot_text(tmp_path, cause):
    write(tmp_path / "a")
    bad = write(tmp_path / "b", FOREIGN[cause])
    with pytest.raises(ScullError, match=cause) as caught:
        admit(tmp_path)
    assert caught.value.location == f"{bad}:1"


@pytest.mark.parametrize("cause", ["end in CR", "is UTF-16 text", "is UTF-16BE text", "header row"])
def test_the_pipe_command_that_the_help_gives_works(tmp_path, cause):
    write(tmp_path / "data", FOREIGN[cause])
    with pytest.raises(ScullError) as caught:
        admit(tmp_path)
    command = caught.value.help.partition('--pipe-command "')[2].rstrip('"')
    assert admit(tmp_path, pipe_command=command) == ["reading 1 file for training"]


@pytest.mark.parametrize("line", [b"1 7\r\t1 8", b"1 1000", b"1 x", b"2 7 8", b"-1 7", b"u17 1 7"])
def test_a_plain_mistake_is_given_no_other_cause(tmp_path, line):
    with pytest.raises(ScullError, match=r'^slot "id"'):
        admit(write(tmp_path / "data", line))


def test_a_hash_in_a_bounded_table_is_shown_the_way(tmp_path):
    with pytest.raises(ScullError) as caught:
        admit(write(tmp_path / "data", b"1 %d" % 2**61))
    assert '"bounded: false"' in caught.value.help and "sparse_embedding" in caught.value.help


def test_a_host_checks_its_own_share(tmp_path):
    files = [write(tmp_path / "a"), write(tmp_path / "b", b"id\n")]
    assert admit(*files, share=slice(0, None, 2)) == ["reading 2 files for training"]
    with pytest.raises(ScullError, match="header"):
        admit(*files, share=slice(1, None, 2))


def test_the_output_of_a_pipe_command_is_what_is_checked(tmp_path):
    write(tmp_path / "a", b"7\n" * 500_000)
    assert admit(tmp_path, pipe_command="sed 's/^/1 /'") == ["reading 1 file for training"]
    with pytest.raises(ScullError, match="has count 7"):
        admit(tmp_path, pipe_command="cat")
    with pytest.raises(ScullError, match="exited with code 3"):
        admit(tmp_path, pipe_command="printf 1; exit 3")


def test_a_slow_pipe_command_is_left_to_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "SECONDS_FOR_PIPE", 0.2)
    _, notice = admit(write(tmp_path / "a"), pipe_command="printf 1; sleep 600")
    assert notice.startswith("notice[slow-pipe]")


@pytest.mark.sweep
def test_that_way_leads_to_training(shop, models):
    shop.transpile(models / "plain", trainers=1, tables={"emb": {"bounded": False}})
    hashes = shop.write("hashes", [[[2**61, 2**63 + 5], [0.5]]] * 4)
    shop.run("--data", hashes, "--save", shop.folder / "saved")
    assert len(saved_weights(shop.folder / "saved")["emb"]) == 2


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings",
    [
        {"threads": 2},
        {"mode": "half-async"},
        {"mode": "geo"},
        {"heter": {"auto_place": True}},
        {"runtime": "classic"},
        {"runtime": "classic", "mode": "sync"},
    ],
    ids=str,
)
def test_every_loop_drops_short_batches_and_fails_with_its_pipe(shop, scull, settings):
    shop.transpile(ROOT / "testdata/ctr", servers=1, **settings)
    data = ROOT / "testdata/ctr/test.txt"
    flags = ("--data", data, data, "--batch-size", 200, "--drop-last")
    (epoch,) = shop.run(*flags, "--pipe-command", "cat | head -n 900")["epochs"]
    assert (epoch["trainer_steps"], epoch["samples"]) == ([4, 4], 1600)
    failing = ("--pipe-command", "(cat; exit 3) | cat")
    assert shop.run(*flags, *failing, "--steps", 1)["epochs"][0]["samples"] == 400
    done = scull("run", shop.job, *flags, *failing, check=False)
    assert (done.returncode, "error[pipe-command]" in done.stderr) == (1, True), done.stderr


@pytest.mark.paddle
@pytest.mark.parametrize(
    ("job", "flag"),
    [("tables", "--data"), ("tables", "--predict"), ("classic", "--eval"), ("heter", "--eval")],
)
def test_a_bad_start_stops_a_run_before_launch(scull, tmp_path, job, flag):
    bad = write(tmp_path / "bad", b"Exported on Monday\n")
    job = ROOT / "testdata/released" / job
    flags = ["--data", write(tmp_path / "empty", b""), flag, bad, "--save", tmp_path / "saved"]
    if flag == "--predict":
        flags += ["-o", tmp_path / "out"]
    done = scull("run", job, *flags, "--log-dir", tmp_path / "logs", check=False)
    assert (done.returncode, "header row" in done.stderr) == (1, True), done.stderr
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"bad", "empty"}
