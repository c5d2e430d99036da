"""Has Scull derive again what Paddle derived, for scripts that run on Paddle's Python."""

import json
import subprocess
from pathlib import Path

import numpy as np
import paddle
from paddle.base import core

HERE = Path(__file__).parent
JAR = HERE.parents[2] / "cli/target/scull.jar"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", JAR]


def save(folder, main, startup, **settings):
    folder.mkdir()
    (folder / "main.pb").write_bytes(main)
    (folder / "startup.pb").write_bytes(startup)
    (folder / "job.yaml").write_text(json.dumps(settings))
    return folder


def derive(folders, verdicts):
    """Gives the op types that have a rule."""
    listing = folders[0].parent / "folders.txt"
    listing.write_text("".join(f"{folder}\n" for folder in folders))
    command = [*JAVA, HERE / "Derive.java", listing, *["verdicts"] * verdicts]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def outcome(folder, measure):
    """`measure()` gives facts about the derived program."""
    if (folder / "refused.txt").exists():
        return {"refused": (folder / "refused.txt").read_text()}
    texts = (each / "verdicts.txt" for each in (folder, folder / "derived"))
    verdicts = {"verdicts": [each.read_text() for each in texts if each.exists()]}
    try:
        return {**verdicts, **measure()}
    except Exception as error:
        return {**verdicts, "error": str(error)[-700:]}


def ops(desc):
    return list(map(desc.block(0).op, range(desc.block(0).op_size())))


def is_update(op):
    return op.has_attr("op_role") and op.attr("op_role") & (0x02 | 0x10)


def without(desc, is_dropped):
    """Edits a ProgramDesc, and gives it as a program."""
    for index, op in reversed(list(enumerate(ops(desc)))):
        if is_dropped(op):
            desc.block(0)._remove_op(index, index + 1)
    return paddle.static.Program.parse_from_string(desc.serialize_to_string())


def load(path):
    return paddle.static.Program.parse_from_string(path.read_bytes())


def gradients(program, names, feed, scope):
    """By parameter, for those that have one: whether it is sparse, its rows, and their values."""
    block = program.global_block()
    written = {name for op in block.ops for name in op.output_arg_names}
    names = [name for name in names if f"{name}@GRAD" in written]
    for name in names:
        block.var(f"{name}@GRAD").persistable = True
    paddle.seed(1)
    paddle.static.Executor(paddle.CPUPlace()).run(program, feed, scope=scope)
    found = {}
    for name in names:
        held = scope.find_var(f"{name}@GRAD")
        if block.var(f"{name}@GRAD").type == core.VarDesc.VarType.SELECTED_ROWS:
            sparse = held.get_selected_rows()
            rows, places = np.unique(sparse.rows(), return_inverse=True)
            values = np.array(sparse.get_tensor())
            merged = np.zeros((len(rows), values.shape[1]), values.dtype)
            np.add.at(merged, places, values)
            found[name] = rows.tolist(), merged
        else:
            found[name] = None, np.array(held.get_tensor())
    scope.erase([f"{name}@GRAD" for name in names])
    return found


def difference(expected, found):
    """The largest in any gradient, as a share of the largest gradient."""
    assert set(found) == set(expected), f"other parameters: {set(found) ^ set(expected)}"
    for name, (rows, values) in expected.items():
        assert (found[name][0], found[name][1].shape) == (rows, values.shape), f"{name} differs"
    largest = max(float(abs(values).max(initial=0)) for _, values in expected.values())
    assert 0 < largest < np.inf, f"the largest gradient is {largest}"
    apart = (abs(values - found[name][1]).max(initial=0) for name, (_, values) in expected.items())
    return float(np.max(list(apart))) / largest
