"""Takes one batch through a job's stages and through its input, in one process and with no server.

    oracle.py [--data FILE] JOB...      prints a line of JSON for each job

Each stage has its own scope, which starts with only what its own startup and tables give it. A link
copies exactly the variables that it lists. Pulls and pushes use an array in place of a table.
"""

import argparse
import json
from collections import defaultdict
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from scull.data.multislot import Parser
from scull.data.sources import read_lines
from scull.data.synthetic import synthetic_lines
from scull.manifest.job import Job
from scull.runtime.engine import Variables, core, executor
from scull.weights import carrying

# isort: split
from paddle.base.proto import framework_pb2

# Some models have their batch size built in, so the first that the input accepts is taken.
BATCH_SIZES = (16, 128, 256, 64, 32, 8, 4, 2, 1)
DENSE, SELECTED_ROWS = 7, 8
FORWARD_ROLES = (0, 16, 256)
REMOTE_OPS = ("distributed_lookup_table", "distributed_push_sparse", "send", "send_and_recv")


def attribute(op, name):
    return next(each for each in op.attrs if each.name == name)


def arguments(slots, name):
    return [each for slot in slots if slot.parameter == name for each in slot.arguments]


def load(path):
    """Tables become plain tensors, and every random op draws the same numbers wherever it is."""
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    # Paddle cannot pass a sparse gradient out of a branch or a loop, even in the input.
    types = {op.type for block in program.blocks for op in block.ops}
    all_dense = bool(types & {"while_grad", "conditional_block_grad"})
    for block in program.blocks:
        for var in block.vars:
            if (var.persistable or all_dense) and var.type.type == SELECTED_ROWS:
                var.type.type = DENSE
                # By number, since Paddle 3 renamed the field.
                dense = getattr(var.type, var.type.DESCRIPTOR.fields_by_number[3].name)
                dense.tensor.CopyFrom(var.type.selected_rows)
        for each in (each for op in block.ops for each in op.attrs):
            if each.name == "fix_seed":
                each.b = True
            elif each.name == "is_sparse" and all_dense:
                each.b = False
            elif each.name == "seed" and not each.i:
                each.i = 1
    return program


class Machine(Variables):
    def __init__(self, folder):
        super().__init__()
        startup = load(folder / "startup.pb")
        self.run(startup)
        self.program = load(folder / "main.pb")

    def run(self, program, ops=None):
        part = framework_pb2.ProgramDesc()
        part.CopyFrom(program)
        # Paddle prepares the branches and loops of block 0, but not those of a stage.
        is_whole = ops is None
        block = (
            part.blocks[0]
            if is_whole
            else part.blocks.add(idx=len(program.blocks), parent_idx=0, ops=ops)
        )
        prepared, engine = core.ProgramDesc(part.SerializeToString()), executor()
        engine.create_variables(prepared, self.scope, 0)
        # The last argument turns garbage collection off, as the pipeline's worker does.
        context = engine.prepare(prepared, block.idx, [], True)
        engine.run_prepared_ctx(context, self.scope, False, False, True)

    def filled(self, name):
        assert self.is_set(name), f"{name} holds no data"
        return self.scope.find_var(name).get_tensor()

    def put(self, name, values, lod):
        self[name] = values
        self.filled(name).set_lod(lod)

    def gradients(self):
        """What each optimizer op was given."""
        return {
            weight: self.gradient(op, position)
            for block in self.program.blocks
            for op in block.ops
            for position, (weight, _) in enumerate(
                zip(arguments(op.inputs, "Param"), arguments(op.inputs, "Grad"))
            )
        }

    def gradient(self, op, position=0):
        name = arguments(op.inputs, "Grad")[position]
        try:
            return self[name]
        except (ValueError, RuntimeError):
            rows = self.scope.find_var(name).get_selected_rows()
            dense = np.zeros_like(self[arguments(op.inputs, "Param")[position]])
            np.add.at(dense, rows.rows(), np.array(rows.get_tensor()))
            return dense


