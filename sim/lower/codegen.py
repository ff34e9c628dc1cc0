"""Writes LLVM IR for runs of pure operations and for atomics' combining functions.

A run becomes a loop over 16 lanes at a time. That keeps the code small, which is what its compile time
depends on, and lets it skip the parts of a wave that are switched off.
"""

from __future__ import annotations

from sim.lower.registers import Registers, element_bytes
from sim.lower.schedule import Run
from sim.lower.spelling import Speller
from sim.program.tables import Combiner
from sim.program.values import Form, Operation, Value, Variable

CHUNK = 16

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


class ModuleWriter:
    """Collects functions, writing each distinct one once."""

    def __init__(self) -> None:
        self.functions: dict[str, str] = {}  # names by text
        self.helpers: dict[str, None] = {}

    def text(self) -> str:
        definitions = [f"define i64 @{name}{text}" for text, name in self.functions.items()]
        return "\n".join([*self.helpers, *definitions])

    def _add(self, text: str) -> str:
        return self.functions.setdefault(text, f"f{len(self.functions)}")

    def run(self, run: Run, registers: Registers, wave_size: int) -> str:
        body = _RunWriter(self.helpers, registers)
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

        body = Speller(self.helpers, 1, parameter)
        for value in combiner.steps:
            body.define(value)
        bits = combiner.result.bits
        result = body.emit(f"bitcast <1 x i{bits}> {body.operand(combiner.result)} to i{bits}")
        body.lines.append(f"ret i64 {result if bits == 64 else body.emit(f'zext i{bits} {result} to i64')}")
        return self._add("(i64 %p0, i64 %p1, i64 %p2) nounwind {\n  " + "\n  ".join(body.lines) + "\n}")


class _RunWriter(Speller):
    def __init__(self, helpers: dict[str, None], registers: Registers) -> None:
        super().__init__(helpers, CHUNK, self._fetch)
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
            self.names[value] = self._fetch(value)
        else:
            super().define(value)

    def _fetch(self, value: Value) -> str:
        """A uniform value is read afresh in each run, so that LLVM knows it for a scalar."""
        source = value.source
        if not isinstance(source, Operation) or source.form != Form.UNIFORM:
            return self._load(self.registers.offset(value), value.bits)
        place = self.emit(f"getelementptr i64, ptr %registers, i64 {source.name}")
        if source.immediates:
            place = self.emit(
                f"getelementptr i8, ptr {self.emit(f'load ptr, ptr {place}')}, i64 {source.immediates}"
            )
        return self._splat(self.emit(f"load i{value.bits}, ptr {place}, align 1"), value.bits)

    def _splat(self, scalar: str, bits: int = 32) -> str:
        kind = f"<16 x i{bits}>"
        first = self.emit(f"insertelement {kind} poison, i{bits} {scalar}, i64 0")
        return self.emit(f"shufflevector {kind} {first}, {kind} poison, <16 x i32> zeroinitializer")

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
        """Lanes that are off keep all their bits: for them, the register can hold another, wider value."""
        bits = 1 if value.bits == 1 else 8 * element_bytes(value.bits)
        kind, new = f"<16 x i{bits}>", self._cast("zext", self.operand(value), f"i{value.bits}", f"i{bits}")
        merged = self.emit(f"select <16 x i1> %on, {kind} {new}, {kind} {self._load(offset, bits)}")
        pointer, stored = self._place(offset, bits)
        if bits == 1:
            merged = self.emit(f"bitcast {kind} {merged} to {stored}")
        self.lines.append(f"store {stored} {merged}, ptr {pointer}, align 2")
