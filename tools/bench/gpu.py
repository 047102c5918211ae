"""The parts of the benchmark that run on a GPU: native, asynccheck and compute-sanitizer side by side."""

from __future__ import annotations

import importlib.util
import shlex
import statistics
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.harness import gpu_arch
from tools.bench.measure import (
    Command,
    Sample,
    checked,
    compared,
    figure,
    heading,
    in_turns,
    number,
    row,
    sample,
    sanitized,
    side_by_side,
)
from tools.bench.workloads import COPIES, CUBLAS_GEMM, GEMM, GEMM_SIZE, HOPPER_GEMM, INDEXED, LAUNCHES, Workload

CHECKERS: dict[str, Command] = {"native": [], "asynccheck": checked()}
WITHOUT_CUPTI: dict[str, Command] = {"`--cupti off`": checked("--cupti", "off")}
VERDICT_COLUMNS = ("verdict", "first verdict", "racecheck / that")
US_PER_MS = MS_PER_S = 1000
RACECHECK_SECONDS = 10
TURNS, STEPS_PER_TURN = 20, 8


def run_under_all(
    options: Namespace, prefixes: dict[str, Command], command: Command, slow_command: Callable[[str], Command]
) -> dict[str, list[Sample]]:
    """The sanitizers get `slow_command(tool)`, with fewer launches."""
    commands = {name: [*prefix, *command] for name, prefix in prefixes.items()}
    commands |= {tool: [*sanitized(tool), *slow_command(tool)] for tool in options.tools}
    return side_by_side(commands, options.rounds, options.sanitizer_rounds)


def later_ms(samples: dict[str, list[Sample]], name: str, scale: float = 1) -> dict[str, list[float]]:
    return {checker: [s.later_ms(name) * scale for s in taken] for checker, taken in samples.items()}


def ratio(slow: Sequence[float], fast: Sequence[float]) -> str:
    return f"{number(statistics.median(slow) / statistics.median(fast))}x" if slow else ""


def kernel_rows(options: Namespace, workload: Workload, launches: int) -> dict[str, list[Sample]]:
    """racecheck takes seconds for a launch, so its first stands for the later ones."""
    samples = run_under_all(
        options, CHECKERS, workload.command(launches), lambda tool: workload.command(1 if tool == "racecheck" else 6)
    )
    for index, variant in enumerate(workload.variants):
        times = {
            checker: [s.first_ms(variant) if checker == "racecheck" else s.later_ms(variant) for s in taken]
            for checker, taken in samples.items()
        }
        verdict_ms = [s.launches[index]["rehearsal_ms"] for s in samples["asynccheck"]]
        row(
            f"{workload.program} {variant}",
            samples["asynccheck"][0].launches[index]["verdict"],
            figure(verdict_ms),
            ratio(times.get("racecheck", []), verdict_ms),
            *compared(times),
        )
    return samples


def runnable(workloads: Sequence[Workload]) -> list[Workload]:
    return [workload for workload in workloads if gpu_arch() == 90 or not workload.hopper_only]


def copies(options: Namespace) -> None:
    """Transposes and pipelines: the first verdict, and each later launch, in ms."""
    heading("kernel", *VERDICT_COLUMNS, *CHECKERS, *options.tools)
    for workload in runnable(COPIES):
        kernel_rows(options, workload, launches=2001)


def gemms(options: Namespace) -> None:
    """The GEMMs at 4096 x 4096 x 1024, 10,000 launches after the first, in ms."""
    heading("kernel", *VERDICT_COLUMNS, *CHECKERS, *options.tools)
    measured = {workload: kernel_rows(options, workload, 10_001) for workload in runnable([GEMM, HOPPER_GEMM])}
    heading("first launch", *CHECKERS, "`--blocks all`")
    for workload, samples in measured.items():
        [variant] = workload.variants
        whole = [sample([*checked("--blocks", "all"), *workload.command(1)]) for _ in range(options.sanitizer_rounds)]
        first = {name: [s.first_ms(variant) for s in taken] for name, taken in {**samples, "all": whole}.items()}
        row(workload.program, *(figure(first[name]) for name in (*CHECKERS, "all")))
    print(f"\ncuBLAS: {figure([sample([CUBLAS_GEMM, *GEMM_SIZE, 'timed=10001', 'cublas']).later_ms('cublas')])} ms")


def racecheck_ms(kernel: str, command: Command) -> float:
    """What it adds to a run in which it checks no kernel. It can take minutes, so it is stopped at a limit."""
    idle = sample([*sanitized("racecheck"), "--kernel-name", "kns=no_such_kernel", *command]).seconds
    try:
        checking = sample(
            [*sanitized("racecheck"), "--kernel-name", f"kns={kernel}", *command], idle + RACECHECK_SECONDS
        )
    except subprocess.TimeoutExpired:
        return RACECHECK_SECONDS * MS_PER_S
    return (checking.seconds - idle) * MS_PER_S


