"""scull.transpile and scull.save_model, on live programs. test_api.py runs these."""

import inspect
import json
import math
import pickle
import random
import subprocess
import traceback
from pathlib import Path

import ctr_model
import pytest
from ctr_model import SLOTS, build, paddle
from paddle.distributed import fleet

import scull
from scull import installation

optimizers, lr = paddle.optimizer, paddle.optimizer.lr
MODEL_LINES = Path(ctr_model.__file__).read_text().splitlines()

pytestmark = pytest.mark.filterwarnings("error::scull.ScullWarning")


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def saved(folder, name):
    return json.loads((folder / name).read_text())


def test_gives_a_job_and_leaves_the_programs_alone(tmp_path):
    main, startup, _ = build(optimizers.SGD(0.1))
    before = [each.desc.serialize_to_string() for each in (main, startup)]
    job = scull.transpile(main, startup, tmp_path / "job", mode="sync", servers=3, trainers=2)
    assert (job.mode, job.servers, job.trainers, job.feeds) == ("sync", 3, 2, SLOTS)
    assert job.verdicts == dict.fromkeys(["ids", "tag_rows", "w", "b"], "exact")
    assert vars(scull.Job(tmp_path / "job")) == vars(job)
    assert [each.desc.serialize_to_string() for each in (main, startup)] == before
    assert str(Path(__file__).parent).encode() not in (job.folder / "input/main.pb").read_bytes()
    with pytest.raises(scull.ScullError, match="has 2 trainers, and this process is alone"):
        job.role()


def test_warnings_and_errors_point_at_the_line_that_built_the_op():
    ruled = {"tables": {"ids": {"rule": "adam"}}}
    with pytest.warns(scull.ScullWarning) as caught:
        job = scull.transpile(*build(optimizers.Adam(0.1))[:2], **ruled)
    assert {each.message.diagnostic.code for each in caught} == {"approximate"}
    assert [each.message.diagnostic for each in caught] == list(job.diagnostics)
    assert {each.filename for each in caught} == {ctr_model.__file__}
    assert all("minimize" in MODEL_LINES[each.lineno - 1] for each in caught)

    with pytest.raises(scull.DiagnosticError) as raised:
        scull.transpile(*build(optimizers.Adam(0.1))[:2], strict=True, **ruled)
    last = traceback.extract_tb(raised.value.__traceback__)[-1]
    assert (last.filename, last.lineno) == (ctr_model.__file__, caught[0].lineno)
    assert str(raised.value).startswith("error[approximate]: ") and "help: " in str(raised.value)
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics == raised.value.diagnostics


def test_wrong_settings_are_all_raised_at_the_call(tmp_path):
    main, startup, _ = build(optimizers.SGD(0.1))
    with pytest.raises(scull.DiagnosticError, match='did you mean "trainers"') as raised:
        line = next_line()
        scull.transpile(main, startup, tmp_path / "job", trainer=2, servers=0)
    assert [(each.filename, each.lineno) for each in raised.value.diagnostics] == [
        (__file__, line)
    ] * 2
    assert not (tmp_path / "job").exists()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"main_program": "main.pb"}, "not-a-program"),
        ({"feeds": [1]}, "not-a-variable"),
        ({"strategy": {"a_sync": True}}, "not-a-strategy"),
        ({"schedulers": [lr.NoamDecay(1, 1)]}, "schedule-rate"),
        ({"schedulers": lr.NoamDecay(1, 1)}, "schedule-rate"),
        ({"schedule": lr.NoamDecay(1, 1)}, "schedule-rate"),
        ({"folder": __file__}, "unwritable-folder"),
    ],
)
def test_wrong_arguments(tmp_path, arguments, code):
    main, startup, _ = build(optimizers.SGD(0.1))
    right = {"main_program": main, "startup_program": startup, "folder": tmp_path}
    with pytest.raises(scull.DiagnosticError, match=rf"error\[{code}\]"):
        scull.save_model(**{**right, **arguments})


