"""The tables and the scratch array of sin and cos are no reason to read device data, or to call a value used."""

import pytest

from tests.harness import run_preloaded
from tests.preload.common import VIRTUAL, everywhere, play, program, start


@everywhere
def test_a_sine_that_is_dropped_is_no_use_and_makes_no_class(device):
    done = play("trigonometry", "unwritten_dropped", device, blocks="auto")
    assert (done.verdicts, done.rules) == (["clean"] * 2, [])
    assert [launch["blocks_rehearsed"] for launch in done.launches] == [2, 2]


@everywhere
def test_a_sine_that_is_stored_is_a_use(device):
    done = play("trigonometry", "unwritten_stored", device, blocks="auto")
    assert done.rules == ["shared-uninitialized"] * 2


@everywhere
def test_the_reduction_stays_in_bounds_for_every_exponent(device):
    """A sine that feeds an address is in the slice, and its own accesses are then checked like any others."""
    done = play("trigonometry", "index_within", device, blocks="auto")
    assert (done.verdicts, done.rules) == (["clean"] * 2, [])


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
def test_only_the_sines_that_become_indices_are_used(flags):
    def check(scenario):
        return run_preloaded([program("trigonometry", "virtual", *flags), scenario], VIRTUAL)

    done = check("written_counted")
    assert (done.verdicts, done.rules) == (["clean"] * 4, [])
    done = check("unwritten_counted")
    assert (done.verdicts, set(done.rules)) == (["hazard"] * 4, {"shared-uninitialized", "global-uninitialized"})


def test_an_index_from_a_sine_is_checked():
    done = start("trigonometry", "index_beyond", check_only="1")
    assert set(done.rules) == {"global-out-of-bounds"}
