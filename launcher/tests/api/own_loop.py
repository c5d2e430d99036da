"""The one script of every role, as a user would write it for Paddle's launcher."""

import json
import sys

import numpy as np
from ctr_model import AS_PADDLE_DRAWS, batch, build, paddle, train_locally

import scull

mode, data = sys.argv[1:]
pipeline = {"heter": {"auto_place": True, "costs": {"link_gigabytes_per_second": 1000}}}
settings = {"heter": pipeline, "endless": {}}.get(mode, {"mode": mode})
main, startup, loss = build(paddle.optimizer.SGD(0.5))
job = scull.transpile(main, startup, tables=AS_PADDLE_DRAWS if mode == "sync" else {}, **settings)

with job.role() as role:
    if not role.is_trainer:
        role.serve()
        sys.exit()
    outcome = {"rank": role.rank}
    while mode == "endless":
        role.step(batch(0, 4))
        print("stepping")

    # The trainers take different numbers of steps, on batches of different sizes.
    shares = [[batch(step, 4) for step in range(5)], [batch(9 + step, 7) for step in range(3)]]
    if mode != "heter":
        weights = [role.step(each, ["w"])[0] for each in shares[role.rank]]
    if mode == "sync":
        joined = [{k: [*a[k], *b[k]] for k in a} for a, b in zip(*shares)] + shares[0][3:]
        joined = [
            {k: v if k == "tags" else np.array(v) for k, v in each.items()} for each in joined
        ]
        _, first, last = train_locally(main, startup, loss, joined)
        outcome["difference"] = float(np.abs(weights[-1] - last).max())
        outcome["change"] = float(np.abs(first - last).max())

    try:
        role.evaluate(f"{data}/test.txt") if role.rank else role.save("saved")
    except scull.ScullError as error:
        outcome["refusal"] = error.message
    before = role.evaluate(f"{data}/test.txt")
    dealt = role.train(f"{data}/train-*")
    own = role.train(f"{data}/train-{role.rank}.txt", deal=False)
    outcome["trained"] = [dealt.samples + own.samples, dealt.steps + own.steps]
    outcome["scores"] = [before.loss, role.evaluate(f"{data}/test.txt").loss]
    role.save("saved")
    print("OUTCOME", json.dumps(outcome))
