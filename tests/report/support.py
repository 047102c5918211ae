"""What the tests of `asynccheck report` share."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path

from tests.harness import ASYNCCHECK, Record, Run, run

# A prefix for a command, without which root could read and write anything.
OBEYING_PERMISSIONS = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"] if os.geteuid() == 0 else []


def write_log(folder: Path, records: Iterable[Record], **run_members: object) -> Path:
    log = folder / "a.jsonl"
    start = {"type": "run", "format": 1, "pid": 1, **run_members}
    log.write_text("".join(json.dumps(record) + "\n" for record in [start, *records]))
    return log


def report(*arguments: object) -> Run:
    return run([ASYNCCHECK, "report", *arguments])


def as_json(*arguments: object) -> dict:
    return json.loads(report(*arguments, "--format", "json").stdout)
