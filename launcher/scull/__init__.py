"""Rewrites Paddle programs into parameter-server jobs, and runs those on Paddle's runtime.

`scull.from_layer` and `scull.transpile` are the ways in. docs/python.md has the rest.
"""

import importlib.util
import os

# Before Paddle 2.6.2, which exports part of another zlib. One that loads later mixes the two, and
# crashes in gzip or numpy.random.
import zlib  # noqa: F401

# Not from typing, whose import would slow the start of every command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from scull.api.checkpoint import Checkpoint
    from scull.api.findings import Diagnostic, DiagnosticError, ScullNotice, ScullWarning
    from scull.api.job import Job
    from scull.api.layers.hashed import HashedEmbedding as HashedEmbedding
    from scull.api.predictor import Predictor
    from scull.api.role import Role, Score, Training
    from scull.api.transpiling import from_layer, save_model, transpile
    from scull.errors import ScullError

__all__ = [
    "Checkpoint",
    "Diagnostic",
    "DiagnosticError",
    "Job",
    "Predictor",
    "Role",
    "Score",
    "ScullError",
    "ScullNotice",
    "ScullWarning",
    "Training",
    "from_layer",
    "save_model",
    "transpile",
]


def _has_old_form() -> bool:
    """Whether Paddle is installed, and is 3.0.0 or earlier. Later ones have lost too much of it."""
    try:
        spec = importlib.util.find_spec("paddle")
        beside = os.listdir(os.path.dirname(os.path.dirname(spec.origin)))  # type: ignore
    except (AttributeError, OSError, TypeError, ValueError):
        return False
    # importlib.metadata would slow the start of every command.
    versions = [name.partition("-")[2] for name in beside if name.startswith("paddlepaddle")]
    return all(each.startswith(("0.", "1.", "2.", "3.0.0")) for each in versions if each)


# Paddle reads its flags on import, whichever module imports it. Its static embeddings need PIR off.
if _has_old_form():
    os.environ.setdefault("FLAGS_enable_pir_api", "0")

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API loads on first use, since the launcher must start without NumPy."""
        if name == "HashedEmbedding":
            # It is a Layer, and so loads Paddle, which `from scull import *` must not need.
            return importlib.import_module("scull.api.layers.hashed").HashedEmbedding
        if name in __all__:
            # NumPy comes with the last three.
            for part in ("findings", "job", "transpiling", "checkpoint", "predictor", "role"):
                module = importlib.import_module(f"scull.api.{part}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'scull' has no attribute '{name}'")

    def __dir__():
        return sorted({*globals(), *__all__})
