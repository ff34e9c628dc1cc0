"""Does what Triton's launcher does, but on the simulator."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim.common.errors import InputError
from sim.program.arguments import Argument, Buffer, Scalar
from sim.program.targets import find_target
from sim.report.outcome import Status
from sim.report.result import Result
from sim.runs.requests import run_request
from sim.runs.settings import Settings
from sim.scenario.request import LaunchStep, Request
from sim.triton.descriptors import descriptor_arguments
from sim.triton.kernels import Bound, configurations, from_compiled, from_folder, from_jit
from sim.triton.saving import save_scenario
from sim.triton.tensors import ASSUMED_ALIGNMENT, HostMemory, array_of, for_triton

Grid = int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]


def launch(
    kernel: Any,
    grid: Grid,
    target: str | None = None,
    *,
    config: int | None = None,
    save: str | Path | None = None,
    strict: bool = False,
    max_steps: int | None = None,
) -> Callable[..., Result]:
    """Stands for `kernel[grid]`: call it with the kernel's arguments, and it updates the arrays among them.

    `kernel` is a JIT function, a compiled kernel or a folder of Triton's cache. An autotuned kernel is checked in
    each configuration up to the first that is not clean, or else in number `config` alone. `save` names a
    scenario file to write.
    """

    def run(*args: Any, **kwargs: Any) -> Result:
        args, kwargs = for_triton(args), {key: for_triton(value) for key, value in kwargs.items()}
        last = None
        for bound, label in _candidates(kernel, target, config, args, kwargs):
            memory = _memory_of(bound)
            step = _step(bound, grid, memory, max_steps)
            if save:
                save_scenario(step, Path(save))
            result = run_request(Request(steps=(step,)), Settings(strict=strict))
            result.variant, last = label or None, (result, memory)
            if result.status != Status.CLEAN:
                break
        if last is None:
            raise InputError(f"no configuration of the kernel fits the shared memory of {target}")
        result, memory = last
        memory.update(result.buffers)
        return result

    return run


def _candidates(
    kernel: Any, target: str | None, config: int | None, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Iterator[tuple[Bound, str]]:
    """Each binary that a GPU might be given, and the autotuner's name for it."""
    chip = find_target(target) if target else None
    if isinstance(kernel, str | Path) or hasattr(kernel, "metadata_group"):
        is_folder = isinstance(kernel, str | Path)
        bound = from_folder(Path(kernel), args, kwargs) if is_folder else from_compiled(kernel, args, kwargs)
        own = bound.binary.target
        if chip and (chip.vendor, chip.version) != (own.vendor, own.version):
            raise InputError(f"the kernel was compiled for {own.name}, not {chip.name}")
        yield bound, ""
        return
    if chip is None:
        raise InputError("a kernel that is not compiled yet needs a target, such as 'gfx942' or 'sm_90a'")
    for function, keywords, label in configurations(kernel, args, kwargs, config):
        bound = from_jit(function, chip, args, keywords)
        if (
            not label or bound.binary.metadata["shared"] <= chip.shared_per_group
        ):  # the autotuner skips the rest
            yield bound, label


def _is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape")


def _memory_of(bound: Bound) -> HostMemory:
    bases = {name: value.base if _is_descriptor(value) else value for name, value in bound.values.items()}
    return HostMemory(
        {name: array_of(name, base) for name, base in bases.items() if hasattr(base, "data_ptr")}
    )


def _step(bound: Bound, grid: Grid, memory: HostMemory, max_steps: int | None) -> LaunchStep:
    metadata = bound.binary.metadata
    try:
        programs, *others = map(operator.index, np.atleast_1d(grid(bound.named) if callable(grid) else grid))
    except (TypeError, ValueError) as error:
        raise InputError(f"the grid must be one to three whole numbers: {error}") from error
    groups = (programs * metadata["num_ctas"], *others)
    scratch = (_scratch(name, metadata, math.prod(groups)) for name in ("global_scratch", "profile_scratch"))
    return LaunchStep(
        ir=bound.binary.ir,
        kernel=metadata["name"],
        target=bound.binary.target.name,
        grid=groups,
        block=(metadata["num_warps"] * metadata["target"]["warp_size"],),
        cluster=(metadata["num_ctas"],),
        shared_bytes=metadata["shared"],
        max_steps=max_steps,
        arguments=(*_arguments(bound, memory), *scratch),
    )


def _scratch(name: str, metadata: Mapping[str, Any], groups: int) -> Argument:
    size = metadata.get(f"{name}_size", 0) * groups
    return Buffer(name, np.zeros(size, np.uint8), initialised=False) if size > 0 else Scalar(name, 0)


def _arguments(bound: Bound, memory: HostMemory) -> Iterator[Argument]:
    layouts = iter(bound.binary.metadata.get("tensordesc_meta") or ())
    for name, value in bound.values.items():
        if _is_descriptor(value):
            yield from descriptor_arguments(memory.pointers[name], value, next(layouts, None), bound.binary)
            continue
        number = value.data_ptr() if name in memory.pointers else value
        if not isinstance(number, int | float):
            raise InputError(
                f"'{name}' must be an array, a descriptor or a number, not {type(value).__name__}"
            )
        assumed = f"tt.divisibility = {ASSUMED_ALIGNMENT} " in bound.binary.parameters.get(name, "")
        if assumed and number % ASSUMED_ALIGNMENT:
            what = f"the address of '{name}'" if name in memory.pointers else f"'{name}'"
            raise InputError(f"the kernel was compiled for {what} to be a multiple of {ASSUMED_ALIGNMENT}")
        yield memory.pointers.get(name) or Scalar(name, number)