def test_feeds_are_as_given_or_as_declared_and_never_guessed(tmp_path):
    main, startup, loss = build(optimizers.SGD(0.1))
    feeds = [main.global_block().var("dense"), *SLOTS[:5]]
    scull.save_model(main, startup, tmp_path, feeds=feeds, loss=loss)
    assert saved(tmp_path, "model.json") == {"feeds": ["dense", *SLOTS[:5]], "loss": loss.name}
    scull.save_model(main.clone(), startup, tmp_path)
    assert saved(tmp_path, "model.json") == {"feeds": SLOTS}
    loaded = paddle.static.Program.parse_from_string(main.desc.serialize_to_string())
    scull.save_model(loaded, startup, tmp_path)
    assert saved(tmp_path, "model.json") == {}


def test_variables_stand_for_their_names_in_settings(tmp_path):
    main, startup, loss = build(optimizers.SGD(0.1))
    table = main.global_block().var("ids")
    scull.save_model(main, startup, tmp_path, tables={table: {"shards": 3}}, keep={loss, "b"})
    assert saved(tmp_path, "job.yaml") == {
        "tables": {"ids": {"shards": 3}},
        "keep": ["b", loss.name],
    }


def test_a_classic_job_says_how_to_run_it():
    job = scull.transpile(*build(optimizers.SGD(0.1), plain=True)[:2], runtime="classic")
    with pytest.raises(scull.DiagnosticError, match=r"help: call job\.run\(\)"):
        job.role()


def test_the_command_line_makes_the_same_job_from_a_saved_model(tmp_path):
    main, startup, _ = build(optimizers.SGD(lr.ExponentialDecay(0.1, 0.5)))
    model = scull.save_model(main, startup, tmp_path / "main", trainers=3)
    command = [*installation.command(), "transpile", model, "-o", tmp_path / "job"]
    subprocess.run([*command, "--config", model / "job.yaml"], check=True)
    with pytest.warns(scull.ScullNotice, match="staleness"):
        job = scull.transpile(main, startup, trainers=3)
    assert saved(tmp_path / "job", "job.json") == saved(job.folder, "job.json")
    assert saved(job.folder, "job.json")["roles"][0]["schedules"]
    assert "ExponentialDecay" in subprocess.run(command, capture_output=True, text=True).stderr


class Halving(lr.LRScheduler):
    def get_lr(self):
        return self.last_lr / 2


@pytest.mark.parametrize(
    ("scheduler", "words"),
    [
        (lr.ReduceOnPlateau(0.1), "ReduceOnPlateau of learning_rate_0: its rate depends on a met"),
        (lr.LambdaDecay(0.1, lambda _: random.random()), "depends on more than the step"),
        (lr.LambdaDecay(0.1, lambda step: math.gamma(step + 1)), "no plain arithmetic"),
        (lr.MultiplicativeDecay(0.1, lambda step: 1 / step), "the product has no formula"),
        (Halving(0.1), "Halving of learning_rate_0: its rate depends on more than the step"),
    ],
)
def test_a_scheduler_that_cannot_be_carried_over_is_an_error(tmp_path, scheduler, words):
    main, startup, _ = build(optimizers.SGD(scheduler))
    with pytest.raises(scull.DiagnosticError, match=words):
        scull.save_model(main, startup, tmp_path)
    assert not any(tmp_path.iterdir())
    scull.save_model(main, startup, tmp_path, schedule={"type": "exponential", "gamma": 0.5})


def test_a_scheduler_that_is_hidden(tmp_path):
    main, startup, loss = build(optimizers.SGD(lr.NoamDecay(4, 4)))
    for prefix in ("second_", "third_"):
        with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard(prefix):
            optimizers.SGD(lr.NoamDecay(9, 9)).minimize(loss, parameters=["b"])
    with pytest.warns(scull.ScullWarning, match="learning_rate_0, second_learning_rate_0 stays"):
        scull.save_model(main, startup, tmp_path)


