"""Becomes the command that this package holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these two, and the checked program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin/asynccheck", ["asynccheck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
