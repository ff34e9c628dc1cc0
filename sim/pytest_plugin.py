"""Collects scenario files as tests, one per variant. The simulator is imported only once one is found."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from sim.common.errors import InputError
from sim.scenario.sniffing import SCENARIO_SUFFIXES, is_scenario

if TYPE_CHECKING:
    from sim.report.result import Result
    from sim.runs.requests import Planned
    from sim.runs.settings import Settings

FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
PART: pytest.StashKey[str] = pytest.StashKey()  # of the SARIF log, as JSON
SENT: pytest.StashKey[Callable[[], Result]] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("simrun").addoption
    add("--simrun-strict", action="store_true", help="treat the notes of scenario files as findings")
    add("--simrun-fix", action="store_true", help="search for a verified fix for each scenario's races")
    add("--simrun-audit", action="store_true", help="list the synchronisation that scenarios did not need")
    add("--simrun-witness", action="store_true", help="show how each race changes the result")
    add("--simrun-explore", metavar="N", type=int, default=0, help="try N schedules for each scenario")
    add(
        "--simrun-pass",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="an IR file to compare with the one before; give it once for each",
    )
    add("--simrun-sarif", metavar="FILE", type=Path, help="write the findings of scenario files as SARIF")
    add("--simrun-scheduler", metavar="ADDRESS", help="run scenario files on this Dask cluster")


def _settings(config: pytest.Config) -> Settings:
    from sim.runs.settings import Settings

    return Settings(
        strict=config.getoption("simrun_strict"),
        witness=config.getoption("simrun_witness"),
        explore=config.getoption("simrun_explore"),
        fix=config.getoption("simrun_fix"),
        audit=config.getoption("simrun_audit"),
        passes=config.getoption("simrun_pass"),
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    """Sends every selected run to the cluster at once. Each test then waits for its own."""
    config, tests = session.config, [item for item in session.items if isinstance(item, ScenarioRun)]
    if (address := config.getoption("simrun_scheduler")) is None or not tests or config.option.collectonly:
        return
    from sim.runs.dask import connected, send

    config.add_cleanup((stack := ExitStack()).close)
    try:
        client = stack.enter_context(connected(address))
    except InputError as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
    for test in tests:
        test.stash[SENT], _ = send(client, test.run, _settings(config))


def pytest_configure(config: pytest.Config) -> None:
    if (path := config.getoption("simrun_sarif")) and not config.option.collectonly:
        log = SarifLog(config.invocation_params.dir / path, config.getoption("simrun_pass"))
        if refusal := log.refusal():
            raise pytest.UsageError(refusal)
        config.pluginmanager.register(log)


class SarifLog:
    """Each run's part travels on its test report, which pytest-xdist brings from the worker that made it."""

    def __init__(self, path: Path, passes: list[Path]) -> None:
        self._path, self._passes = path, passes
        self._parts: dict[str, dict[str, Any]] = {}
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

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call" and PART in item.stash:
            report.simrun_part = item.stash[PART]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        from sim.report.sarif import failed_part

        if part := getattr(report, "simrun_part", None):
            self._parts[report.nodeid] = json.loads(part)
        elif report.failed and report.fspath.lower().endswith(SCENARIO_SUFFIXES):  # as when its worker dies
            self._parts.setdefault(report.nodeid, failed_part(report.nodeid, "the test gave no result"))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        from sim.report.sarif import failed_part, write_parts

        if self._is_an_input or hasattr(session.config, "workerinput"):
            return
        parts = [part for _, part in sorted(self._parts.items())]
        if session.shouldfail or exitstatus not in FINISHED:
            parts.append(failed_part("pytest", "it stopped early, so some scenarios may not have run"))
        try:
            write_parts(parts, self._path)
        except OSError as error:
            cause = f"--simrun-sarif: cannot write to {self._path}: {error.strerror}"
            pytest.exit(cause, pytest.ExitCode.USAGE_ERROR)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() in SCENARIO_SUFFIXES and is_scenario(file_path):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from sim.runs.requests import planned_runs

        for run in planned_runs(self.path):
            yield ScenarioRun.from_parent(self, name=getattr(run, "name", None) or self.path.stem, run=run)


class ScenarioRun(pytest.Item):
    def __init__(self, *, run: Planned, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run = run

    def runtest(self) -> None:
        from sim.report.sarif import part_for
        from sim.runs.requests import run_planned

        if SENT in self.stash:
            result = self.stash[SENT]()
            del self.stash[SENT]  # so that the cluster can drop the buffers
        else:
            result = run_planned(self.run, _settings(self.config))
        if self.config.getoption("simrun_sarif"):
            self.stash[PART] = json.dumps(part_for(result))
        if not result.as_expected:
            pytest.fail(result.report(), pytrace=False)
        if result.fix or result.audit:
            self.add_report_section("call", "simrun", result.report())  # `pytest -rP` shows it

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} [{self.name}]"
