"""The benchmark. Prints Markdown: each figure is a median, with half the range of its samples as a percentage."""

import argparse
import os
import re
import shutil
import signal
import sys
from pathlib import Path

from tests.harness import gpu_arch, run
from tools.bench import engine, gpu
from tools.bench.measure import SANITIZER_TOOLS, Failed

PARTS = {part.__name__.replace("_", "-"): part for part in (*engine.PARTS, *gpu.PARTS)}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    described = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    if gpu_arch():
        described += (
            "; " + run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]).stdout.strip()
        )
    if gpu_arch() and shutil.which("compute-sanitizer"):
        described += "; compute-sanitizer " + run(["compute-sanitizer", "--version"]).stdout.splitlines()[-1]
    return described


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all that can run here")
    parser.add_argument("--rounds", type=positive, default=5, help="processes for each figure")
    parser.add_argument("--sanitizer-rounds", type=positive, default=3, help="the same, for the slow ones")
    installed = SANITIZER_TOOLS if shutil.which("compute-sanitizer") else ()
    parser.add_argument("--tools", nargs="*", choices=SANITIZER_TOOLS, default=installed, help="of compute-sanitizer")
    parser.add_argument(
        "--program",
        nargs=2,
        action="append",
        default=[],
        metavar=("KERNEL", "COMMAND"),
        help="for the part `programs`: a word of a kernel's name, and a command that launches that kernel once",
    )
    options = parser.parse_args()
    possible = [name for name, part in PARTS.items() if part in engine.PARTS or gpu_arch()]
    if impossible := set(options.parts) - set(possible):
        parser.error(f"{', '.join(sorted(impossible))}: the parts that can run here are {', '.join(possible)}")

    # As an exception, it also ends the program that is being measured, which has a session of its own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(hardware())
    failures = 0
    for name in options.parts or possible:
        print(f"\n## {name}\n{PARTS[name].__doc__}", flush=True)
        try:
            PARTS[name](options)
        except (Failed, FileNotFoundError) as failure:
            print(f"bench: {name}: {failure}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
