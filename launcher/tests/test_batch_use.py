"""What a sync job says of its loss, against what Paddle's own gradients show."""

import json
from pathlib import Path

import pytest


@pytest.mark.sweep
def test_a_job_is_called_exact_just_where_gradients_add_up(run_paddle, shop, tmp_path):
    built = run_paddle(Path(__file__).with_name("batch_models.py"), tmp_path, timeout=300)
    measured = json.loads(built.stdout.splitlines()[-1])

    def claimed(name):
        job = shop.transpile(tmp_path / name, mode="sync")
        if any(each["verdict"] != "exact" for each in job["verdicts"]):
            return None
        role = json.loads((shop.job / "job.json").read_text())["roles"][0]
        return "sum" if role["loss_sums"] else "mean"

    assert set(measured.values()) == {"mean", "sum", None}
    assert {name: claimed(name) for name in measured} == measured
