"""What the tests of Python programs share."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
TIMEOUT_SECONDS = 600


def command(package, program, *arguments):
    if not all(map(importlib.util.find_spec, (package.split(".")[0], package))):
        pytest.skip(f"needs {package}")
    return [sys.executable, PROGRAMS / program, *arguments]


def marked_lines(source, fault, first_line=""):
    """The lines whose comment names the fault, counted from the first that starts with `first_line`."""
    lines = source.read_text().splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith(first_line))
    return {number - start + 1 for number, line in enumerate(lines) if re.search(rf"(#|//).* {fault}\b", line)}


def python_line(finding, source):
    """The innermost in that file."""
    return next(f["line"] for f in finding["stack"] if f["object"] == "<python>" and f["file"] == str(source))
