"""Keeps the port that each of Paddle's clients opens on loopback.

A server listens where it is told. A client listens too, for other clients, on the address of the
host's name or else on every address. No job uses that port, not even on a cluster.
"""

from __future__ import annotations

import ctypes
import socket
from ipaddress import ip_address

from scull.cluster import is_launched
from scull.errors import ScullError

# butil::my_ip_cstr(), which gives the RPC library's own buffer of 16 bytes.
_OWN_ADDRESS = "_ZN5butil10my_ip_cstrEv"
_LOOPBACK = b"127.0.0.1\0"


def confine_clients(library: ctypes.CDLL) -> None:
    """Call this before any client starts. `library` is Paddle's, and forked roles inherit it."""
    own_address = getattr(library, _OWN_ADDRESS, None)
    if own_address is not None:
        own_address.restype = ctypes.c_void_p
        ctypes.memmove(own_address(), _LOOPBACK, len(_LOOPBACK))
    # On a cluster, the user has chosen to listen on the network.
    elif not (is_launched() or _is_named_for_loopback()):
        raise ScullError(
            "open-port",
            "this build of Paddle would open a port, with no authentication, on the address of"
            f' "{socket.gethostname()}", and this system forbids a private network',
            "use paddlepaddle 2.6.2 or 3.0.0 from PyPI, or allow unprivileged user namespaces",
        )


def _is_named_for_loopback() -> bool:
    try:
        return ip_address(socket.gethostbyname(socket.gethostname())).is_loopback
    except OSError:
        return False
