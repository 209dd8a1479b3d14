"""The `linalg` command, which lies in the package so that it finds the libraries there."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the command would inherit
    os.execv(Path(__file__).with_name("linalg"), ["linalg", *sys.argv[1:]])
