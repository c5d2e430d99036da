"""docs/diagnostics.md lists every code in the sources, and no other."""

import re
import runpy
from types import SimpleNamespace

import pytest

from commands import ROOT

generator = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/diagnostics.py")))
PAGE = (ROOT / generator.PAGE).read_text("utf-8")
REMEDY = "run python3 scripts/diagnostics.py"


def test_the_page_is_up_to_date():
    assert generator.render(generator.gather(ROOT)) == PAGE, REMEDY


def test_a_plain_search_finds_no_code_that_the_page_lacks():
    pattern = r'(?:DiagnosticType\s*\.\w+|ScullError|UsageError|\bwarn|\bnotice)\(\s*"([a-z0-9-]+)"'
    files = [*ROOT.glob("*/src/main/java/**/*.java"), *ROOT.glob("launcher/scull/**/*.py")]
    found = {code for file in files for code in re.findall(pattern, file.read_text("utf-8"))}
    assert len(found) > 100
    assert found <= set(re.findall(r"^\| `(.+?)`", PAGE, re.M)), REMEDY


def test_no_note_outlives_its_code():
    assert set(generator.NOTES) <= {entry.code for entry in generator.gather(ROOT)}


def test_reads_java():
    source = r'X = DiagnosticType.warning("a-b", "\"%s\" (%,d%%)," + " ok", "use " + f(1, "x"));'
    assert list(generator.java_entries(source, "X.java")) == [
        ("a-b", "warning", '"…" (…%), ok', "use …")
    ]
    with pytest.raises(SystemExit, match="plain string"):
        list(generator.java_entries('DiagnosticType.error(code, "a", "b")', "X.java"))


def test_follows_the_launchers_arguments():
    source = """
HELP = "try again"
def _read(path, kind):
    raise UsageError(f"not-a-{kind}", f"{path} is bad", help=HELP)
def main(x):
    _read(x.path, "job")
    _read(x.path, "checkpoint")
    print(f"notice[raw]: stage {x} waits")
"""
    assert set(generator.python_entries({"m.py": source})) == {
        ("not-a-job", "error", "… is bad", "try again"),
        ("not-a-checkpoint", "error", "… is bad", "try again"),
        ("raw", "notice", "stage … waits", ""),
    }


def test_each_message_stands_beside_its_own_remedy():
    source = """
def main(x):
    warn("odd", "too wide" if x else "too long", help="narrow it" if x else "cut it")
"""
    rows = generator.render(set(generator.python_entries({"m.py": source}))).splitlines()
    assert [row for row in rows if "odd" in row] == [
        "| `odd` | too long | cut it |",
        "| `odd` | too wide | narrow it |",
    ]
