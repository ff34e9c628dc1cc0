"""Collects scenario files as tests, one per variant. The simulator is imported only once one is found."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sim.report.result import Result
    from sim.runs.requests import Planned, Settings

LARGEST_SNIFFED = 1 << 20
# An `ir` key that names compiler output is what tells a scenario from any other YAML file.
NAMES_IR = re.compile(
    rb"""(?:^|[{,]|-[ \t])[ \t]*["']?ir["']?[ \t]*:[^\n#]*\.(?:ll|llir|bc|mlir|ptx)\b""",
    re.MULTILINE | re.IGNORECASE,
)
RESULTS: pytest.StashKey[list[Result]] = pytest.StashKey()
SENT: pytest.StashKey[Callable[[], Result]] = pytest.StashKey()


def _is_scenario(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            start = stream.read(LARGEST_SNIFFED)
    except OSError:
        return False
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # whatever its encoding
    return bool(NAMES_IR.search(text)) and any(key in text for key in (b"grid", b"block"))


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
    from sim.runs.requests import Settings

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
    from sim.common.errors import InputError
    from sim.runs.dask import connected, send

    config.add_cleanup((stack := ExitStack()).close)
    try:
        client = stack.enter_context(connected(address))
    except InputError as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
    for test in tests:
        test.stash[SENT], _ = send(client, test.run, _settings(config))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if path := session.config.getoption("simrun_sarif"):
        from sim.report.sarif import write_sarif

        try:
            write_sarif(session.config.stash.get(RESULTS, []), path)
        except OSError as error:
            pytest.exit(
                f"--simrun-sarif: cannot write to {path}: {error.strerror}", pytest.ExitCode.USAGE_ERROR
            )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() in (".yaml", ".yml") and _is_scenario(file_path):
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
        from sim.runs.requests import run_planned

        if SENT in self.stash:
            result = self.stash[SENT]()
            del self.stash[SENT]  # so that the cluster can drop the buffers
        else:
            result = run_planned(self.run, _settings(self.config))
        self.config.stash.setdefault(RESULTS, []).append(replace(result, buffers={}, replay=None))
        if not result.as_expected:
            pytest.fail(result.report(), pytrace=False)
        if result.fix or result.audit:
            self.add_report_section("call", "simrun", result.report())  # `pytest -rP` shows it

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name} [{self.name}]"
