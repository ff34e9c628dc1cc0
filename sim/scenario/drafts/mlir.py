"""Drafts a launch from MLIR, whose types give shapes too."""

from __future__ import annotations

import math
import re

from sim.frontends.memrefs import dtype_name, element_bytes, row_major, scalar_bytes, span
from sim.readers.mlir.generic import entries_of
from sim.readers.mlir.kernels import MlirKernel, MlirParameter
from sim.readers.mlir.types import MemRef, memref_of, scalar_bits, shape_and_scalar
from sim.scenario.arrays import DTYPES
from sim.scenario.drafts import model
from sim.scenario.drafts.model import Draft, DraftArgument, PointerUse

MOST_GUESSED_ELEMENTS = 1 << 22


def draft(kernel: MlirKernel) -> Draft:
    values = (argument.value for argument in kernel.function.arguments)
    launch = kernel.launch | {"grid": kernel.known("grid") or kernel.launch.get("grid", ())}
    extent = _guessed_extent(kernel, launch)
    arguments = [
        _argument(parameter.name or f"arg{index}", parameter, _use(kernel, value), extent)
        for index, (parameter, value) in enumerate(zip(kernel.parameters, values, strict=False))
    ]
    return Draft(arguments, launch)


def _guessed_extent(kernel: MlirKernel, launch: dict[str, tuple[int, ...]]) -> int:
    """One size for every `?`, so that they agree. It gives each thread an element if that fits."""
    threads = math.prod((*launch["grid"], *(kernel.known("block") or launch.get("block", ()))))
    memrefs = filter(None, (memref_of(parameter.type) for parameter in kernel.parameters))
    unknowns = max((memref.sizes.count(None) for memref in memrefs), default=0)
    fits = threads**unknowns <= MOST_GUESSED_ELEMENTS
    return max(threads, model.GUESSED_INTEGER) if fits else model.GUESSED_INTEGER


def _use(kernel: MlirKernel, value: str) -> PointerUse:
    """Nothing is claimed of a buffer that a view or a call may reach."""
    users = [made.name for made in kernel.function.walk() if value in made.operands]
    reads, writes = (
        [name for name in users if re.search(words, name)]
        for words in ("load|read|atomic", "store|write|atomic")
    )
    return (
        PointerUse([], bool(reads), bool(writes))
        if set(users) <= {*reads, *writes, "memref.dim"}
        else PointerUse()
    )


def _dtype(scalar: str) -> str:
    return next((short for short, name in DTYPES.items() if name == dtype_name(scalar)), "u8")


def _argument(name: str, parameter: MlirParameter, use: PointerUse, extent: int) -> DraftArgument:
    kind = parameter.type
    if parameter.value is not None:
        return DraftArgument({"value": parameter.value}, name, kind)
    if memref := memref_of(kind):
        use.dtypes = [_dtype(memref.scalar)]
        return _memref(name, memref, use, extent)
    if kind.startswith("!nvgpu.tensormap.descriptor"):
        box, swizzle = memref_of(entries_of(kind)["tensor"]), re.search(r"swizzle_(\d+)b", kind)
        if box:
            sizes = tuple(size or 1 for size in box.sizes)
            return model.tensor_map(name, _dtype(box.scalar), sizes, int(swizzle[1]) if swizzle else 0)
    if kind.startswith("!llvm.ptr"):
        return model.shared(name) if kind.endswith("<3>") else model.buffer(name, PointerUse())
    if shape_and_scalar(kind)[0] or kind.startswith("!"):
        return DraftArgument({"value": 0}, name, f"{kind}, all zeros")
    return model.number(name, kind, scalar_bits(kind), is_float=kind.startswith(("f", "bf")))


def _memref(name: str, memref: MemRef, use: PointerUse, extent: int) -> DraftArgument:
    sizes = [extent if size is None else size for size in memref.sizes]
    strides = row_major(sizes)
    strides = [
        dense if own is None else own for dense, own in zip(strides, memref.strides or strides, strict=True)
    ]
    offset, per_element = memref.offset or 0, element_bytes(memref) // scalar_bytes(memref.scalar)
    elements, inner = span(offset, sizes, strides), [per_element] if per_element > 1 else []
    if memref.is_shared:
        memory = DraftArgument({"shared_bytes": elements * element_bytes(memref)})
    elif not offset and strides == row_major(sizes):
        whole = model.buffer(name, use, sizes + inner or [1])
        guess = "; each `?` is a guess" if None in memref.sizes else ""
        return DraftArgument(whole.keys, name, (whole.comment + guess).removeprefix("; "))
    else:
        memory = model.buffer(f"{name}_data", use, [elements, *inner])
    numbers = {"offset": offset, "sizes": sizes, "strides": strides}
    fields = [DraftArgument({"value": value}, key) for key, value in numbers.items() if value != []]
    return model.struct(name, [memory, *fields], "a view of its first field")
