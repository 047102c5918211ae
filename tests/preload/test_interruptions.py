"""A cancelled thread, or a signal handler that calls exit, neither hangs nor crashes the process."""

import pytest

from tests.harness import ERROR_STATUS
from tests.preload.common import GPU, play, start, summary


def test_no_call_acts_on_a_cancellation():
    done = play("interruptions", "cancelled_before_its_launches")
    assert (done.status, done.rules, summary(done)["launches"]) == (ERROR_STATUS, ["misaligned"], 17)


def test_threads_that_are_cancelled_leave_no_lock_taken():
    assert set(play("interruptions", "cancelled_while_launching").rules) == {"misaligned"}


@pytest.mark.parametrize("blocks", ["all", "sample"])
def test_exit_from_a_handler_at_any_moment(blocks):
    assert len(play("interruptions", "exit_from_handler", blocks=blocks).of_type("summary")) == 100


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_a_handler_need_not_wait_for_a_rehearsal(device):
    done = start("interruptions", "exit_from_handler_in_long_launch", device, blocks="all")
    assert (done.status, done.verdicts, summary(done)["partial"]) == (7, ["partial"], 1)
    assert "not fully checked: `scramble`: its rehearsal was cut short" in done.stderr


def test_a_handler_need_not_wait_for_the_virtual_device():
    done = start("interruptions", "exit_from_handler_in_long_launch", kernel="none")
    assert (done.status, summary(done)["launches"]) == (7, 1)


def test_a_kernel_that_waits_for_the_host_ends_with_the_process():
    assert play("interruptions", "exit_under_endless_kernel").status == 0
