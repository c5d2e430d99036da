"""Keeps a job's ports, which have no authentication, away from the network."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import socket
import struct
import sys
from contextlib import ExitStack
from pathlib import Path

from scull.errors import notice

_CLONE_NEWUTS = 0x04000000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 0x1


def isolate(network: bool = True) -> bool:
    """Moves this process and its future children to a network that has only loopback.

    Paddle's clients would listen on the hostname's address, so the hostname changes too. Call this
    before any thread starts (importing numpy starts some): the kernel gives user namespaces to
    single-threaded processes only.

    A client of servers elsewhere does without a private `network`. The new hostname still confines
    its own port to loopback.

    False where the system forbids it. A job then listens on the host's own loopback, to which
    `runtime.listening` confines the clients.
    """
    try:
        _rehearse(network)
        _enter_namespaces(network)
    except OSError as error:
        if network:
            notice(
                "no-isolation",
                f"this system forbids a private network ({error.strerror}), so the job listens on"
                " loopback, which other users of this host can reach",
                "on a shared host, allow unprivileged user namespaces",
            )
        return False
    return True


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on now."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def _rehearse(network: bool) -> None:
    """Tries it in a child first.

    Some systems grant the namespaces but refuse to bring loopback up, and there is no way back.
    """
    if not sys.platform.startswith("linux"):
        raise OSError(errno.ENOSYS, "namespaces need Linux")
    child = os.fork()
    if child == 0:
        code = errno.EPERM
        try:
            _enter_namespaces(network)
            code = 0
        except OSError as error:
            code = error.errno or code
        finally:
            os._exit(code)
    status = os.waitpid(child, 0)[1]
    if status != 0:
        # A seccomp filter may answer with a signal.
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else errno.EPERM
        raise OSError(code, os.strerror(code))


def _enter_namespaces(network: bool) -> None:
    kinds = _CLONE_NEWUTS | (_CLONE_NEWNET if network else 0)
    try:
        _unshare(kinds)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        _unshare(_CLONE_NEWUSER | kinds)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    socket.sethostname("localhost")
    if network:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _unshare(flags: int) -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
