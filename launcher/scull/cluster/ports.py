"""The sockets through which members find each other."""

from __future__ import annotations

import resource
import socket
from contextlib import suppress
from ipaddress import ip_address

from scull.cluster.roster import Member, Roster, is_local
from scull.errors import UsageError

_SECONDS_TO_CONNECT = 3


def listen(me: Member, address: str) -> socket.socket:
    try:
        listener = socket.create_server((address, me.port), backlog=socket.SOMAXCONN)
    except OSError as error:
        raise UsageError(
            "cluster-address",
            f"{me} cannot listen there: {str(error.strerror).partition(' (')[0]}",
            "list an address of this role's own host, with a port that is free",
        ) from None
    listener.setblocking(False)
    return listener


def connect(leader: Member) -> socket.socket:
    """Paddle's launcher picks ports from the range that the kernel also gives to connections."""
    connection = socket.socket()
    try:
        # So that a server can still bind the port that this connection happens to get.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        connection.settimeout(_SECONDS_TO_CONNECT)
        connection.connect((leader.host, leader.port))
        if connection.getsockname() == connection.getpeername():
            raise ConnectionRefusedError("nothing listens there")
    except OSError:
        connection.close()
        raise
    return connection


def require_reachable(roster: Roster, address: str) -> None:
    """Debian gives a host's own name a loopback address, where the others would wait in vain."""
    if not ip_address(address).is_loopback:
        return
    for host in dict.fromkeys(member.host for member in roster.members):
        with suppress(OSError):
            if not is_local(socket.gethostbyname(host)):
                raise UsageError(
                    "cluster-address",
                    f"{roster.me} would listen on {address}, which {host} cannot reach",
                    "list the host's address on the network, or correct its name in /etc/hosts",
                )


def allow_many_connections() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
