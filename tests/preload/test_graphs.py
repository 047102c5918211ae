"""A graph's nodes are checked as they are when it is launched."""

import pytest

from tests.harness import ERROR_STATUS
from tests.preload.common import GPU, everywhere, play, summary


@everywhere
@pytest.mark.parametrize(
    ("scenario", "clean", "hazard"),
    [
        ("captured", 2, 2),
        ("node_updated", 1, 1),
        ("whole_graph_updated", 2, 1),
        ("child_graph", 1, 1),
        ("nodes_pair_by_their_edges", 2, 1),
    ],
)
def test_faulty_node_refuses_its_graph(scenario, clean, hazard, device):
    done = play("graphs", scenario, device)
    assert set(done.rules) == {"misaligned"}
    assert (summary(done)["clean"], summary(done)["hazard"]) == (clean, hazard)


@everywhere
def test_attribute_that_the_driver_turns_down_is_explained(device):
    assert play("graphs", "node_made_cooperative_too_large", device).rules == ["coop-grid-too-large"]


@everywhere
@pytest.mark.parametrize("scenario", ["allocates_and_frees", "launch_beside_a_capture"])
def test_correct_graph_is_clean(scenario, device):
    done = play("graphs", scenario, device)
    assert done.status == 0 and done.verdicts == ["clean", "clean"]


@pytest.mark.parametrize(
    ("scenario", "device", "clean", "unchecked", "reason"),
    [
        ("exit_nodes_of_a_capture", "virtual", 4, 2, "several exit nodes"),
        pytest.param("exit_nodes_of_a_capture", "gpu", 4, 2, "several exit nodes", marks=GPU.marks),
        ("deeply_nested", "virtual", 1, 1, "depth of 64"),
        pytest.param("conditional", "gpu", 0, 1, "conditional node", marks=GPU.marks),
    ],
)
def test_kernels_that_are_not_seen_are_unchecked(scenario, device, clean, unchecked, reason):
    done = play("graphs", scenario, device, strict=1)
    assert (summary(done)["clean"], summary(done)["unchecked"], done.status) == (clean, unchecked, ERROR_STATUS)
    assert reason in done.launches[-1]["reason"]
