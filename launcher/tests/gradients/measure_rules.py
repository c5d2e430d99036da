"""Compares the gradients that Scull derives for each case with those of append_backward.

Usage: measure_rules.py FOLDER [--own] [--verdicts]. It writes measured.json there. --own leaves out
the cases of the batch rules. Without --verdicts, Scull gets each program as bare as can be: with no
attribute that has its default, and with none of the outputs that saving for inference drops.
"""

import json
import sys
import warnings
import zlib  # noqa: F401  Loaded after Paddle 2.6.2, it crashes.
from pathlib import Path

import paddle
from paddle.base import core

sys.path.append(str(Path(__file__).parents[1] / "batch"))

import deriving
from building import SAMPLES, Batch, base, op, static, weight
from rule_cases import CASES, OWN, WITH_OTHER_REFERENCE

DROPPED = {"XShape", "InnerCache", "ReserveSpace"}


def build(case, is_reference):
    main, startup, batch = static.Program(), static.Program(), Batch()
    batch.is_reference = is_reference
    with static.program_guard(main, startup), base.unique_name.guard():
        result = case(batch)
        if result.dtype != core.VarDesc.VarType.FP32:
            result = result.astype("float32")
            result.stop_gradient = True
        # Uneven, so that no sum of equal terms hides a wrong order.
        shifted = op("elementwise_add", X=result, Y=op("exp", X=weight(1)), axis=-1)
        loss = op("mean", X=op("sin", X=op("square", X=shifted)))
    return main, startup, batch, loss


def bare(program):
    desc = core.ProgramDesc(program.desc)
    for each in deriving.ops(desc):
        defaults = core.get_op_attrs_default_value(each.type().encode())
        for name in each.attr_names():
            if name in defaults and each.attr(name) == defaults[name]:
                each.remove_attr(name)
        for slot in DROPPED & set(each.output_names()):
            each.remove_output(slot)
    return desc


def prepare(name, folder, verdicts):
    """Saves the program for Scull, and gives a function that compares its result."""
    main, startup, batch, loss = build(CASES[name], is_reference=False)
    trained = [each.name for each in main.all_parameters()]
    feed, scope = batch.data(slice(SAMPLES)), core.Scope()
    settings = {"loss": loss.name, "optimizer": {"type": "sgd"}, "feeds": list(feed)}
    saved = bare(main), core.ProgramDesc(startup.desc)
    static.Executor(base.CPUPlace()).run(startup, scope=scope)
    if name in WITH_OTHER_REFERENCE:
        main, startup, _, loss = build(CASES[name], is_reference=True)
    with static.program_guard(main, startup):
        pairs = static.append_backward(loss)
        expected = deriving.gradients(main, trained, feed, scope)
        if verdicts and name not in WITH_OTHER_REFERENCE:
            for _, gradient in pairs:
                gradient.persistable = False
            paddle.optimizer.SGD(0.1).apply_gradients(pairs)
            saved = main.desc, startup.desc
    deriving.save(folder, *(each.serialize_to_string() for each in saved), **settings)

    def measure():
        desc = core.ProgramDesc((folder / "derived/main.pb").read_bytes())
        derived = deriving.without(desc, deriving.is_update)
        block = derived.global_block()
        flowing = {name for each in block.ops for name in each.output_arg_names if "@GRAD" in name}
        types = {
            each.type
            for each in block.ops
            if any(f"{name}@GRAD" in flowing for name in each.output_arg_names)
        }
        found = deriving.gradients(derived, trained, feed, scope)
        return {"difference": deriving.difference(expected, found), "types": [*types]}

    return measure


def main(folder, *flags):
    verdicts = "--verdicts" in flags
    found, prepared = {}, {}
    for name in OWN if "--own" in flags else CASES:
        print(name, file=sys.stderr)  # Names the case, should Paddle crash.
        try:
            prepared[name] = prepare(name, Path(folder, name), verdicts)
        except Exception as error:
            found[name] = {"beyond_paddle": str(error)[-300:]}
    known = deriving.derive([Path(folder, name) for name in prepared], verdicts)
    for name, measure in prepared.items():
        print(name, file=sys.stderr)
        found[name] = deriving.outcome(Path(folder, name), measure)
        if name in WITH_OTHER_REFERENCE and "verdicts" in found[name]:
            found[name]["verdicts"] = []  # Paddle's backward ops are of another program.
    Path(folder, "measured.json").write_text(json.dumps({"known": known, "cases": found}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paddle.enable_static()
    main(*sys.argv[1:])
