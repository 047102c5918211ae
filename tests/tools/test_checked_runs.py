"""The command round a CUDA program on a virtual device: summaries, process trees, filters, and runs that die."""

from __future__ import annotations

import json
import os
import random
import re
import signal
import subprocess
import time

import pytest

from tests.harness import ASYNCCHECK, BUILD, ERROR_STATUS, LIBRARY, compile_cuda, run, run_checked
from tests.preload.common import program as scenarios
from tests.report.support import OBEYING_PERMISSIONS
from tests.tools.support import STEPS_SOURCE, steps

KILLS = 100


def test_a_finding_has_its_source_its_test_and_its_host_stack():
    done = run_checked([steps(), "clean", "Suite.Case", "race"])
    assert (done.status, done.stdout, done.rules) == (ERROR_STATUS, "", ["shared-race"])
    assert '// <script>"]]>' in done.stderr and "= test: Suite.Case" in done.stderr and "\x1b" not in done.stderr
    callers = {frame.get("function"): frame for frame in done.findings[0]["stack"]}
    launch_line = STEPS_SOURCE.read_text().splitlines()[callers["launch_mirror"]["line"] - 1]
    assert "main" in callers and "mirror<<<" in launch_line
    assert done.stderr.splitlines()[-1] == "asynccheck: 2 launches: 1 clean, 1 hazard; 1 error, 0 warnings"


@pytest.mark.parametrize(
    ("options", "program", "status"),
    [
        ([], ["clean"], 0),
        (["--strict"], ["clean"], 0),
        ([], ["race", "fail"], 3),
        (["--error-exitcode", "9"], ["race"], 9),
        (["--error-exitcode", "0"], ["race"], 0),
        (["--disable", "shared-race"], ["race"], 0),
        (["--kernel-exclude", "mirr"], ["race"], 0),
        (["--strict", "--kernel", "nothing"], ["clean"], ERROR_STATUS),
        (["--strict"], ["pause", "race", "resume", "clean"], 0),
        (["--check-only"], ["clean", "fail"], 0),
        (["--check-only"], ["race", "fail"], ERROR_STATUS),
    ],
)
def test_exit_status(options, program, status):
    assert run_checked([steps(), *program], *options).status == status


def test_the_error_count_grows_with_cached_launches_too():
    assert run_checked([steps(), "count", "race", "count", "race", "count"]).stdout.split() == ["0", "1", "2"]


def test_the_offered_suppression_works(tmp_path):
    (tmp_path / "s.supp").write_text(run_checked([steps(), "race"]).stderr.split("= suppress: ")[1].splitlines()[0])
    done = run_checked([steps(), "race"], "--suppressions", str(tmp_path / "s.supp"))
    assert (done.status, done.findings) == (0, [])
    assert "1 suppressed" in done.stderr


def test_a_tree_has_one_summary_and_shares_a_log_and_a_child_s_error_counts(tmp_path):
    state = {"XDG_STATE_HOME": str(tmp_path)}
    script = 'cd /; "$0" race & "$0" clean clean & "$0" clean; wait; exit 0'
    done = run([ASYNCCHECK, "--device", "h100", "--log", "one.jsonl", "sh", "-c", script, steps()], state, cwd=tmp_path)
    assert done.status == ERROR_STATUS
    assert re.findall(r"\d+ launches.*", done.stderr) == [
        "4 launches in 3 processes: 3 clean, 1 hazard; 1 error, 0 warnings"
    ]
    for logs in ([], [tmp_path / "one.jsonl"]):
        assert "4 launches in 3 processes" in run([ASYNCCHECK, "report", *logs], state).stdout
    assert not list(tmp_path.rglob("*.flight"))


def test_a_wrapper_under_another_is_part_of_its_run(tmp_path):
    state = {"XDG_STATE_HOME": str(tmp_path)}
    script = '"$0" "$1" race; "$0" --blocks sample --budget 1 "$1" clean; "$1" clean'
    done = run([ASYNCCHECK, "--device", "h100", "sh", "-c", script, ASYNCCHECK, steps()], state)
    totals = "3 launches in 3 processes: 1 clean, 1 hazard, 1 partial; 1 error, 0 warnings"
    assert (done.status, done.stderr.splitlines()[-1]) == (ERROR_STATUS, f"asynccheck: {totals}")
    assert done.stderr.count("not fully checked: `mirror`: ") == 2
    assert totals in run([ASYNCCHECK, "report"], state).stdout


