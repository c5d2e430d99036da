"""The script for Paddle's launcher: `join.py JOB ...` plays one role, with the options of `run`.

`python -m scull.join --path` prints where it is.
"""

import os
import signal
import sys

if __name__ == "__main__":
    # A request for a checkpoint waits, even through a change of interpreter, until it can be met.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    script = os.path.abspath(__file__)
    if sys.argv[1:] == ["--path"]:
        print(script)
        sys.exit(0)
    package = os.path.dirname(os.path.realpath(script))
    # A role may go on in another Python, which must not see what is installed beside a wheel.
    apart = os.path.join(package, "release/lib/scull/join.py")
    if os.path.isfile(apart):
        os.execv(sys.executable, [sys.executable, apart, *sys.argv[1:]])
    sys.path[:] = [os.path.dirname(package), *(each for each in sys.path if each != package)]
    from scull.locales import enter_utf8

    enter_utf8()
    from scull.command import main

    sys.exit(main(["join", *sys.argv[1:]]))
