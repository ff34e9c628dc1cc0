"""`--passes`: one launch of the IR after each compiler pass, to name the first that changes what it does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sim.common.errors import InputError
from sim.common.findings import Finding, Kind
from sim.report.result import Result
from sim.scenario.expectations import Output


def first_to_differ(
    run_file: Callable[[Path], Result], files: Sequence[Path], tolerances: Mapping[str, Output]
) -> Result:
    """The result of the first file that differs from the one before it, or else of the last."""
    if len(files) < 2:
        raise InputError("comparing passes needs at least two files: the IR before a pass, and after it")
    before = None
    for count, file in enumerate(files, 1):
        after = run_file(file)
        if after.message:
            return after
        if before and (
            changes := _finding_changes(before, after) + _output_changes(before, after, tolerances)
        ):
            verdict = f"{file} ({count} of {len(files)}) is the first to differ from the file before it"
            return replace(
                after, first_to_differ=file, unmet=[f"{verdict}: {'; '.join(changes)}", *after.unmet]
            )
        before = after
    return replace(
        after, remarks=[*after.remarks, f"all {len(files)} files have the same findings and outputs"]
    )


def _finding_changes(before: Result, after: Result) -> list[str]:
    """Passes move and copy IR lines, so findings are known by their source lines, or else just by their kind."""
    has_lines = all(place.line for finding in before.findings + after.findings for place in finding.sites)

    def named(finding: Finding) -> str:
        if not has_lines or finding.kind == Kind.DEADLOCK:
            return finding.kind
        places = sorted({f"{Path(str(place.file)).name}:{place.line}" for place in finding.sites})
        return f"{finding.kind} at {' and '.join(places)}"

    old, new = (set(map(named, result.findings)) for result in (before, after))
    return [f"the {name} is new" for name in sorted(new - old)] + [
        f"the {name} is gone" for name in sorted(old - new)
    ]


def _output_changes(before: Result, after: Result, tolerances: Mapping[str, Output]) -> list[str]:
    changes = (
        replace(tolerances.get(name, Output(old)), values=old.ravel()).mismatch(name, after.buffers[name])
        for name, old in before.buffers.items()
    )
    return [change for change in changes if change]
