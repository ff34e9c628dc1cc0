"""Writes LLVM IR for runs of pure operations and for atomics' combining functions.

A run becomes a loop over 16 lanes at a time. That keeps the code small, which is what its compile time
depends on, and lets it skip the parts of a wave that are switched off.
"""

from __future__ import annotations

import ctypes
import ctypes.util
import functools
from collections.abc import Callable

import llvmlite.binding as llvm

from sim.common.errors import Unsupported
from sim.lower.registers import Registers, element_bytes
from sim.lower.schedule import Run
from sim.program.tables import Combiner
from sim.program.values import Form, Operation, Value, Variable, signed

CHUNK = 16
MANGLED = {"half": "f16", "float": "f32", "double": "f64"}

RUN = """{{
entry:
  br label %head
head:
  %first = phi i64 [0, %entry], [%next, %latch]
  %shifted = lshr i64 %mask, %first
  %chunk = trunc i64 %shifted to i16
  %none = icmp eq i16 %chunk, 0
  br i1 %none, label %latch, label %body
body:
  %on = bitcast i16 %chunk to <16 x i1>
  {body}
  br label %latch
latch:
  %next = add i64 %first, 16
  %more = icmp ult i64 %next, {wave_size}
  br i1 %more, label %head, label %done
done:
  ret i64 0
}}"""


@functools.cache
def _link_library_function(name: str) -> None:
    """An unresolved symbol would crash the process, so find it now."""
    try:
        function = getattr(
            ctypes.CDLL(ctypes.util.find_library("m"))
            if not hasattr(ctypes.CDLL(None), name)
            else ctypes.CDLL(None),
            name,
        )
    except (AttributeError, OSError):
        raise Unsupported(f"this machine's C library has no '{name}'") from None
    llvm.add_symbol(f"library.{name}", ctypes.cast(function, ctypes.c_void_p).value)


class ModuleWriter:
    """Collects functions, writing each distinct one once."""

    def __init__(self) -> None:
        self.functions: dict[str, str] = {}  # names by text
        self.declarations: dict[str, None] = {}

    def text(self) -> str:
        definitions = [f"define i64 @{name}{text}" for text, name in self.functions.items()]
        return "\n".join([*self.declarations, *definitions])

    def _add(self, text: str) -> str:
        return self.functions.setdefault(text, f"f{len(self.functions)}")

    def run(self, run: Run, registers: Registers, wave_size: int) -> str:
        body = _RunWriter(self, registers)
        for value in run.values:
            body.define(value)
            if registers.holds(value):
                body.store(registers.offset(value), value)
        for value in run.writes.values():  # all are read before any variable changes
            body.operand(value)
        for variable, value in run.writes.items():
            body.store(registers.offset(variable), value)
        code = RUN.format(body="\n  ".join(body.lines), wave_size=wave_size)
        return self._add(f"(ptr noalias %registers, i64 %mask, i64 %unused) nounwind {code}")

    def combiner(self, combiner: Combiner) -> str:
        def parameter(value: Value) -> str:
            packed = body.emit(f"bitcast i64 %p{combiner.parameters.index(value)} to <1 x i64>")
            return (
                packed if value.bits == 64 else body.emit(f"trunc <1 x i64> {packed} to <1 x i{value.bits}>")
            )

        body = _Writer(self, 1, parameter)
        for value in combiner.steps:
            body.define(value)
        bits = combiner.result.bits
        result = body.emit(f"bitcast <1 x i{bits}> {body.operand(combiner.result)} to i{bits}")
        body.lines.append(f"ret i64 {result if bits == 64 else body.emit(f'zext i{bits} {result} to i64')}")
        return self._add("(i64 %p0, i64 %p1, i64 %p2) nounwind {\n  " + "\n  ".join(body.lines) + "\n}")

    def library_call(self, name: str, lanes: int, arity: int) -> str:
        """A function that applies one of the C library's to each element of vectors of doubles."""
        _link_library_function(name)
        vector, helper = f"<{lanes} x double>", f"each.{name}.{lanes}"
        taken = "".join(f"  %x{i} = extractelement {vector} %v{i}, i64 %at\n" for i in range(arity))
        self.declarations[f"declare double @library.{name}({', '.join(['double'] * arity)})"] = None
        self.declarations[
            f"""define {vector} @{helper}({", ".join(f"{vector} %v{i}" for i in range(arity))}) nounwind {{
entry:
  br label %loop
loop:
  %at = phi i64 [0, %entry], [%next, %loop]
  %so_far = phi {vector} [zeroinitializer, %entry], [%result, %loop]
{taken}  %y = call double @library.{name}({", ".join(f"double %x{i}" for i in range(arity))})
  %result = insertelement {vector} %so_far, double %y, i64 %at
  %next = add i64 %at, 1
  %more = icmp ult i64 %next, {lanes}
  br i1 %more, label %loop, label %done
done:
  ret {vector} %result
}}"""
        ] = None
        return helper


