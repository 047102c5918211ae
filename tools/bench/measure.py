"""Runs one process for the benchmark, and turns samples into the cells of a Markdown table."""

from __future__ import annotations

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.harness import ASYNCCHECK, NO_AUDIT, Record, read_logs, run

SANITIZER_TOOLS = ("memcheck", "initcheck", "synccheck", "racecheck")
TIMEOUT_SECONDS = 900
KB_PER_MB = 1024

Command = Sequence[object]


class Failed(Exception):
    """A run that gave no figure."""


@dataclass
class Sample:
    output: str
    records: list[Record]
    seconds: float
    peak_mb: float

    def printed_ms(self, name: str, which: str) -> float:
        found = re.search(rf"^{name}: .*{which} launch(?:es)? ([\d.]+) ms", self.output, re.M)
        if not found:
            raise Failed(f"no time for {name} in: {self.output}")
        return float(found[1])

    def first_ms(self, name: str) -> float:
        return self.printed_ms(name, "first")

    def later_ms(self, name: str) -> float:
        return self.printed_ms(name, "later")

    @property
    def launches(self) -> list[Record]:
        return [record for record in self.records if record["type"] == "launch"]

    @property
    def rehearsal_ms(self) -> float:
        return float(sum(launch.get("rehearsal_ms") or 0 for launch in self.launches))

    @property
    def verdicts(self) -> str:
        """The summary's counts: "2000 clean, 5 unchecked"."""
        [summary] = [record for record in self.records if record["type"] == "summary"]
        kinds = ("clean", "hazard", "partial", "unchecked")
        return ", ".join(f"{summary[kind]:,} {kind}" for kind in kinds if summary[kind])


def checked(*options: str, device: str = "gpu") -> Command:
    return [ASYNCCHECK, "--device", device, *options, "--"]


def sanitized(tool: str) -> Command:
    return ["compute-sanitizer", "--tool", tool]


def sample(command: Command, limit_seconds: float = TIMEOUT_SECONDS) -> Sample:
    """Peak memory is the largest of the process and its children, so it is the program's under the wrapper too."""
    with tempfile.TemporaryDirectory() as folder:
        peak = Path(folder, "peak")
        logged = {"ASYNCCHECK_LOG": f"{folder}/%p.jsonl", **NO_AUDIT}
        start = time.perf_counter()
        done = run(["time", "--format=%M", f"--output={peak}", *command], logged, limit_seconds)
        seconds = time.perf_counter() - start
        if done.status != 0:
            raise Failed(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-1000:]}")
        return Sample(done.stdout, read_logs(Path(folder)), seconds, int(peak.read_text()) / KB_PER_MB)


def side_by_side(commands: Mapping[str, Command], rounds: int, sanitizer_rounds: int = 0) -> dict[str, list[Sample]]:
    """Takes the commands in turn in each round, so that drift falls on all alike.

    A sanitizer under which the program fails is left with no samples.
    """
    samples: dict[str, list[Sample]] = {name: [] for name in commands}
    for done in range(max(rounds, sanitizer_rounds)):
        for name, command in commands.items():
            if name not in SANITIZER_TOOLS and done < rounds:
                samples[name].append(sample(command))
            elif name in SANITIZER_TOOLS and done < sanitizer_rounds:
                try:
                    samples[name].append(sample(command))
                except Failed as failure:
                    print(f"bench: {failure}", file=sys.stderr)
    return samples


def in_turns(commands: Mapping[str, Command], turns: int) -> dict[str, float]:
    """Keeps all the programs running, and has them work one after another. Gives each one's median.

    A program prints a line when it is ready, and then answers each line that it is sent with a time.
    """
    times: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        env = {**os.environ, "ASYNCCHECK_LOG": f"{folder}/%p.jsonl"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        processes = {
            name: running.enter_context(subprocess.Popen(list(map(str, command)), env=env, bufsize=0, **pipes))  # type: ignore[call-overload]
            for name, command in commands.items()
        }
        if not all([process.stdout.readline() for process in processes.values()]):
            raise Failed(f"one of {', '.join(commands)} did not start")
        for _ in range(turns):
            for name, process in processes.items():
                process.stdin.write(b"\n")
                times[name].append(float(process.stdout.readline()))
    return {name: statistics.median(taken) for name, taken in times.items()}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figure(values: Iterable[float], baseline: Iterable[float] = ()) -> str:
    """The median, half the range as a share of it, and the median ratio to the baseline of the same round."""
    values, baseline = list(values), list(baseline)
    if not values:
        return "failed"
    median = statistics.median(values)
    spread = f" ±{(max(values) - min(values)) / 2 / abs(median):.0%}" if len(values) > 1 and median else ""
    ratios = [value / base for value, base in zip(values, baseline, strict=False)]
    ratio = f" ({number(statistics.median(ratios))}x)" if ratios else ""
    return number(median) + spread + ratio


def compared(values: Mapping[str, Sequence[float]]) -> list[str]:
    """A cell for each, with its ratio to the first."""
    first, *others = values.values()
    return [figure(first), *(figure(other, first) for other in others)]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|" + "---|" * len(columns))
