"""An embedding whose rows exist only on the servers."""

from __future__ import annotations

from typing import Any

import paddle

from scull.api.findings import explaining
from scull.errors import UsageError


class HashedEmbedding(paddle.nn.Embedding):  # type: ignore[misc]
    """A table with a row for every 64-bit key. Its `weight` is one row, which stands for them all.

    Args:
        embedding_dim: the length of a row.
        padding_idx: 0 makes that key read as zeros.
        weight_attr: a `paddle.ParamAttr` or an initializer. By default rows start within 0.05 of 0.
    """

    def __init__(
        self, embedding_dim: int, *, padding_idx: int | None = None, weight_attr: Any = None
    ) -> None:
        if padding_idx not in (None, 0):
            with explaining():
                raise UsageError(
                    "layer-table",
                    f"a HashedEmbedding cannot pad with the key {padding_idx}",
                    "pad with 0, or multiply the rows by a mask",
                )
        attributes = paddle.ParamAttr._to_attr(weight_attr)
        self.initializer = attributes.initializer or paddle.nn.initializer.Uniform(-0.05, 0.05)
        super().__init__(1, embedding_dim, padding_idx, sparse=True, weight_attr=weight_attr)

    @paddle.jit.not_to_static  # type: ignore[untyped-decorator]
    def forward(self, keys: Any) -> Any:
        if paddle.in_dynamic_mode():
            with explaining():
                raise UsageError(
                    "layer-table",
                    "a HashedEmbedding has its rows on the servers, so only a job can look them up",
                    "predict from the job's export, or read them with scull.Checkpoint(...).rows",
                )
        return super().forward(keys)
