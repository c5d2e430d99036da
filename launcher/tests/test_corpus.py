"""A quick part of scripts/corpus.py, which can try the whole corpus."""

import sys

import pytest

from commands import run


@pytest.mark.paddle
@pytest.mark.shared("corpus")
@pytest.mark.parametrize(
    ("kind", "name", "last_cell"),
    [
        ("models", "slot_dnn", "yes"),
        ("models", "word2vec", "yes"),
        ("cases", "lookup_in_while", "e-0"),
        ("cases", "padding_differs", "e-0"),
    ],
)
@pytest.mark.sweep_except("cases-lookup_in_while-e-0", "models-word2vec-yes")
def test_the_corpus_script_finds_no_fault(root, kind, name, last_cell):
    done = run(sys.executable, root / "scripts/corpus.py", kind, name, timeout=600)
    row = done.stdout.splitlines()[1].split()
    assert row[0] == name
    assert "approximate" not in row
    assert last_cell in row[-1]
