"""A job's roles get the same Paddle from its core alone as from the whole package."""

import json

DESCRIBE = """
import json, os, sys
from scull.runtime.loading import load_paddle
load_paddle(whole=sys.argv[1] == "whole")
from scull.runtime.engine import core
flags = {name: str(core.globals()[name]) for name in core.globals().keys()}
state = [flags, dict(os.environ), sorted(core.get_all_op_names())]
print(json.dumps(["paddle.nn" in sys.modules, state]))
"""


def test_the_core_alone_has_the_same_flags_environment_and_ops(run_paddle):
    (core_has_layers, core), (whole_has_layers, whole) = (
        json.loads(run_paddle("-c", DESCRIBE, part).stdout) for part in ("core", "whole")
    )
    assert (core_has_layers, whole_has_layers) == (False, True)
    assert all(core) and core == whole
