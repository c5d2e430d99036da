import pytest

TRAIN_LOCALLY = """
import sys
from pathlib import Path
import paddle
from scull.data.feeds import Feed
from scull.data.batches import concatenate
from scull.data.stream import DataOptions, Stream

paddle.enable_static()
folder = Path(sys.argv[1])
feeds = [Feed(name, "int64", (-1, 1)) for name in ("label", "user", "item", "context")]
feeds += [Feed("tags", "int64", (-1, 1), 1), Feed("dense", "float32", (-1, 4))]

def batches(pattern, epochs):
    stream = Stream(DataOptions(tuple(sorted(folder.glob(pattern))), epochs=epochs), feeds, 0, 1)
    return [stream.parser.batch(lines) for epoch in stream.epochs() for lines in epoch]

def tensors(batch):
    return {
        name: paddle.base.create_lod_tensor(c.values, [c.lengths], paddle.CPUPlace())
        if c.lengths else c.values
        for name, c in batch.columns.items()
    }

main, startup = (
    paddle.static.Program.parse_from_string((folder / name).read_bytes())
    for name in ("main.pb", "startup.pb")
)
executor = paddle.static.Executor(paddle.CPUPlace())
executor.run(startup)
for batch in batches("train-*", 2):
    executor.run(main, tensors(batch))
held_out = concatenate(batches("test.txt", 1))
(scores,) = executor.run(main.clone(for_test=True), tensors(held_out), ["sigmoid_0.tmp_0"])
clicked = held_out.columns["label"].values == 1
print((scores[clicked][:, None] > scores[~clicked]).mean())
"""


def test_the_model_learns_its_data(root, run_paddle):
    assert float(run_paddle("-c", TRAIN_LOCALLY, root / "testdata/ctr").stdout) > 0.88


def test_the_script_makes_the_committed_files(root, run_paddle, tmp_path):
    version = run_paddle("-c", "import importlib.metadata as m; print(m.version('paddlepaddle'))")
    if version.stdout.strip() != "2.6.2":
        pytest.skip("the committed model was saved by Paddle 2.6.2")
    run_paddle(root / "testdata/make_models.py", tmp_path)
    made = {path.name: path.read_bytes() for path in (tmp_path / "ctr").iterdir()}
    assert len(made) == 6
    assert [
        name for name in made if made[name] != (root / "testdata/ctr" / name).read_bytes()
    ] == []
    assert b'File "make_models.py", line ' in made["main.pb"]
    assert b'File "/' not in made["main.pb"] + made["startup.pb"]
