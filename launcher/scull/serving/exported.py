"""Runs an export on Paddle's inference engine, and looks its embeddings up in mapped tables."""

from __future__ import annotations

import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scull.data.batches import Batch, Column, concatenate
from scull.errors import ScullError, UsageError, quote_output
from scull.manifest.export import Export, SavedModel, Vector, damaged
from scull.serving.changed import ChangedTable
from scull.serving.mapped import MappedFiles
from scull.serving.samples import sample_bounds

_PADDLE_ERRORS = (RuntimeError, ValueError, OSError, MemoryError, IndexError, NotImplementedError)


class Tensor(NamedTuple):
    values: NDArray[Any]
    levels: list[list[int]]
    """Its LoD, as offsets."""


class ExportedModel:
    """One set of weights. Any number of threads may run it."""

    def __init__(self, export: Export, threads: int, earlier: ExportedModel | None = None) -> None:
        """Changes apply to the tables of the `earlier` model, which stays as it is."""
        files, before = MappedFiles(), earlier._tables if earlier else {}
        self._tables: dict[str, ChangedTable] = {}
        for each in (*export.tables, *export.small_tables):
            if not each.removed:
                self._tables[each.name] = ChangedTable.whole(each, files)
            elif each.name in before and before[each.name].saved.width == each.width:
                self._tables[each.name] = before[each.name].after(each, files)
            else:
                raise UsageError(
                    "update-order",
                    f'the changes are to table "{each.name}", which this predictor does not have',
                    "export the checkpoint whole, and update with that",
                )
        self._vectors = {each.feed: each for each in export.vectors}
        self._engines = [_Engine(model, threads) for model in export.models]
        self.fetches = export.models[-1].fetches

    def run(self, batch: Batch) -> dict[str, Tensor]:
        """Each fetch is of `batch` alone."""
        filled = _with_rows_for_pooling(batch)
        results = self._run(filled)
        return {name: _first(name, each, batch.size, filled.size) for name, each in results.items()}

    def _run(self, batch: Batch) -> dict[str, Tensor]:
        known = {
            name: Tensor(column.values, [] if column.offsets is None else [column.offsets.tolist()])
            for name, column in batch.columns.items()
        }
        for engine in self._engines:
            for name in engine.feeds:
                if name not in known:
                    known[name] = self._rows(self._vectors[name], known[self._vectors[name].keys])
            known.update(engine.run(known))
        return {name: known[name] for name in self.fetches}

    def _rows(self, vector: Vector, keys: Tensor) -> Tensor:
        flat = np.ascontiguousarray(keys.values, np.int64).ravel()
        rows = self._tables[vector.table].look_up(flat, vector.padding)
        return Tensor(
            rows.reshape(*keys.values.shape[: vector.rank - 1], rows.shape[1]), keys.levels
        )


def _with_rows_for_pooling(batch: Batch) -> Batch:
    """Paddle pools only as many sequences as it has items. Made-up samples bring those it lacks."""
    lists = [each for each in batch.columns.values() if each.offsets is not None]
    count = max((batch.size - len(each.values) for each in lists), default=0)
    if count <= 0:
        return batch

    def made_up(column: Column) -> Column:
        if column.offsets is None:
            return Column(np.repeat(column.values[:1], count, axis=0))
        length = int(column.offsets[1]) if np.diff(column.offsets).all() else 2
        zeros = np.zeros((1, *column.values.shape[1:]), column.values.dtype)
        item = column.values[:1] if len(column.values) else zeros
        return Column.of_sequences(np.repeat(item, count * length, axis=0), [length] * count)

    return concatenate([batch, Batch(count, {n: made_up(c) for n, c in batch.columns.items()})])


def _first(name: str, tensor: Tensor, samples: int, of: int) -> Tensor:
    """With one level of LoD, which is that of the samples, if it has any."""
    bounds = sample_bounds(name, tensor.values.shape, tensor.levels, of)[: samples + 1]
    return Tensor(tensor.values[: bounds[-1]], [bounds.tolist()] if tensor.levels else [])


class _Engine:
    def __init__(self, model: SavedModel, threads: int) -> None:
        try:
            from paddle import inference
        except ImportError as error:
            raise UsageError(
                "python-paddle", f"a Predictor needs Paddle: {error}", "pip install paddlepaddle"
            ) from None
        self.feeds = model.feeds
        self._fetches = [name for name in model.fetches if name not in model.feeds]
        self._lock = threading.Lock()
        for path in (model.program, model.parameters):
            if not path.is_file():
                raise damaged(path, "is missing")
        try:
            self._predictor = _loaded(inference, model, threads)
        except _PADDLE_ERRORS as error:
            raise damaged(model.program, f"does not load:{_said(error)}") from None

    def run(self, known: dict[str, Tensor]) -> dict[str, Tensor]:
        with self._lock:
            try:
                for name in self.feeds:
                    handle = self._predictor.get_input_handle(name)
                    handle.copy_from_cpu(np.ascontiguousarray(known[name].values))
                    handle.set_lod(known[name].levels)
                self._predictor.run()
                handles = {name: self._predictor.get_output_handle(name) for name in self._fetches}
                return {name: Tensor(it.copy_to_cpu(), it.lod()) for name, it in handles.items()}
            except _PADDLE_ERRORS as error:
                raise ScullError(
                    "predict-failed",
                    f"Paddle cannot run the model on these rows:{_said(error)}",
                    "check that the rows are like those of training",
                ) from None


def _loaded(inference: Any, model: SavedModel, threads: int) -> Any:
    def load(*paths: Path) -> Any:
        config = inference.Config(*map(str, paths))
        config.disable_glog_info()
        # Fused and oneDNN kernels round otherwise than those of training.
        config.switch_ir_optim(False)
        (getattr(config, "disable_onednn", None) or config.disable_mkldnn)()
        config.set_cpu_math_library_num_threads(threads)
        return inference.create_predictor(config)

    try:
        return load(model.program, model.parameters)
    except ValueError:
        if model.parameters.stat().st_size:
            raise
    # Older Paddles load a model without weights only from a folder.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(model.program, Path(folder, "__model__"))
        return load(Path(folder))


def _said(error: Exception) -> str:
    """Paddle puts the cause last, after the stack on which the op was built."""
    return quote_output([line.strip() for line in str(error).splitlines() if line.strip()][-3:])
