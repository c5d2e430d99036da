"""Gathers a checkpoint from the servers and from trainer 0."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from scull.request import Request
from scull.training.replica import Replica
from scull.weights import checkpoint, shards


def save(request: Request, replicas: Sequence[Replica], folder: Path) -> None:
    with checkpoint.Writer(folder) as writer:
        for replica in replicas:
            variables = replica.variables
            for each in replica.role.held:
                if each.parameter or not each.initialized:
                    writer.add_weight(each.name, variables[each.name])
            # What no step changes, such as a rate, is the program's to say when it resumes.
            state = {each.name: variables[each.name] for each in replica.role.state if each.changes}
            writer.add_program(replica.earlier_steps + replica.steps, state)
        parent = request.scratch / "saved"
        for table in request.job.remote:
            replicas[0].client.save(table, parent)
            writer.add_table(table, shards.folder_of(table, parent))
            shutil.rmtree(parent)
