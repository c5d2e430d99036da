import pytest

from commands import run_python
from scull import environment


def test_the_script_makes_the_committed_files(root, run_paddle, tmp_path):
    version = run_paddle("-c", "import importlib.metadata as m; print(m.version('paddlepaddle'))")
    if version.stdout.strip() != "2.6.2":
        pytest.skip("the committed model was saved by Paddle 2.6.2")
    run_paddle(root / "testdata/make_models.py", tmp_path)
    made = {path.name: path.read_bytes() for path in (tmp_path / "ctr").iterdir()}
    assert len(made) == 6
    assert [
        name for name in made if made[name] != (root / "testdata/ctr" / name).read_bytes()
    ] == []
    assert b'File "make_models.py", line ' in made["main.pb"]
    assert b'File "/' not in made["main.pb"] + made["startup.pb"]


@pytest.mark.paddle
@pytest.mark.sweep
def test_the_script_makes_the_model_of_pairs(root, tmp_path):
    python = environment.paddle_python(environment.DEFAULT_PADDLE)
    run_python(python, root / "testdata/make_pairs_model.py", tmp_path)
    for name in ["main.pb", "startup.pb", "model.json"]:
        made = (tmp_path / "pairs" / name).read_bytes()
        assert made == (root / "testdata/pairs" / name).read_bytes(), name
