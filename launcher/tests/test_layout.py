"""How the launcher's packages depend on each other, and on the Python that loads them."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest
from classic_jobs import old_python

from commands import ROOT, run_python

PACKAGE = ROOT / "launcher/scull"


def uses_by_part():
    uses = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).with_suffix("").parts[0]
        found = re.findall(r"^ *from scull(?:\.| import )(\w+)", path.read_text(), re.MULTILINE)
        uses[part].update(set(found) - {part})
    return uses


def files_with(pattern):
    paths = (path for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text()))
    return {str(path.relative_to(PACKAGE)) for path in paths}


def test_no_package_depends_on_itself():
    order = list(TopologicalSorter(uses_by_part()).static_order())
    assert order.index("data") < order.index("training") < order.index("command")


def test_the_lifecycle_imports_neither_runtime():
    runtimes = {"classic", "heter", "runtime", "serving", "tables_runtime", "training"}
    assert uses_by_part()["lifecycle"] & runtimes == set()


def test_options_and_events_are_typed():
    assert files_with(r"\bNamespace\b") <= {"command.py", "options.py"}
    assert files_with(r"reporter\.send\(\s*(\w+=|\*\*)") == set()


def test_trainers_go_through_the_one_loop_over_epochs():
    callers = {name.split("/")[0] for name in files_with(r"\.epochs\(\)")}
    assert callers & {"classic", "heter", "training"} == set()


@pytest.mark.parametrize(
    ("modules", "hidden"),
    [
        (
            [
                "options",
                "lifecycle.watching",
                *(f"manifest.{p.stem}" for p in PACKAGE.glob("manifest/[a-z]*.py")),
            ],
            "numpy",
        ),
        (["lifecycle.events", "lifecycle.epochs", "classic.order"], "paddle"),
    ],
)
def test_what_the_classic_roles_need_loads_on_their_python(modules, hidden):
    imports = "".join(f"; import scull.{module}" for module in modules)
    script = f"import sys; sys.modules['{hidden}'] = None{imports}; print(sys.version_info[:2])"
    assert run_python(old_python(), "-c", script).stdout == "(3, 7)\n"


def test_both_halves_know_the_same_optimizers_without_a_sparse_kernel():
    sources = [
        ROOT / "passes/src/main/java/scull/passes/lookup/HoldLocalTables.java",
        PACKAGE / "training/compare.py",
    ]
    java, python = (re.search(r'DENSE_ONLY =[^(]*\((".+")\)', it.read_text())[1] for it in sources)
    assert java == python