class _Writer:
    """Spells operations on vectors of `lanes` elements. Between operations, every value is an integer vector."""

    def __init__(self, module: ModuleWriter, lanes: int, fetch: Callable[[Value], str]) -> None:
        self.module, self.lanes, self.fetch = module, lanes, fetch
        self.lines: list[str] = []
        self.names: dict[Value, str] = {}

    def emit(self, expression: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {expression}")
        return f"%v{len(self.lines) - 1}"

    def vector(self, element: str) -> str:
        return f"<{self.lanes} x {element}>"

    def operand(self, value: Value) -> str:
        if value.const is not None:
            return (
                f"splat (i{value.bits} {signed(value.const, value.bits) if value.bits > 1 else value.const})"
            )
        if value not in self.names:
            self.names[value] = self.fetch(value)
        return self.names[value]

    def _as(self, name: str, source: str, target: str) -> str:
        return (
            name
            if source == target
            else self.emit(f"bitcast {self.vector(source)} {name} to {self.vector(target)}")
        )

    def define(self, value: Value) -> None:
        operation = value.source
        assert isinstance(operation, Operation)
        kinds = operation.operands or tuple(f"i{operand.bits}" for operand in value.inputs)
        result = operation.result or f"i{value.bits}"
        names = [
            self._as(self.operand(v), f"i{v.bits}", kind) for v, kind in zip(value.inputs, kinds, strict=True)
        ]
        typed = [f"{self.vector(kind)} {name}" for kind, name in zip(kinds, names, strict=True)]
        if operation.form == Form.BINARY:
            expression = f"{operation.name} {typed[0]}, {names[1]}"
        elif operation.form == Form.CAST:
            expression = f"{operation.name} {typed[0]} to {self.vector(result)}"
        elif operation.form == Form.SELECT:
            expression = f"select {', '.join(typed)}"
        else:
            arguments = ", ".join([*typed, operation.immediates] if operation.immediates else typed)
            expression = f"call {self.vector(result)} @{self._callee(operation, kinds, result)}({arguments})"
        self.names[value] = self._as(self.emit(expression), result, f"i{value.bits}")

    def _callee(self, operation: Operation, kinds: tuple[str, ...], result: str) -> str:
        if operation.form == Form.LIBRARY:
            return self.module.library_call(operation.name, self.lanes, len(kinds))
        overloads = (result, kinds[0]) if operation.form == Form.CONVERSION else (result,)
        return f"llvm.{operation.name}" + "".join(
            f".v{self.lanes}{MANGLED.get(kind, kind)}" for kind in overloads
        )


class _RunWriter(_Writer):
    def __init__(self, module: ModuleWriter, registers: Registers) -> None:
        super().__init__(module, CHUNK, lambda value: self._load(registers.offset(value), value.bits))
        self.registers = registers
        self._bases: dict[int, str] = {}

    def define(self, value: Value) -> None:
        source = value.source
        if isinstance(source, Variable):
            self.names[value] = self._load(self.registers.offset(source), value.bits)
        elif source is not None and source.form == Form.LANE:
            steps = ", ".join(f"i32 {lane}" for lane in range(CHUNK))
            self.names[value] = self.emit(
                f"add <16 x i32> {self._splat(self.emit('trunc i64 %first to i32'))}, <{steps}>"
            )
        elif source is not None and source.form == Form.UNIFORM:
            word = self.emit(f"getelementptr i64, ptr %registers, i64 {source.name}")
            self.names[value] = self._splat(self.emit(f"load i32, ptr {word}"))
        else:
            super().define(value)

    def _splat(self, scalar: str) -> str:
        first = self.emit(f"insertelement <16 x i32> poison, i32 {scalar}, i64 0")
        return self.emit(f"shufflevector <16 x i32> {first}, <16 x i32> poison, <16 x i32> zeroinitializer")

    def _place(self, offset: int, bits: int) -> tuple[str, str]:
        """A pointer to this chunk of a register, and the type that is stored there."""
        size = 0 if bits == 1 else element_bytes(bits)
        if size not in self._bases:
            skipped = self.emit(f"mul i64 %first, {size}" if size else "lshr i64 %first, 3")
            self._bases[size] = self.emit(f"getelementptr inbounds i8, ptr %registers, i64 {skipped}")
        pointer = self.emit(f"getelementptr inbounds i8, ptr {self._bases[size]}, i64 {offset}")
        return pointer, f"<16 x i{8 * size}>" if size else "i16"

    def _load(self, offset: int, bits: int) -> str:
        pointer, stored = self._place(offset, bits)
        loaded, wanted = self.emit(f"load {stored}, ptr {pointer}, align 2"), f"<16 x i{bits}>"
        return (
            loaded
            if stored == wanted
            else self.emit(f"{'bitcast' if bits == 1 else 'trunc'} {stored} {loaded} to {wanted}")
        )

    def store(self, offset: int, value: Value) -> None:
        kind, new = f"<16 x i{value.bits}>", self.operand(value)
        merged = self.emit(f"select <16 x i1> %on, {kind} {new}, {kind} {self._load(offset, value.bits)}")
        pointer, stored = self._place(offset, value.bits)
        if stored != kind:
            merged = self.emit(f"{'bitcast' if value.bits == 1 else 'zext'} {kind} {merged} to {stored}")
        self.lines.append(f"store {stored} {merged}, ptr {pointer}, align 2")
