"""From CSV and Parquet to trained weights and served predictions, on real Paddle."""

import csv
import json
import math
import random
from pathlib import Path

import classic_jobs
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from test_columns import pa, parquet, specified_hash

from hosts import JOIN, assert_all_succeed
from jobs import Workshop, assert_exact, saved_weights

HERE = Path(__file__).parent
CLICK = "click.tmp_0"
COLUMNS = {
    "label": {"from": "clicked", "map": {"no": 0, "yes": 1}},
    "user": {"from": "user_id", "encode": "hash"},
    "city": {"encode": "vocabulary"},
    "genres": {"split": "|", "encode": "hash"},
    "dense": {"from": ["price", "age"], "transform": "log1p", "missing": 0},
}
ODD_NAME = "id'); DROP TABLE x;--"
ODD_IDS = ["007", ' a "b",\nc ', "=1+1", "", "1e3", "ü\r"]


def film_rows(count, seed, cities=("Oslo",) * 6 + ("Lima",) * 3 + ("Pune",)):
    rng = random.Random(seed)
    return [
        {
            ODD_NAME: ODD_IDS[number % len(ODD_IDS)],
            "user_id": f"{rng.randrange(20 + 10 * seed):03}",
            "city": rng.choice(cities),
            # Whole batches have none.
            "genres": "|".join(rng.sample("abcde", rng.randrange(3) if number % 64 > 15 else 0)),
            "price": str(rng.randrange(9)),
            "age": rng.choice(["", "1.5"]),
            "clicked": rng.choice(["no", "yes"]),
        }
        for number in range(count)
    ]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def as_slots(row):
    """The same sample, encoded here by the manual."""
    genres = [1 + specified_hash("genres", each) % 29 for each in row["genres"].split("|") if each]
    return [
        [int(row["clicked"] == "yes")],
        [specified_hash("user", row["user_id"])],
        [["?", "Oslo", "Lima", "Pune"].index(row["city"])],
        genres,
        [math.log1p(float(row[name] or 0)) for name in ("price", "age")],
    ]


def assert_same_weights(first, second):
    first, second = saved_weights(first), saved_weights(second)
    assert first.keys() == second.keys()
    for name, value in first.items():
        if isinstance(value, dict):
            assert value.keys() == second[name].keys()
            value, second[name] = [value[key] for key in second[name]], list(second[name].values())
        np.testing.assert_allclose(value, second[name], atol=1e-6)


