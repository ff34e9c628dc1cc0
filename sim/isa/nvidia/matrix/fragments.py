"""How a warp's registers hold a matrix (PTX ISA 9.7.14.5).

A layout is an array with an entry `element * 32 + lane` for each place in the matrix, where `element` counts
through the lane's registers from the low bits of the first.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sim.common.errors import Unsupported
from sim.isa.nvidia.statement import Statement
from sim.program.values import Value, Values, regroup

WARP = 32
Layout = NDArray[np.intp]


@functools.cache
def fragment(rows: int, columns: int, run: int) -> Layout:
    """Nearly every layout is made of tiles of 8 rows, in which four lanes share a row and hold `run` neighbours
    each. The tiles go down the matrix, and then across."""
    row, column = np.indices((rows, columns))
    tile = column // (4 * run) * (rows // 8) + row // 8
    layout: Layout = (tile * run + column % run) * WARP + row % 8 * 4 + column // run % 4
    return layout


def inverse(layout: Layout) -> Layout:
    """For each element and lane, its place in the flattened matrix."""
    return np.argsort(layout, axis=None).reshape(-1, WARP)


def split(words: Sequence[Value], bits: int) -> Values:
    return regroup(words, [bits] * (sum(word.bits for word in words) // bits))


def joined(elements: Sequence[Value]) -> Values:
    """Elements as the registers that hold them."""
    return split(elements, max(32, elements[0].bits))


def take_shape(s: Statement) -> tuple[int, int, int]:
    """M, N and K. It also takes the qualifiers that all these instructions have."""
    s.take("sync", "aligned")
    found: re.Match[str] | None = s.matching(r"m(\d+)n(\d+)k(\d+)")
    if found is None:
        raise Unsupported(s.b.name)
    return int(found[1]), int(found[2]), int(found[3])
