"""Times `scull export` of one large table in a small heap, beside a plain copy of the same files.

It makes a job and a checkpoint whose shards are laid out as the servers write them, in no order of
keys, and checks a sample of the exported rows. It needs only Java and Python.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import random
import resource
import shutil
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))

from measuring import SCULL, run

from scull.manifest.checkpoint import CheckpointManifest, ProgramEntry, TableEntry
from scull.manifest.facts import RuleKind

SHARDS = 16
# Rows repeat with this period, which spares the time to format them all. It is prime.
DISTINCT_ROWS = 10_007
CHECKED_ROWS = 10_000

MAIN = """scull 1
program {
  block 0 {
    var emb: float32[ROWS, WIDTH] persistable parameter
    var rate: float32[1] persistable
    var ids: int64[-1, 1] feed
    var rows: float32[-1, WIDTH]
    var loss: float32[1]
    var loss@GRAD: float32[1]
    var rows@GRAD: float32[-1, WIDTH]
    var emb@GRAD: float32[ROWS, WIDTH]
    rows = lookup_table(Ids: ids, W: emb) {is_sparse: true, padding_idx: -1L}
    loss = mean(X: rows) {op_role: 256}
    loss@GRAD = fill_constant() {op_role: 257, shape: [1L], value: 1.0}
    X@GRAD: rows@GRAD = mean_grad(X: rows, Out@GRAD: loss@GRAD) {op_role: 1}
    W@GRAD: emb@GRAD = lookup_table_grad(Ids: ids, W: emb, Out@GRAD: rows@GRAD) {op_role: 1}
    ParamOut: emb = sgd(Param: emb, Grad: emb@GRAD, LearningRate: rate) {op_role: 2}
  }
}
"""
STARTUP = """scull 1
program {
  block 0 {
    var emb: float32[ROWS, WIDTH] persistable parameter
    var rate: float32[1] persistable
    emb = uniform_random() {shape: [ROWSL, WIDTHL]}
    rate = fill_constant() {shape: [1L], value: 0.1}
  }
}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--heap", default="256m", help="as for Java's -Xmx")
    parser.add_argument("--scratch", type=Path, help="where the files go for the time being")
    options = parser.parse_args()
    rng = random.Random(1)
    texts = [
        " ".join(f"{rng.gauss(0, 0.1):.6g}" for _ in range(options.width))
        for _ in range(DISTINCT_ROWS)
    ]
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        folder = Path(scratch)
        job = _make_job(folder, options.rows, options.width)
        saved, out = folder / "checkpoint", folder / "out"
        size = _make_checkpoint(saved, options.rows, options.width, texts)
        print(f"{options.rows:,} rows of {options.width}: {size / 2**20:,.0f} MiB of shards")

        def export(lookups: str) -> None:
            command = ["export", job, "--checkpoint", saved, "--fetch", "loss", "-o", out / "model"]
            run(SCULL, *command, "--lookups", lookups, java_options=f"-Xmx{options.heap}")

        _measure("cp -r", size, lambda: run("cp", "-r", saved, out))
        shutil.rmtree(out)
        _measure("export --lookups local", size, lambda: export("local"))
        _check_tensor(out / "model.pdiparams", options.rows, options.width, texts)
        shutil.rmtree(out)
        _measure("export --lookups feeds", size, lambda: export("feeds"))
        _check_vectors(out / "model.table-0.tsv", options.rows, texts)


def _make_job(folder: Path, rows: int, width: int) -> Path:
    model = folder / "model"
    model.mkdir()
    for name, text in (("main", MAIN), ("startup", STARTUP)):
        sized = text.replace("ROWS", str(rows)).replace("WIDTH", str(width))
        (model / f"{name}.scull").write_text(sized)
    run(SCULL, "transpile", model, "--feeds", "ids", "-o", folder / "job")
    return folder / "job"


def _make_checkpoint(folder: Path, rows: int, width: int, texts: list[str]) -> int:
    (folder / "tables/000").mkdir(parents=True)
    sizes, checksums = {}, {}
    for shard in range(SHARDS):
        keys = list(range(shard, rows, SHARDS))
        random.Random(shard).shuffle(keys)
        content = "".join(f"{key} 0 0 0.1 1 0 {texts[key % len(texts)]}\n" for key in keys).encode()
        name = f"tables/000/part-000-{shard:05d}"
        (folder / name).write_bytes(content)
        sizes[name], checksums[name] = len(content), hashlib.sha256(content).hexdigest()
    CheckpointManifest(
        tables={"emb": TableEntry("tables/000", SHARDS, width, "sparse", RuleKind.SGD, rows)},
        programs=[ProgramEntry(steps=0, state={}, other_states=[])],
        files=sizes,
        checksums=checksums,
    ).write(folder)
    return sum(sizes.values())


def _measure(label: str, size: int, action: Callable[[], object]) -> None:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu, wall = cpu_seconds(), time.monotonic()
    action()
    cpu, wall = cpu_seconds() - cpu, time.monotonic() - wall
    print(
        f"{label:24}{wall:6.1f} s {cpu:6.1f} s of CPU {size / 2**20 / wall:6.0f} MiB/s", flush=True
    )


def _packed(text: str) -> bytes:
    return b"".join(struct.pack("<f", float(value)) for value in text.split())


def _check_tensor(path: Path, rows: int, width: int, texts: list[str]) -> None:
    with path.open("rb") as file:
        for key in (0, rows - 1, *random.Random(2).choices(range(rows), k=CHECKED_ROWS)):
            file.seek(-4 * width * (rows - key), os.SEEK_END)
            if file.read(4 * width) != _packed(texts[key % len(texts)]):
                sys.exit(f"row {key} of {path} is wrong")


def _check_vectors(path: Path, rows: int, texts: list[str]) -> None:
    count, step = 0, max(1, rows // CHECKED_ROWS)
    with path.open() as file:
        for count, line in enumerate(file, 1):
            if count % step == 0:
                key, values = line.split("\t")
                if _packed(values) != _packed(texts[int(key) % len(texts)]):
                    sys.exit(f"key {key} of {path} is wrong")
    if count != rows:
        sys.exit(f"{path} has {count:,} of {rows:,} rows")


if __name__ == "__main__":
    main()
