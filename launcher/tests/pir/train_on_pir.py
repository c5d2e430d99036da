"""train_on_pir.py FOLDER saves the click model in both ways, and trains each as Paddle 3 does."""

import sys
from pathlib import Path

import numpy as np
import paddle
from make_pir_models import save_forward, save_training

STEPS, TRAINERS, BATCH = 6, 2, 8


def batches(folder):
    """Each step's combined batch. Each trainer's part of it goes to that trainer's file."""
    random, size = np.random.default_rng(0), (STEPS, TRAINERS * BATCH)
    slots = {
        "history": random.integers(0, 40, (*size, 5)),
        "item": random.integers(0, 40, (*size, 1)),
        "label": random.integers(0, 2, (*size, 1)).astype("float32"),
    }
    for trainer in range(TRAINERS):
        own = [slot[:, trainer::TRAINERS].reshape(STEPS * BATCH, -1) for slot in slots.values()]
        lines = (
            " ".join(str(v) for slot in each for v in (len(slot), *slot)) for each in zip(*own)
        )
        (folder / f"part-{trainer}").write_text("".join(f"{line}\n" for line in lines))
    return [{name: slot[step] for name, slot in slots.items()} for step in range(STEPS)]


def train_saved(folder, data):
    net = save_forward(folder / "saved")
    optimizer = paddle.optimizer.SGD(0.2, parameters=net.parameters())
    weights = [each for each in net.parameters() if each.name != "gru_0.w_0"]
    np.savez(folder / "saved-before.npz", **{each.name: each.numpy() for each in weights})
    for batch in data:
        net(*map(paddle.to_tensor, batch.values())).backward()
        optimizer.step()
        optimizer.clear_grad()
    np.savez(folder / "saved-after.npz", **{each.name: each.numpy() for each in weights})


def train_program(folder, data):
    paddle.enable_static()
    main, startup = save_training(folder / "training")
    executor, scope = paddle.static.Executor(), paddle.static.Scope()
    names = [each.name for each in main.global_block().all_parameters() if not each.stop_gradient]

    def note(when):
        weights = {
            name: np.array(scope.find_var(name).get_tensor())
            for name in names
            if name != "gru_0.w_0"
        }
        np.savez(folder / f"training-{when}.npz", **weights)

    executor.run(startup, scope=scope)
    note("before")
    for batch in data:
        executor.run(main, batch, scope=scope)
    note("after")


if __name__ == "__main__":
    paddle.seed(1)
    place = Path(sys.argv[1])
    combined = batches(place)
    train_saved(place, combined)
    train_program(place, combined)
