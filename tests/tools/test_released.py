"""What releases have promised (docs/options.md, "Compatibility"). Add to these lists; never take from them.

The exit statuses are pinned in test_command.py, and the suppression file in tests/report/test_suppressions.c.
"""

from __future__ import annotations

import json
from pathlib import Path

import pytest

from tests.harness import ASYNCCHECK, LIBRARY, ROOT, Record, run, run_checked
from tests.report.support import as_json
from tests.tools.support import steps

FIXTURES = ROOT / "tests/report/fixtures"
LOGS = [FIXTURES / "format-1.jsonl", FIXTURES / "format-1-endings.jsonl"]
# Release 0.1.0 wrote this log, and offered these suppressions for its findings. Only the folders in paths were renamed.
REAL_LOG, REAL_SUPPRESSIONS = FIXTURES / "0.1.0.jsonl", FIXTURES / "0.1.0.supp"
FLAG = ["1"]
OPTIONS = {
    "--log ASYNCCHECK_LOG": ["/dev/null", "/logs/%q{RANK}-%p-%%.jsonl"],
    "--device ASYNCCHECK_DEVICE": ["gpu", "h100", "h200", "rtx4090", "l4", "a10", "a100", "t4"],
    "--reject ASYNCCHECK_REJECT": ["fatal", "all", "none"],
    "--blocks ASYNCCHECK_BLOCKS": ["sample", "all"],
    "--budget ASYNCCHECK_BUDGET": ["1", "100000000000"],
    "--ration ASYNCCHECK_RATION": ["on", "off"],
    "--jobs ASYNCCHECK_JOBS": ["1", "1024"],
    "--check-only ASYNCCHECK_CHECK_ONLY": FLAG,
    "--cupti ASYNCCHECK_CUPTI": ["first", "all", "off"],
    "--kernel ASYNCCHECK_KERNEL": ["^(a|b)+"],
    "--kernel-exclude ASYNCCHECK_KERNEL_EXCLUDE": ["^(a|b)+"],
    "--disable ASYNCCHECK_DISABLE": ["misaligned,deadlock"],
    "--suppressions ASYNCCHECK_SUPPRESSIONS": [str(FIXTURES / "format-1.supp")],
    "--pedantic ASYNCCHECK_PEDANTIC": FLAG,
    "--strict ASYNCCHECK_STRICT": FLAG,
    "--label ASYNCCHECK_LABEL": ["Suite.Case"],
    "--error-exitcode ASYNCCHECK_ERROR_EXITCODE": ["0", "255"],
    "--background-wait ASYNCCHECK_BACKGROUND_WAIT": ["0", "86400"],
}
COMMAND_LINES = [
    "--device auto true",
    *(f"report format-1.jsonl --format {form}" for form in ("text", "json", "junit", "sarif", "html")),
    *(f"report format-1.jsonl --severity {severity}" for severity in ("error", "warning", "all")),
    "report format-1.jsonl --kernel a --kernel-exclude b --rule misaligned,deadlock",
    "build --virtual -- true",
    "explain misaligned",
    "inspect --help",
]
RULES = """
    alignment-by-luck barrier-divergence collective-arguments coop-grid-too-large copy-size deadlock exit-in-flight
    global-out-of-bounds global-race gpu-fault grid-sync-not-cooperative launch-shape mbarrier-misuse misaligned
    missing-proxy-fence overwrite-in-flight read-before-wait shared-limit shared-out-of-bounds shared-race
    shared-uninitialized swizzle-off-period wgmma-in-flight
"""
SYMBOLS = {"asynccheck_api_error_count", "asynccheck_api_label", "asynccheck_api_pause", "asynccheck_api_resume"}


def released_records(kind: str, logs: list[Path] = LOGS) -> list[Record]:
    records = (json.loads(line) for log in logs for line in log.read_text().splitlines())
    return [record for record in records if record["type"] == kind]