@pytest.fixture(scope="module")
def table_models(run_paddle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("table_models")
    run_paddle(HERE / "table_models.py", folder)
    return folder


@pytest.fixture(scope="module")
def trained(scull, table_models, tmp_path_factory):
    """A sync job of two trainers, its checkpoint from one CSV file, and predictions."""
    shop = Workshop(scull, tmp_path_factory.mktemp("films"))
    folder = shop.folder
    shop.transpile(table_models / "films", mode="sync", columns=COLUMNS)
    write_csv(folder / "train.csv", film_rows(200, 0))
    unlabelled = [
        {key: value for key, value in row.items() if key != "clicked"}
        for row in film_rows(70, 1, ("Oslo", "Quito", ""))
    ]
    write_csv(folder / "new.csv", unlabelled)
    training = ["--data", folder / "train.csv", "--batch-size", 8, "--save", folder / "saved"]
    fetches = ["--fetch", f"{CLICK},genres", "--keep", f"{ODD_NAME},CITY"]
    shop.result = shop.run(
        *training, "--predict", folder / "new.csv", *fetches, "-o", folder / "scores.csv"
    )
    return shop


@pytest.mark.sweep
def test_a_shared_file_trains_as_the_same_samples_in_text_do(trained):
    assert trained.result["epochs"][0]["trainer_steps"] == [13, 13]
    samples = list(map(as_slots, film_rows(200, 0)))
    files = [trained.write(f"part-{rank}", samples[rank::2]) for rank in range(2)]
    trained.run("--data", *files, "--batch-size", 8, "--save", trained.folder / "of-text")
    assert_same_weights(trained.folder / "saved", trained.folder / "of-text")


def test_kept_columns_come_back_unchanged(trained, scull):
    folder = trained.folder
    rows, scores = read_csv(folder / "new.csv"), read_csv(folder / "scores.csv")
    assert list(scores[0]) == [ODD_NAME, "CITY", CLICK, "genres"]
    assert [(s[ODD_NAME], s["CITY"]) for s in scores] == [(r[ODD_NAME], r["city"]) for r in rows]

    numbered = [{**row, "number": 2**60 + at} for at, row in enumerate(rows)]
    parquet.write_table(pa.Table.from_pylist(numbered), folder / "new.parquet")
    weights = [trained.job, "--checkpoint", folder / "saved", "--fetch", f"{CLICK},genres,user"]
    files = ["--data", folder / "new.parquet", "-o", folder / "scores.parquet"]
    scull("predict", *weights, *files, "--keep", f"number,{ODD_NAME}")
    found = parquet.read_table(folder / "scores.parquet").to_pydict()
    assert found["number"] == [row["number"] for row in numbered]
    assert found[ODD_NAME] == [row[ODD_NAME] for row in rows]
    assert found["user"] == [specified_hash("user", row["user_id"]) for row in rows]
    assert found["genres"] == [list(map(int, each["genres"].split())) for each in scores]
    np.testing.assert_allclose(found[CLICK], [float(each[CLICK]) for each in scores], atol=1e-6)


def assert_serves(run, cases):
    """Each case is an export, a file, the names of its columns, and what predict wrote of it."""
    asked = [[str(prefix), str(data), names] for prefix, data, names, _ in cases]
    answers = json.loads(run(HERE / "predictor_cases.py", json.dumps(asked)).stdout)
    for answer, (*_, scores) in zip(answers, cases):
        rows = read_csv(scores)
        for way in ("whole", "singly"):
            for name, values in answer[way].items():
                expected = [list(map(float, row[name].split())) for row in rows]
                expected = expected if way == "whole" else expected[:40]
                assert list(map(len, values)) == list(map(len, expected))
                assert np.abs(np.concatenate(values) - np.concatenate(expected)).max() <= 1e-6
    return [answer["mapped"] for answer in answers]


@pytest.mark.parametrize(
    "runner", [pytest.param("run_paddle", marks=pytest.mark.sweep), "run_newest"]
)
def test_a_predictor_gives_what_predict_does(trained, scull, request, tmp_path, runner):
    folder, prefix = trained.folder, tmp_path / "m"
    weights = [trained.job, "--checkpoint", folder / "saved", "--fetch", f"{CLICK},genres"]
    assert "tables-beside" in scull("export", *weights, "-o", prefix).stderr
    cases = [(prefix, folder / "new.csv", None, folder / "scores.csv")]
    (mapped,) = assert_serves(request.getfixturevalue(runner), cases)
    assert mapped == [f"m.table-{at}.{kind}" for at in range(3) for kind in ("index", "rows")]


@pytest.mark.sweep
def test_faults_are_found_before_launch(trained, scull, tmp_path):
    def refusal(*flags):
        done = scull("run", trained.job, *flags, "--log-dir", tmp_path / "logs", check=False)
        assert done.returncode and not list(tmp_path.glob("logs/*"))
        return done.stderr

    rows = film_rows(9, 0)
    rows[4]["clicked"] = "maybe"
    good, bad = trained.folder / "train.csv", write_csv(tmp_path / "bad.csv", rows)
    assert f'{bad}, row 7, column "clicked"' in refusal("--data", good, "--eval", bad)
    assert 'the column "clicked"' in refusal("--data", good, trained.folder / "new.csv")
    assert "encoding-missing" in refusal("--synthetic", "--eval", good)
    predicting = ["--data", good, "--predict", good, "--fetch", CLICK, "--keep", "cty", "-o"]
    assert 'did you mean "city"' in refusal(*predicting, tmp_path / "out.csv")
    assert "keep-option" in refusal(*predicting, tmp_path / "out.txt")


@pytest.mark.sweep
def test_a_run_resumes_in_a_shuffled_file_and_keeps_its_vocabulary(trained, tmp_path):
    reading = [
        "--data",
        trained.folder / "train.csv",
        "--shuffle",
        "--drop-last",
        "--batch-size",
        8,
    ]
    whole = trained.run(*reading, "--save", tmp_path / "whole")
    assert whole["epochs"][0]["samples"] == 192
    trained.run(*reading, "--steps", 5, "--save", tmp_path / "part")
    trained.run(*reading, "--load", tmp_path / "part", "--save", tmp_path / "part")
    assert_same_weights(tmp_path / "whole", tmp_path / "part")
    later = write_csv(tmp_path / "later.csv", film_rows(50, 2, ("Quito",)))
    for data in (["--data", later], ["--synthetic", "--steps", 0]):
        trained.run(*data, "--load", tmp_path / "part", "--save", tmp_path / "part")
        stored = (tmp_path / "part/encoding.json").read_text()
        assert stored == (tmp_path / "whole/encoding.json").read_text()


@pytest.mark.sweep
@pytest.mark.parametrize("kind", ["csv", "parquet", "text"])
def test_hosts_share_one_file_as_one_machine_does(trained, network, tmp_path, kind):
    data, rows = trained.folder / "train.csv", film_rows(200, 0)
    if kind == "parquet":
        parquet.write_table(pa.Table.from_pylist(rows), data := tmp_path / "train.parquet")
    elif kind == "text":
        data = trained.write("train.txt", list(map(as_slots, rows)))
    flags = ["--data", data, "--eval", data, "--batch-size", 8, "--save", tmp_path / "saved"]
    hosts = network.play_all(
        [0, 1], [2, 3], JOIN, trained.job, *flags, "--log-dir", tmp_path / "logs"
    )
    assert_all_succeed(hosts)
    assert_same_weights(trained.folder / "saved", tmp_path / "saved")
    assert (tmp_path / "logs/curves.jsonl").read_text().count('"epoch/loss", "step": 13,') == 1


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "async"},
        {"mode": "async", "threads": 2},
        {"mode": "half-async"},
        {"mode": "geo", "k_steps": 4},
        {"mode": "sync"},
        {
            "heter": {"auto_place": True},
            "columns": {**COLUMNS, "genres": {**COLUMNS["genres"], "missing": "none"}},
        },
    ],
    ids=lambda settings: "-".join(map(str, [*settings.values()][:2]))[:12],
)
def test_every_mode_trains_on_a_table(shop, table_models, run_paddle, settings):
    folder = shop.folder
    shop.transpile(table_models / "bounded", **{"columns": COLUMNS, **settings})
    data = write_csv(folder / "train.csv", film_rows(200, 0)[::-1])
    is_sync = settings.get("mode") == "sync"
    flags = ["--batch-size", 8, "--epochs", 2, "--save", folder / "saved", *["--compare"] * is_sync]
    result = shop.run("--data", data, "--eval", data, *flags)
    assert [epoch["samples"] for epoch in result["epochs"]] == [200, 200]
    assert result["epochs"][0]["trainer_steps"] == [13, 13]
    assert result["eval"][0]["samples"] == 200
    if is_sync:
        assert_exact(result)
    weights = [shop.job, "--checkpoint", folder / "saved", "--fetch", CLICK]
    shop.scull("export", *weights, "-o", folder / "m")
    shop.scull("predict", folder / "m", "--data", data, "-o", folder / "scores.csv")
    (mapped,) = assert_serves(run_paddle, [(folder / "m", data, None, folder / "scores.csv")])
    assert mapped == ["m.pdiparams"]


