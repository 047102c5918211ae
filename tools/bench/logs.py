"""`make bench-report`: the time and memory that `asynccheck report` takes for logs of a million records."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RECORDS = 1_000_000
KERNELS = 200
SAMPLE = Path(__file__).resolve().parents[2] / "tests/report/fixtures/format-1.jsonl"


def template(kind: str, member: str = "type", **fields: object) -> str:
    """The sample log's first record of a kind with that member, as a %-format in which NUMBER stands for an integer."""
    records = (json.loads(line) for line in SAMPLE.read_text().splitlines())
    record = next(record for record in records if record["type"] == kind and member in record)
    text = json.dumps({**record, **fields}, separators=(",", ":")).replace("%", "%%")
    return text.replace('"NUMBER"', "%d").replace("NUMBER", "%d") + "\n"


LAUNCH = template("launch", id="NUMBER", kernel="kernel_NUMBER(float*, int)", grid=["NUMBER", 1, 1], verdict="clean")
CUPTI = template("cupti", launch="NUMBER")
FINDING = template("finding", launch="NUMBER", test="test_NUMBER")
RACE = template("finding", "timeline", launch="NUMBER")
NEW_CAUSE = FINDING.replace('"line":14,', '"line":%d,')


def launch(number: int) -> str:
    return LAUNCH % (number, number % KERNELS, number)


def timed_launches(number: int) -> str:
    return launch(number) if number <= KERNELS else CUPTI % (number % KERNELS + 1)


def suite(number: int) -> str:
    if number % 100 == 0:
        return FINDING % (number - 1, number)
    return launch(number) if number % 2 else CUPTI % (number - 1)


def one_cause(number: int) -> str:
    return launch(number) if number == 1 else FINDING % (1, number)


def new_causes(number: int) -> str:
    return launch(number) if number == 1 else NEW_CAUSE % (1, number, number)


def races(number: int) -> str:
    return launch(number) if number == 1 else RACE % 1


LOGS: dict[str, Callable[[int], str]] = {
    "--cupti all": timed_launches,
    "a suite, 1% findings": suite,
    "every record a new shape": launch,
    "all findings, one cause": one_cause,
    "all findings, all distinct": new_causes,
    "all findings, with timelines": races,
}


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds of wall time and of CPU time, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print(f"{'log':30}{'size':>8}  {'format':7}{'wall':>8}{'CPU':>8}{'memory':>9}")
    for name, record in LOGS.items():
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as log:
            log.write(template("run") % ())
            log.writelines(record(number) for number in range(1, RECORDS))
            log.flush()
            for form in ("text", "html"):
                wall, cpu, megabytes = measure([sys.argv[1], "report", log.name, "--format", form])
                print(f"{name:30}{log.tell() >> 20:5} MB  {form:7}{wall:6.2f} s{cpu:6.2f} s{megabytes:6.0f} MB")


if __name__ == "__main__":
    main()
