"""strict_host.py FOLDER HOSTNAME COMMAND...

Makes fresh namespaces a host that has an address and forbids further namespaces, as a container
does. Runs the command there, and prints every address that was listened on, as JSON.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

SET_UP = """
ip link set lo up
ip link add wire type dummy 2>/dev/null || ip link add wire type veth peer name other
ip address add 10.99.0.5/24 dev wire
ip link set wire up
printf '127.0.0.1 localhost\\n10.99.0.5 box\\n' >"$1/hosts"
mount --bind "$1/hosts" /etc/hosts
hostname "$2"
"""
LISTENING = "0A"


def listeners(pid="self"):
    """In the network of that process."""
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        path = Path(f"/proc/{pid}/net", table)
        for row in path.read_text().splitlines()[1:] if path.exists() else ():
            _, local, _, state = row.split()[:4]
            if state == LISTENING:
                words, port = local.split(":")
                packed = b"".join(
                    int(words[at : at + 8], 16).to_bytes(4, sys.byteorder)
                    for at in range(0, len(words), 8)
                )
                yield socket.inet_ntop(family, packed).removeprefix("::ffff:"), int(port, 16)


def main():
    folder, name, *command = sys.argv[1:]
    assert os.getpid() == 1, "start this in namespaces of its own"
    subprocess.run(["sh", "-ec", SET_UP, "sh", folder, name], check=True)
    seen = set()
    # A user without an id mapping may make no namespace.
    with subprocess.Popen(["unshare", "--user", *command]) as process:
        while process.poll() is None:
            seen.update(listeners())
            time.sleep(0.02)
    print(json.dumps(sorted(seen)))
    return process.returncode


if __name__ == "__main__":
    sys.exit(main())
