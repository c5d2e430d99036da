"""The sbatch script, which runs each role as one task of a job step."""

from __future__ import annotations

import math
import shlex
from pathlib import Path

from scull.cluster.roster import LISTS
from scull.manifest.checkpoint import MANIFEST
from scull.schedulers.submission import Submission

SCRIPT = "job.sbatch"
_JOIN = Path(__file__).resolve().parents[1] / "join.py"
_LATEST_SIGNAL = 65535

# Only numbers and checked names stand in #SBATCH lines, which have no way to quote a line break.
_HEAD = """\
#!/bin/bash
#SBATCH --job-name={name}
#SBATCH --ntasks={tasks}
#SBATCH --cpus-per-task={cpus}
#SBATCH --mem-per-cpu={mebibytes}M
#SBATCH --signal=TERM@{grace}
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --dependency=singleton
set -u
cd {folder} || exit 2

command=({command})
kinds=({kinds})
lists=({lists})
manifest={manifest}
export SCULL_KINDS=${{kinds[*]}} SCULL_RESTARTS={restarts}
"""

_BODY = r"""
# SIGTERM is for the roles, which save. This script waits for them.
trap : TERM
tasks=(srun --ntasks=${#kinds[@]} --cpus-per-task="$SLURM_CPUS_PER_TASK" --export=ALL --label)

# Each task gets a port of its own, below those that the kernel gives out.
hosts=$("${tasks[@]}" hostname | sort -n | awk '{print $2}')
mapfile -t hosts <<<"$hosts"
[ ${#hosts[@]} = ${#kinds[@]} ] || exit 1
port=$((20000 + SLURM_JOB_ID * ${#kinds[@]} % (12000 - ${#kinds[@]})))
unset "${lists[@]}"
for task in "${!kinds[@]}"; do
  list=${lists[task]}
  export "$list=${!list:+${!list},}${hosts[task]}:$((port + task))"
done
export SCULL_FIRST_PORT=$port

# A role restarts by itself. If it is killed whole, it is started again, and the others wait for it.
play='
  trap "stopped=1" TERM
  kinds=($SCULL_KINDS) stopped=
  export TRAINING_ROLE=${kinds[SLURM_PROCID]} POD_IP=$(hostname)
  export PADDLE_PORT=$((SCULL_FIRST_PORT + SLURM_PROCID))
  for ((left = SCULL_RESTARTS; ; left--)); do
    "$@"
    code=$?
    ((code > 128 && code != 143 && left > 0)) && sleep 2 && [ -z "$stopped" ] || exit $code
  done'

before=$(cksum 2>/dev/null <"$manifest")
"${tasks[@]}" --kill-on-bad-exit=0 --wait=60 bash -c "$play" role "${command[@]}"
code=$?

# Stopped by the time limit, with something saved: go on in a new allocation. Not after scancel.
if [ $code = 143 ] && [ "$(cksum 2>/dev/null <"$manifest")" != "$before" ] &&
  [ "$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T)" = RUNNING ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
"""


def script(submission: Submission, python: Path) -> str:
    """Slurm gives every task of a job the same, so each gets what the most demanding needs."""
    groups, options = submission.groups, submission.options
    kinds = [group.kind for group in groups for _ in range(group.size)]
    cpus = max(group.cpus for group in groups)
    head = _HEAD.format(
        name=submission.name,
        tasks=len(kinds),
        cpus=cpus,
        mebibytes=math.ceil(max(group.mebibytes for group in groups) / cpus),
        grace=min(submission.grace_seconds, _LATEST_SIGNAL),
        folder=_quoted(str(submission.folder)),
        command=" ".join(map(_quoted, [str(python), str(_JOIN), *options.run_words()])),
        kinds=" ".join(kinds),
        lists=" ".join(LISTS[kind] for kind in kinds),
        manifest=_quoted(str(options.save / MANIFEST) if options.save else "/dev/null"),
        restarts=options.max_restarts,
    )
    return head + _BODY


def _quoted(word: str) -> str:
    """On one line, since sbatch refuses a script in which a line ends with a carriage return."""
    return shlex.quote(word).replace("\n", r"'$'\n''").replace("\r", r"'$'\r''")
