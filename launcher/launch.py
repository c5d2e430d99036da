"""What `scull run` starts. As a script, it finds the package beside it from any folder."""

import sys

from scull.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
