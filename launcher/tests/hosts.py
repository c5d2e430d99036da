"""Test hosts: network namespaces on a private bridge, inside namespaces that the test makes."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from scull.process.activity import family

LAUNCHER = Path(__file__).resolve().parents[1]
JOIN = LAUNCHER / "scull/join.py"
HOSTS = 6
LIMIT = 300

_SET_UP = f"""
set -e
hostname localhost
mount -t tmpfs none /run
mount --bind "$1" /etc/hosts
ip link set lo up
ip link add switch type bridge
ip link set switch up
for n in $(seq 0 {HOSTS - 1}); do
  ip netns add host$n
  ip link add port$n type veth peer name eth0 netns host$n
  ip link set port$n master switch up
  nsenter --net=/run/netns/host$n sh -ec \
    "ip link set lo up; ip address add 10.77.0.1$n/24 dev eth0; ip link set eth0 up"
done
echo ready
exec timeout {LIMIT} cat
"""
_BECOME_HOST = 'hostname "$1" && mount --bind "$2" "$3" && cd "$3" && shift 3 && exec "$@"'


def endpoint(host, port=6170):
    return f"10.77.0.1{host}:{port}"


def endpoints(*hosts):
    return ",".join(map(endpoint, hosts))


def descendants(pid):
    return list(family(pid))[1:]


def eventually(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what()}"
        time.sleep(0.05)


class Started:
    """A command on one host."""

    def __init__(self, process, folder):
        self.process = process
        self._folder = folder

    @property
    def log(self):
        """What the role wrote. Paddle's launcher keeps that in a file, and repeats parts of it."""
        logs = sorted(self._folder.glob("log/*erlog.[0-9]")) or [self._folder / "output"]
        return "".join(path.read_text(errors="replace") for path in logs)

    def wait(self):
        eventually(lambda: self.process.poll() is not None, lambda: f"the end of\n{self.log}")
        return self.process.returncode

    def await_text(self, text):
        def has_come():
            has_ended = self.process.poll() is not None
            assert not has_ended or text in self.log, self.log
            return text in self.log

        eventually(has_come, lambda: f'"{text}" in\n{self.log}')

    def roles(self):
        """The processes of Scull's, from the one that the launcher started to the innermost."""
        lines = {p: Path(f"/proc/{p}/cmdline").read_bytes() for p in descendants(self.process.pid)}
        return [pid for pid, line in lines.items() if b"distributed.launch" not in line]

    def resume(self):
        """nsenter stops when its child does."""
        self.kill(signal.SIGCONT)
        self.process.send_signal(signal.SIGCONT)

    def kill(self, number=signal.SIGKILL):
        for pid in reversed(self.roles()):
            with suppress(ProcessLookupError):
                os.kill(pid, number)


class Network:
    """Each host has a name, an address, and its own content in the folder `local`."""

    def __init__(self, folder, python):
        self._folder = folder
        self.python = python
        self.local = folder / "local"
        self.local.mkdir(parents=True)
        self._started = []
        self._user = ["--user"] if os.geteuid() else []

    def __enter__(self):
        names = self._folder / "names"
        lines = [f"10.77.0.1{n} host{n}\n" for n in range(HOSTS)]
        names.write_text("".join(["127.0.0.1 localhost\n", *lines]))
        unshare = ["unshare", *(["--map-root-user"] if self._user else [])]
        unshare += ["--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._outer = subprocess.Popen(
            [*unshare, "sh", "-c", _SET_UP, "sh", names],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
        )
        if (answer := self._outer.stdout.readline()) != "ready\n":
            self.__exit__()
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"test hosts need namespaces and iproute2: {answer}")
        self.root = first = descendants(self._outer.pid)[0]
        self._enter = ["nsenter", f"--target={first}", "--preserve-credentials", *self._user]
        self._enter += ["--net", "--uts", "--mount", "--pid"]
        return self

    def __exit__(self, *_):
        # The first process of the namespace ends with its input, and takes all others with it.
        self._outer.communicate()
        for each in self._started:
            each.process.wait()

    def add_name(self, host, name):
        with (self._folder / "names").open("a") as names:
            names.write(f"10.77.0.1{host} {name}\n")

    def disk(self, host):
        """What that host sees as `local`."""
        folder = self._folder / f"disk-{host}"
        (folder / "tmp").mkdir(parents=True, exist_ok=True)
        return folder

    def start(self, host, *command, env=None):
        folder = self._folder / f"command-{len(self._started)}"
        folder.mkdir()
        words = [str(word).replace("{logs}", str(folder / "log")) for word in command]
        become = ["nsenter", f"--net=/run/netns/host{host}", "unshare", "--uts", "--mount"]
        become += ["sh", "-c", _BECOME_HOST, "sh", f"host{host}", self.disk(host), self.local]
        variables = {"TMPDIR": str(self.local / "tmp"), "PYTHONPATH": str(LAUNCHER), **(env or {})}
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(
                [*self._enter, *become, *words],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **variables},
            )
        self._started.append(Started(process, folder))
        return self._started[-1]

    def launch(self, hosts, lists, *command):
        """Starts Paddle's own launcher on each host in turn, with the same command line."""
        launcher = [self.python, "-m", "paddle.distributed.launch", "--log_dir", "{logs}"]
        return {host: self.start(host, *launcher, *lists, *command) for host in hosts}

    def play(self, host, kind, servers, trainers, *arguments, python=None, **variables):
        """Starts one role with Paddle's variables, but without the seconds of its launcher."""
        address, port = endpoint(host).split(":")
        variables = {
            "TRAINING_ROLE": kind,
            "POD_IP": address,
            "PADDLE_PORT": port,
            "PADDLE_PSERVERS_IP_PORT_LIST": endpoints(*servers),
            "PADDLE_TRAINER_ENDPOINTS": endpoints(*trainers),
            **variables,
        }
        return self.start(host, python or self.python, *arguments, env=variables)

    def play_all(self, servers, trainers, *arguments, **how):
        kinds = {**dict.fromkeys(servers, "PSERVER"), **dict.fromkeys(trainers, "TRAINER")}
        return {h: self.play(h, kinds[h], servers, trainers, *arguments, **how) for h in kinds}

    def unplug(self, host):
        subprocess.run([*self._enter, "ip", "link", "set", f"port{host}", "down"], check=True)


def assert_all_succeed(started):
    codes = {host: each.wait() for host, each in started.items()}
    logs = "\n".join(f"--- host {host}\n{each.log}" for host, each in started.items())
    # The old launcher exits with 0 whatever happens, so the logs must be clean too.
    assert set(codes.values()) == {0} and "error[" not in logs, logs