def strategy_of(text):
    """Through the message, because Paddle's setters fail under protobuf 7."""
    from google.protobuf import text_format

    strategy = fleet.DistributedStrategy()
    text_format.Merge(text, strategy.strategy)
    return strategy


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("", {}),
        ("a_sync: false a_sync_configs {k_steps: 0}", {"a_sync": False}),
        ("a_sync: true a_sync_configs {k_steps: 0 launch_barrier: true}", {"a_sync": True}),
        ("is_fl_ps_mode: true", {"is_fl_ps_mode": True}),
        ("pipeline: true pipeline_configs {accumulate_steps: 4}", {"heter": {"microbatches": 4}}),
        (
            'a_sync_configs {heter_worker_device_guard: "xpu"}',
            {"heter": {"heter_worker_device_guard": "xpu"}},
        ),
    ],
)
def test_a_strategy_becomes_settings(tmp_path, text, settings):
    scull.save_model(*build(optimizers.SGD(0.1))[:2], tmp_path, strategy=strategy_of(text))
    assert saved(tmp_path, "job.yaml") == settings


def test_a_strategy_reaches_the_job_and_the_rest_is_named():
    strategy = strategy_of("""
        a_sync: true amp: true fs_client_param {passwd: "hunter2"}
        a_sync_configs {k_steps: 7 send_wait_times: 3 use_ps_gpu: 1}
        trainer_desc_configs {device_worker: "Hogwild" dump_fields: "w"}""")
    main, startup, _ = build(optimizers.SGD(0.1))
    with pytest.warns(scull.ScullWarning) as caught:
        job = scull.transpile(main, startup, strategy=strategy)
    assert job.mode == "geo"
    flags = saved(job.folder, "job.json")["communicator"]
    assert (flags["communicator_send_wait_times"], flags["communicator_max_merge_var_num"]) == (
        "3",
        "7",
    )
    assert caught[0].message.diagnostic.message.endswith(
        ": amp, a_sync_configs.use_ps_gpu, trainer_desc_configs.dump_fields, fs_client_param.passwd"
    )
    with pytest.raises(scull.DiagnosticError, match="mode-conflict"):
        scull.transpile(main, startup, strategy=strategy_of("a_sync: false"), mode="geo")


def test_a_strategys_tables_reach_the_job():
    strategy = strategy_of("""
        trainer_desc_configs {local_sparse: "tag_rows"}
        downpour_table_param {table_name: "embedding"}
        downpour_table_param {table_name: "ids" shard_num: 6 compress_in_save: true accessor {
          accessor_class: "SparseAccessor"
          embed_sgd_param {name: "SparseAdamSGDRule" adam {learning_rate: 0.25}}}}""")
    with pytest.warns(scull.ScullWarning) as caught:
        job = scull.transpile(*build(optimizers.SGD(0.1))[:2], strategy=strategy)
    (table,) = saved(job.folder, "job.json")["sparse_tables"]
    assert (table["name"], table["shards"], table["rule"]["rate"]) == ("ids", 6, 0.25)
    assert job.verdicts["ids"] == "approximate"
    assert '["embedding"] (no variable has that name)' in str(caught[0].message)
    assert '["ids"].compress_in_save' in str(caught[0].message)


def test_a_python_function_and_a_data_loader_are_refused_by_name():
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        x = paddle.static.data("x", [-1, 1])
        paddle.base.io.DataLoader.from_generator([x], capacity=2, iterable=False)
        y = main.global_block().create_var(shape=[-1, 1], dtype="float32", stop_gradient=True)
        line = next_line()
        paddle.static.py_func(abs, x, y)
        optimizers.SGD(0.1).minimize(paddle.mean(paddle.static.nn.fc(y, 1)))
    with pytest.raises(scull.DiagnosticError) as raised:
        scull.transpile(main, startup)
    reader, function = raised.value.diagnostics
    assert "create_py_reader" in reader.message and "without the DataLoader" in reader.help
    assert "py_func" in function.message and function.lineno == line
