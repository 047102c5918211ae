"""The verdict cache is sound, hits where it should, and rations a kernel whose shapes never repeat."""

import pytest

from tests.harness import NO_AUDIT
from tests.preload.common import everywhere, play, start, summary


@everywhere
@pytest.mark.parametrize("blocks", ["sample", "all"])
@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ("changed_offset", "misaligned"),
        ("changed_alignment", "misaligned"),
        ("smaller_allocation", "global-out-of-bounds"),
        ("freed_allocation", "global-out-of-bounds"),
        ("overlapping_arguments", "global-race"),
        ("lowered_opt_in", "shared-limit"),
        ("changed_tensor_map", "shared-out-of-bounds"),
        ("freed_tensor", "global-out-of-bounds"),
        ("changed_index_data", "global-out-of-bounds"),
        ("pointer_turns_null", "global-out-of-bounds"),
        ("argument_aliases_a_symbol", "global-race"),
        ("argument_aliases_a_tensor", "global-race"),
        ("freed_member", "global-out-of-bounds"),
        ("cluster_set_by_the_runtime", "global-out-of-bounds"),
        ("cluster_set_by_the_driver", "global-out-of-bounds"),
    ],
)
def test_one_change_after_a_clean_launch_brings_the_finding(change, rule, blocks, device):
    done = play("cache", change, device, reject="all", blocks=blocks)
    assert done.verdicts[0] == "clean" and done.rules[0] == rule
    assert summary(done)["hazard"] == 1 and summary(done)["clean"] == summary(done)["launches"] - 1


def test_verdict_does_not_outlive_a_modules_variable():
    counts = summary(play("cache", "variable_of_an_unloaded_module", env=NO_AUDIT, check_only=1))
    assert (counts["clean"], counts["launches"]) == (2, 3)


def test_audit_fails_on_a_verdict_that_does_not_apply():
    assert start("cache", "cluster_set_unseen", env=NO_AUDIT, reject="all").verdicts == ["clean"]
    with pytest.raises(AssertionError, match=r"(?s)cache audit failed.*fill_by_rank.*afresh: global-out-of-bounds"):
        start("cache", "cluster_set_unseen", reject="all")


@everywhere
@pytest.mark.parametrize("scenario", ["fresh_buffers_and_scalars", "attributes_that_change_nothing"])
def test_changes_that_do_not_matter_hit(scenario, device):
    # More launches than the ration allows, so that misses would show as unchecked.
    done = play("cache", scenario, device, env={"LAUNCHES": "5000", **NO_AUDIT}, check_only=1)
    assert done.verdicts == ["clean"] and summary(done)["clean"] == 5000


@everywhere
def test_failed_encoding_names_the_constraint(device):
    stderr = play("cache", "bad_tensor_map", device).stderr
    assert "cuTensorMapEncodeTiled failed" in stderr and "40" in stderr and "16" in stderr
    assert stderr.count("cuTensorMapEncodeTiled failed") == 20 and "further tensor maps are not explained" in stderr


def test_endless_shapes_are_rationed_and_counted():
    done = play("cache", "shapes_that_never_repeat", check_only=1, ration="on")
    counts = summary(done)
    assert counts["clean"] >= 4096 and counts["unchecked"] > 0 and counts["clean"] + counts["unchecked"] == 6000
    assert done.verdicts.count("unchecked") == 1 and "--ration on" in done.stderr


def test_there_is_no_ration_unless_asked_for():
    assert summary(play("cache", "shapes_that_never_repeat", check_only=1))["clean"] == 6000
