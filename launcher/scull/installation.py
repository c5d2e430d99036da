"""Finds Scull's Java tool, in a checkout or inside an installed wheel."""

from __future__ import annotations

import os
import sys

from scull.errors import ScullError, UsageError
from scull.locales import restore_locale

# Without pathlib, whose import would slow the start of every command.
_PACKAGE = os.path.dirname(os.path.realpath(__file__))
_START_SCRIPTS = (
    "release/bin/scull",  # A wheel carries the release archive, unpacked.
    "../../scull",  # A checkout has the package in launcher/.
    "../../bin/scull",  # The archive has it in lib/.
)


def command() -> list[str]:
    """The command line that starts the tool. Append the tool's arguments."""
    for place in _START_SCRIPTS:
        script = os.path.normpath(os.path.join(_PACKAGE, place))
        if os.path.isfile(script):
            # Through sh, since not every installer keeps a file executable.
            return ["/usr/bin/env", f"SCULL_LAUNCHER_PYTHON={sys.executable}", "/bin/sh", script]
    raise UsageError(
        "tool-missing",
        f"the package in {_PACKAGE} came without Scull's Java tool",
        "install Scull's wheel, or the root of its repository, with pip",
    )


def main() -> int:
    """The `scull` command of a wheel."""
    restore_locale()
    try:
        line = [*command(), *sys.argv[1:]]
    except ScullError as error:
        print(error.render(), file=sys.stderr)
        return error.exit_code
    os.execv(line[0], line)
