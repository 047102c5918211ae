"""`asynccheck report` on the first release's log, on damaged logs, and on text that looks like markup."""

from __future__ import annotations

import json
import os
import pty
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from tests.harness import ASYNCCHECK, run
from tests.report.support import OBEYING_PERMISSIONS, as_json, report, write_log

FIXTURES = Path(__file__).parent / "fixtures"
LOG = FIXTURES / "format-1.jsonl"
RULES = ["coop-grid-too-large", "misaligned", "read-before-wait", "alignment-by-luck"]
FORMATS = ["text", "json", "junit", "sarif", "html"]
MARKUP = "</text></title></code><script>document.title='x'</script>\"'&amp; ]]> %s"


def rules_in(document: dict) -> list[str]:
    return [finding["rule"] for finding in document["findings"]]


class Page(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict]] = []
        self.text = ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_text_is_as_pinned():
    done = report(LOG)
    assert (done.status, done.stderr) == (0, "")
    assert done.stdout == (FIXTURES / "format-1.txt").read_text()


def test_text_leaves_out_library_frames_and_repeated_callers(tmp_path):
    site = {"file": "a.cu", "line": 3, "inlined_at": [{"file": "a.cu", "line": 9}]}
    functions = ["cudaError cudaLaunchKernel<char>(char const*)", "std::function<void ()>::operator()() const", "main"]
    finding = {"type": "finding", "sites": [site, site], "stack": [{"function": name} for name in functions]}
    (tmp_path / "a.jsonl").write_text(json.dumps(finding))
    text = report(tmp_path).stdout
    assert text.count("inlined at a.cu:9") == 1 and "= host: main\n" in text


def test_json_groups_findings_by_cause_and_sums_processes():
    document = as_json(LOG)
    assert rules_in(document) == RULES
    misaligned = document["findings"][1]
    assert (misaligned["count"], misaligned["tests"]) == (1984, ["Gemm.Small", "Gemm.Large"])
    assert [document["summary"][key] for key in ("launches", "partial", "errors", "warnings")] == [11, 2, 4, 1]
    assert [process["state"] for process in document["processes"]] == ["finished", "unfinished"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--rule", "misaligned,deadlock"], RULES[1:2]),
        (["--severity", "warning"], RULES[3:]),
        (["--severity=error"], RULES[:3]),
        (["--kernel", "^pipe|gemm<"], RULES[1:3]),
        (["--kernel-exclude", "float"], RULES[1:2]),
    ],
)
def test_filters(options, expected):
    document = as_json(LOG, *options)
    assert rules_in(document) == expected
    assert document["summary"]["findings_filtered"] > 0


def test_junit_counts_agree_with_its_cases():
    (suite,) = suites = ElementTree.fromstring(report(LOG, "--format", "junit").stdout)
    assert suites.attrib == {name: suite.attrib[name] for name in ("name", "tests", "failures", "errors")}
    assert all(set(case.attrib) == {"classname", "name"} for case in suite.iter("testcase"))
    found = [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/error", "*/skipped")]
    assert [int(suite.attrib[name]) for name in ("tests", "failures", "errors", "skipped")] == found == [8, 3, 1, 2]


def test_sarif_places_results_relative_to_the_current_folder(tmp_path):
    log = tmp_path / "a.jsonl"
    log.write_text(LOG.read_text().replace("/src/gemm.cu", f"{tmp_path}/my src/gemm.cu"))
    document = json.loads(run([ASYNCCHECK, "report", log, "--format", "sarif"], cwd=tmp_path).stdout)
    results, rules = document["runs"][0]["results"], document["runs"][0]["tool"]["driver"]["rules"]
    assert document["version"] == "2.1.0"
    assert [rules[result["ruleIndex"]]["id"] for result in results] == RULES
    places = [result["locations"][0]["physicalLocation"] for result in results[:3]]
    assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
        ("file:///src/app.cu", 61),
        ("my%20src/gemm.cu", 14),
        ("file:///src/pipeline.cu", 25),
    ]


@pytest.mark.parametrize(
    ("stack", "uri"),
    [
        (
            [{"function": "run()", "object": "/lib/k.so"}, {"function": "main", "file": "/a.cu", "line": 3}],
            "file:///a.cu",
        ),
        ([{"function": "cudaLaunchKernel", "object": "/b"}, {"function": "run()", "object": "/k.so"}], "file:///k.so"),
        ([], "bin/app"),
    ],
)
def test_every_sarif_location_names_a_file(tmp_path, stack, uri):
    finding = {"type": "finding", "stack": stack}
    in_ptx = {**finding, "sites": [{"ptx_line": 7}, {"ptx_line": 9}]}
    log = write_log(tmp_path, [finding, in_ptx], command=["bin/app"])
    results = json.loads(report(log, "--format", "sarif").stdout)["runs"][0]["results"]
    places = [place for result in results for place in result["locations"] + result["relatedLocations"]]
    assert [place["physicalLocation"]["artifactLocation"]["uri"] for place in places] == [uri] * 3


