"""A table of ten million rows goes in and out, and only the servers hold it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from commands import ROOT
from scull.process.activity import family

ROWS, WIDTH, SAMPLED = 10_000_000, 4, 1_000
# An odd factor spreads the keys over all 64 bits, and gives none twice.
SPREAD = 0x9E3779B97F4A7C15
MODEL = f"""
import paddle, sys
from saving import save_model

def build():
    ids = paddle.static.data("ids", [-1, 1], "int64")
    rows = paddle.static.nn.sparse_embedding(ids, [10, {WIDTH}], param_attr="emb")
    loss = paddle.sum(paddle.scale(rows, name="rows"))
    paddle.optimizer.SGD(1.0).minimize(loss)
    return [ids], loss

save_model(sys.argv[1], build)
"""
READER = f"""
import scull, sys
checkpoint = scull.Checkpoint(sys.argv[1])
keys, vectors = checkpoint.rows("emb")
assert len(keys) == {ROWS} and (keys[1:] > keys[:-1]).all()
print(int((vectors[:, 1] != keys % 1000).sum()))
"""


def keys_of(first, last):
    return np.arange(first + 1, last + 1, dtype=np.uint64) * np.uint64(SPREAD)


def measured(label, *command):
    """Runs it, and holds the peak of each of its processes to the limit. Gives its output."""
    peaks, began = {}, time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        variables = {**os.environ, "PYTHONPATH": str(ROOT / "launcher")}
        limited = ["timeout", "1500", *map(str, command)]
        with subprocess.Popen(limited, stdout=output, stderr=output, env=variables) as process:
            while process.poll() is None:
                for each in family(process.pid):
                    with suppress(OSError, IndexError):
                        status = Path(f"/proc/{each}/status").read_text()
                        is_server = "server-" in os.readlink(f"/proc/{each}/fd/2")
                        peaks[each, is_server] = int(status.split("VmHWM:")[1].split()[0]) >> 10
                time.sleep(0.1)
        output.seek(0)
        text = output.read()
    assert process.returncode == 0, text
    others, servers = (
        max((peak for (_, is_server), peak in peaks.items() if is_server == wanted), default=0)
        for wanted in (False, True)
    )
    seconds = time.monotonic() - began
    print(f"{label}: {seconds:.0f} s; a server {servers} MiB, any other process {others} MiB")
    assert 0 < others < 1024
    return text


@pytest.mark.sweep
def test_only_the_servers_hold_a_large_table(shop, run_paddle):
    vectors, base, delta = (shop.folder / name for name in ("emb.tsv", "base", "delta"))
    run_paddle("-c", MODEL, shop.folder / "model")
    shop.transpile(shop.folder / "model", trainers=1)
    with vectors.open("w") as file:
        for first in range(0, ROWS, 1 << 16):
            keys = keys_of(first, min(ROWS, first + (1 << 16))).tolist()
            file.writelines(f"{key}\t0.5 {key % 1000} -0.25 0.125\n" for key in keys)
    run = (ROOT / "scull", "run", shop.job)
    export = (ROOT / "scull", "export", shop.job, "--checkpoint", delta, "--fetch", "rows.tmp_0")

    flags = ("--synthetic", "--steps", 0, "--save", base, "--save-mode", "base")
    told = measured("warm start from vectors, and save", *run, "--warm-start", vectors, *flags)
    for activity in (f"reading {vectors}: ", "loading emb: ", "saving emb: "):
        assert activity in told

    data = shop.write("data", [[[key]] for key in keys_of(0, SAMPLED).tolist()])
    flags = ("--data", data, "--save", delta, "--save-mode", "delta")
    measured("warm start from that, and save a delta", *run, "--warm-start", base, *flags)

    told = measured("read by Checkpoint", sys.executable, "-c", READER, delta)
    assert "reading table emb: " in told and told.endswith(f"\n{SAMPLED}\n")

    for name, flags, keys in (("whole", (), ROWS), ("changes", ("--changes-only",), SAMPLED)):
        assert "exporting emb: " in measured(
            f"export {name}", *export, "-o", shop.folder / name, *flags
        )
        (table,) = json.loads((shop.folder / f"{name}.export.json").read_text())["tables"]
        assert table["keys"] == keys
