"""Several launches that share their buffers, as one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

from sim.common.findings import Finding, Kind, Origin, counted
from sim.program.launch import Buffer, leaves
from sim.report.result import LaunchSummary, Result, Status
from sim.scenario.expectations import Expectations
from sim.scenario.request import Request
from sim.timing.results import Timing

FATAL = (Kind.DEADLOCK, Kind.TRAP)  # a GPU would start no more launches


def _in_turn(requests: Sequence[Request], run: Callable[[Request], Result]) -> Iterator[Result]:
    past = None
    for request, following in zip(requests, [*requests[1:], None], strict=True):
        alone = replace(request, later=(), expectations=Expectations(), suppressions=requests[0].suppressions)
        result = run(replace(alone, past=past, has_dependent=following.dependent if following else None))
        past, result.past = result.past, None
        yield result
        if result.message or any(finding.kind in FATAL for finding in result.findings):
            return


def _give_origins(result: Result, launch: int, request: Request) -> None:
    suppressed = [finding for each in result.suppressions for finding in each.findings]
    for finding in (*result.findings, *result.notes, *suppressed):
        finding.sites = [
            replace(
                place,
                origin=place.origin or Origin(launch, request.ir, result.ir_lines.get(place.ir_line, "")),
            )
            for place in finding.sites
        ]


def _distinct(findings: Sequence[Finding]) -> list[Finding]:
    """A kernel that is launched again repeats its findings, which are then counted together."""
    first: dict[object, Finding] = {}
    for finding in findings:
        sites = frozenset(
            (place.origin and place.origin.ir, place.ir_line, place.frames) for place in finding.sites
        )
        known = first.setdefault((finding.kind, finding.missing or finding.message, sites), finding)
        if known is not finding:
            known.count += finding.count
            known.count_is_exact &= finding.count_is_exact
    return list(first.values())


def _total(results: Sequence[Result]) -> Timing | None:
    """The launches end to end, with no credit for overlap."""
    timings = [result.timing for result in results if result.timing]
    if len(timings) < len(results):
        return None
    summed = ("cycles", "compute", "memory", "waiting", "workgroups", "sampled_workgroups")
    sites = sorted((site for timing in timings for site in timing.sites), key=lambda site: -site.cycles)
    least = {field.name: min for field in fields(Timing) if field.name != "sites"}
    combine: dict[str, Callable[..., Any]] = {**least, **dict.fromkeys(summed, sum)}
    return Timing(
        sites=tuple(sites), **{name: how(getattr(t, name) for t in timings) for name, how in combine.items()}
    )


def run_sequence(first: Request, run: Callable[[Request], Result]) -> Result:
    """`run` makes one launch. The timeline is that of the first launch with a finding, or else of the last."""
    requests, results = (first, *first.later), []
    buffers = {
        leaf.name: leaf.contents
        for request in requests
        for leaf in leaves(request.arguments)
        if isinstance(leaf, Buffer)
    }
    for index, result in enumerate(_in_turn(requests, run)):
        _give_origins(result, index, requests[index])
        buffers |= result.buffers
        results.append(replace(result, buffers={}))
    findings = _distinct([finding for result in results for finding in result.findings])
    remarks = list(dict.fromkeys(remark for result in results for remark in result.remarks))
    if left := len(requests) - len(results):
        remarks.append(
            f"launch {len(results)} of {len(requests)} did not finish, so {counted(left, 'kernel')} never started"
        )
    message = results[-1].message
    return replace(
        next((result for result in results if result.findings), results[-1]),
        status=Status.INCOMPLETE if message else Status.FINDINGS if findings else Status.CLEAN,
        message=message,
        findings=findings,
        notes=_distinct([note for result in results for note in result.notes]),
        remarks=remarks,
        unmet=[] if message else first.expectations.unmet(findings, buffers),
        buffers=buffers,
        printed="".join(result.printed for result in results),
        timing=_total(results),
        suppressions=[
            replace(
                applied[0], findings=_distinct([finding for each in applied for finding in each.findings])
            )
            for applied in zip(*(result.suppressions for result in results), strict=True)
        ],
        launches=[
            LaunchSummary(str(result.kernel), request.ir, request.dependent, result.cycles)
            for result, request in zip(results, requests, strict=False)
        ],
    )
