"""The tables and the scratch array of sin and cos are no reason to read device data, or to call a value used."""

from tests.preload.common import everywhere, play, start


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


def test_an_index_from_a_sine_is_checked():
    done = start("trigonometry", "index_beyond", check_only="1")
    assert set(done.rules) == {"global-out-of-bounds"}
