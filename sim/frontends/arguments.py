"""Matches a launch's arguments to a kernel's parameters, whatever language the kernel is in."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim.common.dtypes import numpy_type
from sim.common.errors import InputError
from sim.isa.emitter import Emitter
from sim.isa.floats import F16, F32, F64, Format
from sim.isa.nvidia import tensor_maps
from sim.program.launch import Alias, Argument, Buffer, Scalar, SharedBytes, Struct, leaves
from sim.program.values import Value
from sim.state.codes import Space

FLOATS_BY_WIDTH = {form.bits: form for form in (F16, F32, F64)}
SHARED_ARGUMENT_ALIGNMENT = 16
TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT = 128, 64


@dataclass(frozen=True)
class Parameter:
    spelling: str  # its type, as the input has it
    bits: int  # of a struct that is passed by value, all of them
    form: Format | None = None  # if it is a float
    space: Space | None = None  # if it is, or may be, a pointer
    typeless: bool = False  # it is only bits, so it takes any number: 2 as an integer and 2.0 as a float
    members: tuple[tuple[int, Parameter], ...] = ()  # a struct's scalars with their offsets in bits, if known
    align: int = 0  # in bytes, if that is not its size


def bind(b: Emitter, parameters: Sequence[Parameter]) -> list[Value]:
    """The value of each parameter. An error's line is the argument's, and its file is left to the caller.

    The bytes of all the values, each aligned, are left in `b.shared_state["kernarg"]`.
    """
    arguments, kernel = b.launch.arguments, b.launch.kernel
    if len(arguments) != len(parameters):
        signature = ", ".join(parameter.spelling for parameter in parameters)
        line = arguments[min(len(parameters), len(arguments) - 1)].line if arguments else None
        raise InputError(
            f"{kernel}({signature}) takes {len(parameters)} arguments, but {len(arguments)} are given",
            line=line,
        )
    for buffer in (leaf for leaf in leaves(arguments) if isinstance(leaf, Buffer)):
        if b.memory.add_buffer(buffer).contents is not buffer.contents:
            raise InputError(f"two buffers are named '{buffer.name}'", line=buffer.line)
    values = [
        _bind(b, argument, parameter) for argument, parameter in zip(arguments, parameters, strict=True)
    ]
    segment = b""
    for value, parameter in zip(values, parameters, strict=True):
        size = -(-value.bits // 8)
        segment += bytes(-len(segment) % (parameter.align or size or 1))
        segment += (value.const or 0).to_bytes(size, "little")
    b.shared_state["kernarg"] = segment
    return values


def _mismatch(argument: Argument, what: str, parameter: Parameter) -> InputError:
    return InputError(
        f"'{argument.name}' is {what}, but its parameter has type {parameter.spelling}", line=argument.line
    )


def _bind(b: Emitter, argument: Argument, parameter: Parameter) -> Value:
    if isinstance(argument, Struct):
        return _bind_struct(b, argument, parameter)
    if len(parameter.members) == 1:  # a wrapper, such as __half
        return _bind(b, argument, parameter.members[0][1]).resize(parameter.bits)
    if isinstance(argument, Scalar):
        bits = scalar_bits(argument, parameter)
        if bits is None:
            raise _mismatch(argument, f"the number {argument.value}", parameter)
        return b.const(parameter.bits, bits)
    if isinstance(argument, SharedBytes):
        return _bind_shared(b, argument, parameter)
    address = _address(b, argument)
    if isinstance(argument, Buffer) and argument.tensor_map:
        descriptor = tensor_maps.encode(argument, address)
        if parameter.bits == 8 * TENSOR_MAP_BYTES:
            return b.const(parameter.bits, int.from_bytes(descriptor, "little"))
        address = b.memory.add_global(
            f"the tensor map of {argument.name}", np.frombuffer(descriptor, np.uint8)
        ).address
    if parameter.space not in (Space.FLAT, Space.GLOBAL) or parameter.bits != 64:
        raise _mismatch(argument, "a buffer", parameter)
    return b.const(64, address)


def _address(b: Emitter, argument: Buffer | Alias) -> int:
    if isinstance(argument, Buffer):
        return b.memory.buffers[argument.name].address
    target = b.memory.buffers.get(argument.buffer)
    if target is None:
        raise InputError(f"there is no buffer '{argument.buffer}' for '{argument.name}'", line=argument.line)
    if not 0 <= argument.offset <= target.contents.nbytes:
        cause = (
            f"an offset of {argument.offset} is outside the {target.contents.nbytes} bytes of '{target.name}'"
        )
        raise InputError(cause, line=argument.line)
    return target.address + argument.offset


def _bind_shared(b: Emitter, argument: SharedBytes, parameter: Parameter) -> Value:
    if parameter.space not in (Space.FLAT, Space.SHARED):
        raise _mismatch(argument, "shared memory", parameter)
    address = b.address_of(b.memory.add_shared(argument.name, argument.size, SHARED_ARGUMENT_ALIGNMENT))
    return (
        b.to_flat(address, Space.SHARED) if parameter.space == Space.FLAT else address.resize(parameter.bits)
    )


def _bind_struct(b: Emitter, struct: Struct, parameter: Parameter) -> Value:
    """The fields are the parameter's members if they can be, and are otherwise laid out as C does."""
    fields, members = list(leaves([struct])), parameter.members or ((0, parameter),)
    if not _has_offsets(struct) and len(fields) == len(members) and all(map(_can_be, fields, members)):
        places = list(members)
    else:
        places, size, _ = _layout(struct)
        if 8 * size > parameter.bits or parameter.bits - 8 * size >= 8 * max(parameter.align, 8):
            raise _mismatch(struct, f"a struct of {size} bytes", parameter)
    whole = 0
    for field, (offset, member) in zip(fields, places, strict=True):
        if isinstance(field, SharedBytes):
            raise InputError(f"'{field.name}' is shared memory, which no struct can hold", line=field.line)
        whole |= (_bind(b, field, member).const or 0) << offset
    return b.const(parameter.bits, whole)


