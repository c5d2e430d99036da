"""Jobs that start from other models and files, and exports that follow them, on real servers."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import scull
from hosts import JOIN
from jobs import assert_exact
from scull.manifest.checkpoint import CheckpointManifest
from scull.manifest.columns import encoding_text
from scull.weights import given, saved
from scull.weights.warm.opening import open_source

SWEEP = pytest.mark.sweep
FIRST = 0.25
CLICK = "click.tmp_0"
BIG = 2**63 + 5
CLASSIC = {"runtime": "classic", "classic": {"min_block_size": 8}}
RULES = {"tables": {"items": {"rule": "sgd"}, "users": {"rule": "adam"}}}
RENAMED = {"warm_start": {"rename": {"items": "goods"}}}


def clicks(shop, items, users, city=False):
    samples = [[[i], [u], *[[i % 5]] * city, [i % 2]] for i in items for u in users]
    return "--data", shop.write("data", samples), "--batch-size", 4


def everything(folder):
    """Each variable's values. A table's rows come with their optimizer's state."""
    found = saved.read(folder)
    values = {name: tensor.read().tolist() for name, tensor in found.weights.items()}
    opened = scull.Checkpoint(folder)
    values.update({name: opened[name].tolist() for name in found.programs[0].states[0]})
    for name, table in found.tables.items():
        for part, each in [(None, name), *enumerate(it.variable for it in table.layout.state)]:
            values[each] = {int(k): r.tolist() for rows in table.rows(part) for k, r in zip(*rows)}
    return values


def test_a_changed_model_keeps_what_matches_and_a_predictor_follows(shop, warm_models, run_paddle):
    base, kept, second, third = (shop.folder / name for name in ("base", "kept", "2", "3"))
    shop.transpile(warm_models / "first", mode="sync", trainers=1)
    shop.run(*clicks(shop, range(10), [1, 2, BIG]), "--save", base, "--save-mode", "base")
    export(shop, base)

    shop.transpile(warm_models / "changed", mode="sync", trainers=1, **RENAMED)
    flags = ("--synthetic", "--steps", 0, "--warm-start", base, "--save-mode", "delta")
    told = shop.scull("run", shop.job, *flags, "--save", kept).stderr
    assert f'kept    goods     from "items" in {base}, with its optimizer state' in told
    assert "afresh  cities" in told and "afresh  hidden.w" in told
    before, after = everything(base), everything(kept)
    for name, value in before.items():
        if name.startswith("items") and isinstance(value, dict):
            first = FIRST if name == "items" else 0
            value = {**value, **{key: [first] * 2 for key in range(20, 30)}}
        if not name.startswith("hidden.w"):
            assert after[name.replace("items", "goods")] == value, name
    assert np.any(before["users_moment2_0"][BIG]) and not np.any(after["hidden.w_moment2_0"])
    for name in ("hidden.w", "cities"):
        assert after[f"{name}_beta1_pow_acc_0"] == [np.float32(0.9)]

    for parent, folder, users in ((kept, second, [2, 3]), (second, third, [4])):
        data = clicks(shop, [3, 25], users, city=True)
        shop.run(*data, "--load", parent, "--save", folder, "--save-mode", "delta")
    rows = [{"item": i, "user": u, "city": i % 5} for i in (0, 3, 15) for u in (1, 2, 3, 4, 9, BIG)]
    days = [(each, [*rows, {**rows[0], "item": 25}]) for each in (kept, second, third)]
    assert_follows(shop, run_paddle, base, days, rows)
    summary = json.loads(shop.scull("inspect", third, "--json").stdout)
    assert (summary["kind"], summary["parent"], summary["steps"]) == ("delta", str(second), 10)


def export(shop, folder, *flags):
    prefix = f"{folder}-changes" if "--changes-only" in flags else f"{folder}-whole"
    shop.scull("export", shop.job, "--checkpoint", folder, "--fetch", CLICK, "-o", prefix, *flags)
    return prefix


