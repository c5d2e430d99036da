"""Writes the trainer descriptions that Paddle's own Python makes, for the Java tests to match.

Usage: make_worker_references.py [FOLDER], under a Python with Paddle 2.6. It starts no server.
"""

from __future__ import annotations

import contextlib
import io
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from google.protobuf import text_format
from paddle.base.proto import framework_pb2
from paddle.base.trainer_factory import TrainerFactory
from paddle.incubate.distributed.fleet.parameter_server.pslib import ps_pb2

Options = dict[str, Any]

FOLDER = Path(__file__).parent / "workers"
THREADS = 3
# Table 4 and table 1 are only read.
DENSE = {2: ["w", "b"], 3: ["v"], 4: ["frozen"]}
SPARSE = {1: ["tag"], 0: ["user", "item"]}
WIDTHS = {1: 4, 0: 11}
PUSHED_DENSE, PUSHED_SPARSE = [2, 3], [0]
COUNTED = {"stat_var_names": ["hits"]}


class StandIn:
    """The little of a Program that the workers look at."""

    def __init__(self) -> None:
        self._fleet_opt: Options = {}
        self._pipeline_opt: Options = {}
        self._heter_pipeline_opt: Options = {}

    def _get_desc(self) -> SimpleNamespace:
        desc = text_format.Parse((FOLDER / "stage.pbtxt").read_text(), framework_pb2.ProgramDesc())
        return SimpleNamespace(serialize_to_string=desc.SerializeToString)


PROGRAM = StandIn()
PROGRAM_ID = str(id(PROGRAM))


def pulled(worker: str, tables: list[int] = PUSHED_DENSE) -> Options:
    """The options that Fleet sets for an async job."""
    config = {"pull_dense": tables, "push_dense": tables, "pull_sparse": [], "push_sparse": []}
    return {
        "trainer": "DistMultiTrainer",
        "device_worker": worker,
        "stat_var_names": [],
        "program_configs": {PROGRAM_ID: config},
        "dense_table_config": {table: DENSE[table] for table in tables},
    }


def declared(
    worker: str, cvm: str = "", skip: str = "", conditions: dict[int, int] | None = None
) -> Options:
    """The options that PSLib sets, which declare every table."""
    tables = ps_pb2.DownpourTrainerParameter(skip_op=skip.split())
    fleet = ps_pb2.PSParameter()
    for table, values in DENSE.items():
        gradients = [f"{name}@GRAD" for name in values if table in PUSHED_DENSE]
        tables.dense_table.add(
            table_id=table, dense_variable_name=values, dense_gradient_variable_name=gradients
        )
    for table, keys in SPARSE.items():
        tables.sparse_table.add(
            table_id=table,
            slot_key=keys,
            slot_value=[f"{key}_rows" for key in keys],
            slot_gradient=[f"{key}_rows@GRAD" for key in keys if table in PUSHED_SPARSE],
        )
        accessor = fleet.server_param.downpour_server_param.downpour_table_param.add().accessor
        accessor.fea_dim = WIDTHS[table] + (2 if cvm == "strip" else 0)
    config = {
        "pull_dense": list(DENSE),
        "push_dense": PUSHED_DENSE,
        "pull_sparse": list(SPARSE),
        "push_sparse": PUSHED_SPARSE,
        "cond2denseid": conditions or {},
    }
    return {
        "trainer": "DistMultiTrainer",
        "device_worker": worker,
        "stat_var_names": [],
        "program_configs": {PROGRAM_ID: config},
        "program_id_to_worker": {PROGRAM_ID: SimpleNamespace(get_desc=lambda: tables)},
        "fleet_desc": fleet,
        **({"use_cvm": cvm == "keep", "no_cvm": cvm == "none"} if cvm else {}),
    }


def stage(trainer: str, worker: str, index: int, stages: int, microbatches: int) -> Options:
    return {
        "trainer": trainer,
        "device_worker": worker,
        "section_program": PROGRAM,
        "pipeline_stage": index,
        "num_pipeline_stages": stages,
        "num_microbatches": microbatches,
    }


def cases() -> dict[str, Options]:
    """By file name. A name that ends in -infer is described for inference."""
    hogwild = {"trainer": "MultiTrainer", "device_worker": "Hogwild", **COUNTED}
    opt = "DownpourSGDOPT"
    loss = {"loss_names": ["loss"]}
    section = stage("PipelineTrainer", "Section", 1, 4, 8)
    section |= {"start_cpu_core_id": 2, "place": None, "place_id": 5}
    heter = stage("HeterPipelineTrainer", "HeterSection", 1, 2, 8)
    return {
        "hogwild": {},
        "hogwild-infer": hogwild,
        "hogwild-pulled-infer": pulled("Hogwild") | COUNTED,
        "hogwild-declared-infer": declared("Hogwild", skip="auc") | COUNTED,
        "downpour-lite": pulled("DownpourLite"),
        "downpour-lite-no-dense": pulled("DownpourLite", []),
        "downpour-lite-infer": pulled("DownpourLite") | COUNTED,
        "downpour-lite-declared": declared("DownpourLite", skip="auc"),
        "downpour-lite-declared-infer": declared("DownpourLite", skip="auc") | COUNTED,
        "downpour-sgd": declared("DownpourSGD", "keep"),
        "downpour-sgd-conditional": declared("DownpourSGD", "strip", conditions={0: 3, 1: 2}),
        "downpour-sgd-infer": declared("DownpourSGD", "none", "auc print") | COUNTED,
        "downpour-sgd-opt-local": declared(opt, "keep") | loss | {"local_tables": [0]},
        "downpour-sgd-opt-async": declared(opt, "strip") | loss | {"async_tables": [0]},
        "downpour-sgd-opt-infer": declared(opt, "none", "auc") | loss | COUNTED,
        "section-f-then-b": section | {"schedule_mode": "F-then-B"},
        "section-1f1b": section | {"schedule_mode": "1F1B"},
        "heter-section": heter | {"trainers": [2, 5]},
    }


def describe(options: Options, infer: bool) -> str:
    PROGRAM._fleet_opt = PROGRAM._pipeline_opt = PROGRAM._heter_pipeline_opt = options
    trainer = TrainerFactory()._create_trainer(options)
    trainer._set_program(PROGRAM)
    trainer._set_thread(THREADS)
    trainer._set_infer(infer)
    with contextlib.redirect_stdout(io.StringIO()):
        trainer._gen_trainer_desc()
    desc = trainer.proto_desc
    # A copy of PSLib's server description, which none of the six workers reads.
    desc.ClearField("fleet_desc")
    for config in desc.downpour_param.program_config:
        config.program_id = "0"  # Paddle's is a memory address.
    return str(text_format.MessageToString(desc))


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER / "expected"
    folder.mkdir(parents=True, exist_ok=True)
    for name, options in cases().items():
        (folder / f"{name}.pbtxt").write_text(describe(options, name.endswith("-infer")))


if __name__ == "__main__":
    main()
