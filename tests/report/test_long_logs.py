"""`asynccheck report` on logs that are read in many batches, and on logs that pass its limits."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from tests.harness import Record
from tests.report.support import as_json, report, write_log

MOST_CAUSES, MOST_KERNELS, MOST_REASONS, MOST_NOTES, MOST_LAST_LAUNCHES = 5000, 20000, 1000, 200, 20000


def launch(number: int, **members: object) -> Record:
    return {"type": "launch", "id": number, "kernel": f"k{number}()", "verdict": "clean", **members}


def finding(line: int, severity: str = "error", **members: object) -> Record:
    sites = [{"file": "a.cu", "line": line}]
    return {"type": "finding", "rule": "misaligned", "severity": severity, "sites": sites, **members}


def junit_failures(log: Path) -> list[str]:
    cases = ElementTree.fromstring(report(log, "--format", "junit").stdout).iter("testcase")
    return [case.attrib["name"] for case in cases if case.find("failure") is not None]


def test_records_keep_their_order_and_damage_its_line_number(tmp_path):
    numbers = range(1, 4001)
    padding = {number: "x" * (700_000 if number % 997 == 0 else number % 2500) for number in numbers}
    pairs = ((launch(number, later=padding[number]), finding(number, launch=number)) for number in numbers)
    log = write_log(tmp_path, (record for pair in pairs for record in pair))
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join([*lines[:6000], '{"type":\n', *lines[6000:], '{"type":"la']))
    document = as_json(log)
    found = [(cause["sites"][0]["line"], cause["kernel"]) for cause in document["findings"]]
    assert found == [(number, f"k{number}()") for number in numbers]
    damaged, cut = document["problems"]
    assert "1 damaged line, the first at line 6001" in damaged and "cut short" in cut


def test_a_file_with_no_end_is_given_up_on():
    done = report("/dev/zero")
    assert done.status == 1 and "not an asynccheck log" in done.stderr


def test_warnings_past_the_limit_are_counted_and_crowd_out_no_error(tmp_path):
    log = write_log(tmp_path, [*(finding(line, "warning") for line in range(MOST_CAUSES + 3)), finding(7)])
    summary = as_json(log)["summary"]
    assert (summary["errors"], summary["warnings"], summary["findings_omitted"]) == (1, MOST_CAUSES + 3, 3)
    assert junit_failures(log) == ["misaligned at a.cu:7"]
    for form in ("text", "junit", "sarif", "html"):
        assert "3 findings are counted but not shown" in report(log, "--format", form).stdout


def test_a_kernel_past_the_limit_is_counted_fails_a_strict_run_and_is_found_by_a_filter(tmp_path):
    last = MOST_KERNELS + 2
    log = write_log(tmp_path, [*map(launch, range(1, last)), launch(last, verdict="partial")], strict=True)
    assert "2 launches are counted but not shown" in report(log).stdout
    assert junit_failures(log) == ["those past the report's limit"]
    narrowed = as_json(log, "--kernel", f"^k{last}")
    assert [kernel["verdict"] for kernel in narrowed["kernels"]] == ["partial"]
    assert narrowed["summary"]["launches_omitted"] == 0


def test_reasons_and_notes_past_their_limits_are_counted_once_each(tmp_path):
    reasons = [launch(number, verdict="partial", reason=f"reason {number}") for number in range(MOST_REASONS + 2)]
    notes: list[Record] = [{"type": "note", "message": f"note {number}"} for number in range(MOST_NOTES + 3)]
    log = write_log(tmp_path, 2 * (reasons + notes))
    assert as_json(log)["summary"]["remarks_omitted"] == 5
    assert "5 more are not shown" in report(log).stdout


def test_last_launches_past_the_limit_are_not_taken_for_none(tmp_path):
    death, flight = {"type": "unfinished"}, {"type": "flight"}
    log = write_log(tmp_path, [death, *[flight] * MOST_LAST_LAUNCHES, {"type": "run", "pid": 2}, death, flight])
    assert [process["last_launches_omitted"] for process in as_json(log)["processes"]] == [0, 1]
    text = report(log).stdout
    assert "1 past the limit" in text and "no launch was under way" not in text
