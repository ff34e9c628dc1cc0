"""Recognises a compare-and-swap loop that is stuck on a NaN.

Such a loop feeds what it found back as its next guess. Once it repeats, the two have the same bits. If it
compares them as floats and still goes on, they can only be NaN.
"""

from __future__ import annotations

from collections.abc import Sequence

from sim.lower.schedule import Run
from sim.program.blocks import Effect, Site
from sim.program.values import Value
from sim.state.codes import Access, Opcode

EQUALITIES = ("fcmp oeq", "fcmp une")
MOVES = ("select", "fpext", "trunc", "zext", "lshr", "shl")
STUCK_ON_NAN = "retries a compare-and-swap of a NaN for ever, because it compares floats and not bits"


def _copies(found: Value, runs: Sequence[Run]) -> set[Value]:
    """The values that are `found`, in this trip or an earlier one, perhaps converted."""
    writes = [write for run in runs for write in run.writes.items()]
    values = {value for run in runs for value in (*run.values, *run.operands())}
    copies, known = {found}, 0
    while len(copies) > known:
        known = len(copies)
        variables = {variable for variable, value in writes if value in copies}
        for value in values:
            if value.source in variables or (value.operation in MOVES and copies.intersection(value.inputs)):
                copies.add(value)
    return copies


def swap_stuck_on_nan(body: Sequence[object]) -> Site | None:
    """The compare-and-swap, if the repeating loop with these steps is such a one."""
    runs = [step for step in body if isinstance(step, Run)]
    tests = [value for run in runs for value in run.values if value.operation in EQUALITIES]
    for step in body:
        if (
            isinstance(step, Effect)
            and step.opcode == Opcode.ATOMIC
            and step.fields["flags"] & Access.COMPARES
        ):
            copies = _copies(step.outputs[0], runs)
            if any(copies.issuperset(test.inputs) for test in tests):
                return step.site
    return None
