"""week_models.py FOLDER: the model of test_week.py, as it is on each day that it changes.

Each time that a sample is trained, its row in the table "visits" grows by 1.
"""

import sys
from pathlib import Path

import scull  # isort: skip
import paddle
from paddle.static import data, nn

RATE = 0.25


def build(items, has_city):
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        label = data("label", [-1, 1], "float32")
        number, user, item = (data(name, [-1, 1], "int64") for name in ("number", "user", "item"))
        zeros = paddle.ParamAttr("visits", initializer=paddle.nn.initializer.Constant(0))
        visits = nn.sparse_embedding(number, [10**5, 2], param_attr=zeros)
        features = [
            nn.sparse_embedding(user, [1000, 4], param_attr="users"),
            nn.embedding(item, [items, 4], is_sparse=True, param_attr="items"),
        ]
        logit = nn.fc(features, 1, weight_attr=["of_user", "of_item"], bias_attr="bias")
        if has_city:
            city = data("city", [-1, 1], "int64")
            rows = nn.embedding(city, [10, 4], is_sparse=True, param_attr="cities")
            logit += nn.fc(rows, 1, weight_attr="of_city", bias_attr=False)
        click = paddle.nn.functional.sigmoid(logit, name="click")
        loss = paddle.mean(paddle.nn.functional.log_loss(click, label)) - paddle.sum(visits) / RATE
        paddle.optimizer.SGD(RATE).minimize(loss)
    return main, startup


paddle.enable_static()
for name, shape in {"first": (40, False), "wider": (40, True), "grown": (70, True)}.items():
    scull.save_model(*build(*shape), Path(sys.argv[1], name))
