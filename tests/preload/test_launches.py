"""Launch routes, refusals, exit codes, and the options that decide what is checked and refused."""

import pytest

from tests.harness import ERROR_STATUS, run, run_preloaded
from tests.preload.common import GPU, PROGRAMS, environment, everywhere, play, program, start, summary

MISALIGNED_ADDRESS, LAUNCH_FAILED = 716, 719


@everywhere
def test_every_route_is_checked(device):
    done = play("launches", "routes", device)
    assert done.status == ERROR_STATUS
    assert set(done.rules) == {"misaligned"}
    assert (summary(done)["clean"], summary(done)["hazard"], summary(done)["launches"]) == (12, 12, 24)
    assert done.stderr.count("= help:") == 1


@everywhere
@pytest.mark.parametrize("scenario", ["every_wait_repeats_a_refusal", "reloaded_modules", "device_reset"])
def test_refusal_leaves_the_context_usable(scenario, device):
    done = play("launches", scenario, device)
    assert set(done.rules) == {"misaligned"}
    assert all(launch["rejected"] == (launch["verdict"] == "hazard") for launch in done.launches)
    assert not done.of_type("fault")


@everywhere
def test_errno_and_floating_point_state_are_kept(device):
    assert play("launches", "keeps_errno_and_rounding", device).rules == ["misaligned"]


@everywhere
def test_launch_rules_explain_the_drivers_refusals(device):
    done = play("launches", "launch_rules", device)
    assert done.rules == ["launch-shape", "shared-limit", "coop-grid-too-large"]
    assert all(launch["rejected"] for launch in done.launches)
    assert done.launches[-1]["occupancy"]["limiter"] == "threads"
    assert "SMs x 8 blocks per SM" in done.findings[-1]["message"]


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_cooperative_limit_is_the_bare_drivers(device):
    limits = [launch["occupancy"]["resident_blocks"] for launch in play("limits", "probe", device).launches]
    assert len(limits) == 81 and len(set(limits)) > 10
    settings = {"LIMITS": " ".join(map(str, limits)), "ASYNCCHECK_CHECK_ONLY": "1"}
    assert run([program("limits", device), "verify"], environment(device) | settings).stdout == "done\n"


@pytest.mark.parametrize(
    ("scenario", "options", "returned", "status", "verdict"),
    [
        ("misaligned", {}, MISALIGNED_ADDRESS, ERROR_STATUS, "hazard"),
        ("misaligned", {"error_exitcode": 9}, MISALIGNED_ADDRESS, 9, "hazard"),
        ("misaligned", {"reject": "none"}, 0, ERROR_STATUS, "hazard"),
        ("misaligned", {"disable": "misaligned,gpu-fault"}, 0, 0, "clean"),
        ("misaligned", {"kernel": "^mirr"}, MISALIGNED_ADDRESS, ERROR_STATUS, "hazard"),
        ("misaligned", {"kernel": "other"}, 0, ERROR_STATUS, "unchecked"),
        ("misaligned", {"kernel_exclude": "mirror", "disable": "gpu-fault"}, 0, 0, "unchecked"),
        ("in_place", {}, 0, ERROR_STATUS, "hazard"),
        ("in_place", {"reject": "all"}, LAUNCH_FAILED, ERROR_STATUS, "hazard"),
    ],
)
def test_options(scenario, options, returned, status, verdict):
    done = play("launches", scenario, **options)
    assert (int(done.stdout.split()[0]), done.status, done.verdicts) == (returned, status, [verdict])


def test_suppressed_finding_does_not_refuse(tmp_path):
    shown = play("launches", "misaligned")
    (tmp_path / "known").write_text(shown.stderr.split("suppress:")[1].splitlines()[0])
    done = play("launches", "misaligned", suppressions=tmp_path / "known", disable="gpu-fault")
    assert (done.stdout, done.status, done.findings) == ("0\ndone\n", 0, [])


@pytest.mark.parametrize(("scenario", "status"), [("own_status", 3), ("leaves_by_underscore_exit", ERROR_STATUS)])
def test_exit_status(scenario, status):
    assert start("launches", scenario).status == status


@everywhere
def test_labels_and_pauses(device):
    done = play("launches", "labels_and_pauses", device)
    labelled = [(finding["rule"], finding["test"]) for finding in done.findings]
    assert labelled == [("misaligned", "first"), ("misaligned", "second"), ("shared-limit", "second")]


@everywhere
def test_fault_in_an_unsampled_block_is_named_afterwards(device):
    done = play("launches", "fault_in_unsampled_block", device, blocks="sample", budget=40000)
    lines = (PROGRAMS / "launches.cu").read_text().splitlines()
    (site,) = (finding["sites"][0] for finding in done.findings)
    assert lines[site["line"] - 1].endswith("HERE") and site["block"] == [613, 0, 0]
    assert len(done.of_type("fault")) == 1 and done.status == ERROR_STATUS


@pytest.mark.gpu(arch=90)
@pytest.mark.parametrize(("mode", "count"), [("first", 1), ("all", 64), ("off", 0)])
def test_cupti_records_what_ran(mode, count):
    done = play("cache", "fresh_buffers_and_scalars", "gpu", cupti=mode)
    (launch,) = done.launches
    records = done.of_type("cupti")
    assert len(records) == count
    for record in records:
        assert (record["launch"], record["grid"], record["block"]) == (launch["id"], launch["grid"], launch["block"])
        assert record["registers"] > 0 and record["duration_ns"] > 0


@pytest.mark.gpu(arch=90)
def test_ptx_that_the_driver_links_is_checked():
    assert play("launches", "linked_at_run_time", "gpu").verdicts == ["clean", "hazard"]


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_nvrtc_program_is_checked_at_its_source_lines(device):
    done = run_preloaded([program("compiled", device, "-lnvrtc"), "misaligned"], environment(device))
    assert done.stdout == "done\n" and done.rules == ["misaligned"], done.stdout + done.stderr
    assert done.findings[0]["sites"][0]["line"] == 2 and "// from memory" in done.stderr


@pytest.mark.gpu(arch=90)
def test_green_context_has_its_own_sm_count():
    done = play("green", "sm_counts", "gpu")
    occupancies = [launch["occupancy"] for launch in done.launches]
    sm_counts = [occupancy["resident_blocks"] // occupancy["blocks_per_sm"] for occupancy in occupancies]
    assert sm_counts == [int(word) for word in done.stdout.split()[:-1]]


@pytest.mark.gpu(arch=90)
def test_green_context_shares_memory_and_refusals_with_its_primary():
    assert play("green", "memory_and_refusals", "gpu").verdicts == ["clean", "hazard", "clean"]
