"""A save that cannot be right says why, and leaves the earlier checkpoint as it was."""

from pathlib import Path

import numpy as np
import pytest

from commands import run
from jobs import saved_weights
from scull.errors import ScullError
from scull.weights import finite, saved, tensors

SWEEP = pytest.mark.sweep
LARGEST = float(np.finfo(np.float32).max)


def test_what_a_server_did_not_finish_is_never_taken_for_done(shop, counters, run_paddle):
    shop.transpile(counters / "large", servers=2, tables={"emb": {"rule": "sgd"}})
    printed = run_paddle(Path(__file__).with_name("failing_servers.py"), shop.job).stdout
    outcomes = [line[9:] for line in printed.splitlines() if line.startswith("outcome: ")]
    assert outcomes[:4] == [
        'load-failed: the servers loaded 0 of the 60 rows of "emb"',
        "done",
        "done",
        'save-failed: the servers wrote 59 of the 60 rows of "emb", in 16 of its 16 shards',
    ]
    assert [each == "done" for each in outcomes[4:]] == [False, False]


def on_small_disk(folder, size, *command):
    """The mount is in a namespace of its own, and goes with the command."""
    folder.mkdir()
    mount = 'mount -t tmpfs -o "size=$1" none "$2" || exit 77; shift 2; exec "$@"'
    if run("unshare", "-r", "-m", "true", check=False).returncode:
        pytest.skip("mount namespaces are forbidden here")
    done = run("unshare", "-r", "-m", "sh", "-c", mount, "sh", size, folder, *command, check=False)
    if done.returncode == 77:
        pytest.skip("a tmpfs cannot be mounted here")
    return done


@pytest.mark.parametrize(
    ("model", "settings", "size"),
    [
        ("hashed", {}, "100k"),
        pytest.param("hashed", {}, "500k", marks=SWEEP),
        pytest.param("hashed", {"heter": True}, "100k", marks=SWEEP),
        pytest.param("hashed", {"tables": {"emb": {"eviction": {}}}}, "100k", marks=SWEEP),
        pytest.param("huge", {"runtime": "classic"}, "200k", marks=SWEEP),
    ],
)
def test_a_full_scratch_disk_is_named(shop, root, counters, model, settings, size):
    shop.transpile(counters / model, trainers=1, **settings)
    data, small = shop.write("data", [[[n], [1]] for n in range(30_000)]), shop.folder / "small"
    command = [root / "scull", "run", shop.job, "--data", data, "--batch-size", 10_000]
    done = on_small_disk(
        small, size, "env", f"TMPDIR={small}", *command, "--save", shop.folder / "s"
    )
    assert done.returncode == 1
    assert f"error[scratch-full]: the disk of {small} has no room" in done.stderr
    assert not (shop.folder / "s").exists()


@SWEEP
@pytest.mark.parametrize("runtime", ["tables", "classic"])
def test_a_full_disk_under_the_checkpoint_is_named(shop, root, counters, runtime):
    filled = {"tables": {"emb": {"seed": True}}} if runtime == "tables" else {}
    shop.transpile(counters / "huge", trainers=1, runtime=runtime, **filled)
    small = shop.folder / "small"
    flags = ("--synthetic", "--steps", 0, "--save", small / "saved")
    done = on_small_disk(small, "100k", root / "scull", "run", shop.job, *flags)
    assert done.returncode == 1
    assert f"cannot write {small}/saved: No space left on device" in done.stderr


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_no_tensor_is_taken_that_is_not_finite(dtype, bad):
    finite.require_tensor("w", np.array([[0, 6e4]], dtype))
    with pytest.raises(ScullError, match=f'"w" holds {bad}'):
        finite.require_tensor("w", np.array([[0, bad]], dtype))


def test_a_frozen_weight_may_be_infinite_but_not_nan():
    mask = np.array([-np.inf, -LARGEST, np.nan], np.float32)
    finite.require_tensor("mask", mask[:2], frozen=True)
    with pytest.raises(ScullError, match='"mask" holds nan'):
        finite.require_tensor("mask", mask, frozen=True)


@pytest.mark.parametrize("word", ["nan", "-nan", "inf", "-inf", "3.40282e+38", "-3.40282e+38"])
def test_no_row_is_taken_that_the_servers_have_clamped(word):
    sound = (7, b"7 0 0 0 0 0 1e+30 1e-38\n")
    rows = finite.checked_rows("t", [sound, (8, f"8 0 0 0 0 0 1 {word}\n".encode())])
    assert next(rows) == sound
    with pytest.raises(ScullError) as refusal:
        next(rows)
    assert f'row 8 of "t" holds {word}' in refusal.value.message


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "sync"},
        pytest.param({"mode": "geo"}, marks=SWEEP),
        pytest.param({"heter": True}, marks=SWEEP),
        pytest.param({"runtime": "classic"}, marks=SWEEP),
    ],
)
def test_weights_that_overflow_in_the_last_step_are_not_saved(shop, counters, scull, settings):
    """No loss has seen them."""
    shop.transpile(counters / "small", trainers=1, **settings)
    folder, data = shop.folder / "saved", shop.write("data", [[[0], [2e38]]])
    shop.run("--synthetic", "--steps", 0, "--save", folder)
    before = saved.read(folder).checksum
    done = scull("run", shop.job, "--data", data, "--load", folder, "--save", folder, check=False)
    assert (done.returncode, "error[not-finite]" in done.stderr) == (1, True), done.stderr
    assert saved.read(folder).checksum == before
    assert saved_weights(folder)["total"].item() == 0.25


@pytest.mark.parametrize(
    ("name", "bad"), [("emb", -LARGEST), pytest.param("total", np.nan, marks=SWEEP)]
)
def test_predict_refuses_weights_that_diverged(shop, counters, scull, name, bad):
    shop.transpile(counters / "small", trainers=1)
    files, output = shop.folder / "files", shop.folder / "predicted"
    files.mkdir()
    weights = {"emb": np.zeros((20, 2), "f"), "total": np.zeros((1, 1), "f")}
    weights[name][-1] = bad
    for each, value in weights.items():
        tensors.write(files / each, value)
    flags = ("--data", shop.write("data", [[[0], [1]]]), "-o", output)
    fetch = ("--fetch", "embedding_0.tmp_0,fc_0.tmp_0")
    done = scull("predict", shop.job, "--checkpoint", files, *flags, *fetch, check=False)
    assert (done.returncode, f'"{name}" holds {bad:g} in {files}' in done.stderr) == (1, True)
    assert not output.exists()
