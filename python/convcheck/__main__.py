"""The `convcheck` command that pip installs."""

import os
import signal
import sys

from convcheck import installation


def main() -> None:
    # The libraries under test are those of the environment that convcheck was installed in.
    os.environ.setdefault("CONVCHECK_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(installation.program(), ["convcheck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
