"""One run of a request in one schedule, and the studies that start from a launch of it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from sim.common.findings import Finding, Kind
from sim.engine.setup import Options, Setup
from sim.report.outcome import Status
from sim.report.repairs import Audit
from sim.report.result import Result
from sim.runs.playing import Play
from sim.runs.settings import Settings
from sim.scenario.request import Request
from sim.studies.witness.search import add_witnesses
from sim.timing.timeline import Activity

if TYPE_CHECKING:
    from sim.studies.repair.trials import Subject

BETWEEN_COMMANDS = "no witness was sought, because the race is between two {}"


def launch_of(finding: Finding) -> int | None:
    """The launch that all of a race lies in, or that any other finding shows in."""
    sites = finding.sites if finding.kind == Kind.DATA_RACE else finding.sites[:1]
    launches = {place.origin.launch if place.origin else None for place in sites}
    return launches.pop() if len(launches) == 1 else None


def _within(findings: list[Finding], number: int) -> list[Finding]:
    return [finding for finding in findings if launch_of(finding) == number]


def run_once(request: Request, settings: Settings) -> Result:
    """The result is headed by the first launch with a finding, or else the last, and its timeline draws that."""
    result = Play(request, settings).to_the_end()
    quiet, steps = replace(settings, progress=None), request.launches
    if settings.witness:
        _add_witnesses(request, quiet, result.findings)
    involved = (
        place.origin.launch for finding in result.findings for place in finding.sites[::-1] if place.origin
    )
    shown = next(involved, len(result.launches) - 1)
    return replace(
        result,
        kernel=result.launches[min(shown, len(result.launches) - 1)].kernel,
        ir=steps[shown].ir,
        replay=functools.partial(_replay, request, quiet, shown, _within(result.findings, shown)),
    )


def _replay(request: Request, settings: Settings, number: int, findings: list[Finding]) -> Activity:
    from sim.device.drawing import record_activity

    return record_activity(Play(request, settings).up_to(number), findings)


def _add_witnesses(request: Request, settings: Settings, findings: list[Finding]) -> None:
    races = [finding for finding in findings if finding.kind == Kind.DATA_RACE]
    for race in (race for race in races if launch_of(race) is None):
        noun = "commands" if any(place.on_host for place in race.sites) else "launches"
        race.details = [*race.details, BETWEEN_COMMANDS.format(noun)]
    for number in sorted({number for race in races if (number := launch_of(race)) is not None}):
        is_last = request.steps[-1] is request.launches[number]
        expected = request.expectations.outputs if is_last else {}
        add_witnesses(_within(races, number), Play(request, settings).up_to(number), expected)


def with_repairs(request: Request, settings: Settings, result: Result) -> Result:
    """A fix is for the file of the first race, and an audit is of every file."""
    from sim.studies.repair.audit import audit
    from sim.studies.repair.search import find_fix

    request, firsts = request.with_files(settings.files), dict[object, int]()
    for number, step in enumerate(request.launches):
        firsts.setdefault(step.module, number)
    races = (finding for finding in result.findings if finding.kind == Kind.DATA_RACE)
    racing = (place.origin.launch for race in races for place in race.sites[::-1] if place.origin)
    if settings.fix and (first := next(racing, None)) is not None:
        result = replace(result, fix=find_fix(*_Module(request, settings, result, first).subject()))
    if settings.audit:
        audits = [audit(*_Module(request, settings, result, number).subject()) for number in firsts.values()]
        result = replace(result, audit=Audit.of_all(audits))
    return result


class _Module:
    """The launches from one file, as the subject of patches. What lies in other files must stay as it was."""

    def __init__(self, request: Request, settings: Settings, result: Result, number: int) -> None:
        self._module, self._number, self._result = request.launches[number].module, number, result
        self._own = [at for at, step in enumerate(request.launches) if step.module == self._module]
        self._request = replace(request, expectations=replace(request.expectations, findings=()))
        self._explored = range(settings.schedule_number, settings.schedule_number + settings.explore)
        # Trials start from the schedule that showed a finding, and choose the others themselves.
        schedule = next(
            (each.schedule for each in result.findings if each.schedule), settings.schedule_number
        )
        self._settings = replace(settings, witness=False, progress=None, files={}, schedule_number=schedule)
        self._elsewhere = {_identity(each) for each in _all_of(result) if not self._is_own(each)}

    def subject(self) -> tuple[Subject, Result]:
        from sim.studies.repair.trials import Subject

        launches, settings = self._request.launches, self._settings
        distinct = {
            (launches[at].kernel, str(launches[at].grid), str(launches[at].block)): at
            for at in self._own[::-1]
        }
        numbers = list(dict.fromkeys([self._number, *sorted(distinct.values())]))
        has_outputs = bool(self._request.expectations.outputs)
        subject = Subject(
            self._prepare,
            self._run,
            numbers,
            has_outputs,
            settings.schedule_number,
            self._explored,
            settings.seed,
        )
        return subject, self._own_part(self._result)

    def _prepare(self, content: bytes | None, number: int) -> Setup:
        request = self._request.with_module(self._module, ir_content=content) if content else self._request
        return Play(request, self._settings).up_to(number)

    def _run(self, content: bytes, origins: tuple[int, ...], options: Options) -> Result:
        request = self._request.with_module(self._module, ir_content=content, ir_origins=origins)
        settings = replace(
            self._settings, schedule=options.schedule, schedule_number=0, progress=options.progress
        )
        return self._own_part(Play(request, settings).to_the_end())

    def _is_own(self, finding: Finding) -> bool:
        return all(place.origin and place.origin.launch in self._own for place in finding.sites)

    def _own_part(self, result: Result) -> Result:
        def own(findings: list[Finding]) -> list[Finding]:
            return list(filter(self._is_own, findings))

        foreign = (each for each in _all_of(result) if not self._is_own(each))
        new = [
            f"a new {each.kind} in another file" for each in foreign if _identity(each) not in self._elsewhere
        ]
        return replace(
            result,
            status=Status.FINDINGS if new and result.status == Status.CLEAN else result.status,
            findings=own(result.findings),
            notes=own(result.notes),
            suppressions=[replace(each, findings=own(each.findings)) for each in result.suppressions],
            unmet=result.unmet + new,
        )


def _all_of(result: Result) -> Iterator[Finding]:
    yield from (*result.findings, *result.notes)
    yield from (finding for each in result.suppressions for finding in each.findings)


def _identity(finding: Finding) -> object:
    """One that a patch does not change, though it moves lines."""
    return finding.kind, frozenset(
        place.origin.instruction if place.origin else place.frames for place in finding.sites
    )
