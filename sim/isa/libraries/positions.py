"""Where a work-item is, in the terms of OpenCL, which AMD's library shares."""

from __future__ import annotations

import math
from collections.abc import Callable

from sim.isa import integers
from sim.isa.emitter import Emitter
from sim.program.values import Value

# Each gives a number for an axis. The second entry is the answer for an axis that does not exist.
BY_AXIS: dict[str, tuple[Callable[[Emitter, int], Value | int], int]] = {
    "local_id": (Emitter.thread_id, 0),
    "group_id": (Emitter.group_id, 0),
    "global_id": (
        lambda b, axis: b.group_id(axis).resize(64) * b.shape.block[axis] + b.thread_id(axis).resize(64),
        0,
    ),
    "global_offset": (lambda b, axis: 0, 0),
    "local_size": (lambda b, axis: b.shape.block[axis], 1),
    "enqueued_local_size": (lambda b, axis: b.shape.block[axis], 1),
    "num_groups": (Emitter.grid_size, 1),
    "global_size": (lambda b, axis: b.grid_size(axis).resize(64) * b.shape.block[axis], 1),
}


def _wide(b: Emitter, number: Value | int) -> Value:
    return b.const(64, number) if isinstance(number, int) else number.resize(64)


def along(b: Emitter, name: str, axis: Value) -> Value:
    function, otherwise = BY_AXIS[name]
    result = b.const(64, otherwise)
    for index in range(3):
        result = axis.eq(index).select(_wide(b, function(b, index)), result)
    return result


def _linear(b: Emitter, level: str) -> Value:
    result = b.const(64, 0)
    for axis in (b.const(32, index) for index in (2, 1, 0)):
        result = result * along(b, f"{level}_size", axis) + along(b, f"{level}_id", axis)
    return result


def _sub_group_size(b: Emitter) -> Value:
    return integers.minimum(b.shape.threads - (_linear(b, "local") & -b.wave_size), b.wave_size, False)


def _dimensions(b: Emitter) -> Value:
    y, z = (b.grid_size(axis).ne(1) | int(b.shape.block[axis] > 1) for axis in (1, 2))
    return z.select(3, y.select(2, 1))


OVERALL: dict[str, Callable[[Emitter], Value | int]] = {
    "work_dim": _dimensions,
    "local_linear_id": lambda b: _linear(b, "local"),
    "global_linear_id": lambda b: _linear(b, "global"),
    "sub_group_id": lambda b: _linear(b, "local") // b.wave_size,
    "sub_group_local_id": Emitter.lane,
    "sub_group_size": _sub_group_size,
    "max_sub_group_size": lambda b: min(b.wave_size, math.prod(b.shape.block)),
    "num_sub_groups": lambda b: b.shape.waves,
    "enqueued_num_sub_groups": lambda b: b.shape.waves,
}


def overall(b: Emitter, name: str) -> Value:
    return _wide(b, OVERALL[name](b))
