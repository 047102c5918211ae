"""The recipes of docs/ci.md, as they are written there, and the pytest plugin."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.harness import ASYNCCHECK, DEFAULT_FLAGS, ERROR_STATUS, NVCC, ROOT, run, run_checked
from tests.tools.support import STEPS_SOURCE, documented, steps, steps_library

SUITE = """
import ctypes, subprocess, pytest
launch = ctypes.CDLL({library!r}).launch_mirror
def test_clean(): launch(True)
def test_racy(): launch(False)
def test_clean_again(): launch(True)
def test_racy_from_the_cache(): launch(False)
@pytest.mark.no_asynccheck
def test_racy_on_purpose(): launch(False)
@pytest.mark.xfail
def test_racy_and_expected_to_fail(): launch(False); assert False
def test_racy_child(): subprocess.run([{program!r}, "race"], check=True)
"""
AT_FAULT = ["test_racy", "test_racy_from_the_cache", "test_racy_and_expected_to_fail", "test_racy_child"]
PLUGIN = {"PYTHONPATH": str(ROOT / "tools/pytest"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def pytest_command(folder: Path, suite: str) -> list[object]:
    (folder / "test_a.py").write_text(suite)
    plugin = ["-p", "pytest_asynccheck", "--strict-markers"]
    return [sys.executable, "-m", "pytest", *plugin, f"--junitxml={folder}/results.xml", folder]


def failed_tests(results: Path) -> list[str]:
    return [
        case.attrib["name"] for case in ElementTree.parse(results).iter("testcase") if case.find("failure") is not None
    ]


def test_the_pytest_plugin_fails_just_the_tests_at_fault(tmp_path):
    suite = SUITE.format(library=str(steps_library()), program=str(steps()))
    done = run_checked(pytest_command(tmp_path, suite), env=PLUGIN)
    assert failed_tests(tmp_path / "results.xml") == AT_FAULT
    assert sorted(finding["test"].split("::")[1] for finding in done.findings) == sorted(AT_FAULT)
    assert done.stdout.count("error[shared-race]") == len(AT_FAULT)


def test_the_pytest_plugin_on_two_workers_fails_the_same_tests_and_gives_one_summary(tmp_path):
    """With `--dist each` both workers run every test, so each meets the fault afresh and then from its cache."""
    suite = SUITE.format(library=str(steps_library()), program=str(steps()))
    done = run_checked(
        [*pytest_command(tmp_path, suite), "-p", "xdist.plugin", "-n", "2", "--dist", "each"], env=PLUGIN
    )
    assert sorted(failed_tests(tmp_path / "results.xml")) == sorted(2 * AT_FAULT)
    assert sorted(finding["test"].split("::")[1] for finding in done.findings) == sorted(2 * AT_FAULT)
    summaries = [line for line in (done.stdout + done.stderr).splitlines() if line.endswith(" warnings")]
    assert summaries == ["asynccheck: 14 launches in 4 processes: 4 clean, 8 hazard, 2 excluded; 8 errors, 0 warnings"]


def test_the_pytest_plugin_is_idle_without_the_checker(tmp_path):
    done = run(pytest_command(tmp_path, "import pytest\n@pytest.mark.no_asynccheck\ndef test_a(): pass"), PLUGIN)
    assert done.status == 0 and "asynccheck: not checking" in done.stdout


@pytest.mark.skipif(not Path("/usr/include/gtest").exists(), reason="needs GoogleTest")
def test_the_gtest_recipe(tmp_path):
    racy = 'extern "C" void launch_mirror(bool);\nTEST(Mirror, Racy) { launch_mirror(false); }\n'
    source = tmp_path / "suite.cu"
    source.write_text(f"{documented('ci.md', 'cpp')}{racy}TEST(Mirror, Clean) {{ launch_mirror(true); }}\n")
    libraries = [steps_library(), "-lgtest"]
    built = run([NVCC, *DEFAULT_FLAGS, "-O0", f"-I{ROOT}/include", source, *libraries, "-o", tmp_path / "suite"])
    assert built.status == 0, built.stderr
    done = run_checked([tmp_path / "suite", f"--gtest_output=xml:{tmp_path}/results.xml"])
    assert failed_tests(tmp_path / "results.xml") == ["Racy"]
    assert [finding["test"] for finding in done.findings] == ["Mirror.Racy"]


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_the_ctest_recipe(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        set(CMAKE_CUDA_ARCHITECTURES 80)
        project(suite CUDA)
        add_executable(steps {STEPS_SOURCE})
        target_include_directories(steps PRIVATE {ROOT}/include)
        enable_testing()
        add_test(NAME clean COMMAND steps clean)
        add_test(NAME racy COMMAND steps race)
    """)
    script = f'PATH="{ASYNCCHECK.parent}:$PATH"\n{documented("ci.md", "sh")}'
    done = run(["sh", "-ec", script], {"XDG_STATE_HOME": str(tmp_path), "CUDACXX": NVCC}, cwd=tmp_path)
    assert done.status not in (0, ERROR_STATUS), "CTest's own status comes first"
    assert "1 tests failed out of 2" in done.stdout and "racy (Failed)" in done.stdout
    assert "steps.cu:15" in done.stdout and "2 launches in 2 processes" in done.stderr
