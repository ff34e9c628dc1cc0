"""From a request or a scenario's variant to a result."""

from __future__ import annotations

import functools
import shlex
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sim.common.errors import InputError, SimrunError
from sim.common.findings import Finding
from sim.device.simulation import simulate
from sim.engine.execution import Options, Schedule
from sim.frontends.frontend import Frontend
from sim.frontends.inputs import open_input
from sim.program.launch import Launch
from sim.program.targets import find_target
from sim.report.result import Result, Status
from sim.runs.sequences import run_sequence
from sim.scenario.document import suggestion
from sim.scenario.reader import Variant, read_scenario
from sim.scenario.request import Request
from sim.scenario.suppressions import sift
from sim.studies.explore import SAME_CALL, explore, numbered_schedule
from sim.studies.passes import first_to_differ
from sim.studies.witness.search import add_witnesses
from sim.timing.parameters import check_overrides
from sim.timing.timeline import Activity

MOST_SUGGESTED = 50
Planned = Variant | Result  # a run to make, or the result of a scenario that could not be read


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user chose beside the scenario."""

    target: str | None = None
    seed: int = 0
    strict: bool = False
    max_steps: int | None = None
    schedule: Schedule = field(default_factory=Schedule)
    schedule_number: int = 0  # if not 0, one of those that `explore` tries, in place of `schedule`
    explore: int = 0
    witness: bool = False
    passes: Sequence[Path] = ()  # files to compare, in place of the scenario's `ir`
    progress: Callable[[int, int], None] | None = None
    timing: Mapping[str, float] = field(default_factory=dict)
    fix: bool = False
    audit: bool = False
    files: Mapping[Path, bytes] = field(default_factory=dict)  # IR, for a machine that cannot read it


def _prepared(request: Request, settings: Settings) -> tuple[Frontend, Launch, Options]:
    request = replace(request, target=settings.target or request.target)
    frontend = open_input(request.ir, settings.files.get(request.ir, request.ir_content))
    launch = request.launch(frontend)
    max_steps = settings.max_steps or request.max_steps
    options = Options(
        numbered_schedule(settings.schedule_number, settings.seed, launch.waves) or settings.schedule,
        max_steps or Options.max_steps,
        settings.progress,
        settings.timing,
    )
    return frontend, launch, options


def _replay(request: Request, settings: Settings, findings: list[Finding]) -> Activity:
    from sim.device.drawing import record_activity

    return record_activity(*_prepared(request, settings), findings)


def run_request(request: Request, settings: Settings) -> Result:
    """Raises InputError for bad input, and Unsupported if the run cannot even start."""
    if settings.passes:
        return _compared(request, settings)
    if settings.fix or settings.audit:
        return _with_repairs(request, settings)
    if settings.explore:
        return _explored(request, settings)
    if request.later:
        return run_sequence(request, functools.partial(run_request, settings=settings))
    if settings.target:
        find_target(settings.target)  # so that the scenario's own line is not blamed
    check_overrides(settings.timing)
    frontend, launch, options = _prepared(request, settings)
    try:
        outcome = simulate(frontend, launch, options)
    except SimrunError as error:
        if not error.file:
            error.file, error.line = (
                request.scenario,
                error.line or request.lines.get("args", request.lines.get("ir")),
            )
        raise
    findings, notes = (
        (outcome.findings + outcome.notes, []) if settings.strict else (outcome.findings, outcome.notes)
    )
    named = {place.ir_line for finding in findings + notes for place in finding.sites}
    suppressions = sift(request.suppressions, (findings, notes), request.ir, request.ir_origins)
    if settings.witness:
        add_witnesses(findings, frontend, launch, options, request.expectations.outputs)
    return Result(
        status=Status.INCOMPLETE if outcome.incomplete else Status.FINDINGS if findings else Status.CLEAN,
        kernel=launch.kernel,
        target=launch.target.name,
        message=str(outcome.incomplete) if outcome.incomplete else None,
        findings=findings,
        notes=notes,
        suppressions=suppressions,
        past=outcome.past,
        remarks=outcome.remarks,
        unmet=[] if outcome.incomplete else request.expectations.unmet(findings, outcome.buffers),
        buffers=outcome.buffers,
        printed=outcome.printed,
        timing=outcome.timing,
        replay=functools.partial(_replay, request, replace(settings, progress=None), findings),
        ir=request.ir,
        ir_lines={line: frontend.lines[line - 1] for line in named if 0 < line <= len(frontend.lines)},
    )


def _compared(request: Request, settings: Settings) -> Result:
    def run_file(file: Path) -> Result:
        # The scenario does not name this file, so it is not to blame.
        first, *later = (
            replace(each, ir=file, ir_content=None, scenario=None, lines={})
            if each.ir == request.ir
            else each
            for each in (request, *request.later)
        )
        result = run_request(replace(first, later=tuple(later)), replace(settings, passes=()))
        if result.replay_command and (command := _command(request, settings)):
            result.replay_command = result.replay_command.replace(SAME_CALL, f"{command} --schedule ")
        return result

    return first_to_differ(run_file, settings.passes, request.expectations.outputs)


def _with_repairs(request: Request, settings: Settings) -> Result:
    from sim.studies.repair.audit import audit
    from sim.studies.repair.search import find_fix
    from sim.studies.repair.trials import Subject

    result = run_request(request, replace(settings, fix=False, audit=False))
    if request.later:
        return replace(result, remarks=[*result.remarks, "fixes and audits are only for a single launch"])
    request = replace(request, ir_content=settings.files.get(request.ir, request.ir_content))
    # Trials start from the schedule that showed a finding, and choose the others themselves.
    number = next((f.schedule for f in result.findings if f.schedule), settings.schedule_number)
    plain = replace(settings, fix=False, audit=False, explore=0, witness=False, progress=None, files={})
    mended = replace(request, expectations=replace(request.expectations, findings=()))
    subject = Subject(
        lambda content: _prepared(
            replace(request, ir_content=content or request.ir_content), replace(plain, schedule_number=number)
        ),
        lambda content, origins, options: run_request(
            replace(mended, ir_content=content, ir_origins=origins),
            replace(plain, schedule=options.schedule, schedule_number=0, progress=options.progress),
        ),
        bool(request.expectations.outputs),
        number,
        range(settings.schedule_number, settings.schedule_number + settings.explore),
        settings.seed,
    )
    return replace(
        result,
        fix=find_fix(subject, result) if settings.fix else None,
        audit=audit(subject, result) if settings.audit else None,
    )


def _explored(request: Request, settings: Settings) -> Result:
    def run_in(number: int, witness: bool) -> Result:
        return run_request(request, replace(settings, explore=0, schedule_number=number, witness=witness))

    numbers = range(settings.schedule_number, settings.schedule_number + settings.explore)
    return explore(run_in, numbers, settings.witness, request.expectations, _command(request, settings))


def _command(request: Request, settings: Settings) -> str | None:
    """The one that makes this run alone, in the usual schedule."""
    if request.scenario is None:
        return None
    chosen = {"--variant": request.variant, "--target": settings.target, "--max-steps": settings.max_steps}
    flags = [str(word) for flag in chosen.items() if flag[1] for word in flag]
    flags += ["--strict"] if settings.strict else []
    flags += ["--passes", *map(str, settings.passes)] if settings.passes else []
    return shlex.join(["simrun", str(request.scenario), *flags, "--seed", str(settings.seed)])


def failure(error: Exception, scenario: Path) -> Result:
    status = Status.ERROR if isinstance(error, InputError) else Status.INCOMPLETE
    return Result(status=status, scenario=str(scenario), message=explained(error))


def explained(error: Exception) -> str:
    if isinstance(error, SimrunError):
        return str(error)
    if isinstance(error, MemoryError):
        return "this machine ran out of memory"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}"
    return f"this is a bug in simrun; please report it with the scenario ({type(error).__name__} at {place}: {error})"


def planned_runs(path: Path, only: str | None = None, target: str | None = None) -> list[Planned]:
    """A scenario's runs, or just those called `only`. A `target` takes the place of swept ones."""
    try:
        variants = read_scenario(path, ("target",) if target else ())
        names = list(dict.fromkeys(name for each in variants for name in (each.family, each.name) if name))
        if only is not None and only not in names:
            hint = suggestion(only, names[:MOST_SUGGESTED]) if names else "the scenario has no variants"
            raise variants[0].root.error(f"there is no variant '{only}'; {hint}")
    except Exception as error:
        return [failure(error, path)]
    return [variant for variant in variants if only in (None, variant.family, variant.name)]


def request_of(run: Variant, settings: Settings) -> Request:
    return replace(run.request(settings.seed), variant=run.name)


def as_run_of(run: Variant, made: Result | Exception) -> Result:
    result = made if isinstance(made, Result) else failure(made, run.root.file)
    return replace(result, scenario=str(run.root.file), variant=run.name, sweep=run.swept)


def run_planned(run: Planned, settings: Settings) -> Result:
    """Any failure gives a result too, so that one bad run does not stop the others."""
    if isinstance(run, Result):
        return run
    try:
        return as_run_of(run, run_request(request_of(run, settings), settings))
    except Exception as error:
        return as_run_of(run, error)
