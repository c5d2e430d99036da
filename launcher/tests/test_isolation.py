import ast
import socket
import subprocess
import sys

import pytest

from scull.process.isolation import free_ports

PROBE = """
import ctypes, os, socket
from scull.process import isolation

def namespaces():
    return [os.readlink(f"/proc/self/ns/{{kind}}") for kind in ("net", "uts")]

def refuse(*arguments):
    raise PermissionError(1, "Operation not permitted")

{setup}
before, user = namespaces(), os.getuid()
is_private = isolation.isolate()
assert is_private == (namespaces() != before)
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname(), 10).close()
print({{
    "moved": [old != new for old, new in zip(before, namespaces())],
    "same_user": os.getuid() == user,
    "host": socket.gethostname(),
    "interfaces": [name for _, name in socket.if_nameindex()],
}})
"""
# Changing user makes a process undumpable (prctl 4), which closes /proc/self to it.
UNPRIVILEGED = """
"".encode("idna")
if os.getuid() == 0:
    os.setgid(12345)
    os.setuid(12345)
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)
"""


def probe(root, setup):
    command = [sys.executable, "-c", PROBE.format(setup=setup)]
    result = subprocess.run(
        command, cwd=root / "launcher", capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    return ast.literal_eval(result.stdout), result.stderr


@pytest.mark.parametrize("setup", ["", UNPRIVILEGED], ids=["as-is", "unprivileged"])
def test_leaves_only_a_working_loopback(root, setup):
    # Asked of another program, so that a broken isolate() cannot pass for a strict system.
    ask = setup + "\nos._exit(os.system('unshare -rnu true') != 0)"
    if subprocess.run([sys.executable, "-c", "import ctypes, os\n" + ask]).returncode != 0:
        pytest.skip("this system forbids user namespaces")
    found, warnings = probe(root, setup)
    assert warnings == ""
    assert (found["moved"], found["host"], found["same_user"]) == ([True, True], "localhost", True)
    assert "lo" in found["interfaces"] and "eth0" not in found["interfaces"]


@pytest.mark.parametrize("refused", ["isolation._unshare", "isolation.fcntl.ioctl"])
def test_says_so_and_stays_put_where_the_system_refuses(root, refused):
    found, warnings = probe(root, f"{refused} = refuse")
    assert warnings.startswith("notice[no-isolation]: this system forbids a private network")
    assert (found["moved"], found["host"]) == ([False, False], socket.gethostname())


def test_ports_are_distinct_and_free():
    ports = free_ports(20)
    assert len(set(ports)) == 20
    socket.create_server(("127.0.0.1", ports[0])).close()
