"""Runs both twins of each case in four builds, on the virtual device and on a GPU. See README.md."""

import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.harness import ERROR_STATUS, SM_90A, compile_cuda, run_checked

WARNING_RULES = {"alignment-by-luck", "swizzle-off-period"}
MOST_FINDINGS = 5
BUILDS = {
    "lineinfo": ["-O2", "-lineinfo", SM_90A],
    "plain": ["-O2", SM_90A],
    "cubin-only": ["-O2", "-lineinfo", "-gencode=arch=compute_90a,code=sm_90a"],
    "debug": ["-G", SM_90A],
}
USUAL_BUILD = "lineinfo"
ASKED_BUILD = os.environ.get("TEST_CASE_BUILD")


class Missed(AssertionError):
    """No expected rule was reported."""


class NotRefused(AssertionError):
    """A launch that must be refused went ahead."""


def failures_by_build():
    """How and why miss-by-build.txt expects a case to fail in a build."""
    failures = {"missed": Missed, "not-refused": NotRefused}
    known = {}
    for paragraph in Path(__file__).with_name("miss-by-build.txt").read_text().split("\n\n")[1:]:
        reason, *entries = paragraph.splitlines()
        for build, failure, name in map(str.split, entries):
            known[name, build] = (failures[failure], reason)
    return known


FAILURES_BY_BUILD = failures_by_build()
# Built so, it ran for two minutes on an H200 and did not end.
NEVER_ON_A_GPU = {("correct-partitioned-pipeline", "debug")}


class Case:
    def __init__(self, source):
        self.source = source
        text = source.read_text()
        self.fields = dict(re.findall(r"^// ([a-z-]+): (.*)", text, re.M))
        self.expect = self.fields["expect"].split()
        self.marked_lines = {number for number, line in enumerate(text.splitlines(), 1) if "// HERE" in line}

    def is_blamed_by(self, finding):
        frames = [frame for site in finding.get("sites", []) for frame in (site, *site.get("inlined_at", []))]
        own_lines = {frame["line"] for frame in frames if Path(frame.get("file") or "").name == self.source.name}
        return bool(own_lines & self.marked_lines)

    def known_failure(self, build):
        """The one way in which the faulty twin is expected to fail, and why; or None."""
        why = self.fields.get("misses")
        return (Missed, why) if why else FAILURES_BY_BUILD.get((self.source.stem, build))

    def object_file(self, build):
        """The builds differ only in their device code, so the host's, which is most of the work, is compiled once."""
        usual = compile_cuda(self.source, [*BUILDS[USUAL_BUILD], "-w", "-c"], ".o")
        if build == USUAL_BUILD:
            return usual
        fatbin = compile_cuda(self.source, [*BUILDS[build], "-w", "-fatbin"], ".fatbin")
        swapped = fatbin.with_suffix(".o")
        if not swapped.exists():
            draft = fatbin.with_suffix(f".{os.getpid()}")
            subprocess.run(["objcopy", "--update-section", f".nv_fatbin={fatbin}", usual, draft], check=True)
            draft.rename(swapped)
        return swapped

    def program(self, build, runtime):
        return compile_cuda(self.object_file(build), [SM_90A, "--no-device-link", "-cudart", runtime])


CASES = [Case(source) for source in sorted(Path(__file__).parent.glob("*.cu"))]


def judge_correct_twin(case, done, mode):
    allowed = {"clean", "partial"} if mode != "all" and "sampled" in case.fields else {"clean"}
    assert done.rules == [], done.stderr
    assert set(done.verdicts) <= allowed, done.stderr
    assert mode == "check-only" or "outcome: right" in done.stdout


def judge_faulty_twin(case, done, build):
    hits = [finding for finding in done.findings if finding["rule"] in case.expect]
    if not hits:
        raise Missed(done.stderr)
    assert len(done.findings) <= MOST_FINDINGS, done.stderr
    if "may-warn" not in case.fields and not (build == "plain" and "copy-size" in case.expect):
        assert any(hit["severity"] == "error" or hit["rule"] in WARNING_RULES for hit in hits), done.stderr
    if build == "plain":
        assert not any(site.get("file") for hit in hits for site in hit.get("sites", [])), "not the plain build's code"
    refused = any(launch["rejected"] for launch in done.launches)
    if "refused" in case.fields and not refused:
        raise NotRefused(done.stderr)
    assert not refused or "refused" in case.fields or "hangs" in case.fields, done.stderr
    if case.marked_lines and build != "plain":
        assert any(case.is_blamed_by(hit) for hit in hits), done.stderr


def builds_of(case):
    if ASKED_BUILD:
        return [ASKED_BUILD]
    return [USUAL_BUILD] if case.source.name.startswith("miss-") else list(BUILDS)


def modes_of(case, build):
    if "large" in case.fields:
        return ["check-only", "gpu"]
    return ["all", "auto", "gpu"] if build in (USUAL_BUILD, ASKED_BUILD) else ["all", "gpu"]


def runs():
    for case in CASES:
        for build in builds_of(case):
            for mode, twin in itertools.product(modes_of(case, build), ["bug", "ok"]):
                marks = [pytest.mark.gpu(arch=90)] if mode == "gpu" else []
                known = case.known_failure(build)
                if twin == "bug" and known:
                    marks.append(pytest.mark.xfail(raises=known[0], reason=known[1], strict=True))
                yield pytest.param(case, build, mode, twin, id=f"{case.source.stem}-{build}-{mode}-{twin}", marks=marks)


@pytest.mark.parametrize(("case", "build", "mode", "twin"), list(runs()))
def test_case(case, build, mode, twin):
    if mode != "gpu":
        options = ["--check-only"] if mode == "check-only" else ["--blocks", mode]
        if build == "debug" and twin == "bug" and "hangs" in case.fields and mode != "check-only":
            options.append("--check-only")  # unrefused, such a spin is executed for minutes before it times out
        done = run_checked([case.program(build, "shared"), twin], *options)
    elif (twin == "bug" and "hangs" in case.fields) or (case.source.stem, build) in NEVER_ON_A_GPU:
        pytest.skip("might hang the GPU")
    else:
        done = run_checked([case.program(build, "static"), twin], device="gpu")

    has_errors = any(finding["severity"] == "error" for finding in done.findings)
    assert done.status == (ERROR_STATUS if has_errors else 0), done.stderr
    assert done.launches, done.stderr
    if twin == "ok" or case.expect == ["none"]:
        judge_correct_twin(case, done, mode)
    else:
        judge_faulty_twin(case, done, build)


def test_failures_by_build_name_cases_and_builds():
    assert set(FAILURES_BY_BUILD) <= set(itertools.product((case.source.stem for case in CASES), BUILDS))