@pytest.mark.sweep
def test_the_classic_runtime_trains_on_a_table(scull, run_paddle, tmp_path):
    rng = random.Random(1)
    rows = [
        {"a": rng.choice("xyz"), "b": f"u{rng.randrange(99)}", "y": rng.random()}
        | {f"x{at}": rng.gauss(5, 2) for at in range(5)}
        for _ in range(90)
    ]
    data = write_csv(tmp_path / "train.csv", rows)
    columns = {
        "a": {"encode": "vocabulary"},
        "b": {"encode": "hash"},
        "x": {"from": [f"x{at}" for at in range(5)], "transform": "standardize"},
    }
    config = json.dumps({"mode": "sync", "trainers": 2, "columns": columns})
    model = classic_jobs.make_model(tmp_path, "sgd")
    job = classic_jobs.transpile(scull, model, tmp_path / "job", config=config)
    fetch, saved, scores = ["--fetch", "fc_1.tmp_1"], tmp_path / "saved", tmp_path / "scores.csv"
    predicting = ["--predict", data, *fetch, "--keep", "b", "-o", scores]
    training = ["--data", data, "--eval", data, "--batch-size", 5, "--save", saved]
    result = json.loads(scull("run", job, *training, *predicting, "--compare", "--json").stdout)
    assert result["epochs"][0]["trainer_steps"] == [9, 9]
    assert_exact(result)
    scull("export", job, "--checkpoint", saved, *fetch, "-o", tmp_path / "m")
    assert_serves(run_paddle, [(tmp_path / "m", data, None, scores)])


