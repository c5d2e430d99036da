"""States a Fleet DistributedStrategy as job.yaml's settings, and names what has no counterpart."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from scull.errors import UsageError

_COMMUNICATOR = (
    "max_merge_var_num",
    "send_queue_size",
    "independent_recv_thread",
    "min_send_grad_num_before_recv",
    "thread_pool_size",
    "send_wait_times",
)
# The strategy's constructor copies these from Paddle's flags. The user has not chosen them.
_INHERITED = (
    "cudnn_batchnorm_spatial_persistent",
    "conv_workspace_size_limit",
    "cudnn_exhaustive_search",
    "sync_nccl_allreduce",
)
_ACCESSORS = ("SparseAccessor", "CtrCommonAccessor")
_RULES = {
    "SparseNaiveSGDRule": "naive",
    "SparseAdamSGDRule": "adam",
    "StdAdaGradSGDRule": "adagrad",
}


class Translation(NamedTuple):
    settings: dict[str, Any]
    ignored: list[str]
    """Names alone, since a value may be a password."""


class _Fields:
    """The fields that a message sets, by their dotted names. What is taken counts as honoured."""

    def __init__(self, message: Any) -> None:
        self._values = {name: (value, default) for name, value, default in _leaves(message, "")}

    def peek(self, name: str) -> Any:
        return self._values.get(name, (None, None))[0]

    def take(self, name: str) -> Any:
        return self._values.pop(name, (None, None))[0]

    def left(self) -> list[str]:
        return [name for name, (value, default) in self._values.items() if value != default]


def translate(strategy: Any, variables: Container[str]) -> Translation:
    """Reads the strategy's message, since its own getters fail under protobuf 7."""
    message = getattr(strategy, "strategy", None)
    if not hasattr(message, "a_sync_configs"):
        raise UsageError(
            "not-a-strategy",
            f"strategy is a {type(strategy).__name__}",
            "pass a paddle.distributed.fleet.DistributedStrategy",
        )
    fields = _Fields(message)
    for name in _INHERITED:
        fields.take(name)
    tables, ignored = {}, []
    for table in fields.take("downpour_table_param") or ():
        label, own = f'sparse_table_configs["{table.table_name}"]', _Fields(table)
        if own.take("table_name") in variables:
            tables[table.table_name] = _table(own)
            ignored += [f"{label}.{name}" for name in own.left()]
        else:
            ignored.append(f"{label} (no variable has that name)")
    k_steps = fields.take("a_sync_configs.k_steps")
    settings = {
        "a_sync": fields.take("a_sync"),
        "k_steps": k_steps if k_steps and k_steps > 0 else None,
        "is_fl_ps_mode": fields.take("is_fl_ps_mode"),
        "communicator": _stated({k: fields.take(f"a_sync_configs.{k}") for k in _COMMUNICATOR}),
        "heter": _heter(fields),
        "local_sparse": fields.take("trainer_desc_configs.local_sparse"),
        "remote_sparse": fields.take("trainer_desc_configs.remote_sparse"),
        "worker": _worker(fields),
        "tables": _stated(tables),
    }
    return Translation(_stated(settings) or {}, fields.left() + ignored)


def _heter(fields: _Fields) -> dict[str, Any] | None:
    device = fields.take("a_sync_configs.heter_worker_device_guard")
    device = None if device == "cpu" else device
    if not (fields.take("pipeline") or device):
        return None
    microbatches = fields.take("pipeline_configs.accumulate_steps")
    return _stated({"heter_worker_device_guard": device, "microbatches": microbatches}) or {}


def _worker(fields: _Fields) -> dict[str, Any] | None:
    kind = fields.take("trainer_desc_configs.device_worker")
    if not kind:
        return None
    return _stated({"type": kind, "stat_vars": fields.take("trainer_desc_configs.stat_var_names")})


def _table(fields: _Fields) -> dict[str, Any] | None:
    settings = {
        "shards": fields.take("shard_num"),
        "embedx_threshold": fields.take("accessor.embedx_threshold"),
    }
    if fields.peek("accessor.accessor_class") in _ACCESSORS:
        settings["accessor"] = fields.take("accessor.accessor_class")
    if fields.peek("table_class") == "MemorySparseTable":
        fields.take("table_class")
    # Paddle has a rule for a row's first weight, and one for the rest. Scull has one for all.
    parts = ("accessor.embed_sgd_param", "accessor.embedx_sgd_param")
    rule = _common(fields, [f"{part}.name" for part in parts], _RULES)
    if rule:
        rates = [f"{part}.{_RULES[rule]}.learning_rate" for part in parts]
        settings.update(rule=rule, learning_rate=_common(fields, rates, None))
    return _stated(settings)


def _common(fields: _Fields, names: list[str], among: Container[Any] | None) -> Any:
    """The one value that those of the fields that are set have, if it can be honoured."""
    values = {fields.peek(name) for name in names} - {None}
    if len(values) != 1 or (among is not None and next(iter(values)) not in among):
        return None
    for name in names:
        fields.take(name)
    return values.pop()


def _stated(settings: dict[str, Any]) -> dict[str, Any] | None:
    return {key: value for key, value in settings.items() if value is not None} or None


def _leaves(message: Any, prefix: str) -> Iterator[tuple[str, Any, Any]]:
    for field, value in message.ListFields():
        if hasattr(value, "ListFields"):
            yield from _leaves(value, f"{prefix}{field.name}.")
        elif isinstance(value, (bool, int, float, str)):
            yield prefix + field.name, value, field.default_value
        else:
            yield prefix + field.name, list(value), []
