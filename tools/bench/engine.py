"""The parts of the benchmark that need no GPU."""

from __future__ import annotations

import json
import re
import tempfile
from argparse import Namespace
from pathlib import Path

from tests.harness import LIBRARY
from tools.bench.measure import Command, Sample, checked, compared, figure, heading, number, row, sample, side_by_side
from tools.bench.workloads import COPIES, GEMM, HOPPER_GEMM, LAUNCHES, SIZES

VIRTUAL = checked(device="h100")
CHECK_ONLY = checked("--check-only", device="h100")
# The virtual device guards its memory round the first thousand.
WARM_UP_LAUNCHES, COUNTED_LAUNCHES = 1100, 16_000


def verdicts(options: Namespace) -> None:
    """The first verdict on each kernel."""
    heading("kernel", "verdict", "blocks rehearsed", "ms")
    for workload in (*COPIES, GEMM, HOPPER_GEMM):
        samples = [sample([*CHECK_ONLY, *workload.command(timed=0)]) for _ in range(options.rounds)]
        for variant, launches in zip(workload.variants, zip(*(taken.launches for taken in samples))):
            times = [launch["rehearsal_ms"] for launch in launches]
            row(f"{workload.program} {variant}", launches[0]["verdict"], launches[0]["blocks_rehearsed"], figure(times))


def library_instructions(*arguments: object) -> int:
    """What callgrind counts in the library, and in what it calls outside the driver."""
    with tempfile.NamedTemporaryFile("r") as profile:
        callgrind = [
            "valgrind",
            "--tool=callgrind",
            "--fair-sched=yes",
            "--compress-strings=no",
            f"--callgrind-out-file={profile.name}",
        ]
        sample([*CHECK_ONLY, *callgrind, LAUNCHES, *arguments])
        total, inside, callee, in_call = 0, False, "", False
        for line in profile:
            if line.startswith("ob="):
                inside = Path(line.strip()).name == LIBRARY.name
            elif line.startswith("cob="):
                callee = Path(line.strip()).name
            elif line.startswith("calls="):
                in_call = True
            elif cost := re.fullmatch(r"(?:[+-]?\d+|\*) (\d+)\n", line):
                if inside and (not in_call or callee.startswith(("libc.", "ld-"))):
                    total += int(cost[1])
                callee, in_call = "", False
        return total


def instructions(_: Namespace) -> None:
    """Instructions in the library for a repeated launch: the difference between two runs of different lengths."""
    heading("repeated launch", "instructions")
    patterns = [("same", 1, "the same arguments"), ("buffers", 1, "other buffers"), ("scalar", 1, "a changing scalar")]
    for pattern, threads, title in (*patterns, ("same", 8, "8 threads"), ("streams", 1, "8 streams")):
        count = COUNTED_LAUNCHES // threads
        short, long = (library_instructions(pattern, WARM_UP_LAUNCHES, count * times, threads) for times in (1, 2))
        row(title, number((long - short) / COUNTED_LAUNCHES))


def suite(options: Namespace) -> None:
    """2,000 distinct small launches, with an empty cache on disk and then in a second process."""
    samples: dict[str, list[Sample]] = {"first process": [], "second process": []}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            cached = checked("--check-only", "--cache-dir", folder, "--cache-size", "256", device="h100")
            for taken in samples.values():
                taken.append(sample([*cached, LAUNCHES, "shapes", 0, 2000]))
    heading("", *samples)
    row("verdicts", *(taken[0].verdicts for taken in samples.values()))
    row("seconds in all", *compared({name: [s.seconds for s in taken] for name, taken in samples.items()}))
    row(
        "a launch, us",
        *compared({name: [s.later_ms("shapes") * 1000 for s in taken] for name, taken in samples.items()}),
    )


def growth(options: Namespace) -> None:
    """The verdict on 100,000 blocks that loop 100 times, and on ten times either; and on tiles found by division."""
    patterns = ("base", "tenfold-grid", "tenfold-loop", "divided", "tenfold-divided")
    samples = side_by_side({pattern: [*CHECK_ONLY, LAUNCHES, pattern, 0, 1] for pattern in patterns}, options.rounds)
    heading("", *patterns)
    row("verdict", *(taken[0].verdicts for taken in samples.values()))
    row("rehearsal, ms", *compared({name: [s.rehearsal_ms for s in taken] for name, taken in samples.items()}))
    row("process, MB", *compared({name: [s.peak_mb for s in taken] for name, taken in samples.items()}))


def endurance(_: Namespace) -> None:
    """Memory and log size over many launches."""
    heading("pattern", "ration", "launches", "process, MB", "log, KB")
    runs = ("scalar", "off", 10_000_000), ("shapes", "off", 400_000), ("shapes", "on", 1_000_000)
    for pattern, ration, most in runs:
        for count in 100_000, most:
            taken = sample([*checked("--check-only", "--ration", ration, device="h100"), LAUNCHES, pattern, 0, count])
            log_bytes = sum(len(json.dumps(record, separators=(",", ":"))) for record in taken.records)
            row(pattern, ration, f"{count:,}", number(taken.peak_mb), number(log_bytes / 1024))


def memory(_: Namespace) -> None:
    """Peak memory at a usual size and at ten times that, with every block rehearsed and executed."""
    heading("work", "verdicts", "process, MB", "seconds")
    kernels = [(f"{count:,} distinct kernels", "kernels", count) for count in (1000, 10_000)]
    stores = [(f"a strided store over {count * 1024 // 10**6:,} MB", "strided", count) for count in (99_610, 996_100)]
    for title, *arguments in kernels + stores:
        taken = sample([*VIRTUAL, SIZES, *arguments])
        row(title, taken.verdicts, number(taken.peak_mb), number(taken.seconds))


def start_up(options: Namespace) -> None:
    """A program that never uses CUDA."""
    commands: dict[str, Command] = {"native": ["env", "true"], "LD_PRELOAD": ["env", f"LD_PRELOAD={LIBRARY}", "true"]}
    samples = side_by_side(commands, 40 * options.rounds)
    heading("", *commands)
    row("`true`, ms", *compared({name: [s.seconds * 1000 for s in taken] for name, taken in samples.items()}))


def virtual(options: Namespace) -> None:
    """The GEMMs at 1024 x 1024 x 1024 on the virtual device: every block rehearsed, then executed, and right."""
    heading("kernel", "verdict", "seconds", "of which rehearsal", "MB")
    for workload in GEMM, HOPPER_GEMM:
        command = [*VIRTUAL, *workload._replace(settings=("m=1024", "n=1024", "k=1024")).command(timed=0)]
        samples = [sample(command) for _ in range(options.rounds)]
        seconds, rehearsal = [s.seconds for s in samples], [s.rehearsal_ms / 1000 for s in samples]
        row(
            workload.program,
            samples[0].verdicts,
            figure(seconds),
            figure(rehearsal),
            figure(s.peak_mb for s in samples),
        )


PARTS = [verdicts, instructions, suite, growth, endurance, memory, start_up, virtual]
