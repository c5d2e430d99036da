"""Writes what a scheduler needs, and hands it to that scheduler's own client."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scull.data.finding import find_files
from scull.environment import classic_python, paddle_python
from scull.errors import ScullError, UsageError, notice, quote_output, warn
from scull.lifecycle.pacing import save_period
from scull.lifecycle.watching import require_sensible
from scull.manifest.classic import ClassicJob
from scull.manifest.runtimes import read_job
from scull.options import SubmitOptions
from scull.schedulers import kubernetes, slurm
from scull.schedulers.submission import Submission

_PACKAGE = Path(__file__).resolve().parents[1]
_FOLDER = Path("submitted")
_CLIENTS = {"slurm": "sbatch", "kubernetes": "kubectl"}


def submit(options: SubmitOptions) -> None:
    options.require_valid()
    save_period(options.save_every)
    job = read_job(options.job)
    require_sensible(options, [job] if isinstance(job, ClassicJob) else job.roles, leads=True)
    is_classic = isinstance(job, ClassicJob)
    submission = Submission.of(options, 1 if isinstance(job, ClassicJob) else job.threads)
    client = _CLIENTS[options.to]
    if not options.dry_run and not shutil.which(client):
        raise UsageError(
            "scheduler-missing",
            f"{client} is not on the PATH",
            "submit from a host that has it; --dry-run prints what would be submitted",
        )
    if options.to == "slurm":
        _to_slurm(submission, is_classic)
    else:
        _to_kubernetes(submission, is_classic)


def _to_slurm(submission: Submission, is_classic: bool) -> None:
    """The nodes share this host's files. Paddle is installed here, as they may have no network."""
    installs = not submission.options.dry_run
    if is_classic and installs:
        classic_python()
    text = slurm.script(submission, paddle_python(installs=installs))
    if submission.options.dry_run:
        print(text, end="")
        return
    _look_for_data(submission.options)
    with _folder_of(submission) as folder:
        path = folder / slurm.SCRIPT
        path.write_text(text, "utf-8")
    number = _call(["sbatch", "--parsable", str(path)], path).partition(";")[0]
    _tell(submission, number, path, f"tail -f slurm-{number}.out")


def _look_for_data(options: SubmitOptions) -> None:
    """Better now than after hours in the queue. But the nodes may see what this host does not."""
    try:
        find_files([*options.data, *options.eval])
    except ScullError as error:
        warn(
            "submit-data",
            f"the job will fail if its nodes find the same: {error.message}",
            error.help,
        )


def _to_kubernetes(submission: Submission, is_classic: bool) -> None:
    options = submission.options
    recipe = kubernetes.dockerfile(is_classic, os.environ.get("SCULL_PADDLE"))
    image = options.image or f"scull:{_digest(recipe)}"
    text = kubernetes.as_yaml(kubernetes.jobset(submission, image))
    if options.dry_run:
        lines = [f"{kubernetes.DOCKERFILE}:", *recipe.splitlines()]
        print(*(f"# {line}\n" for line in lines), text, sep="", end="")
        return
    with _folder_of(submission) as folder:
        path = folder / kubernetes.MANIFEST
        path.write_text(text, "utf-8")
        (folder / kubernetes.DOCKERFILE).write_text(recipe)
        for source in _sources():
            copy = folder / _PACKAGE.name / source.relative_to(_PACKAGE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    notice(
        "submit-image",
        f"the pods start once the cluster can pull {image}",
        f"if it cannot yet, run docker build -t {shlex.quote(image)} {folder}, and push that",
    )
    _call(["kubectl", "create", "--filename", str(path)], path)
    leader = f"{submission.name}-{submission.groups[1].name}-0"
    selector = f"job-name={leader},batch.kubernetes.io/job-completion-index=0"
    _tell(submission, submission.name, path, f"kubectl logs -f -l {selector}")


def _sources() -> list[Path]:
    """A wheel also has the Java tool in its package, which no role needs."""
    paths = _PACKAGE.rglob("*.py")
    return sorted(each for each in paths if each.relative_to(_PACKAGE).parts[0] != "release")


def _digest(recipe: str) -> str:
    """Another image gets another tag, so that no node runs an old one."""
    contents = [recipe.encode(), *(source.read_bytes() for source in _sources())]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


@contextmanager
def _folder_of(submission: Submission) -> Iterator[Path]:
    folder = _FOLDER / submission.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    except OSError as error:
        raise UsageError(
            "unwritable-folder",
            f"cannot write in {folder}: {error.strerror}",
            "submit from a folder that you can write to",
        ) from None


def _call(command: list[str], path: Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if done.returncode:
        raise ScullError(
            "submit-refused",
            f"{command[0]} did not take the job:{quote_output(done.stderr.splitlines()[-8:])}",
            f"mend what it reports, or edit {path} and submit that yourself",
        )
    return done.stdout.strip()


def _tell(submission: Submission, identifier: str, path: Path, following: str) -> None:
    options = submission.options
    if options.json:
        facts = {"to": options.to, "name": submission.name, "id": identifier, "file": str(path)}
        print(json.dumps(facts, indent=2))
    else:
        print(f"submitted {path} as {identifier}\nfollow it with: {following}")