def test_sarif_counts_columns_in_characters_and_says_so(tmp_path):
    line = "/* \u00e9\u00e9\U0001f600 */ p[0] = 1; // \u00e9"
    site = {"file": "a.cu", "line": 1, "column": line.encode().index(b"p") + 1}
    log = write_log(tmp_path, [{"type": "finding", "sites": [{**site, "source": {"first_line": 1, "lines": [line]}}]}])
    (sarif,) = json.loads(report(log, "--format", "sarif").stdout)["runs"]
    assert sarif["columnKind"] == "unicodeCodePoints"
    assert sarif["results"][0]["locations"][0]["physicalLocation"]["region"]["startColumn"] == line.index("p") + 1


@pytest.mark.parametrize(
    ("message", "column", "causes"), [("8 bytes of `a1`", 5, 1), ("4 bytes of `a2`", 5, 2), ("4 bytes of `a1`", 9, 2)]
)
def test_findings_are_one_cause_if_only_their_quantities_differ(tmp_path, message, column, causes):
    findings = [
        {"type": "finding", "kernel": "k", "message": text, "sites": [{"file": "a.cu", "line": 1, "column": at}]}
        for text, at in (("4 bytes of `a1`", 5), (message, column))
    ]
    assert len(as_json(write_log(tmp_path, findings))["findings"]) == causes


def test_html_is_self_contained_and_has_its_pictures():
    page = Page(report(LOG, "--format", "html").stdout)
    assert [fields["class"] for tag, fields in page.tags if tag == "figure"] == ["residency", "memory", "timeline"]
    links = [fields[name] for _, fields in page.tags for name in ("href", "src") if name in fields]
    assert links and set(links) <= {f"#{fields['id']}" for _, fields in page.tags if "id" in fields}
    assert all(text in page.text for text in ("444 with no room", "1616 is aligned", "not ordered"))


def test_html_says_where_a_launch_with_no_source_line_was_made():
    text = Page(report(LOG, "--format", "html").stdout).text
    assert "launched in run" in text and "Fromrun at /src/app.cu:61" in text


def test_html_does_not_deny_errors_that_the_filters_hide():
    assert "No error passes the filters" in report(LOG, "--format", "html", "--severity", "warning").stdout


def test_logs_in_folders_merge_and_a_file_counts_once(tmp_path):
    (tmp_path / "shard").mkdir()
    shutil.copy(LOG, tmp_path / "a.jsonl")
    shutil.copy(LOG, tmp_path / "shard" / "named-otherwise.log")
    (tmp_path / "link.jsonl").symlink_to("a.jsonl")
    (tmp_path / "notes.txt").write_text("not a log")
    document = as_json(tmp_path, tmp_path / "a.jsonl")
    assert (rules_in(document), document["summary"]["launches"], document["problems"]) == (RULES, 22, [])


def test_each_build_of_a_kernel_keeps_its_own_shared_layout(tmp_path):
    def launch(offset):
        shared = {"static": 64, "variables": [{"name": "tile", "offset": offset, "size": 32}]}
        return {"type": "launch", "id": offset, "kernel": "k()", "verdict": "hazard", "shared": shared}

    finding = {"type": "finding", "launch": 1028, "memory": {"variable": "tile", "address": 1028, "size": 16}}
    log = write_log(tmp_path, [launch(1024), launch(1028), finding])
    assert "at offset 0 of tile" in Page(report(log, "--format", "html").stdout).text


def test_records_with_only_the_basic_members_are_joined_by_their_order(tmp_path):
    records = [
        {"type": "run", "format": 1, "pid": 1},
        {"type": "launch", "id": 1, "kernel": "k()", "verdict": "hazard", "rejected": True, "later": {"a": [1]}},
        {"type": "from-a-later-release"},
        {"type": "finding", "launch": 1, "rule": "a-later-rule", "severity": "error", "message": "m"},
    ]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (finding,) = as_json(tmp_path)["findings"]
    assert (finding["rule"], finding["kernel"], finding["rejected"]) == ("a-later-rule", "k()", True)


def test_a_log_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"\xef\xbb\xbf" + LOG.read_bytes().replace(b"\n", b" \r\n\r\n").rstrip())
    assert as_json(tmp_path) == as_json(LOG)


@pytest.mark.parametrize("spelling", [r'"\1"', r"\1.0", r"\g<1>0e-1"])
def test_numbers_that_another_tool_has_rewritten_read_the_same(tmp_path, spelling):
    text, changes = re.subn(r'(?<=":)([1-9]\d*)(?=[,}])', spelling, LOG.read_text())
    (tmp_path / "a.jsonl").write_text(text)
    assert changes and as_json(tmp_path) == as_json(LOG)