@pytest.mark.sweep
def test_a_text_id_in_multislot_reaches_its_prediction(trained, tmp_path):
    samples = [[[f"req-{at}ü"], *as_slots(row)] for at, row in enumerate(film_rows(20, 0))]
    data = trained.write("with-ids", samples)
    predicting = ["--predict", data, "--fetch", CLICK, "-o", tmp_path / "scores"]
    trained.run("--data", data, data, "--sample-id", *predicting)
    lines = (tmp_path / "scores").read_text("utf-8").splitlines()
    assert [line.split("\t")[0] for line in lines] == [each[0][0] for each in samples]


CENSUS_NAMES = """age workclass fnlwgt education education_num marital_status occupation
relationship race sex capital_gain capital_loss hours_per_week native_country income"""


@pytest.mark.sweep
def test_wide_and_deep_learns_the_census(shop, table_models, shared, run_paddle, run_newest):
    folder, adult, names = shop.folder, shared("data/adult"), CENSUS_NAMES.split()
    numbers = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
    kinds = [name for name in names if name not in (*numbers, "fnlwgt", "income")]
    columns = {
        "label": {"from": "income", "map": {"<=50K": 0, "<=50K.": 0, ">50K": 1, ">50K.": 1}},
        "kinds": {"from": kinds, "encode": "vocabulary"},
        "ranges": {"from": numbers, "buckets": 30},
        "numbers": {"from": numbers, "transform": ["log1p", "standardize"]},
    }
    shop.transpile(table_models / "census", columns=columns, csv={"names": names, "missing": ["?"]})
    training = ["--data", adult / "train.csv.gz", "--epochs", 3, "--batch-size", 128, "--shuffle"]
    assert shop.run(*training, "--save", folder / "saved")["epochs"][0]["samples"] == 32_561
    weights = [shop.job, "--checkpoint", folder / "saved", "--fetch", "rich.tmp_0"]
    held_out, scores = adult / "test.csv.gz", folder / "scores.csv"
    shop.scull("predict", *weights, "--data", held_out, "--keep", "income", "-o", scores)
    rows = read_csv(scores)
    labels = np.array([row["income"] == ">50K." for row in rows], int)
    found = roc_auc_score(labels, [float(row["rich.tmp_0"]) for row in rows])
    print(f"held-out AUC {found:.4f}")
    assert len(rows) == 16_281 and found >= 0.905
    shop.scull("export", *weights, "-o", folder / "m")
    for run in (run_paddle, run_newest):
        assert_serves(run, [(folder / "m", held_out, names, scores)])
