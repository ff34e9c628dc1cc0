"""One call of a compiled kernel as a launch, as Triton's own launchers make it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sim.common.errors import InputError
from sim.program.arguments import Argument, Buffer, Scalar
from sim.scenario.request import LaunchStep
from sim.triton.descriptors import Pointer, descriptor_arguments
from sim.triton.kernels import Binary

ASSUMED_ALIGNMENT = 16
SCRATCH = ("global_scratch", "profile_scratch")


def is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape")


def arrays_among(values: Mapping[str, Any]) -> dict[str, Any]:
    bases = {name: value.base if is_descriptor(value) else value for name, value in values.items()}
    return {name: base for name, base in bases.items() if hasattr(base, "data_ptr")}


def blank(name: str, size: int) -> Buffer:
    return Buffer(name, np.zeros(size, np.uint8), initialised=False)


def step_for(
    binary: Binary,
    grid: Sequence[int],
    values: Mapping[str, Any],
    pointers: Mapping[str, Pointer],
    scratch: Callable[[str, int], Argument],
    max_steps: int | None,
) -> LaunchStep:
    """`pointers` stand for the arrays among the values, and `scratch` gives a buffer of that name and size."""
    metadata = binary.metadata
    groups = (grid[0] * metadata["num_ctas"], *grid[1:])
    sizes = {name: (metadata.get(f"{name}_size") or 0) * math.prod(groups) for name in SCRATCH}
    buffers = [scratch(name, size) if size > 0 else Scalar(name, 0) for name, size in sizes.items()]
    return LaunchStep(
        ir=binary.ir,
        kernel=metadata["name"],
        target=binary.target.name,
        grid=groups,
        block=(metadata["num_warps"] * metadata["target"]["warp_size"],),
        cluster=(metadata["num_ctas"],),
        shared_bytes=metadata["shared"],
        max_steps=max_steps,
        arguments=(*_arguments(binary, values, pointers), *buffers),
    )


def _arguments(
    binary: Binary, values: Mapping[str, Any], pointers: Mapping[str, Pointer]
) -> Iterator[Argument]:
    layouts = iter(binary.metadata.get("tensordesc_meta") or ())
    for name, value in values.items():
        if is_descriptor(value):
            yield from descriptor_arguments(pointers[name], value, next(layouts, None), binary)
            continue
        number = value.data_ptr() if name in pointers else 0 if value is None else value
        if not isinstance(number, int | float):
            raise InputError(
                f"'{name}' must be an array, a descriptor or a number, not {type(value).__name__}"
            )
        assumed = f"tt.divisibility = {ASSUMED_ALIGNMENT} " in binary.parameters.get(name, "")
        if assumed and number % ASSUMED_ALIGNMENT:
            what = f"the address of '{name}'" if name in pointers else f"'{name}'"
            raise InputError(f"the kernel was compiled for {what} to be a multiple of {ASSUMED_ALIGNMENT}")
        yield pointers.get(name) or Scalar(name, number, may_be_address=True)