class Pipeline:
    def __init__(self, job, weights, samples):
        self.samples = samples
        self.tables = {table.id: table.name for table in job.sparse}
        self.stateful = {table.id: table for table in job.sparse if table.format}
        self.dense = {table.id: table.parameters for table in job.dense}
        self.weights = weights
        self.pushed = {}
        self.changes = {}
        self.bytes = {}
        self.stages = [Machine(stage.role.folder) for stage in job.stages]
        for stage, machine in zip(job.stages, self.stages):
            machine.scope.erase([n for each in stage.role.receipts for n in each.table.parameters])
            for receipt in stage.role.receipts:
                for target, name in zip(receipt.into, receipt.table.parameters):
                    machine[target] = weights[name]

    def run(self, batch):
        self.stages[0].feed(batch)
        blocks = [[list(block.ops) for block in stage.program.blocks] for stage in self.stages]
        last = len(blocks) - 1
        self.perform(0, [op for op in blocks[0][0] if op.type != "heter_listen_and_serv"])
        for stage in range(1, last):
            self.perform(stage, blocks[stage][1])
        # The worker tells the last stage's halves apart by their roles alone.
        ordered = sorted(
            blocks[last][1], key=lambda op: attribute(op, "op_role").i not in FORWARD_ROLES
        )
        self.perform(last, ordered)
        for stage in reversed(range(last)):
            self.perform(stage, blocks[stage][2 if stage else 1])
        assert len(self.bytes) == 2 * last, "a stage would wait for ever"

    def perform(self, stage, ops):
        machine = self.stages[stage]
        for is_remote, run in groupby(ops, lambda op: op.type in REMOTE_OPS):
            if is_remote:
                for op in run:
                    getattr(self, op.type)(stage, machine, op)
            else:
                machine.run(machine.program, list(run))

    def send_and_recv(self, stage, machine, op):
        target = stage + (1 if attribute(op, "mode").s == "forward" else -1)
        receiver = self.stages[target]
        (listener,) = (o for o in receiver.program.blocks[0].ops if o.type.startswith("heter_"))
        known = [
            entry.split(":")[0] for entry in attribute(listener, "message_to_block_id").strings
        ]
        assert attribute(op, "message_name").s in known
        assert len(known) == len(receiver.program.blocks) - 1
        names = list(attribute(op, "send_var_name").strings)
        names.remove("microbatch_id")
        for name in names:
            receiver.put(name, machine[name], machine.filled(name).lod())
        self.bytes[f"{stage}>{target}"] = sum(machine[name].nbytes for name in names) / self.samples

    def distributed_lookup_table(self, _stage, machine, op):
        if stateful := self.stateful.get(attribute(op, "table_id").i):
            for ids, out in zip(arguments(op.inputs, "Ids"), arguments(op.outputs, "Outputs")):
                machine[out] = self.stored(stateful, machine[ids].ravel())
            return
        table = self.weights[self.tables[attribute(op, "table_id").i]]
        named = {each.name: each for each in op.attrs}
        padding = named["padding_idx"].l if "padding_idx" in named else -1
        keeps_extent = "lookup_table_version" in named and named["lookup_table_version"].s.endswith(
            "v2"
        )
        for ids, out in zip(arguments(op.inputs, "Ids"), arguments(op.outputs, "Outputs")):
            rows = table[machine[ids]] * (machine[ids] != padding)[..., None]
            machine.put(out, rows if keeps_extent else rows[:, 0], machine.filled(ids).lod())

    def stored(self, table, keys):
        """Every row exists and holds whole values, so the header may say anything."""
        weights = self.weights[table.name]
        is_row = (keys >= 0) & (keys < len(weights))
        (rows,) = carrying.from_tensors(table, [(keys, weights[keys * is_row])], {})
        if table.format.counting.as_columns:
            rows.weights[:, :2] = weights[keys * is_row, :2]
        return rows.weights * is_row[:, None]

    def note_gradient(self, table, machine, push):
        """It is that of the optimizer op from whose result the pushed change is worked out."""
        ops = [op for block in machine.program.blocks for op in block.ops if op.type != push.type]
        writers = {name: op for op in ops for slot in op.outputs for name in slot.arguments}
        columns = arguments(writers[arguments(push.outputs, "Outputs")[0]].inputs, "X")
        if table.format.counting.stored_columns:
            columns = arguments(writers[columns[-1]].inputs, "X")
        keys = machine[arguments(push.inputs, "Ids")[0]].ravel()
        total = self.pushed.setdefault(table.name, np.zeros(self.weights[table.name].shape))
        for result in arguments(writers[columns[1]].inputs, "Y"):
            is_row = keys < len(total)
            total[keys[is_row]] += machine.gradient(writers[result])[is_row]

    def distributed_push_sparse(self, _stage, machine, op):
        if stateful := self.stateful.get(attribute(op, "table_id").i):
            self.note_gradient(stateful, machine, op)
            return
        name = self.tables[attribute(op, "table_id").i]
        total = self.pushed.setdefault(name, np.zeros(self.weights[name].shape))
        # The last slot is empty.
        for ids, out in zip(arguments(op.inputs, "Ids")[:-1], arguments(op.outputs, "Outputs")):
            keys = machine[ids].ravel()
            read = keys != attribute(op, "padding_idx").l
            np.add.at(total, keys[read], machine[out].reshape(len(keys), -1)[read])

    def send(self, _stage, machine, op):
        sent = arguments(op.inputs, "X")
        for weight, name in zip(self.dense[attribute(op, "table_id").i], sent, strict=True):
            assert weight not in self.changes, f"{weight} is sent twice"
            assert weight in name, f"{name} is sent in the place of {weight}"
            self.changes[weight] = machine[name]


