"""One fault does not hide another, and silencing one fault silences no other.

A seeded sample of the pairs is run. TEST_MUTANT_PAIRS gives another number, or `all`.
"""

import functools
import itertools
import os
import random
from pathlib import Path

import pytest

from tests.mutation.subjects import HARMFUL, MUTANTS, run_mutated

SAMPLED_PAIRS = 60


def pairs():
    every = [
        (one, other)
        for one, other in itertools.combinations(HARMFUL, 2)
        if MUTANTS[one][0] == MUTANTS[other][0] and MUTANTS[one][1].start != MUTANTS[other][1].start
    ]
    asked = os.environ.get("TEST_MUTANT_PAIRS", SAMPLED_PAIRS)
    return every if asked == "all" else random.Random(1).sample(every, min(int(asked), len(every)))


def rehearsed(done):
    """The findings of the rehearsal. A silenced fault may also go on to fail on the device."""
    return [finding for finding in done.findings if finding["rule"] != "gpu-fault"]


@functools.cache
def findings_alone(name):
    return rehearsed(run_mutated([name]))


def causes(findings):
    return {(finding["rule"], finding["sites"][0].get("line")) for finding in findings}


def lines_of(finding):
    return {frame.get("line") for site in finding["sites"] for frame in (site, *site.get("inlined_at", []))}


def is_apart(finding, others):
    """If not, the others' mutation may have moved one of its accesses, and so removed its fault."""
    return not any(line in lines_of(finding) for _, line in causes(others))


class Disabled:
    """Silences the rules of some findings everywhere."""

    def __init__(self, findings, _folder):
        self.rules = {finding["rule"] for finding in findings}
        self.options = ["--disable", ",".join(sorted(self.rules))]

    def spares(self, finding):
        return finding["rule"] not in self.rules


class Suppressed:
    """Silences the rules of some findings at the lines that they blame."""

    def __init__(self, findings, folder):
        self.causes = causes(findings)
        file = Path(folder, "suppressions.txt")
        file.write_text("".join(f"{rule} file=* line={line}\n" for rule, line in sorted(self.causes)))
        self.options = ["--suppressions", str(file)]

    def spares(self, finding):
        return not any((finding["rule"], line) in self.causes for line in lines_of(finding))


def run_silenced(names, findings, silence):
    """Runs again, and checks that the findings which `silence` does not cover are still there."""
    done = run_mutated(names, *silence.options)
    assert all(map(silence.spares, rehearsed(done))), done.stderr
    # A finding that the silenced one had absorbed may now absorb another of its rule.
    named = {(finding["rule"], site.get("line")) for finding in rehearsed(done) for site in finding["sites"]}
    assert causes(filter(silence.spares, findings)) <= named, done.stderr

    return done


@pytest.mark.parametrize("pair", pairs(), ids="+".join)
def test_pair(pair, tmp_path):
    together = run_mutated(pair)
    assert together.verdicts == ["hazard"], together.stdout + together.stderr
    for (silenced, other), way in itertools.product(itertools.permutations(pair), [Disabled, Suppressed]):
        silence = way(findings_alone(silenced), tmp_path)
        run_silenced([other], findings_alone(other), silence)
        done = run_silenced(pair, rehearsed(together), silence)
        # The silenced fault may stop the kernel before the other. That must be said.
        if any(silence.spares(found) and is_apart(found, findings_alone(silenced)) for found in findings_alone(other)):
            assert rehearsed(done) or done.verdicts == ["partial"], f"{silence.options} hides {other}\n{done.stderr}"
