"""What the tests of `asynccheck report` share."""

from __future__ import annotations

import json

from tests.harness import ASYNCCHECK, Run, run


def report(*arguments: object) -> Run:
    return run([ASYNCCHECK, "report", *arguments])


def as_json(*arguments: object) -> dict:
    return json.loads(report(*arguments, "--format", "json").stdout)