def test_a_full_disk_costs_only_the_log():
    done = run_checked(["sh", "-c", '"$0" race; exit 0', steps()], "--log", "/dev/full")
    assert done.status == ERROR_STATUS and "error[shared-race]" in done.stderr
    assert done.stderr.count("cannot write the log /dev/full: No space left") == 1


def test_a_log_folder_that_cannot_be_made_is_named_with_the_true_reason(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o555)
    command = [ASYNCCHECK, "--device", "h100", "--log", f"{tmp_path}/locked/logs/", steps(), "race"]
    done = run([*OBEYING_PERMISSIONS, *command], {"XDG_STATE_HOME": str(tmp_path)})
    assert done.status == ERROR_STATUS and re.search(r"locked/logs/\d+.jsonl: Permission denied", done.stderr)


def test_asking_for_a_gpu_that_is_not_there_is_explained():
    done = run_checked([steps(), "race"], device="gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "no GPU was found" in done.stderr


def test_the_log_of_a_killed_program_holds_its_last_launches():
    done = run_checked([steps(), "clean", "race", "die"])
    assert done.status == 128 + signal.SIGKILL and "2 launches" in done.stderr
    assert [record["signal"] for record in done.of_type("unfinished")] == [signal.SIGKILL]
    assert [record["verdict"] for record in done.of_type("flight")] == ["clean", "hazard"]


def test_a_process_that_skips_its_exit_handlers_is_counted_and_is_not_taken_for_dead():
    done = run_checked([steps(), "clean", "race", "leave"])
    assert done.status == ERROR_STATUS and not done.of_type("unfinished")
    assert [record["launches"] for record in done.of_type("exit")] == [2]


def test_after_kill_9_the_report_has_every_printed_finding_and_the_last_launch(tmp_path):
    chance = random.Random(1)
    state = {"XDG_STATE_HOME": str(tmp_path)}
    virtual = {"LD_PRELOAD": str(LIBRARY), "LD_LIBRARY_PATH": str(BUILD / "virtual"), "ASYNCCHECK_DEVICE": "h100"}
    findings = 0
    for _ in range(KILLS):
        with open(tmp_path / "stderr", "w+") as stderr:
            command, environment = [str(steps()), "for-ever"], {**os.environ, **state, **virtual}
            with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=stderr) as program:
                assert program.stdout
                launched = program.stdout.readline()
                time.sleep(chance.uniform(0, 0.02))
                program.kill()
                launched += program.stdout.read()
            stderr.seek(0)
            printed = stderr.read().count("error[shared-race]")
        done = run([ASYNCCHECK, "report", "--format", "json"], state)
        report = json.loads(done.stdout)
        assert done.status == 0 and report["summary"]["errors"] - printed in (0, 1)
        stamps = [last for last in report["processes"][0]["last_launches"] if last["kernel"].startswith("stamp")]
        number = int.from_bytes(bytes.fromhex(stamps[-1]["arguments"])[8:12], "little")
        assert number - int(launched.split()[-1]) in (0, 1)
        findings += printed
    assert findings


def test_a_program_that_cannot_run_on_the_virtual_device_never_passes():
    static = compile_cuda(STEPS_SOURCE, ["-arch=sm_90", "-Xlinker=--strip-all"])
    for command in ([static, "clean"], ["sh", "-c", '"$0" clean; exit 0', static]):
        done = run_checked(command)
        assert done.status == 126 and "-cudart shared" in done.stderr


@pytest.mark.parametrize(
    ("options", "advice"), [([], "`--check-only` is far quicker"), (["--blocks", "all"], "without `--blocks all`")]
)
def test_a_process_that_is_killed_in_a_rehearsal_names_its_kernel(tmp_path, options, advice):
    state = {"XDG_STATE_HOME": str(tmp_path)}
    script = """
        "$1" long_launch &
        until "$0" report 2>&1 | grep -q 'was cut short'; do sleep 0.05; done
        kill -9 $!; wait $!
    """
    done = run(
        [ASYNCCHECK, "--device", "h100", *options, "sh", "-c", script, ASYNCCHECK, scenarios("interruptions")], state
    )
    assert done.status == 128 + signal.SIGKILL and not list(tmp_path.rglob("*.flight"))
    for text in (done.stderr, run([ASYNCCHECK, "report"], state).stdout):
        assert "`scramble`" in text and advice in text
        assert "1 launch: 1 partial" in text and "no kernel was launched" not in text
