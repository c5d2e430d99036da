"""The JobSet fits its schema, and its containers' commands train on test hosts."""

import json
import re
import shutil
import signal
from pathlib import Path

import pytest
from living import position_of, samples_trained

from commands import run
from hosts import assert_all_succeed
from scull.environment import cached_python

pytestmark = [pytest.mark.sweep, pytest.mark.paddle]
JOBSET = "sigs.k8s.io/jobset@v0.8.2"
AWKWARD = "a: b #'\"$(POD_IP) $$ \\\n\x85\u2028é😀"


@pytest.fixture(scope="module")
def validate(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("needs go, which fetches JobSet's schema")
    folder = tmp_path_factory.mktemp("schema")
    module = json.loads(run("go", "mod", "download", "-json", JOBSET, cwd=folder).stdout)["Dir"]
    definition = Path(module, "config/components/crd/bases/jobset.x-k8s.io_jobsets.yaml")
    python = cached_python("schema-tools", ["jsonschema==4.23.0", "PyYAML==6.0.2"], "jsonschema")

    def check(text, **how):
        (folder / "jobset.yaml").write_text(text)
        script = Path(__file__).with_name("jobset_schema.py")
        return run(python, script, definition, folder / "jobset.yaml", **how)

    return check


def expanded(text, variables):
    """As a kubelet does it."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text)


def pods_of(jobset):
    """Each pod's name in the cluster, its container, and its variables."""
    name = jobset["metadata"]["name"]
    for job in jobset["spec"]["replicatedJobs"]:
        spec = job["template"]["spec"]
        (container,) = spec["template"]["spec"]["containers"]
        for index in range(spec["completions"]):
            fields = {"metadata.annotations['batch.kubernetes.io/job-completion-index']": index}
            variables = {}
            for each in container["env"]:
                value = each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
                variables[each["name"]] = expanded(str(value), variables)
            yield f"{name}-{job['name']}-0-{index}.{name}", container, variables


@pytest.mark.parametrize("kind", ["--mode=sync", "--auto-place", "--runtime=classic"])
def test_the_pods_save_when_one_is_evicted_and_new_ones_finish(
    scull, shop, network, root, validate, kind
):
    scull("transpile", root / "testdata/ctr", "-o", shop.job, "--trainers=2", "--servers=1", kind)
    folder = shop.folder / AWKWARD

    def start(epochs):
        flags = ["--data", root / "testdata/ctr/train-*.txt", "--save", AWKWARD, "--epochs", epochs]
        text = scull(
            "submit", "job", "--to=kubernetes", "--dry-run", *flags, cwd=shop.folder
        ).stdout
        hosts = {}
        for host, (name, container, variables) in enumerate(
            pods_of(json.loads(validate(text).stdout))
        ):
            network.add_name(host, name)
            program, *words = (
                expanded(each, variables) for each in container["command"] + container["args"]
            )
            assert program == "python"
            command = ["env", "-C", container["workingDir"], network.python, *words]
            hosts[host] = network.start(host, *command, env=variables)
        return hosts

    hosts = start(10**6)
    hosts[1].await_text("epoch 1:")
    hosts[2].kill(signal.SIGTERM)
    assert {each.wait() for each in hosts.values()} == {143}
    epochs = position_of(folder).epoch + 1
    assert_all_succeed(start(epochs))
    assert samples_trained(folder) == epochs * 4800


def test_a_misspelt_field_would_be_found(scull, shop, root, validate):
    shop.transpile(root / "testdata/ctr")
    text = scull("submit", shop.job, "--to=kubernetes", "--dry-run", "--synthetic").stdout
    validate(text)
    done = validate(text.replace("backoffLimit", "backOffLimit"), check=False)
    assert "'backOffLimit' was unexpected" in done.stderr
