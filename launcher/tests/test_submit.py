"""What `scull submit` writes and hands over. test_slurm.py and test_kubernetes.py run it."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from commands import run
from scull.errors import UsageError
from scull.options import RunOptions, SubmitOptions, parse
from scull.schedulers import kubernetes, slurm
from scull.schedulers.submission import Submission
from scull.schedulers.volumes import Mount, mounts

AWKWARD = "a b'c\"$(touch x)`touch y`$$ #\\\r\n#SBATCH --x=%j {é}"
DEMAND = (f"server:PSERVER:2:{8 << 30}", "trainer:TRAINER:3:0")
OPTIONS = SubmitOptions(
    job=Path("/v/job"), data=("/v/days/*/part",), save=Path("/v/out/saved"), demand=DEMAND
)


def test_a_role_gets_the_options_that_were_given():
    given = {"data": ("-a", "b c"), "shuffle": True, "steps": 0, "pipe_command": "cat -v"}
    words = Submission.of(replace(OPTIONS, **given), 1).options.run_words()
    expected = RunOptions(job=OPTIONS.job, save=OPTIONS.save, resume=True, max_restarts=3, **given)
    assert parse(["join", *words])[1] == expected


def test_the_script_keeps_paths_as_text(tmp_path):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    options = replace(OPTIONS, data=(AWKWARD,), save=Path(AWKWARD), job=Path(AWKWARD))
    text = slurm.script(replace(Submission.of(options, 4), folder=folder), Path("python"))
    assert "\r" not in text and "\n#SBATCH --x" not in text
    assert "--ntasks=5\n#SBATCH --cpus-per-task=4\n#SBATCH --mem-per-cpu=2816M\n" in text
    head = text[: text.index("# SIGTERM")] + 'printf "%s\\0" "$PWD" "${command[@]}" > ../words'
    run("bash", "-c", head, cwd=tmp_path)
    place, _, _, *words = (tmp_path / "words").read_bytes().decode().split("\0")[:-1]
    parsed = parse(["join", *words])[1]
    assert (place, parsed.data, parsed.job) == (str(folder), (AWKWARD,), Path(AWKWARD))
    assert list(folder.iterdir()) == []


def test_each_kind_of_pod_asks_for_its_own_memory():
    jobs = kubernetes.jobset(Submission.of(OPTIONS, 4), "image")["spec"]["replicatedJobs"]
    pods = [job["template"]["spec"]["template"]["spec"] for job in jobs]
    assert [pod["containers"][0]["resources"]["requests"] for pod in pods] == [
        {"cpu": "1", "memory": "11264Mi"},
        {"cpu": "4", "memory": "1024Mi"},
    ]
    assert {pod["terminationGracePeriodSeconds"] for pod in pods} == {130}


def test_what_a_run_writes_is_on_a_volume():
    assert mounts(OPTIONS) == [
        Mount("scull", Path("/v", name), f"v/{name}") for name in ("days", "job", "out")
    ]
    assert mounts(replace(OPTIONS, volume=("own:/v",))) == [Mount("own", Path("/v"))]
    for volume in ("own:/elsewhere", "own:/v/out/saved"):
        with pytest.raises(UsageError, match="would be lost with its pod"):
            mounts(replace(OPTIONS, volume=(volume,)))


@pytest.mark.parametrize("name", ["", "A", "a\n#SBATCH", "a" * 41, "a-"])
def test_a_name_that_no_host_could_have_is_refused(name):
    with pytest.raises(UsageError, match="--name is"):
        Submission.of(replace(OPTIONS, name=name), 1)


def test_only_a_known_paddle_goes_into_the_dockerfile():
    assert "paddlepaddle==3.0.0 " in kubernetes.dockerfile(False, "3.0.0")
    with pytest.raises(UsageError, match="cannot install Paddle"):
        kubernetes.dockerfile(False, "3.0.0\nRUN true")


def test_kubectl_gets_the_jobset_and_its_refusal_is_passed_on(scull, root, tmp_path):
    client = tmp_path / "bin/kubectl"
    client.parent.mkdir()
    client.write_text('#!/bin/sh\n[ ! -e got ] || { echo exists >&2; exit 1; }\ncp "$3" got\n')
    client.chmod(0o755)
    how = {"cwd": tmp_path, "env": {"PATH": f"{client.parent}:{os.environ['PATH']}"}}
    scull("transpile", root / "testdata/ctr", "-o", tmp_path / "job", "--auto-place")
    command = ["submit", "job", "--to", "kubernetes", "--synthetic", "--save", "saved", "--json"]
    printed = scull(*command, "--dry-run", **how).stdout
    assert '--save-every is "9x"' in scull(*command, "--save-every=9x", check=False, **how).stderr
    assert {each.name for each in tmp_path.iterdir()} == {"bin", "job"}
    assert "# FROM python" in printed and 'value: "HETER_TRAINER"' in printed

    folder = (tmp_path / json.loads(scull(*command, **how).stdout)["file"]).parent
    assert printed.endswith((tmp_path / "got").read_text())
    assert (folder / "Dockerfile").exists() and (folder / "scull/join.py").exists()
    again = scull(*command, check=False, **how)
    assert again.returncode == 1 and "kubectl did not take the job:\n  | exists" in again.stderr
