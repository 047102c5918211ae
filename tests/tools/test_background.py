"""Processes that the program leaves in the background. Files and pipes order the steps, so no test rests on time."""

import os
import signal
import subprocess

import pytest

from tests.harness import ASYNCCHECK, ERROR_STATUS, run, run_checked
from tests.tools.support import steps

# Leaves behind a process that has used CUDA, and makes an error once the file `go` exists.
LEAVE_ONE = 'cd "$1"; "$0" clean touch ready await go race >&- 2>&- & until [ -e ready ]; do sleep 0.01; done'


def test_an_error_in_a_process_that_starts_after_the_program_s_end_fails_the_run():
    script = '(while kill -0 $$ 2>&-; do sleep 0.01; done; "$0" clean; "$0" race) &'
    done = run_checked(["sh", "-c", script, steps()])
    assert done.status == ERROR_STATUS and "2 launches in 2 processes" in done.stderr


@pytest.mark.parametrize(("interrupts", "status"), [(False, ERROR_STATUS), (True, 0)])
def test_the_wait_is_announced_and_ends_with_the_process_or_a_signal(tmp_path, interrupts, status):
    command = [ASYNCCHECK, "--device", "h100", "--background-wait", "600", "sh", "-c", LEAVE_ONE, steps(), tmp_path]
    environment = {**os.environ, "XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, env=environment, text=True) as wrapper:
        try:
            assert wrapper.stderr and "waiting up to 600 s for 1 CUDA process" in wrapper.stderr.readline()
            if interrupts:
                wrapper.send_signal(signal.SIGTERM)
                wrapper.wait(timeout=60)
        finally:
            (tmp_path / "go").touch()
        assert ("still running" in wrapper.stderr.read()) == interrupts
    assert wrapper.returncode == status


def test_a_process_that_outlasts_the_wait_is_mentioned(tmp_path):
    command = [ASYNCCHECK, "--device", "h100", "--background-wait", "1", "sh", "-c", LEAVE_ONE, steps(), tmp_path]
    done = run(command, {"XDG_STATE_HOME": str(tmp_path)})
    (tmp_path / "go").touch()
    assert done.status == 0 and "1 CUDA process is still running" in done.stderr


def test_a_daemon_that_never_uses_cuda_is_not_waited_for(tmp_path):
    script = '(until [ -e "$0" ]; do sleep 0.1; done) >&- 2>&- &'
    done = run_checked(["sh", "-c", script, tmp_path / "go"], "--background-wait", "600")
    (tmp_path / "go").touch()
    assert done.status == 0 and "has not used CUDA" in done.stderr


def test_a_child_of_the_shell_that_became_the_wrapper_is_not_the_program_s(tmp_path):
    done = run(["bash", "-c", 'exec "$0" --device h100 true 2> >(cat)', ASYNCCHECK], {"XDG_STATE_HOME": str(tmp_path)})
    assert "no kernel was launched" in done.stdout and "running" not in done.stdout
