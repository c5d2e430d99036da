"""How the launcher's packages depend on each other."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter


def test_no_package_depends_on_itself(root):
    package, uses = root / "launcher/scull", defaultdict(set)
    for path in package.rglob("*.py"):
        part = path.relative_to(package).with_suffix("").parts[0]
        found = re.findall(r"^ *from scull(?:\.| import )(\w+)", path.read_text(), re.MULTILINE)
        uses[part].update(set(found) - {part})
    order = list(TopologicalSorter(uses).static_order())
    assert order.index("data") < order.index("training") < order.index("command")
