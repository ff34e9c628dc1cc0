"""Gathers one SARIF log from the reports of all tests."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from sim.common.errors import InputError
from sim.pytest_plugin.attachments import attached
from sim.pytest_plugin.scenarios import ScenarioFile
from sim.scenario.sniffing import SCENARIO_SUFFIXES

FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class SarifLog:
    def __init__(self, path: Path, passes: list[Path]) -> None:
        self._path, self._passes = path, passes
        self._parts: dict[tuple[str, str | None], dict[str, Any]] = {}
        self._is_an_input = False

    def refusal(self, *scenarios: Path) -> str | None:
        from sim.report.destinations import Destinations

        try:
            Destinations(scenarios, self._passes).claim("--simrun-sarif", self._path)
        except InputError as error:
            return str(error)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if isinstance(collector, ScenarioFile) and (refusal := self.refusal(collector.path)):
            return pytest.CollectReport(collector.nodeid, "failed", refusal, [], simrun_refused=True)
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._is_an_input |= hasattr(report, "simrun_refused")
        if part := attached(report, "part"):
            self._parts[report.nodeid, report.when] = part

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        from sim.report.sarif import failed_part

        if part := attached(report, "part"):
            self._parts[report.nodeid, report.when] = part
        elif report.failed and report.fspath.lower().endswith(SCENARIO_SUFFIXES):  # as when its worker dies
            self._parts.setdefault(
                (report.nodeid, "call"), failed_part(report.nodeid, "the test gave no result")
            )

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        from sim.report.sarif import failed_part, write_parts

        if self._is_an_input or hasattr(session.config, "workerinput"):
            return
        parts = [part for _, part in sorted(self._parts.items())]
        if session.shouldfail or exitstatus not in FINISHED:
            parts.append(failed_part("pytest", "it stopped early, so some tests may not have run"))
        try:
            write_parts(parts, self._path)
        except OSError as error:
            cause = f"--simrun-sarif: cannot write to {self._path}: {error.strerror}"
            pytest.exit(cause, pytest.ExitCode.USAGE_ERROR)
