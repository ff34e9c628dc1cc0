"""The functions that `import sim` offers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sim.common.errors import InputError
from sim.program.launch import Alias, Argument, Buffer, Scalar, SharedBytes, Struct, TensorMap
from sim.report.result import Result
from sim.runs.requests import Settings, planned_runs, run_planned, run_request
from sim.scenario.document import suggestion
from sim.scenario.reader import LAUNCH_KEYS
from sim.scenario.request import MOST_LAUNCHES, Request
from sim.scenario.suppressions import Suppression


def uninitialized(shape: int | Sequence[int], dtype: DTypeLike) -> Buffer:
    """An argument for a buffer that nothing has written, as after `hipMalloc`."""
    return Buffer("", np.zeros(shape, dtype), initialised=False)


def shared(size: int) -> SharedBytes:
    """An argument for a pointer to `size` bytes of shared memory, such as OpenCL's `__local` parameters."""
    return SharedBytes("", size)


def tensor_map(buffer: NDArray[Any] | Buffer, box: Sequence[int], swizzle: int = 0) -> Buffer:
    """An argument that passes an array, or an `uninitialized` buffer, as a TMA descriptor."""
    described = buffer if isinstance(buffer, Buffer) else Buffer("", buffer)
    return replace(described, tensor_map=TensorMap(tuple(box), swizzle))


def same_as(buffer: str, offset: int = 0) -> Alias:
    """An argument that points `offset` bytes into the buffer that another argument is."""
    return Alias("", buffer, offset)


def _argument(name: str, value: Any) -> Argument:
    if isinstance(value, Mapping):
        return Struct(name, tuple(_argument(*field) for field in value.items()))
    if isinstance(value, tuple):
        return Struct(name, tuple(_argument(f"{name}[{at}]", element) for at, element in enumerate(value)))
    if isinstance(value, np.ndarray):
        value = Buffer(name, value)
    if isinstance(value, Buffer) and (value.contents.dtype.hasobject or not value.contents.dtype.isnative):
        raise InputError(f"'{name}' has the dtype {value.contents.dtype}, which a GPU cannot hold")
    if isinstance(value, Argument):
        return replace(value, name=value.name or name)
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float):
        raise InputError(f"'{name}' must be a NumPy array or a number, not {type(value).__name__}")
    return Scalar(name, number, dtype=value.dtype if isinstance(value, np.generic) else None)


def _extent(size: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(np.atleast_1d(size).tolist())


def _request(
    ir: str | Path,
    args: Mapping[str, Any],
    grid: int | Sequence[int],
    block: int | Sequence[int],
    cluster: int | Sequence[int] = 1,
    **keys: Any,
) -> Request:
    if not isinstance(args, Mapping):
        raise InputError(
            "`args` must be a dict from each argument's name to its value, in the kernel's order"
        )
    is_text = isinstance(ir, str) and "\n" in ir
    return Request(
        ir=Path("<text>") if is_text else Path(ir),
        ir_content=str(ir).encode() if is_text else None,
        grid=_extent(grid),
        block=_extent(block),
        cluster=_extent(cluster),
        arguments=tuple(_argument(name, value) for name, value in args.items()),
        **keys,
    )


def run(
    ir: str | Path,
    args: Mapping[str, Any],
    *,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    kernel: str | None = None,
    target: str | None = None,
    wave_size: int | None = None,
    cluster: int | Sequence[int] = 1,
    shared_bytes: int = 0,
    resident_workgroups: int | None = None,
    max_steps: int | None = None,
    suppress: Sequence[Suppression] = (),
    strict: bool = False,
    timing: Mapping[str, float] | None = None,
    witness: bool = False,
    explore: int = 0,
    schedule: int = 0,
    fix: bool = False,
    audit: bool = False,
) -> Result:
    """Run a kernel, given as a file or as text. `args` names its arguments, in order; arrays are not changed.

    A dict is a struct that is passed by value, and a tuple is an array or a vector.
    Raises InputError for bad input, and Unsupported if the run cannot even start.
    """
    request = _request(
        ir,
        args,
        grid,
        block,
        cluster,
        kernel=kernel,
        target=target,
        wave_size=wave_size,
        shared_bytes=shared_bytes,
        resident_workgroups=resident_workgroups,
        max_steps=max_steps,
        suppressions=tuple(suppress),
    )
    return run_request(
        request,
        Settings(
            strict=strict,
            timing=timing or {},
            witness=witness,
            explore=explore,
            fix=fix,
            audit=audit,
            schedule_number=schedule,
        ),
    )


def run_launches(
    launches: Sequence[Mapping[str, Any]],
    *,
    suppress: Sequence[Suppression] = (),
    strict: bool = False,
    timing: Mapping[str, float] | None = None,
    witness: bool = False,
    explore: int = 0,
    schedule: int = 0,
) -> Result:
    """Run kernels in turn. Each mapping has a scenario's keys for one launch, with `ir` and `args` as for `run`.

    An array that several launches pass under one name is one buffer.
    """
    if not 1 <= len(launches) <= MOST_LAUNCHES:
        raise InputError(f"there must be 1 to {MOST_LAUNCHES} launches, not {len(launches)}")
    for launch in launches:
        if unknown := [key for key in launch if key not in LAUNCH_KEYS]:
            raise InputError(f"unknown key '{unknown[0]}'; {suggestion(unknown[0], LAUNCH_KEYS)}")
        if missing := [key for key in ("ir", "grid", "block") if key not in launch]:
            raise InputError(f"a launch needs '{missing[0]}'")
    first, *later = (_request(**{"args": {}, **launch}) for launch in launches)
    settings = Settings(
        strict=strict, timing=timing or {}, witness=witness, explore=explore, schedule_number=schedule
    )
    return run_request(replace(first, later=tuple(later), suppressions=tuple(suppress)), settings)


def run_scenario(
    path: str | Path,
    *,
    variant: str | None = None,
    target: str | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    strict: bool = False,
    timing: Mapping[str, float] | None = None,
    witness: bool = False,
    explore: int = 0,
    schedule: int = 0,
    fix: bool = False,
    audit: bool = False,
    passes: Sequence[str | Path] = (),
    scheduler: str | None = None,
) -> list[Result]:
    """Run a scenario file as the command does: a result per variant, in which bad input is a status."""
    settings = Settings(
        target=target,
        seed=seed,
        max_steps=max_steps,
        strict=strict,
        timing=timing or {},
        witness=witness,
        explore=explore,
        fix=fix,
        audit=audit,
        schedule_number=schedule,
        passes=[Path(file) for file in passes],
    )
    plan = planned_runs(Path(path), variant, target)
    if scheduler is None:
        return [run_planned(run, settings) for run in plan]
    from sim.runs.dask import connected, results_from

    with connected(scheduler) as client:
        return list(results_from(client, plan, settings))