def assert_follows(shop, run_paddle, base, days, rows):
    days = [(export(shop, it, "--changes-only"), export(shop, it), own) for it, own in days]
    arguments = json.dumps([f"{base}-whole", days, rows])
    for day in json.loads(run_paddle(Path(__file__).with_name("following.py"), arguments).stdout):
        old, *meanwhile, new = day["seen"]
        assert old != new and all(each in (old, new) for each in meanwhile)
        assert set(day["refusals"]) == {"update-order"}
        assert day["followed"] == pytest.approx(day["fresh"], abs=1e-6)


@SWEEP
@pytest.mark.parametrize(
    "settings",
    [{}, {"mode": "geo"}, RULES, {"mode": "sync", **CLASSIC}, {"heter": True}],
    ids=["async", "geo", "rules", "classic", "pipeline"],
)
def test_changes_follow_a_table_that_grows(shop, warm_models, run_paddle, settings):
    base, second, third = (shop.folder / name for name in ("base", "2", "3"))
    shop.transpile(warm_models / "bounded", trainers=1, **settings)
    shop.run(*clicks(shop, range(10), [1, 2]), "--save", base, "--save-mode", "base")
    export(shop, base)
    shop.run(
        *clicks(shop, [3, 4], [2, 3]), "--load", base, "--save", second, "--save-mode", "delta"
    )
    shop.transpile(warm_models / "bounded_grown", trainers=1, **settings)
    data = clicks(shop, [3, 25], [4])
    shop.run(*data, "--warm-start", second, "--save", third, "--save-mode", "delta")
    rows = [{"item": item, "user": user} for item in range(20) for user in range(6)]
    all_rows = [*rows, {"item": 25, "user": 4}, {"item": 29, "user": 4}]
    assert_follows(shop, run_paddle, base, [(second, all_rows), (third, all_rows)], rows)
    tables = json.loads(Path(f"{third}-changes.export.json").read_text())["tables"]
    assert {each["name"]: each["keys"] for each in tables} == {"items": 11, "users": 1}


@SWEEP
def test_a_warm_start_of_the_same_model_trains_as_a_load_does(shop, row_models):
    """Its tables catch up on the steps that their rows have missed."""
    first, loaded, warm = (shop.folder / name for name in ("first", "loaded", "warm"))
    shop.transpile(row_models / "every_row", mode="sync", trainers=1)
    seen, unseen = shop.data_with_few_keys(64)
    shop.run("--data", seen, "--batch-size", 8, "--save", first)
    shop.run("--data", unseen, "--batch-size", 8, "--load", first, "--save", loaded)
    shop.run("--data", unseen, "--batch-size", 8, "--warm-start", first, "--save", warm)
    assert everything(warm) == everything(loaded) != everything(first)


@SWEEP
def test_words_keep_their_rows_beside_a_new_column(shop, warm_models):
    first, second, data = (shop.folder / name for name in ("first", "second", "data.csv"))
    columns = {"item": {"encode": "vocabulary"}, "user": {"encode": "hash"}}
    data.write_text("item,user,label\npen,ann,1\npen,bob,0\nink,ann,1\n")
    shop.transpile(warm_models / "first", mode="sync", trainers=1, columns=columns)
    shop.run("--data", data, "--save", first)
    data.write_text("item,user,city,label\ncup,ann,Oslo,1\ncup,eve,Lima,0\nink,bob,Oslo,1\n")
    columns["city"] = {"encode": "vocabulary"}
    shop.transpile(warm_models / "changed", mode="sync", trainers=1, columns=columns, **RENAMED)
    shop.run("--data", data, "--warm-start", first, "--save", second)
    learnt = saved.read(second).encoding().vocabularies
    assert learnt["item"].ids == {"pen": 1, "ink": 2, "cup": 3} and "Oslo" in learnt["city"].ids
    before, after = everything(first), everything(second)
    assert len(after["users"]) == 3 and after["users"].keys() > before["users"].keys()