WHOLE = LOG.read_bytes()
BAD_LOGS = {
    "empty": (b"", 0, "is empty", []),
    "cut": (WHOLE[:-30], 0, "last line is cut", RULES),
    "headless": (WHOLE.split(b"\n", 1)[1], 0, "start of the log is missing", RULES),
    "damaged": (WHOLE.replace(b"\n", b'\n{"type":"launch","kernel":"x}\n', 1), 0, "line 2", RULES),
    "latin-1": (WHOLE + b'{"type":"note","message":"\xe9"}\n', 0, "1 damaged line", RULES),
    "joined": (WHOLE + b'{"type":"note"}{"type":"note"}\n', 0, "1 damaged line", RULES),
    "deep": (WHOLE + b'{"a":' + b"[" * 9999 + b"]" * 9999 + b"}\n", 0, "1 damaged line", RULES),
    "long": (WHOLE.replace(b"\n", b'\n{"a":"' + b"x" * (5 << 20) + b'"}\n', 1), 0, "at most 4 MB", RULES),
    "wordy": (WHOLE.replace(b'"format":1', b'"format":"one"'), 0, "line 1, a number or flag is not one", RULES),
    "newer": (WHOLE.replace(b'"format":1', b'"format":7'), 0, "format 7, newer", RULES),
    "foreign": (b'{"level":"info"}\nhello\n', 1, "not an asynccheck log", []),
    "binary": (bytes(range(256)) * 9, 1, "not an asynccheck log", []),
    "old-mac": (WHOLE.replace(b"\n", b"\r"), 1, "carriage return", []),
    "utf-16": (WHOLE.decode().encode("utf-16"), 1, "UTF-16", []),
}


@pytest.mark.parametrize("kind", BAD_LOGS)
def test_a_bad_log_is_explained_and_read_as_far_as_it_goes(tmp_path, kind):
    content, status, message, rules = BAD_LOGS[kind]
    (tmp_path / "a.jsonl").write_bytes(content)
    for form in FORMATS:
        done = report(tmp_path / "a.jsonl", "--format", form)
        assert done.status == status and message in done.stderr
    assert rules_in(as_json(tmp_path)) == rules


def test_a_missing_log_fails_the_report_but_not_the_other_logs(tmp_path):
    done = report(tmp_path / "gone.jsonl", tmp_path, LOG)
    assert done.status == 1 and "misaligned" in done.stdout
    assert "gone.jsonl: No such file" in done.stderr and "no log in this folder" in done.stderr


def test_a_folder_that_cannot_be_read_fails_the_report_beside_one_that_can(tmp_path):
    shutil.copy(LOG, tmp_path / "a.jsonl")
    (tmp_path / "private").mkdir(mode=0)
    done = run([*OBEYING_PERMISSIONS, ASYNCCHECK, "report", tmp_path])
    (tmp_path / "private").rmdir()
    assert done.status == 1 and "misaligned" in done.stdout and "private: Permission denied" in done.stderr


@pytest.fixture
def markup_log(tmp_path) -> Path:
    """The sample log, with markup and control characters after every text but those that the format fixes."""

    def spoil(value, key=""):
        if isinstance(value, dict):
            return {name: spoil(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [spoil(element) for element in value]
        fixed = key in ("type", "severity", "verdict", "arguments")
        return f"{value}{MARKUP}\x1b[2J\x07\u202e" if isinstance(value, str) and not fixed else value

    log = tmp_path / "markup.jsonl"
    log.write_text("".join(json.dumps(spoil(json.loads(line))) + "\n" for line in LOG.read_text().splitlines()))
    return log


def test_users_text_stays_text(markup_log):
    outputs = {form: report(markup_log, "--format", form).stdout for form in FORMATS}
    kernel, source = f"pipeline(float*, int){MARKUP}", f"[127 - t].x;{MARKUP}"
    result = json.loads(outputs["sarif"])["runs"][0]["results"][1]["locations"][0]
    assert MARKUP in unquote(result["physicalLocation"]["artifactLocation"]["uri"])
    finding = json.loads(outputs["json"])["findings"][1]
    texts = [
        outputs["text"],
        "".join(ElementTree.fromstring(outputs["junit"]).itertext()),
        Page(outputs["html"]).text,
        finding["kernel"] + "".join(finding["sites"][0]["source"]["lines"]),
        result["logicalLocations"][0]["fullyQualifiedName"] + result["physicalLocation"]["region"]["snippet"]["text"],
    ]
    assert all(kernel in text and source in text for text in texts)
    assert not any(character in outputs[form] for form in ("text", "junit", "html") for character in "\x1b\x07\u202e")
    assert "script" not in [tag for tag, _ in Page(outputs["html"]).tags]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_finds_the_same_pictures_and_no_script(markup_log, tmp_path):
    page = tmp_path / "page.html"
    page.write_text(report(markup_log, "--format", "html").stdout)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile"]
    document = run([*browser, "--dump-dom", page.as_uri()]).stdout
    tags = [tag for tag, _ in Page(document).tags]
    assert "<title>asynccheck report</title>" in document
    assert (tags.count("svg"), tags.count("script")) == (3, 0)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_refused(no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen([ASYNCCHECK, "report", LOG, "--kernel", "copy"], stdout=theirs, env=environment):
        assert (b"\x1b[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)
