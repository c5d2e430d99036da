"""A split program gives the loss, the gradients and the state that the whole one does."""

import json
import re
import shutil

import pytest

pytestmark = pytest.mark.paddle

CORPUS = "deepfm difm dnn dnn_lod esmm gatenet mmoe share_bottom ple wide_deep"
FURTHER = (
    "bst din dnn_lod_sparse_embedding dnn_sparse_embedding dselect_k dssm naml ncf ncf_fl slot_dnn"
    " tdm textcnn tisas wide_deep_sparse_embedding"
)


def pipeline(job):
    return json.loads((job / "job.json").read_text()).get("heter")


def jobs_of(results):
    assert {name: text for name, (code, text, _) in results.items() if code} == {}
    return [job for _, _, job in results.values()]


def test_the_reference_cases_are_exact_and_send_no_more(shared, transpile_all, oracle):
    cases = shared("paddle/heter/cases")
    index = re.findall(r"^(\w+): .*\n +(.*)", (cases / "index.txt").read_text(), re.M)
    limits = {
        name: {link: float(size) for link, size in re.findall(r"(\d>\d):\d+/([\d.]+)", links)}
        for name, links in index
    }
    assert len(limits) == 25
    commands = {
        name: [
            *("--main", cases / name / "input.main.pb"),
            *("--startup", cases / name / "input.startup.pb"),
            *("--feeds", "x,a,b,y", "--heter"),
        ]
        for name in limits
    }
    data = shared("paddle/heter/jobs/data.txt")
    results = oracle(jobs_of(transpile_all(commands)), "--data", data)
    links = {name: result["links"] for name, result in results.items()}
    # Its CPU ops need nothing from the GPU, so they join the first stage.
    assert len(links.pop("no_grad_stage")) == 2
    assert [name for name in links if links[name].keys() != limits[name].keys()] == []
    assert [(n, k) for n in links for k, size in links[n].items() if size > limits[n][k]] == []


def test_awkward_models_with_random_labels_are_exact(models, transpile_all, oracle):
    folders = sorted((models / "random").iterdir())
    jobs = jobs_of(transpile_all({model.name: [model, "--heter"] for model in folders}))
    assert max(len(pipeline(job)["stages"]) for job in jobs) > 5
    oracle(jobs)


def test_the_oracle_notices_a_wrong_gradient_and_a_missing_variable(models, transpile_all, oracle):
    (job,) = jobs_of(transpile_all({"three": [models / "three", "--heter"]}))
    sent = pipeline(job)["links"][0]["variables"][0]["name"].encode()
    for stage, old, new in [(1, b"tanh_grad", b"relu_grad"), (0, sent, sent[:-1] + b"?")]:
        broken = shutil.copytree(job, job.with_name(f"broken-{stage}"))
        program = broken / f"stage-{stage}/main.pb"
        program.write_bytes(program.read_bytes().replace(old, new))
        with pytest.raises(AssertionError, match="gap" if stage else "error"):
            oracle([broken])


def placed_well(job):
    stages = pipeline(job)["stages"]
    flops = [stage["estimated_flops_per_sample"] for stage in stages]
    moved = sum(each for each, stage in zip(flops, stages) if stage["device"] != "cpu")
    pulled_elsewhere = any(stage["sparse_tables"] for stage in stages if stage["device"] != "cpu")
    print(job.name, f"{moved / sum(flops):.3f}")
    return moved >= sum(flops) / 2 and not pulled_elsewhere


def test_corpus_models_are_placed_automatically_and_exact(shared, transpile_all, oracle):
    commands = {name: [shared(f"corpus/models/{name}"), "--auto-place"] for name in CORPUS.split()}
    jobs = jobs_of(transpile_all(commands))
    assert [job.name for job in jobs if not placed_well(job)] == []
    oracle(jobs)


@pytest.mark.sweep
def test_further_corpus_models_are_exact(shared, transpile_all, oracle):
    commands = {name: [shared(f"corpus/models/{name}"), "--auto-place"] for name in FURTHER.split()}
    oracle(jobs_of(transpile_all(commands)))


@pytest.mark.sweep
def test_corpus_cases_with_random_labels_are_exact(shared, build_models, transpile_all, oracle):
    cases = sorted(path.parent for path in shared("corpus/cases").glob("*/main.pb"))
    # The oracle holds every table in memory.
    cases = [case for case in cases if case.name != "huge_table"]
    folders = sorted((build_models(*cases) / "random").iterdir())
    oracle(usable(transpile_all({model.name: [model, "--heter"] for model in folders}), least=80))


def usable(results, least):
    """The planner may refuse a model."""
    refused = {name: text for name, (code, text, _) in results.items() if code}
    assert {name: text for name, text in refused.items() if "error[unsupported]" not in text} == {}
    jobs = [job for code, _, job in results.values() if not code and pipeline(job)]
    print("refused:", *refused, "split:", len(jobs), "placed well:", sum(map(placed_well, jobs)))
    assert len(jobs) >= least
    return jobs
