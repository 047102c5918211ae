"""Every launch is checked with its own device data: by a probe kernel, by comparing the data, or by a rehearsal."""

import pytest

from tests.preload.common import everywhere, play, summary

# Enough for a few of the 300 blocks, so that only a probe can cover them all.
FEW_STEPS = 3000


@everywhere
def test_a_probe_covers_what_the_budget_cannot(device):
    done = play("device_data", "gather_in_bounds", device, blocks="auto", budget=FEW_STEPS)
    assert {(launch["verdict"], launch["blocks_covered"]) for launch in done.of_type("launch")} == {("clean", 300)}
    assert summary(done)["clean"] == 9


@everywhere
@pytest.mark.parametrize(
    ("scenario", "rule", "clean"),
    [
        ("gather_one_past_the_end", "global-out-of-bounds", 2),
        ("loop_one_past_the_end", "global-out-of-bounds", 2),
        ("gather_misaligned", "misaligned", 2),
        ("table_shrinks", "global-out-of-bounds", 3),
        ("replayed_gather_one_past_the_end", "global-out-of-bounds", 2),
    ],
)
def test_a_probe_finds_the_block_at_fault(device, scenario, rule, clean):
    done = play("device_data", scenario, device, blocks="auto", budget=FEW_STEPS)
    assert [finding["rule"] for finding in done.of_type("finding")] == [rule]
    assert (summary(done)["clean"], summary(done)["hazard"]) == (clean, 1)


@everywhere
@pytest.mark.parametrize("scenario", ["gather_from_its_own_output", "scatter_collides_at_the_third_launch"])
def test_new_data_brings_a_race(device, scenario):
    done = play("device_data", scenario, device, blocks="auto")
    assert [finding["rule"] for finding in done.of_type("finding")] == ["global-race"]
    assert (summary(done)["clean"], summary(done)["hazard"]) == (2, 1)