def holds(now: object, then: object) -> bool:
    """Whether a JSON value is the same, but for new members."""
    if isinstance(now, dict) and isinstance(then, dict):
        return all(key in now and holds(now[key], member) for key, member in then.items())
    if isinstance(now, list) and isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def without(record: Record, *keys: str) -> Record:
    return {key: member for key, member in record.items() if key not in ("type", "pid", *keys)}


def members(value: object, path: str = "") -> set[tuple[str, type]]:
    """The path and type of all that is in a JSON value."""
    if isinstance(value, dict):
        return {found for key, member in value.items() for found in members(member, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for element in value for found in members(element, f"{path}[]")}
    return {(path, type(value))}


@pytest.mark.parametrize("names", OPTIONS)
def test_an_option_takes_its_values_and_sets_its_variable(names):
    option, variable = names.split()
    for value in OPTIONS[names]:
        words = [option] if OPTIONS[names] is FLAG else [option, value]
        assert run_checked(["printenv", variable], *words).stdout == f"{value}\n"


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_a_command_line_is_accepted(tmp_path, line):
    assert run([ASYNCCHECK, *line.split()], {"XDG_STATE_HOME": str(tmp_path)}, cwd=FIXTURES).status == 0


def test_every_rule_id_remains():
    assert set(RULES.split()) <= {line.split()[0] for line in run([ASYNCCHECK, "explain"]).stdout.splitlines()}


def test_what_the_header_and_the_plugin_look_up_is_exported():
    assert set(run(["nm", "-D", "--defined-only", LIBRARY]).stdout.split()) >= SYMBOLS


def read_whole(logs: list[Path]) -> Record:
    """The report on some logs, which must hold every member of their launches, findings and last launches."""
    document = as_json(*logs)
    launches = [launch for kernel in document["kernels"] for launch in kernel["launches"]]
    flights = [launch for process in document["processes"] for launch in process["last_launches"]]
    assert document["problems"] == []
    assert all(any(holds(now, without(then)) for now in launches) for then in released_records("launch", logs))
    assert holds(flights, [without(then) for then in released_records("flight", logs)])
    for then in released_records("finding", logs):
        # The records of one cause are merged, so they differ from it in these members.
        assert any(holds(now, without(then, "launch", "count", "test")) for now in document["findings"])
    return document


def test_a_log_that_the_first_release_wrote_is_read_whole():
    document = read_whole([REAL_LOG])
    assert [process["state"] for process in document["processes"]] == [*["finished"] * 3, "unfinished", "finished"]
    assert holds(document["summary"], {"launches": 6, "clean": 1, "hazard": 4, "excluded": 1, "errors": 4})


def test_the_suppressions_that_the_first_release_offered_still_silence():
    done = run_checked([steps(), "race"], "--suppressions", str(REAL_SUPPRESSIONS))
    assert (done.status, done.findings, done.of_type("summary")[0]["suppressed"]) == (0, [], 1)


def test_logs_of_format_1_are_read_whole():
    document = read_whole(LOGS)
    assert holds(
        document["processes"],
        [
            {"pid": 4711, "command": ["./app", "--size", "1024"], "state": "finished"},
            {"pid": 4712, "state": "unfinished", "signal": 9},
            {"pid": 4713, "state": "finished", "fault": "CUDA_ERROR_ILLEGAL_ADDRESS"},
        ],
    )
    assert holds(document["summary"], {"launches": 14, "excluded": 3, "errors": 4, "warnings": 1, "suppressed": 1})


def test_logs_are_still_written_with_the_members_of_format_1():
    script = '"$0" Suite.Case race; "$0" race die; "$0" race leave'
    done = run_checked(["sh", "-c", script, steps()])
    assert {record["format"] for record in done.of_type("run")} == {1}
    # The fault is in a kernel, not in a function that is inlined into one; and only the wrapper's child has a signal.
    not_in_this_run = (".sites[].inlined_at", ".signal")
    for kind in ("run", "launch", "finding", "summary", "unfinished", "flight", "exit"):
        lost = members(released_records(kind)[0]) - set().union(*map(members, done.of_type(kind)))
        assert {path for path, _ in lost if not path.startswith(not_in_this_run)} == set(), kind
