"""Gives an address to each global that a kernel can reach, and contents to those in global memory."""

from __future__ import annotations

from sim.common.errors import InputError, Unsupported
from sim.isa.llvm.barrier_ids import barrier_count, barrier_table
from sim.isa.llvm.context import Context
from sim.isa.llvm.operations import constant
from sim.memory.allocations import LARGEST_OBJECT
from sim.program.values import pack
from sim.readers.llvm.model import Aggregate, Blank, Literal, Operand, Variable
from sim.readers.llvm.types import Array, Ptr, Record, Type, Vector

SHARED_SPACE = 3
FIRST_FUNCTION = 0x1000  # functions have addresses in the null window, so they cannot be read


def element_bytes(context: Context, kind: Type) -> int:
    """The size of the innermost element of nested arrays, which reports count in."""
    while isinstance(kind, Array):
        kind = kind.element
    return max(1, context.layout.size(kind))


def _alignment(context: Context, variable: Variable) -> int:
    return variable.align or context.layout.alignment(variable.type)


def _is_dynamic(context: Context, variable: Variable) -> bool:
    """clang declares such an array, and MLIR defines it as `undef`."""
    return context.layout.size(variable.type) == 0


def place_static_symbols(context: Context) -> None:
    module, b = context.module, context.b
    reachable = module.reachable_from(context.kernel)
    for index, name in enumerate(module.functions):
        context.symbols[name] = b.const(64, FIRST_FUNCTION + 16 * index)
    b.barrier_table = barriers = barrier_table(module, context.kernel)
    for barrier in barriers.variables:
        context.symbols.setdefault(barrier.name, b.const(32, barrier.address))
    variables = [v for name, v in module.variables.items() if name in reachable and not barrier_count(v.type)]
    shared = [v for v in variables if v.space == SHARED_SPACE and not _is_dynamic(context, v)]
    for variable in sorted(shared, key=lambda v: "absolute_symbol" not in v.metadata):
        fixed = module.metadata.integers(variable.metadata.get("absolute_symbol", ""))
        size, element = context.layout.size(variable.type), element_bytes(context, variable.type)
        local = b.memory.add_shared(
            variable.name, size, _alignment(context, variable), element, next(iter(fixed), None)
        )
        context.symbols[variable.name] = b.address_of(local, context.layout.bits(Ptr(SHARED_SPACE)))
    context.static_shared_bytes = b.memory.shared_bytes
    placed = []
    for variable in (v for v in variables if v.space != SHARED_SPACE):
        size, given = context.layout.size(variable.type), variable.initialiser
        if size > LARGEST_OBJECT:
            raise Unsupported(
                f"@{variable.name} is larger than {LARGEST_OBJECT >> 30} GiB", module.path, variable.line
            )
        defined = given is not None and given != Blank(variable.type, defined=False)
        placed.append(
            (
                b.memory.add_variable(variable.name, size, defined, variable.constant or variable.space == 4),
                variable,
            )
        )
        context.symbols[variable.name] = b.const(
            context.layout.bits(Ptr(variable.space)), placed[-1][0].address
        )
    for made, variable in placed:
        try:
            if made.extent.is_blank and variable.initialiser and not isinstance(variable.initialiser, Blank):
                _fill(context, made.contents.data, 0, variable.initialiser)
                made.extent.is_blank = False
        except (ValueError, KeyError) as error:
            raise InputError(
                f"the initialiser of @{variable.name} is malformed: {error}", module.path, variable.line
            ) from None


def place_dynamic_shared(context: Context) -> None:
    """All arrays of unknown size are the same memory, which comes after everything else."""
    b, reachable = context.b, context.module.reachable_from(context.kernel)
    variables = context.module.variables
    arrays = [
        v
        for name, v in variables.items()
        if name in reachable and v.space == SHARED_SPACE and _is_dynamic(context, v)
    ]
    if not arrays and not b.shape.shared_bytes:
        return
    name, element = (
        (arrays[0].name, element_bytes(context, arrays[0].type)) if arrays else ("dynamic shared memory", 1)
    )
    local = b.memory.add_dynamic_shared(name, (_alignment(context, array) for array in arrays), element)
    for array in arrays:
        context.symbols[array.name] = b.address_of(local, context.layout.bits(Ptr(SHARED_SPACE)))


def _fill(context: Context, into: memoryview, offset: int, operand: Operand) -> None:
    kind, layout = operand.type, context.layout
    if isinstance(operand, Blank):
        return
    if isinstance(operand, Aggregate) and not isinstance(kind, Vector):
        step = layout.size(kind.element) if isinstance(kind, Array) else 0
        offsets = (
            layout.offsets(kind)
            if isinstance(kind, Record)
            else [i * step for i in range(len(operand.elements))]
        )
        for element, at in zip(operand.elements, offsets, strict=False):
            _fill(context, into, offset + at, element)
        return
    bits = operand.bits if isinstance(operand, Literal) else pack(constant(context, operand)).const
    if bits is None:
        raise Unsupported("an initialiser that is not known before the launch", context.module.path)
    size = layout.stored_bytes(kind)
    into[offset : offset + size] = bits.to_bytes(size, "little")
