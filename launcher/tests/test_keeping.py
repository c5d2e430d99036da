"""What trainers keep between steps reaches the servers once, and nothing of it is lost."""

import re
from collections import Counter

import pytest

from jobs import as_matrix, saved_weights

FIRST = 0.25
SWEEP = pytest.mark.sweep


def assert_each_sample_counted(checkpoint, ids):
    weights, counts = saved_weights(checkpoint), Counter(ids)
    assert weights["total"].item() == FIRST + len(ids)
    rows = as_matrix(weights["emb"])
    assert rows.tolist() == [[FIRST + counts[key]] * 2 for key in range(len(rows))]


@pytest.mark.parametrize(
    ("shares_memory", "settings"),
    [
        ("1", {}),
        ("0", {}),
        pytest.param("1", {"mode": "half-async"}, marks=SWEEP),
        pytest.param("1", {"passes": {"keep-dense-weights": False}}, marks=SWEEP),
    ],
)
def test_every_trainers_dense_changes_add_up(shop, counters, monkeypatch, shares_memory, settings):
    """The table is dense here, and large enough for several locks."""
    monkeypatch.setenv("SCULL_SHARED_MEMORY", shares_memory)
    shop.transpile(counters / "huge", trainers=3, local_sparse=["emb"], **settings)
    ids = [[n * 997 % 50_000 for n in range(count)] for count in (300, 41, 180)]
    files = [shop.write(str(n), [[[key], [1]] for key in own]) for n, own in enumerate(ids)]
    saved = shop.folder / "saved"
    shop.run("--data", *files, "--batch-size", 2, "--epochs", 3, "--save", saved)
    assert_each_sample_counted(saved, [key for own in ids * 3 for key in own])


def test_a_lone_trainer_delivers_on_the_way_and_across_epochs(shop, counters):
    """It sends all after 1,024 steps, and the steps run out before the epochs do."""
    shop.transpile(counters / "large", trainers=1)
    ids, saved = [n * n % 60 for n in range(500)], shop.folder / "saved"
    data = shop.write("a", [[[key], [1]] for key in ids])
    shop.run("--data", data, "--batch-size", 1, "--epochs", 5, "--steps", 1203, "--save", saved)
    assert_each_sample_counted(saved, (ids * 3)[:1203])


LIMITS = """
from scull.training import hot_rows, keeping, row_store
print(keeping.MOST_STEPS, hot_rows.MOST_BYTES.bit_length() - 1, row_store.BYTES_BESIDE_VALUES)
"""


def test_explain_reckons_with_the_launchers_limits(run_paddle, root):
    java = (root / "program-ir/src/main/java/scull/ir/op/HotRows.java").read_text()
    stated = re.findall(r"(?:MOST_STEPS|MOST_BYTES|BESIDE_VALUES) = (?:1L << )?(\d+);", java)
    assert run_paddle("-c", LIMITS).stdout.split() == stated


SLOW_STEPS = """
from unittest.mock import MagicMock, patch
from scull.training import keeping
loan, weights, trade, now = MagicMock(), MagicMock(), MagicMock(), 0
loan.store.due, trade.type.return_value = 16, keeping.TRADE_WEIGHTS
parts = dict(loans_of=lambda *_: [loan], ops_of=lambda _: [trade], kept_weights=lambda *_: weights)
with patch.multiple(keeping, time=MagicMock(monotonic=lambda: now), **parts):
    kept = keeping.Keeping(MagicMock(), MagicMock())
    for now in range(25, 175, 25):
        kept.lend(MagicMock(), MagicMock(later=()))
        print(f"{now}:{loan.store.deliver.call_count}:{weights.deliver.call_count}")
"""


def test_slow_steps_deliver_rows_and_weights_after_each_minute(run_paddle):
    said = run_paddle("-c", SLOW_STEPS).stdout.split()
    assert said == ["25:0:0", "50:0:0", "75:1:1", "100:1:1", "125:1:1", "150:2:2"]


KILLED_WITH_A_LOCK = """
import os, signal, time
from scull.runtime.shared_memory import SharedTable
table, (reader, writer) = SharedTable(3), os.pipe()
if not os.fork():
    for part in table.locked_parts():
        os.write(writer, b".")
        time.sleep(0.3)
        table.total[part] = 7
        os.kill(os.getpid(), signal.SIGKILL)
os.read(reader, 1)
for part in table.locked_parts():
    print(*table.total[part])
"""


def test_shared_weights_wait_for_their_holder_until_it_is_killed(run_paddle):
    assert run_paddle("-c", KILLED_WITH_A_LOCK).stdout.split() == ["7.0"] * 3