@SWEEP
def test_training_after_a_change_equals_local_training(shop, warm_models):
    shop.transpile(warm_models / "first", mode="sync", trainers=1)
    job = scull.Job(shop.job)
    job.run(clicks(shop, range(10), [1, 2])[1], batch_size=4, save=shop.folder / "first")
    shop.transpile(warm_models / "changed", mode="sync", trainers=1, **RENAMED)
    data = clicks(shop, range(5, 30), [2, 3], city=True)[1]
    assert_exact(job.run(data, batch_size=4, warm_start=shop.folder / "first", compare=True))


@pytest.mark.parametrize(
    "settings",
    [{}, {"mode": "geo"}, RULES, {"mode": "sync", **CLASSIC}, {"heter": True}],
    ids=["async", "geo", "rules", "classic", "pipeline"],
)
@pytest.mark.sweep_except("async")
def test_vectors_and_arrays_fill_tables_wherever_they_live(shop, warm_models, settings):
    (shop.folder / "items.tsv").write_text("1\t1 2\n28\t3 4\n")
    np.save(shop.folder / "users.npy", users := np.arange(80.0).reshape(40, 2))
    (shop.folder / "some.tsv").write_text("2\t-1 -1\n45\t-2 -2\n")
    paths = [shop.folder / "items.tsv", shop.folder / "users.npy", f"users={shop.folder}/some.tsv"]
    shop.transpile(warm_models / "bounded_grown", trainers=1, **settings)
    flags = [f"--warm-start={path}" for path in paths]
    shop.run("--synthetic", "--steps", 0, *flags, "--save", shop.folder / "saved")
    found, items = scull.Checkpoint(shop.folder / "saved"), np.full((30, 2), FIRST)
    items[[1, 28]], users[2] = [[1, 2], [3, 4]], -1
    assert found["items"].tolist() == items.tolist()
    assert found["users"][:40].tolist() == users.tolist()
    assert found["users"][45].tolist() == [-2, -2] and found["users"][40:].all()


@SWEEP
@pytest.mark.parametrize(
    ("user", "flags"), [(7, ()), (BIG, ()), (7, ("--legacy",))], ids=["local", "feeds", "legacy"]
)
def test_an_export_starts_a_python_loop(shop, warm_models, run_paddle, user, flags):
    first, second = shop.folder / "first", shop.folder / "second"
    shop.transpile(warm_models / "first", mode="sync", trainers=1)
    shop.run(*clicks(shop, range(10), [1, user]), "--save", first)
    loop = "import scull, sys\nwith scull.Job(sys.argv[1]).role(warm_start=sys.argv[2]) as role:"
    run_paddle(
        "-c", f"{loop} role.save(sys.argv[3])", shop.job, export(shop, first, *flags), second
    )
    before, after = everything(first), everything(second)
    assert list(after["users"]) and not np.any(after["out.w_moment2_0"])
    for name in scull.Checkpoint(first):
        assert after[name] == before[name], name


@SWEEP
def test_every_host_needs_the_files_until_there_is_a_checkpoint(shop, network, warm_models):
    shop.transpile(warm_models / "first", mode="sync", servers=1)
    folder = shop.folder / "saved"
    flags = ("--synthetic", "--steps", 2, "--warm-start", "users.tsv", "--save", folder, "--resume")

    def play():
        roles = enumerate(("PSERVER", "TRAINER", "TRAINER"))
        hosts = [network.play(*role, [0], [1, 2], JOIN, shop.job, *flags) for role in roles]
        return [each.wait() for each in hosts], hosts[1].log

    (network.disk(1) / "users.tsv").write_text(f"{BIG}\t1 2\n")
    codes, log = play()
    assert 0 not in codes and "finds other files under --warm-start" in log
    (network.disk(2) / "users.tsv").write_text(f"{BIG}\t1 2\n")
    assert play()[0] == [0, 0, 0]
    assert everything(folder)["users"][BIG] == [1, 2]
    (network.disk(1) / "users.tsv").unlink()
    codes, log = play()
    assert codes == [0, 0, 0] and "warm-start" not in log


