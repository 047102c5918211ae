"""Fails the test during which asynccheck found an error. `pytest --asynccheck` starts the checker too."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import pytest

LABEL_VARIABLE = "ASYNCCHECK_LABEL"
RESTARTED_VARIABLE = "ASYNCCHECK_INTERNAL_RESTARTED"
PAUSE_MARK = "no_asynccheck"


class Checker:
    """The hooks, for a process in which libasynccheck.so is loaded."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        self.library.asynccheck_api_error_count.restype = ctypes.c_ulonglong
        self.errors_before = 0

    def new_errors(self) -> int:
        before, self.errors_before = self.errors_before, self.library.asynccheck_api_error_count()
        return self.errors_before - before

    def set_label(self, label: str) -> None:
        """The variable is for the programs that a test starts."""
        self.library.asynccheck_api_label(os.fsencode(label))
        os.environ[LABEL_VARIABLE] = label

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        outer_label = os.environ.get(LABEL_VARIABLE, "")
        paused = item.get_closest_marker(PAUSE_MARK) is not None
        self.new_errors()  # Those made during collection are no test's fault; they still fail the process.
        self.set_label(item.nodeid.replace("\0", "\\x00"))
        if paused:
            self.library.asynccheck_api_pause()
        yield
        if paused:
            self.library.asynccheck_api_resume()
        self.set_label(outer_label)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Iterator[None]:
        outcome: Any = yield
        report: pytest.TestReport = outcome.get_result()
        errors = self.new_errors()
        if not errors:
            return
        message = (
            f"asynccheck: {errors} error{'s' * (errors != 1)} in this test's {report.when} phase; "
            "see its stderr, or `asynccheck report`"
        )
        if report.failed:
            report.sections.append(("asynccheck", message))
        else:
            vars(report).pop("wasxfail", None)  # The error fails the run whatever the mark, so its test is named.
            report.outcome = "failed"
            report.longrepr = message


def is_loaded() -> bool:
    return hasattr(ctypes.CDLL(None), "asynccheck_api_error_count")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--asynccheck", action="store_true", help="run the tests under asynccheck")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """The library must be there from the start of a process, so the tests run in a new one."""
    if not config.getoption("--asynccheck") or is_loaded():
        return None
    package = importlib.util.find_spec("asynccheck")
    if package and package.origin:
        command = [sys.executable, "-m", "asynccheck"]
    elif shutil.which("asynccheck"):
        command = ["asynccheck"]
    else:
        raise pytest.UsageError("--asynccheck needs the asynccheck wheel, or the command on PATH")
    if os.environ.get(RESTARTED_VARIABLE):
        raise pytest.UsageError("--asynccheck could not load the checker into this Python")
    started = config.invocation_params
    arguments = [*command, "--", sys.executable, "-m", "pytest", *map(str, started.args)]
    with subprocess.Popen(arguments, cwd=started.dir, env={**os.environ, RESTARTED_VARIABLE: "1"}) as tests:
        # Ctrl-C reaches the tests by itself, and they report before they end.
        outer_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = tests.wait()
        signal.signal(signal.SIGINT, outer_handler)
    return status


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{PAUSE_MARK}: asynccheck neither checks nor refuses this test's launches")
    if is_loaded():
        config.pluginmanager.register(Checker(ctypes.CDLL(None)), "asynccheck-checker")


def pytest_report_header(config: pytest.Config) -> str:
    active = config.pluginmanager.has_plugin("asynccheck-checker")
    return "asynccheck: " + ("checking launches" if active else "not checking; run `asynccheck pytest`")
