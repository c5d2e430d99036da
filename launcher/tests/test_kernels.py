import json
from pathlib import Path


def test_the_quicker_adam_stands_in_only_where_it_computes_the_same(run_paddle):
    cases = json.loads(run_paddle(Path(__file__).with_name("kernel_cases.py")).stdout)
    assert {name: case["stand_ins"] for name, case in cases.items()} == {
        **dict.fromkeys(["plain", "constants", "tiny-gradients", "lazy-clipped"], 3),
        **dict.fromkeys(["sparse", "beta-variable", "doubles", "adamw"], 0),
    }
    for name, case in cases.items():
        if case["stand_ins"]:
            assert case["change"] > 0.01 and case["difference"] < 1e-5, name
