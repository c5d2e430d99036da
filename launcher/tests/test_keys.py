"""Every 64-bit key trains, is saved and predicts, but for the few that the runtime reserves."""

from pathlib import Path

import pytest

from jobs import saved_weights
from scull.api.feeding import batch_of
from scull.data.feeds import Feed
from scull.data.keys import RESERVED
from scull.data.multislot import Parser
from scull.data.sources import Line
from scull.errors import ScullError

SWEEP = pytest.mark.sweep
KEYS = [-1, 0, -2, -9, -(2**32), -(2**32) + 5, -(2**63), 2**63 - 1, 2**63 + 5, RESERVED.stop]


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("hashed", "--mode sync"),
        pytest.param("hashed_padded", "--heter", marks=SWEEP),
        pytest.param("hashed", "--heter", marks=SWEEP),
        pytest.param("hashed", "--mode async", marks=SWEEP),
        pytest.param("hashed_padded", "--mode half-async --servers 3", marks=SWEEP),
        pytest.param("hashed_clipped", "--mode sync --trainers 2", marks=SWEEP),
        pytest.param("hashed_clipped", "--mode async", marks=SWEEP),
    ],
)
def test_every_key_trains_and_is_saved(shop, counters, scull, model, flags):
    """In a batch of one, -1 is the only key that its server is asked for."""
    data = shop.write("data", [[[key], [1]] for key in KEYS])
    folder, output = shop.folder / "saved", shop.folder / "predicted"
    scull("transpile", counters / model, "-o", shop.job, *flags.split())
    predicting = ("--predict", data, "--fetch", "ids,sparse_embedding_0.tmp_0", "-o", output)
    shop.run("--data", data, "--batch-size", 1, "--epochs", 3, "--save", folder, *predicting)
    rows = {key: row.tolist() for key, row in saved_weights(folder)["emb"].items()}
    assert rows == {key % 2**64: [3] for key in KEYS}
    assert output.read_text().splitlines() == [f"{key % 2**64}\t3" for key in KEYS]


@pytest.mark.parametrize("spelling", ["{}", "0{}", "+{}"])
@pytest.mark.parametrize("key", [RESERVED[0], RESERVED[-1]])
def test_a_reserved_key_is_refused_by_name(key, spelling):
    parser = Parser([Feed("x", "float32", (-1, 1)), Feed("ids", "int64", (-1, 2))])

    def line(number):
        return Line(Path("data"), 1, f"1 {number} 2 7 {spelling.format(number)}".encode())

    with pytest.raises(ScullError, match=f'slot "ids" .* holds {key}, and the runtime reserves'):
        parser.checked(line(key))
    with pytest.raises(ScullError, match=f'feed "ids" holds {key}, and the runtime reserves'):
        batch_of({"ids": [[7, key]]}, parser.feeds, ["ids"])
    for near in (RESERVED.start - 1, RESERVED.stop, key // 10):
        assert parser.batch([line(near)]).columns["ids"].values.tolist() == [[7, near]]
