"""Lets a handler treat all the lanes that ask for the same thing at once."""

from __future__ import annotations

from sim.handlers.call import Call
from sim.native.primitives import bits


def by_operands(call: Call) -> dict[tuple[int, ...], int]:
    """Each combination of steering inputs among the calling lanes, with the lanes that have it."""
    columns = [call.input(index).tolist() for index in range(call.effect.steering)]
    if all(column.count(column[0]) == len(column) for column in columns):
        return {tuple(column[0] for column in columns): call.lanes}
    rows = list(zip(*columns, strict=True))
    found: dict[tuple[int, ...], int] = {}
    for lane in bits(call.lanes):
        found[rows[lane]] = found.get(rows[lane], 0) | 1 << lane
    return found