@SWEEP
def test_a_layer_takes_a_state_dict_with_its_optimizer(run_paddle, tmp_path):
    script = """
import scull, paddle, numpy as np
from paddle.static import InputSpec

def build():
    net = paddle.nn.Sequential(paddle.nn.Embedding(9, 2, sparse=True), paddle.nn.Linear(2, 1))
    return net, paddle.optimizer.Adam(0.1, parameters=net.parameters(), lazy_mode=True)

def step():
    (net(paddle.to_tensor([3, 4])) ** 2).mean().backward()
    adam.step()
    adam.clear_grad()

net, adam = build()
step()
paddle.save(net.state_dict(), "m.pdparams")
paddle.save(adam.state_dict(), "m.pdopt")
step()
other, optimizer = build()
inputs = [InputSpec([None], "int64")]
loss = lambda out: (out**2).mean()
job = scull.from_layer(other, loss=loss, optimizer=optimizer, inputs=inputs, mode="sync")
open("data", "w").write("1 3\\n1 4\\n")
job.run("data", warm_start="m.pdparams", save="saved")
found = scull.Checkpoint("saved")
print(max(np.abs(found[key] - value.numpy()).max() for key, value in net.state_dict().items()))
"""
    (tmp_path / "layer.py").write_text(script)
    assert float(run_paddle("layer.py", cwd=tmp_path).stdout) < 1e-5


def vectors_of(prefix, stores=None):
    """Each table of an export, as a key-value store has it after taking in its files."""
    stores = stores or {}
    for table in json.loads(Path(f"{prefix}.export.json").read_text())["tables"]:
        store = stores.setdefault(table["name"], {})
        for line in Path(prefix).with_name(table["file"]).read_text().splitlines():
            store[line.split()[0]] = np.float32(line.split()[1:]).tolist()
        if "removed" in table:
            for key in Path(prefix).with_name(table["removed"]).read_text().split():
                del store[key]
    return stores


@SWEEP
def test_changes_have_the_rows_that_decayed_or_were_evicted(shop, row_models):
    base, delta = shop.folder / "base", shop.folder / "delta"
    tables = {"hashed.emb": {"eviction": {"after_unseen_epochs": 1}}}
    shop.transpile(row_models / "decaying", mode="sync", trainers=1, tables=tables)
    seen, unseen = shop.data_with_few_keys(16)
    shop.run("--data", seen, "--save", base, "--save-mode", "base")
    shop.run("--data", unseen, "--epochs", 3, "--load", base, "--save", delta, "--save-mode=delta")

    def written(folder, flag):
        prefix = f"{folder}{flag}"
        fetch = ("--fetch", "square_0.tmp_0")
        shop.scull("export", shop.job, "--checkpoint", folder, *fetch, "-o", prefix, flag)
        return prefix

    first, second = (vectors_of(written(each, "--lookups=feeds")) for each in (base, delta))
    assert first["hashed.emb"].keys() - second["hashed.emb"].keys()
    assert first["adamw.emb"]["199"] != second["adamw.emb"]["199"]
    assert vectors_of(written(delta, "--changes-only"), first) == second
    for name, store in second.items():
        keys, rows = scull.Checkpoint(delta).rows(name)
        assert len(keys) == len(store)
        assert np.allclose([store[str(key)] for key in keys], rows, atol=1e-6)


