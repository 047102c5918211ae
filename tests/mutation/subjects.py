"""The correct kernels that are mutated, their mutants by name, and which of those are harmless."""

import functools
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tests.harness import BUILD, run_checked
from tests.mutation.mutants import Executable


class Subject(NamedTuple):
    family: str
    program: str
    variant: str
    settings: str
    kernel: str
    stage_bytes: int


SUBJECTS = [
    Subject("ampere", "transpose", "tiled", "size=64", "tiledIL5Fault0", 4224),
    Subject("ampere", "transpose", "async", "size=64", "asyncIL5Fault0", 4224),
    Subject("ampere", "transpose", "cooperative", "size=64 most-blocks=2", "in_placeIL5Fault0", 4224),
    Subject("ampere", "pipeline", "primitives", "blocks=1 chunks=11", "primitivesIL5Fault0", 2048),
    Subject("ampere", "pipeline", "pipeline", "blocks=1 chunks=11", "pipelineIL5Fault0", 2048),
    Subject("ampere", "pipeline", "barrier", "blocks=1 chunks=11", "barrierIL5Fault0", 2048),
    Subject("ampere", "gemm", "staged", "m=128 n=128 k=288", "gemmIL5Fault0", 16384),
    Subject("hopper", "tma_transpose", "tma", "size=64", "tmaIL5Fault0", 4096),
    Subject("hopper", "bulk_pipeline", "bulk", "blocks=1 chunks=13", "bulkIL5Fault0", 2048),
    Subject("hopper", "wgmma_gemm", "persistent", "clusters=1 k=320", "persistentIL5Fault0", 49152),
    Subject("blackwell", "tcgen05_gemm", "pair", "n=512 k=128", "pairIL5Fault0", 24576),
]


@functools.cache
def executable(program):
    return Executable((BUILD / "kernels" / program).read_bytes())


MUTANTS = {
    f"{subject.variant}:{mutant.kind}#{mutant.number}": (subject, mutant)
    for subject in SUBJECTS
    for mutant in executable(subject.program).mutants(subject.kernel, subject.stage_bytes)
}
HARMLESS_ENTRIES = [
    line.strip() for line in Path(__file__).with_name("harmless.txt").read_text().splitlines() if line.startswith(" ")
]


def covered_by(entry):
    """The names of the mutants that a line of harmless.txt covers."""
    kind, side, neighbour = entry.split()
    return {
        name
        for name, (subject, mutant) in MUTANTS.items()
        if fnmatchcase(f"{subject.variant}:{mutant.kind}", kind)
        and fnmatchcase({"before": mutant.before, "after": mutant.after}[side], neighbour)
    }


HARMLESS = {name for entry in HARMLESS_ENTRIES for name in covered_by(entry)}
# These break only what the ISA asks for, and the hardware is not known to need.
WARNED = {name for name in MUTANTS if ":drop:tcgen05.fence" in name or ":drop:tcgen05.wait::ld" in name}
HARMFUL = [name for name in MUTANTS if name not in HARMLESS | WARNED]


def run_mutated(names, *options):
    """Checks the program that has all these mutations, which must be of one subject."""
    [subject] = {MUTANTS[name][0] for name in names}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, subject.program)
        program.write_bytes(executable(subject.program).mutated([MUTANTS[name][1] for name in names]))
        program.chmod(0o700)
        return run_checked([program, *subject.settings.split(), subject.variant], *options, device="auto")
