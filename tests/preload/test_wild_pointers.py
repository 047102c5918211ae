"""A launch is refused for an address in no allocation only if the device would fault on it."""

import pytest

from tests.harness import run
from tests.preload.common import GPU, environment, everywhere, play, program

RAN, FAULTED, REFUSED = "0/0", "0/700", "700/700"


@pytest.mark.parametrize("device", ["virtual", GPU])
@pytest.mark.parametrize("scenario", ["nothing", "cut_to_32_bits", "garbage", "pageable", "device_heap"])
def test_refusal_agrees_with_the_device(scenario, device):
    native = run([program("wild", device), scenario], environment(device)).stdout.split()[0]
    done = play("wild", scenario, device)
    expected = {RAN: (RAN, []), FAULTED: (REFUSED, ["global-out-of-bounds"])}
    assert (done.stdout.split()[0], done.rules) == expected[native]


@everywhere
def test_no_cached_verdict_outlives_a_change(device):
    done = play("wild", "live_and_wild_in_turn", device)
    assert done.stdout.split() == [RAN, REFUSED, RAN, REFUSED, RAN, "done"]


def test_repeats_are_all_refused():
    assert play("wild", "wild_more_often_than_the_ration_allows").verdicts == ["hazard"]
