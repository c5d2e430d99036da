"""local.py MODEL DATA: trains the click model for two epochs, and prints its held-out loss."""

import json
import sys
from pathlib import Path

from scull.data.feeds import Feed
from scull.data.multislot import Parser
from scull.data.sources import read_lines
from scull.runtime.engine import Runner, Variables, read_program

model, data = map(Path, sys.argv[1:])
about = json.loads((model / "model.json").read_text())
main = read_program(model / "main.pb")
declared = [main.block(0).find_var(name.encode()) for name in about["feeds"]]
parser = Parser(
    [
        Feed(
            v.name(),
            "float32" if v.name() == "dense" else "int64",
            tuple(v.shape()),
            v.lod_level(),
            None,
            None,
        )
        for v in declared
    ]
)
variables = Variables()
Runner(read_program(model / "startup.pb")).run_on(variables)
step = Runner(main, kept=[about["loss"]])
lines = list(read_lines(sorted(data.glob("train-*")) * 2))
for first in range(0, len(lines), 32):
    step.run_on(variables, parser.batch(lines[first : first + 32]))
# The loss is computed before the step's update.
held_out = parser.batch(list(read_lines([data / "test.txt"])))
print(float(step.run_on(variables, held_out, [about["loss"]])[0]))
