"""A memref is one argument of a launch, and 3 + 2N parameters of the lowered kernel (MLIR, "LLVM IR Target")."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sim.common.errors import InputError, Unsupported
from sim.program.arguments import Alias, Argument, Buffer, ByValue, Scalar, leaves
from sim.readers.mlir.kernels import MlirKernel
from sim.readers.mlir.types import Dimension, MemRef, memref_of, scalar_bits

FLOATS = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
}


def dtype_name(scalar: str) -> str:
    """NumPy's name for a scalar type, or for the integer that holds its bits."""
    sign = "" if scalar.startswith(("i", "si")) else "u"
    return FLOATS.get(scalar, f"{sign}int{8 * scalar_bytes(scalar)}")


def scalar_bytes(scalar: str) -> int:
    return 1 << ((scalar_bits(scalar) - 1) // 8).bit_length()


def element_bytes(memref: MemRef) -> int:
    """A vector's last dimension is padded to a power of two."""
    *outer, last = memref.element_shape or (1,)
    return math.prod(outer) * scalar_bytes(memref.scalar) << (last - 1).bit_length()


def row_major(sizes: Sequence[int]) -> list[int]:
    return [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]


def span(offset: int, sizes: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements a buffer needs to hold such a view."""
    reach = sum(max(0, (size - 1) * stride) for size, stride in zip(sizes, strides, strict=True))
    return offset + reach + 1 if all(sizes) else 0


def lowered_arguments(kernel: MlirKernel, arguments: Sequence[Argument]) -> Iterator[Argument]:
    if len(arguments) != len(kernel.parameters):
        signature = ", ".join(f"%{p.name}: {p.type}" if p.name else p.type for p in kernel.parameters)
        cause = f"{kernel.name}({signature}) takes {len(kernel.parameters)} arguments"
        raise InputError(f"{cause}, but {len(arguments)} are given")
    buffers = {leaf.name: leaf for leaf in leaves(arguments) if isinstance(leaf, Buffer)}
    for argument, parameter in zip(arguments, kernel.parameters, strict=True):
        if parameter.type.startswith("memref<*"):
            raise Unsupported(f"'{argument.name}' is an unranked memref, which is not modelled")
        if not (memref := memref_of(parameter.type)):
            yield argument
            continue
        try:
            data, numbers = _descriptor(argument, memref, buffers)
        except ValueError as error:
            cause = f"'{argument.name}' {error}, but its parameter has type {parameter.type}"
            raise InputError(cause, line=argument.line) from None
        yield Scalar(argument.name, 0)  # the allocated pointer, which only a deallocation uses
        yield data
        yield from (Scalar(argument.name, number, argument.line) for number in numbers)


def _agree(given: Sequence[int], stated: Sequence[Dimension]) -> bool:
    return len(given) == len(stated) and all(s in (None, g) for g, s in zip(given, stated, strict=True))


def _descriptor(argument: Argument, memref: MemRef, buffers: dict[str, Buffer]) -> tuple[Argument, list[int]]:
    """The memory, and then the offset, the sizes and the strides."""
    data, *fields = list(leaves([argument])) or [Scalar(argument.name, 0)]
    if isinstance(data, Scalar) and data.value and not data.may_be_address:
        raise ValueError(f"is the number {data.value}")
    if isinstance(data, Buffer):
        _check_dtype(data, memref)
    if isinstance(argument, ByValue):
        return data, _spelled_out(fields, memref)
    whole = buffers.get(data.buffer) if isinstance(data, Alias) and not data.offset else data
    if isinstance(whole, Buffer) and (numbers := _as_shaped(whole, memref)):
        return data, numbers
    sizes = [size for size in memref.sizes if size is not None]
    strides = [stride for stride in memref.strides or row_major(sizes) if stride is not None]
    is_static = len(sizes) == len(strides) == len(memref.sizes)
    if not isinstance(data, Buffer):
        if not is_static:
            raise ValueError("has no shape")
    elif not memref.strides and memref.offset == 0:
        raise ValueError(f"has the shape {list(data.contents.shape)}")
    elif not is_static:
        raise ValueError(f"is row-major with the shape {list(data.contents.shape)} and has no 'fields'")
    elif data.contents.nbytes < (needed := span(memref.offset or 0, sizes, strides) * element_bytes(memref)):
        raise ValueError(f"has {data.contents.nbytes:,} bytes where {needed:,} are needed")
    return data, [memref.offset or 0, *sizes, *strides]


def _check_dtype(buffer: Buffer, memref: MemRef) -> None:
    dtype, wanted = buffer.contents.dtype, dtype_name(memref.scalar)
    is_raw = dtype.kind in "iub" and (memref.scalar not in FLOATS or dtype.itemsize == 1)
    if dtype.name != wanted and not (is_raw and dtype.itemsize == scalar_bytes(memref.scalar)):
        raise ValueError(f"holds {dtype.name}")
    if buffer.tensor_map:
        raise ValueError("is a tensor map")


def _as_shaped(buffer: Buffer, memref: MemRef) -> list[int] | None:
    """The descriptor of the whole buffer, if the type allows that."""
    shape, rank = buffer.contents.shape, len(memref.sizes)
    sizes = shape[:rank]
    strides = row_major(sizes)
    fits = (
        math.prod(shape[rank:]) * buffer.contents.itemsize == element_bytes(memref)
        and _agree(sizes, memref.sizes)
        and _agree([0, *strides], [memref.offset, *(memref.strides or strides)])
    )
    return [0, *sizes, *strides] if fits else None


def _spelled_out(fields: Sequence[Argument], memref: MemRef) -> list[int]:
    rank = len(memref.sizes)
    numbers = [field.value for field in fields if isinstance(field, Scalar) and isinstance(field.value, int)]
    if not len(numbers) == len(fields) == 1 + 2 * rank:
        raise ValueError(f"does not have as its fields a buffer, an offset, {rank} sizes and {rank} strides")
    offset, sizes, strides = numbers[0], numbers[1 : 1 + rank], numbers[1 + rank :]
    if not _agree(numbers, [memref.offset, *memref.sizes, *(memref.strides or row_major(sizes))]):
        raise ValueError(f"has the offset {offset}, the sizes {sizes} and the strides {strides}")
    return numbers
