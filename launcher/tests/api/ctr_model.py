"""A live model for the data in testdata/ctr, whose slots are not in the order of their names."""

import numpy as np
import paddle

SLOTS = ["label", "user", "item", "context", "tags", "dense"]
AS_PADDLE_DRAWS = {"ids": {"seed": True}, "tag_rows": {"seed": True}}

paddle.enable_static()


def build(optimizer, plain=False):
    """Gives the two programs and the loss. `plain` leaves out what PIR lacks."""
    static, nn = paddle.static, paddle.static.nn
    main, startup = static.Program(), static.Program()

    def weight(name, seed):
        first = paddle.nn.initializer.UniformInitializer(-0.3, 0.3, seed)
        return paddle.ParamAttr(name=name, initializer=first)

    with paddle.utils.unique_name.guard(), static.program_guard(main, startup):
        label, *fields = (static.data(name, [-1, 1], "int64") for name in SLOTS[:4])
        tags = static.data("tags", [-1, 1], "int64", lod_level=1)
        features = [static.data("dense", [-1, 4], "float32")]
        if not plain:
            ids = nn.embedding(paddle.concat(fields, 1), [90, 4], True, param_attr=weight("ids", 1))
            rows = nn.embedding(tags, [40, 4], True, param_attr=weight("tag_rows", 2))  # LOOKUP
            features.append(paddle.reshape(ids, [-1, 12]))
            features.append(paddle.reshape(nn.sequence_pool(rows, "sum"), [-1, 4]))
        logit = nn.fc(paddle.concat(features, 1), 1, weight_attr=weight("w", 3), bias_attr="b")
        click = paddle.nn.functional.sigmoid(logit)
        loss = paddle.mean(paddle.nn.functional.log_loss(click, paddle.cast(label, "float32")))
        optimizer.minimize(loss)
    return main, startup, loss


def batch(seed, size):
    rng = np.random.default_rng(seed)
    return {
        "label": rng.integers(2, size=(size, 1)),
        **{name: rng.integers(90, size=(size, 1)) for name in SLOTS[1:4]},
        "tags": [rng.integers(40, size=rng.integers(1, 4)).tolist() for _ in range(size)],
        "dense": rng.random((size, 4), np.float32),
    }


def as_lod(sequences):
    values = np.concatenate(sequences).astype("int64").reshape(-1, 1)
    return paddle.base.create_lod_tensor(values, [list(map(len, sequences))], paddle.CPUPlace())


def train_locally(main, startup, loss, batches):
    """On Paddle's executor alone. Gives each step's loss, and "w" before and after."""
    executor, scope = paddle.static.Executor(paddle.CPUPlace()), paddle.static.Scope()
    executor.run(startup, scope=scope)
    first, losses = np.array(scope.find_var("w").get_tensor()), []
    for each in batches:
        feed = {**each, "tags": as_lod(each["tags"])}
        losses.append(float(executor.run(main, feed, [loss], scope=scope)[0]))
    return losses, first, np.array(scope.find_var("w").get_tensor())
