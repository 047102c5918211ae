"""Fails the test during which asynccheck found an error. It does nothing when pytest runs without the checker."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from typing import Any

import pytest

LABEL_VARIABLE = "ASYNCCHECK_LABEL"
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


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{PAUSE_MARK}: asynccheck neither checks nor refuses this test's launches")
    library = ctypes.CDLL(None)
    if hasattr(library, "asynccheck_api_error_count"):
        config.pluginmanager.register(Checker(library), "asynccheck-checker")


def pytest_report_header(config: pytest.Config) -> str:
    active = config.pluginmanager.has_plugin("asynccheck-checker")
    return "asynccheck: " + ("checking launches" if active else "not checking; run `asynccheck pytest`")
