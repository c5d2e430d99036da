"""Trains a layer twice on the same samples: as a sync job of two trainers, and in Paddle itself."""

import numpy as np
import paddle
from layer_zoo import DENSE, INPUTS, LABELS, ROWS, SLOTS

import scull

STEPS, BATCH = 6, 8


def samples(seed=0):
    """Of the shape [trainer, step, sample, value], for each feed."""
    random, shape = np.random.default_rng(seed), (2, STEPS, BATCH)
    return [
        random.integers(ROWS, size=(*shape, SLOTS)),
        random.normal(size=(*shape, DENSE)).astype("float32"),
        random.integers(2, size=(*shape, 1)),
    ]


def write(folder, feeds):
    paths = [folder / f"train-{trainer}.txt" for trainer in range(len(feeds[0]))]
    for trainer, path in enumerate(paths):
        columns = [each[trainer].reshape(-1, each.shape[-1]).tolist() for each in feeds]
        lines = (
            " ".join(str(n) for slot in row for n in (len(slot), *slot)) for row in zip(*columns)
        )
        path.write_text("\n".join(lines) + "\n")
    return paths


def train(net, optimizer, feeds):
    for step in range(STEPS):
        *inputs, label = (paddle.to_tensor(np.concatenate(each[:, step])) for each in feeds)
        result = net(*inputs)
        is_spread = type(net).__name__ == "Esmm"
        net.loss(*(result if is_spread else [result]), label).backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        if hasattr(optimizer._learning_rate, "step"):
            optimizer._learning_rate.step()


def job_of(net, optimizer, **settings):
    settings = {"mode": "sync", "servers": 1, "trainers": 2, **settings}
    return scull.from_layer(
        net, loss=net.loss, optimizer=optimizer, inputs=INPUTS, labels=LABELS, **settings
    )


def weights_of(net):
    return {name: np.array(value) for name, value in net.state_dict().items()}


def compare(net, optimizer, folder, **settings):
    """Gives the largest difference. The same objects go on in Paddle, so they must be unchanged."""
    feeds, first = samples(), weights_of(net)
    job = job_of(net, optimizer, **settings)
    # A lone trainer takes the two shares of each step as one batch.
    shares = [np.concatenate(each, 1)[None] for each in feeds] if job.trainers == 1 else feeds
    job.run(write(folder, shares), batch_size=shares[0].shape[2], save=folder / "saved")
    train(net, optimizer, feeds)
    ours, theirs = scull.Checkpoint(folder / "saved").state_dict(), weights_of(net)
    assert list(ours) == list(theirs)
    assert max(np.abs(theirs[name] - first[name]).max() for name in first) > 1e-3
    differences = {name: float(np.abs(ours[name] - theirs[name]).max()) for name in ours}
    worst = max(differences, key=differences.get)
    print(f"{type(net).__name__} {type(optimizer).__name__}: {differences[worst]:.1e} in {worst}")
    return differences[worst]
