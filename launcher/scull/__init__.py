"""Rewrites Paddle programs into parameter-server jobs, and runs those on Paddle's runtime.

`scull.transpile(main_program, startup_program)` is the way in. docs/python.md has the rest.
"""

import importlib
import os

# Before Paddle 2.6.2, which exports part of another zlib. One that loads later mixes the two, and
# crashes in gzip or numpy.random.
import zlib  # noqa: F401

# Not from typing, whose import would slow the start of every command.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from scull.api.findings import Diagnostic, DiagnosticError, ScullNotice, ScullWarning
    from scull.api.job import Job
    from scull.api.predictor import Predictor
    from scull.api.role import Role, Score, Training
    from scull.api.transpiling import save_model, transpile
    from scull.errors import ScullError

__all__ = [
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
    "save_model",
    "transpile",
]

# Paddle reads its flags on import, whichever module imports it. Version 3 would expect PIR.
os.environ.setdefault("FLAGS_enable_pir_api", "0")

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API loads on first use, since the launcher must start without NumPy."""
        if name in __all__:
            # NumPy comes with the last.
            for part in ("findings", "job", "transpiling", "predictor", "role"):
                module = importlib.import_module(f"scull.api.{part}")
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module 'scull' has no attribute '{name}'")

    def __dir__():
        return sorted({*globals(), *__all__})
