"""The rule gpu-fault: a run in which the GPU faulted never passes unless the user asks for that."""

import pytest

from tests.harness import ERROR_STATUS, run
from tests.preload.common import GPU, environment, play, program, start

on_each_device = pytest.mark.parametrize("device", ["virtual", GPU])


@on_each_device
@pytest.mark.parametrize(
    "scenario", ["waited_for", "never_waited_for", "reset_away", "in_a_destroyed_context", "in_a_released_context"]
)
def test_a_fault_in_an_unchecked_kernel_is_an_error(scenario, device):
    done = play("faults", scenario, device, kernel_exclude="store")
    assert (done.status, done.rules, len(done.of_type("fault"))) == (ERROR_STATUS, ["gpu-fault"], 1), done.stderr
    assert done.findings[0]["kernel"] == "store" and "CUDA_ERROR_ILLEGAL_ADDRESS" in done.findings[0]["message"]


@on_each_device
def test_a_failed_assertion_is_an_error(device):
    done = play("faults", "assertion", device)
    assert (done.status, done.rules) == (ERROR_STATUS, ["gpu-fault"])


@on_each_device
def test_a_fault_that_a_finding_explains_is_not_reported_twice(device):
    done = play("faults", "waited_for", device, reject="none")
    assert (set(done.rules), len(done.of_type("fault"))) == ({"global-out-of-bounds"}, 1)


def test_silencing_its_cause_does_not_hide_the_fault():
    assert play("faults", "waited_for", disable="global-out-of-bounds").rules == ["gpu-fault"]


def test_an_error_in_an_earlier_context_explains_nothing():
    assert play("faults", "after_an_error_and_a_reset").rules[-1] == "gpu-fault"


@pytest.mark.parametrize(
    ("scenario", "line", "status"),
    [
        ("waited_for", "gpu-fault kernel=store", 0),
        ("waited_for", "gpu-fault kernel=mirror", ERROR_STATUS),
        ("among_others", "gpu-fault kernel=mirror", ERROR_STATUS),
        ("among_others", "gpu-fault", 0),
    ],
)
def test_it_can_be_suppressed(tmp_path, scenario, line, status):
    (tmp_path / "known").write_text(line)
    assert play("faults", scenario, kernel_exclude="store", suppressions=tmp_path / "known").status == status


def test_a_paused_launch_may_fault_on_purpose():
    done = play("faults", "while_paused")
    assert (done.status, len(done.of_type("fault"))) == (0, 1)


@on_each_device
def test_the_last_look_changes_nothing_for_a_correct_program(device):
    checked = start("faults", "no_fault_and_no_wait", device, {"ASYNCCHECK_CUPTI": "off"})
    native = run([program("faults", device), "no_fault_and_no_wait"], environment(device))
    assert (checked.status, sorted(checked.stdout.split())) == (0, sorted(native.stdout.split()))
