"""Every mutant of a correct kernel is caught, unless harmless.txt lists it: then it must be right and clean."""

from collections import Counter

import pytest

from tests.mutation.subjects import HARMFUL, HARMLESS, HARMLESS_ENTRIES, MUTANTS, WARNED, covered_by, run_mutated

FEWEST_HARMFUL = 80


@pytest.mark.parametrize("name", MUTANTS)
def test_mutant(name):
    done = run_mutated([name])
    if name in HARMLESS:
        assert (done.status, done.rules, done.verdicts) == (0, [], ["clean"]), done.stderr
    elif name in WARNED:
        assert done.rules, done.stderr
    else:
        assert done.verdicts == ["hazard"], done.stdout + done.stderr


def test_there_are_enough_harmful_mutants():
    harmful = Counter(MUTANTS[name][0].family for name in HARMFUL)
    assert min(harmful["ampere"], harmful["hopper"], harmful["blackwell"]) >= FEWEST_HARMFUL


@pytest.mark.parametrize("entry", HARMLESS_ENTRIES)
def test_listed_mutant_exists(entry):
    assert covered_by(entry)
