"""The Java tests compare trainer descriptions with files that must stay what Paddle makes."""

import pytest


def _files(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_the_committed_descriptions_are_what_paddle_makes(run_paddle, root, tmp_path):
    version = run_paddle("-c", "import paddle; print(paddle.__version__)").stdout.strip()
    if version.startswith("3."):
        pytest.skip(f"the files are Paddle 2.6's; {version} has other skip lists and type names")
    made = tmp_path / "made"
    run_paddle(root / "testdata/make_worker_references.py", made, cwd=tmp_path)
    assert _files(made) == _files(root / "testdata/workers/expected")