def push_factor(whole, table, pushed, gradient):
    """Servers have a fixed rate, and start Adagrad's sum at 1, so pushes are scaled to make up."""
    ops = whole.program.blocks[0].ops
    (op,) = (op for op in ops if arguments(op.inputs, "Param") == [table.name])
    if table.format:
        return 1
    if table.rule.kind == "sgd":
        return whole[arguments(op.inputs, "LearningRate")[0]].item() / table.rule.rate
    if table.rule.kind == "adagrad":
        # That factor is the planner's business. Here only the direction counts.
        return np.linalg.norm(pushed) / np.linalg.norm(gradient)
    return 1


def run_input(job, data, samples):
    (role,) = job.roles
    feeds = role.feeds
    lines = read_lines([data]) if data else synthetic_lines(feeds, 0)
    batch = Parser(feeds).batch(list(islice(lines, samples)))
    whole = Machine(role.input)
    random = np.random.default_rng(0)
    weights = {name: whole[name] for name in job.verdicts}
    for name, value in weights.items():
        # A weight of zero would hide the gradients behind it.
        if not value.any():
            whole[name] = weights[name] = random.uniform(-0.1, 0.1, value.shape).astype(value.dtype)
    whole.feed(batch)
    whole.run(whole.program)
    return whole, weights, batch


def compare(folder, data):
    job = Job.read(folder)
    (role,) = job.roles
    for samples in BATCH_SIZES:
        try:
            whole, weights, batch = run_input(job, data, samples)
            break
        except ValueError:
            if samples == BATCH_SIZES[-1]:
                raise
    expected = whole.gradients()

    pipeline = Pipeline(job, weights, samples)
    pipeline.run(batch)
    found = defaultdict(lambda: np.inf)
    for table in job.sparse:
        if table.name in pipeline.pushed:
            pushed, gradient = pipeline.pushed[table.name], expected[table.name]
            if table.unread_row is not None:
                gradient[table.unread_row] = 0
            found[table.name] = pushed / push_factor(whole, table, pushed, gradient)
    for table in (table for table in job.dense if table.is_summary):
        found.update({name: pipeline.changes[name] for name in table.parameters})
    for machine in pipeline.stages:
        found.update(machine.gradients())
    assert set(expected) == {*pipeline.changes, *pipeline.pushed}, "a weight is never trained"

    (scorer,) = (m for m, stage in zip(pipeline.stages, job.stages) if stage.computes_loss)
    gaps = {name: gradient - found[name] for name, gradient in expected.items()}
    gaps[role.loss] = whole[role.loss] - scorer[role.loss]
    for machine, stage in zip(pipeline.stages, job.stages):
        for each in stage.role.state:
            if each.changes:
                gaps[each.name] = whole[each.name] - machine[each.name]
    sizes = {name: float(np.nan_to_num(np.abs(gap), nan=1e30).max()) for name, gap in gaps.items()}
    return {
        "gap": max(sizes.values()),
        "worst": max(sizes, key=sizes.get),
        "largest_gradient": max(float(np.abs(each).max()) for each in expected.values()),
        "links": pipeline.bytes,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    parser.add_argument("jobs", type=Path, nargs="+")
    options = parser.parse_args()
    for each in options.jobs:
        try:
            result = compare(each, options.data)
        except Exception as error:
            result = {"error": repr(error)[-600:]}
        print(json.dumps({"job": each.name, **result}), flush=True)
