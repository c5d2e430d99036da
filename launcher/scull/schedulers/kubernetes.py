"""The JobSet, which runs each role as one pod, and the Dockerfile of its image."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from scull.environment import CLASSIC_PADDLE, installable_paddle
from scull.schedulers.submission import Group, Submission
from scull.schedulers.volumes import Mount, mounts

MANIFEST = "jobset.yaml"
DOCKERFILE = "Dockerfile"
_PORT = 6170
_RESCHEDULINGS = 100
# A pod may be pending for long, while the others wait for it. The user's own --wait comes later.
_PATIENCE = "--wait=86400"
_INDEX = "metadata.annotations['batch.kubernetes.io/job-completion-index']"


def dockerfile(is_classic: bool, paddle: str | None) -> str:
    """The image has no job and no data, so one serves every run."""
    lines = [
        "FROM python:3.11-slim-bookworm",
        "RUN apt-get update && apt-get install -y --no-install-recommends libgomp1"
        + (" libglib2.0-0" if is_classic else "")
        + " && rm -r /var/lib/apt/lists",
        f"RUN pip install --no-cache-dir paddlepaddle=={installable_paddle(paddle)}"
        " 'setuptools<80' 'pyarrow>=17'",
        "COPY scull /opt/scull/scull",
        "ENV PYTHONPATH=/opt/scull PYTHONSAFEPATH=1 SCULL_CACHE=/opt/scull/cache",
    ]
    if is_classic:
        lines += [
            "COPY --from=mambaorg/micromamba:2.0.5 /bin/micromamba /usr/local/bin/",
            f"RUN python -m scull.environment {CLASSIC_PADDLE}",
        ]
    return "".join(f"{line}\n" for line in lines)


def jobset(submission: Submission, image: str) -> dict[str, Any]:
    """A role that fails for good fails the set. A pod that is stopped or lost restarts them all."""
    volumes = mounts(submission.options)
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": submission.name},
        "spec": {
            "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
            "failurePolicy": {
                "maxRestarts": _RESCHEDULINGS,
                "rules": [
                    {
                        "name": "failed",
                        "action": "FailJobSet",
                        "onJobFailureReasons": ["PodFailurePolicy"],
                    }
                ],
            },
            "replicatedJobs": [
                {
                    "name": group.name,
                    "replicas": 1,
                    "template": {"spec": _job(submission, group, image, volumes)},
                }
                for group in submission.groups
            ],
        },
    }


def _job(submission: Submission, group: Group, image: str, volumes: list[Mount]) -> dict[str, Any]:
    claims = {mount.claim: f"volume-{number}" for number, mount in enumerate(volumes)}
    words = [_PATIENCE, *submission.options.run_words()]
    container = {
        "name": "role",
        "image": image,
        "workingDir": str(submission.folder),
        "command": ["python", "-m", "scull.join"],
        # Kubernetes would put a variable in the place of $(NAME), and makes one $ of two.
        "args": [re.sub(r"\$(?=[$(])", "$$", word) for word in words],
        "env": _variables(submission, group),
        "resources": {"requests": {"cpu": str(group.cpus), "memory": f"{group.mebibytes}Mi"}},
        "volumeMounts": [
            {"name": claims[mount.claim], "mountPath": str(mount.folder)}
            | ({"subPath": mount.within} if mount.within else {})
            for mount in volumes
        ],
    }
    return {
        "completionMode": "Indexed",
        "completions": group.size,
        "parallelism": group.size,
        "backoffLimit": 0,
        "podFailurePolicy": {
            "rules": [
                {"action": "Count", "onPodConditions": [_condition("DisruptionTarget")]},
                {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 2]}},
            ]
        },
        "template": {
            "spec": {
                "restartPolicy": "Never",
                "terminationGracePeriodSeconds": submission.grace_seconds,
                "automountServiceAccountToken": False,
                "containers": [container],
                "volumes": [
                    {"name": name, "persistentVolumeClaim": {"claimName": claim}}
                    for claim, name in claims.items()
                ],
            }
        },
    }


def _condition(name: str) -> dict[str, str]:
    return {"type": name, "status": "True"}


def _variables(submission: Submission, own: Group) -> list[dict[str, Any]]:
    def host(group: Group, index: object) -> str:
        return f"{submission.name}-{group.name}-0-{index}.{submission.name}"

    lists: dict[str, list[str]] = {}
    for group in submission.groups:
        endpoints = [f"{host(group, index)}:{_PORT}" for index in range(group.size)]
        lists.setdefault(group.listed_in, []).extend(endpoints)
    values = {
        "TRAINING_ROLE": own.kind,
        "POD_IP": host(own, "$(JOB_COMPLETION_INDEX)"),
        "PADDLE_PORT": str(_PORT),
        **{name: ",".join(endpoints) for name, endpoints in lists.items()},
    }
    return [
        # Kubernetes sets it too, but after the others, where they could not refer to it.
        {"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": {"fieldPath": _INDEX}}},
        *({"name": name, "value": value} for name, value in values.items()),
    ]


def as_yaml(manifest: dict[str, Any]) -> str:
    """Every text is quoted, so that none is read as anything else."""
    return "".join(f"{line}\n" for line in _lines(manifest))


def _lines(value: dict[str, Any] | list[Any]) -> Iterator[str]:
    is_list = isinstance(value, list)
    for key, item in enumerate(value) if isinstance(value, list) else value.items():
        lead = "-" if is_list else f"{key}:"
        if not (item and isinstance(item, (dict, list))):
            yield f"{lead} {_scalar(item)}"
            continue
        inner = _lines(item)
        yield f"- {next(inner)}" if is_list else lead
        yield from (f"  {line}" for line in inner)


def _scalar(value: object) -> str:
    """JSON leaves some line breaks and control characters as they are, and YAML does not."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