def _has_offsets(field: Argument) -> bool:
    return isinstance(field, Struct) and bool(field.offsets or any(map(_has_offsets, field.fields)))


def _can_be(field: Argument, member: tuple[int, Parameter]) -> bool:
    return not isinstance(field, Scalar) or field.dtype is None or 8 * field.dtype.itemsize == member[1].bits


def _layout(field: Argument) -> tuple[list[tuple[int, Parameter]], int, int]:
    """A member for each leaf, and the size and alignment of the whole."""
    if isinstance(field, Struct):
        members, end, size, align = [], 0, 0, 1
        for inner in field.fields:
            parts, inner_size, inner_align = _layout(inner)
            start = field.offsets.get(inner.name, end + -end % inner_align)
            members += [(8 * start + offset, part) for offset, part in parts]
            end = start + inner_size
            size, align = max(size, end), max(align, math.gcd(inner_align, start))
        return members, size + -size % align, align
    if isinstance(field, Buffer) and field.tensor_map:
        return [(0, Parameter("tensor map", 8 * TENSOR_MAP_BYTES))], TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT
    if not isinstance(field, Scalar):
        return [(0, Parameter("pointer", 64, space=Space.FLAT))], 8, 8
    if field.dtype is None:
        cause = f"'{field.name}' needs a 'dtype', since the fields do not match the parameter's one by one"
        raise InputError(cause, line=field.line)
    size = field.dtype.itemsize
    return [(0, Parameter(field.dtype.name, 8 * size, typeless=True))], size, size


def scalar_bits(argument: Scalar, parameter: Parameter) -> int | None:
    """The value's bits, or None if the parameter cannot hold it."""
    value, dtype = argument.value, argument.dtype
    if parameter.members or parameter.bits > 128:
        return 0 if value == 0 else None
    if parameter.typeless and dtype is not None and dtype.kind not in "iub":
        return _float_bits(value, dtype) if 8 * dtype.itemsize == parameter.bits else None
    if parameter.typeless and dtype is None and isinstance(value, float) and not parameter.form:
        parameter = replace(parameter, form=FLOATS_BY_WIDTH.get(parameter.bits))
    if parameter.form and not (parameter.typeless and dtype is not None):
        return _float_bits(value, numpy_type(parameter.form.name))
    if isinstance(value, float) and not value.is_integer():
        return None
    if parameter.space is not None and not parameter.typeless:
        return 0 if value == 0 else None
    return int(value) if -(1 << parameter.bits) <= 2 * value < 2 << parameter.bits else None


def _float_bits(value: int | float, dtype: np.dtype[Any]) -> int | None:
    if isinstance(value, int) and value.bit_length() >= sys.float_info.max_exp:
        return None
    with np.errstate(over="ignore"):
        rounded = np.array(float(value)).astype(dtype)
    return (
        int.from_bytes(rounded.tobytes(), "little") if np.isfinite(rounded) == math.isfinite(value) else None
    )
