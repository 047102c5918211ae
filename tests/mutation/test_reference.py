"""The fast paths change no verdict: correct kernels and their mutants, under the usual library and the reference build.

A seeded sample of the mutants is run. TEST_REFERENCE_MUTANTS gives another number, or `all`.
"""

import os
import random

import pytest

from tests.harness import BUILD, LIBRARY, NO_AUDIT, run_preloaded
from tests.mutation.subjects import MUTANTS, SUBJECTS, executable

SAMPLED_MUTANTS = 100
# Sizes with enough turns of each ring for some to be skipped.
LARGER = {
    "cooperative": "size=512",
    "staged": "m=256 n=256 k=1024",
    "bulk": "blocks=4 chunks=70",
    "persistent": "m=256 n=256 clusters=1 k=2048",
    "pair": "m=256 n=256 k=2048",
}


def mutants():
    asked = os.environ.get("TEST_REFERENCE_MUTANTS", SAMPLED_MUTANTS)
    return list(MUTANTS) if asked == "all" else random.Random(1).sample(list(MUTANTS), int(asked))


def outcome(program, subject, library):
    settings = {
        "LD_PRELOAD": str(library),
        "LD_LIBRARY_PATH": str(BUILD / "virtual"),
        "ASYNCCHECK_DEVICE": "b200" if subject.family == "blackwell" else "h100",
        "ASYNCCHECK_CHECK_ONLY": "1",
    }
    arguments = LARGER.get(subject.variant, subject.settings).split()
    done = run_preloaded([program, *arguments, subject.variant], settings | NO_AUDIT)
    return done.verdicts, sorted(
        {(found["rule"], found["severity"], found["sites"][0].get("line", 0)) for found in done.findings}
    )


def agreed_outcome(program, subject):
    fast = outcome(program, subject, LIBRARY)
    assert fast == outcome(program, subject, BUILD / "reference" / LIBRARY.name)
    return fast


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.variant)
def test_correct_kernel(subject):
    assert agreed_outcome(BUILD / "kernels" / subject.program, subject) == (["clean"], [])


@pytest.mark.parametrize("name", mutants())
def test_mutant(name, tmp_path):
    subject, mutant = MUTANTS[name]
    program = tmp_path / subject.program
    program.write_bytes(executable(subject.program).mutated([mutant]))
    program.chmod(0o700)
    assert agreed_outcome(program, subject)[0]