def programs(options: Namespace) -> None:
    """One launch in each `--program`, in ms."""
    heading("kernel", *VERDICT_COLUMNS, "racecheck")
    for kernel, line in options.program:
        command = shlex.split(line)
        ours = [sample([*checked("--kernel", kernel), *command]) for _ in range(options.rounds)]
        verdict_ms = [s.rehearsal_ms for s in ours]
        theirs = [
            racecheck_ms(kernel, command)
            for _ in range(options.sanitizer_rounds if "racecheck" in options.tools else 0)
        ]
        over = "over " if RACECHECK_SECONDS * MS_PER_S in theirs else ""
        verdicts = ", ".join(launch["verdict"] for launch in ours[0].launches if not launch.get("excluded"))
        against = [over + ratio(theirs, verdict_ms), over + figure(theirs)] if theirs else ["", ""]
        row(kernel, verdicts, figure(verdict_ms), *against)


def indexed_row(options: Namespace, name: str) -> None:
    samples = run_under_all(options, CHECKERS, [INDEXED, name, 1000], lambda _: [INDEXED, name, 8])
    row(name, *compared(later_ms(samples, name, US_PER_MS)), samples["asynccheck"][0].verdicts)


def indexed(options: Namespace) -> None:
    """Kernels whose addresses come from device data, which differs from each launch to the next, in us."""
    options = Namespace(**vars(options) | {"tools": [tool for tool in options.tools if tool == "memcheck"]})
    heading("kernel", *CHECKERS, *options.tools, "verdicts")
    for name in ("gather", "spmv", "paged-attention"):
        indexed_row(options, name)


def empty(options: Namespace) -> None:
    """Empty launches: in the steady state, and with too short a warm-up for CUPTI to be detached."""
    commands = {
        name: [*prefix, LAUNCHES, "empty", 20_000, 200_000] for name, prefix in (CHECKERS | WITHOUT_CUPTI).items()
    }
    commands["CUPTI attached"] = [*checked(), LAUNCHES, "empty", 10_000, 200_000]
    commands |= {tool: [*sanitized(tool), LAUNCHES, "empty", 20, 500] for tool in options.tools}
    samples = side_by_side(commands, options.rounds, options.sanitizer_rounds)
    heading("", *samples)
    row("a launch, us", *compared(later_ms(samples, "empty", US_PER_MS)))
    row("process, MB", *(figure(s.peak_mb for s in taken) for taken in samples.values()))


def patterns(options: Namespace) -> None:
    """Small launches from 8 threads, on 8 streams, and with shapes or index data that never repeat; in us."""
    prefixes = {"native": [], **WITHOUT_CUPTI, "and `--ration on`": checked("--cupti", "off", "--ration", "on")}
    heading("pattern", "threads", *prefixes, "verdicts")
    for pattern, threads in ("same", 8), ("streams", 1), ("shapes", 1), ("indices", 1):
        command = [LAUNCHES, pattern, 5_000, 16_000 // threads, threads]
        samples = side_by_side({name: [*prefix, *command] for name, prefix in prefixes.items()}, options.rounds)
        verdicts = list(samples.values())[-1][0].verdicts
        row(pattern, threads, *compared(later_ms(samples, pattern, US_PER_MS)), verdicts)


def training(options: Namespace) -> None:
    """PyTorch: `import torch` with a first launch, and a transformer's training step, in ms."""
    if not importlib.util.find_spec("torch"):
        print("\nNot measured: PyTorch is not installed.")
        return
    script = [sys.executable, Path(__file__).with_name("training_step.py")]
    samples = run_under_all(options, CHECKERS, [*script, 1], lambda _: [*script, 1])
    heading("", *samples)
    row("start-up", *compared({name: [s.first_ms("training") for s in taken] for name, taken in samples.items()}))
    # A step is bound by the CPU, whose speed drifts by more than the checker costs.
    commands = {name: [*prefix, *script, STEPS_PER_TURN] for name, prefix in (CHECKERS | WITHOUT_CUPTI).items()}
    rounds = [in_turns(commands, TURNS) for _ in range(options.rounds)]
    steps = {name: [times[name] for times in rounds] for name in commands}
    steps |= {tool: later_ms(samples, "training")[tool] for tool in options.tools}
    heading("", *steps)
    row("step", *compared(steps))


PARTS = [copies, gemms, programs, indexed, empty, patterns, training]
