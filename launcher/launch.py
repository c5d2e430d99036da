"""What `scull run` starts. As a script, it finds the package beside it from any folder."""

import signal
import sys

if __name__ == "__main__":
    # A request for a checkpoint waits, even through a change of interpreter, until it can be met.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    from scull.locales import enter_utf8

    enter_utf8()
    from scull.command import main

    sys.exit(main(sys.argv[1:]))
