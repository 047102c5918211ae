"""Folding repeats, and silencing a finding, never hide a different finding."""

import json

import pytest

from tests.harness import ASYNCCHECK, ERROR_STATUS, compile_cuda, run, run_checked
from tests.tools.support import STEPS_SOURCE


def pairs():
    return compile_cuda(STEPS_SOURCE.with_name("pairs.cu"))


@pytest.mark.parametrize("pair", ["callers", "arguments", "lines", "limits"])
def test_two_faults_of_one_rule_and_kernel_are_two_causes(tmp_path, pair):
    done = run_checked([pairs(), pair], "--log", str(tmp_path))
    assert done.stderr.count("= suppress:") == 2, done.stderr
    assert len(json.loads(run([ASYNCCHECK, "report", tmp_path, "--format", "json"]).stdout)["findings"]) == 2


@pytest.mark.parametrize("silenced", [0, 1])
def test_the_offered_suppression_leaves_the_fault_on_another_line(tmp_path, silenced):
    both = run_checked([pairs(), "lines"])
    (tmp_path / "known").write_text(both.stderr.split("= suppress: ")[1 + silenced].splitlines()[0])
    done = run_checked([pairs(), "lines"], "--suppressions", str(tmp_path / "known"))
    assert done.status == ERROR_STATUS
    assert [finding["sites"] for finding in done.findings] == [both.findings[1 - silenced]["sites"]]