@SWEEP
@pytest.mark.parametrize("settings", [{}, {"mode": "geo"}, RULES], ids=["async", "geo", "rules"])
def test_an_export_fills_a_grown_table(shop, warm_models, settings):
    folder = shop.folder / "saved"
    shop.transpile(warm_models / "bounded", trainers=1, **settings)
    shop.run(*clicks(shop, range(10), [1]), "--save", folder)
    trained = scull.Checkpoint(folder)["items"].tolist()
    shop.transpile(warm_models / "bounded_grown", trainers=1, **settings)
    for first in (FIRST, 7):
        found = open_source(export(shop, folder)).values["items"].read()
        assert found.tolist() == trained + [[first] * 2] * 10
        if first == FIRST:
            given.write(shop.job / "input" / given.FOLDER, {"items": np.full((30, 2), 7, "f")})


@SWEEP
@pytest.mark.parametrize("mode", [{"mode": "sync"}, {"mode": "sync", "runtime": "classic"}])
def test_a_reset_that_stays_in_job_yaml_spares_the_next_day(shop, warm_models, mode):
    days = [shop.folder / str(day) for day in range(4)]
    flags = ["--synthetic", "--steps"]
    shop.transpile(warm_models / "first", trainers=1, **mode)
    shop.run(*flags, 2, "--save", days[0])
    shop.transpile(warm_models / "first", trainers=1, warm_start={"fresh": ["items"]}, **mode)
    shop.run(*flags, 2, "--warm-start", days[0], "--save", days[1])
    shop.run(*flags, 2, "--load", days[1], "--save", days[2])
    shop.run(*flags, 0, "--warm-start", days[2], "--save", days[3])
    assert everything(days[3])["items"] == everything(days[2])["items"]


@SWEEP
def test_weights_are_not_served_under_another_name_of_a_feed(shop, scull, warm_models):
    folder, data = shop.folder / "saved", shop.folder / "data.csv"
    columns = {"item": {"encode": "vocabulary"}, "user": {"encode": "hash"}}
    data.write_text("item,user,label\npen,ann,1\npen,bob,0\nink,ann,1\n")
    shop.transpile(warm_models / "first", mode="sync", trainers=1, columns=columns)
    shop.run("--data", data, "--save", folder)
    scull("export", shop.job, "--checkpoint", folder, "-o", shop.folder / "model")
    encoding, manifest = saved.read(folder).encoding(), CheckpointManifest.read(folder)
    codes = {name.replace("user", "resu"): code for name, code in encoding.codes.items()}
    text = encoding_text(replace(encoding, codes=codes))
    (folder / "encoding.json").write_text(text)
    checksum = {"encoding.json": hashlib.sha256(text.encode()).hexdigest()}
    files = {**manifest.files, "encoding.json": len(text)}
    replace(manifest, files=files, checksums={**manifest.checksums, **checksum}).write(folder)
    for command in (
        ["eval", "--data", data],
        ["predict", "--data", data, "-o", shop.folder / "out.csv"],
        ["export", "-o", shop.folder / "other"],
    ):
        refused = scull(command[0], shop.job, "--checkpoint", folder, *command[1:], check=False)
        assert 'with feed "resu", and not with "user"' in refused.stderr


@SWEEP
@pytest.mark.parametrize("runtime", [{}, {"runtime": "classic"}])
def test_a_group_auc_tells_unknown_values_apart(shop, scull, warm_models, runtime):
    """No item has both labels, though those that are unknown have both between them."""
    data, held_out, folder = (shop.folder / name for name in ("data.csv", "held.csv", "saved"))
    data.write_text("item,user,label\npen,1,1\npen,2,0\n")
    held_out.write_text("item,user,label\ncup,1,1\nink,2,0\n")
    settings = {
        "columns": {"item": {"encode": "vocabulary"}},
        "metrics": {"group_auc": {"group": "item"}},
        "warm_start": {"fresh": ["items"]},
    }
    shop.transpile(warm_models / "first", mode="sync", trainers=1, **settings, **runtime)
    result = shop.run("--data", data, "--eval", held_out, "--save", folder)
    assert result["eval"][0]["metrics"] == {"group_auc": None}
    scull("export", shop.job, "--checkpoint", folder, "-o", shop.folder / "model")
