"""AMD inline asm: waits, barriers, hints, moves, and the LDS and buffer accesses that libraries spell by hand."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sim.barriers.addresses import NULL_BARRIER
from sim.common.errors import Unsupported
from sim.isa.amd.barriers import barrier_operation, workgroup_barrier
from sim.isa.amd.copies import load_to_lds
from sim.isa.amd.cross_lane import active_lanes, lowest_lane
from sim.isa.amd.hints import end_program
from sim.isa.amd.waits import decode_waitcnt, emit_wait, encodable_count
from sim.isa.availability.amd import MNEMONICS
from sim.isa.buffer_resources import buffer_address
from sim.isa.emitter import Address, Emitter
from sim.isa.llvm.intrinsic import Intrinsic, Result, inline_asm
from sim.isa.registry import Registry
from sim.program.values import Value, Values, Variable, pack, regroup
from sim.readers.llvm.model import InlineAsm
from sim.readers.llvm.types import Record
from sim.state.codes import Queue, Space

COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*", re.DOTALL)
OPERAND = re.compile(r"\$(?:(\d+)|\{(\d+)(?::\w+)?\})")
SPECIAL_REGISTERS = ("m0", "scc")  # they keep their values from one asm to the next
LOAD_BYTES = {"ubyte": 1, "ushort": 2, "dword": 4, "dwordx3": 12, "dwordx4": 16}

# Handlers take the `AsmStatement` and their pattern's choices.
mnemonic = Registry()


class Asm:
    """One call: its operands, outputs first, as the text numbers them."""

    def __init__(self, call: Intrinsic, constraints: str) -> None:
        self.call, self.b = call, call.b
        kinds = [kind for kind in constraints.split(",") if kind and not kind.startswith("~")]
        if any("*" in kind for kind in kinds):
            raise Unsupported("inline asm with a memory operand")
        result, self.output_count = call.result_type, sum(kind.startswith("=") for kind in kinds)
        types = result.fields if isinstance(result, Record) else [result] * self.output_count
        self.operands: list[Values] = [*map(call.context.zeros, types), *call.args]
        for kind, values in zip(kinds[self.output_count :], call.args, strict=True):
            if kind.isdecimal():
                self.assign(int(kind), values)
            elif kind == "{m0}":
                self.b.write(self.register("m0"), pack(values).resize(32))

    def assign(self, index: int, values: Sequence[Value]) -> None:
        widths = [value.bits for value in self.operands[index]]
        fits = sum(widths) == sum(value.bits for value in values)
        self.operands[index] = regroup(values if fits else [pack(values).resize(sum(widths))], widths)

    def register(self, name: str) -> Variable:
        return self.b.state(_named_register, name)


def _named_register(b: Emitter, name: str) -> Variable:
    return Variable(32)


class AsmStatement:
    def __init__(self, asm: Asm, text: str) -> None:
        self.asm, self.b, self.text = asm, asm.b, text
        self.name, *words = re.split(r"[\s,]+", re.sub(r"\s*:\s*", ":", text).strip(" ,"))
        self.words = [word for word in words if not re.match(r"\w+:", word)]
        self.modifiers = dict(word.split(":", 1) for word in words if re.match(r"\w+:", word))

    def refuse(self) -> Unsupported:
        return Unsupported(f"the inline asm `{self.text}`")

    def values(self, word: str, bits: int = 32) -> Values:
        if match := OPERAND.fullmatch(word):
            return self.asm.operands[int(match[1] or match[2])]
        if word in SPECIAL_REGISTERS:
            return (self.b.read(self.asm.register(word)),)
        if not re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)", word):
            raise self.refuse()
        return (self.b.const(bits, int(word, 16 if "x" in word else 10)),)

    def value(self, index: int, bits: int = 32) -> Value:
        return pack(self.values(self.words[index], bits)).resize(bits)

    def number(self, word: str) -> int:
        number = pack(self.values(word)).const
        if number is None:
            raise self.refuse()
        return number

    def offset(self) -> int:
        if self.modifiers.keys() - {"offset"} or "gds" in self.words:
            raise self.refuse()
        return self.number(self.modifiers.get("offset", "0"))

    def write(self, word: str, *values: Value) -> None:
        if match := OPERAND.fullmatch(word):
            self.asm.assign(int(match[1] or match[2]), values)
        elif word in SPECIAL_REGISTERS:
            self.b.write(self.asm.register(word), pack(values).resize(32))
        else:
            raise self.refuse()

    def barrier(self, index: int) -> tuple[Value, Value | int]:
        """An ID and a count. Only m0 can hold both."""
        operand = self.value(index)
        if self.words[index] != "m0":
            return operand, 0
        is_built_in = operand.compare("slt", 0)
        return is_built_in.select(operand, operand & 63), is_built_in.select(0, operand >> 16 & 127)


@inline_asm("amd")
def _translate(call: Intrinsic) -> Result:
    callee = call.instruction.callee
    assert isinstance(callee, InlineAsm)
    asm = Asm(call, callee.constraints)
    for line in filter(None, map(str.strip, COMMENT.sub("", callee.text).splitlines())):
        statement = AsmStatement(asm, line)
        name = statement.name.lower().removesuffix("_e32").removesuffix("_e64")
        MNEMONICS.check(call.b, name)
        found = mnemonic.exact(name)
        if not found:
            raise statement.refuse()
        call.b.name = statement.name
        found[0](statement, *found[1])
    return [value for output in asm.operands[: asm.output_count] for value in output]


@mnemonic(
    "{s_nop,v_nop,s_sleep,s_sleep_var,s_wakeup,s_setprio,s_clause,s_delay_alu,s_ttracedata,s_icache_inv}",
    "{s_waitcnt_depctr,s_wait_alu,s_dcache_inv,s_dcache_wb,s_gl1_inv}",
    "buffer_{wbl2,inv,invl2,wbinvl1,wbinvl1_vol,gl0_inv,gl1_inv}",
    "global_{inv,wb,wbinv}",
)
def _no_effect(statement: AsmStatement, name: str) -> None:
    """These steer the scheduler or a cache."""


@mnemonic("s_endpgm")
def _end(statement: AsmStatement) -> None:
    end_program(statement.asm.call)


@mnemonic("s_trap")
def _trap(statement: AsmStatement) -> None:
    statement.b.trap("s_trap was reached")


@mnemonic("{v,s}_mov_b{32,64}", "{v}_accvgpr_read_b{32}", "{v}_accvgpr_write_b{32}")
def _move(statement: AsmStatement, _: str, bits: str) -> None:
    if len(statement.words) != 2 or statement.modifiers:
        raise statement.refuse()
    statement.write(statement.words[0], statement.value(1, int(bits)))


@mnemonic("v_readfirstlane_b32")
def _read_first_lane(statement: AsmStatement) -> None:
    b = statement.b
    statement.write(statement.words[0], b.permute(statement.value(1), lowest_lane(active_lanes(b))))


@mnemonic("s_cselect_b{32,64}")
def _select(statement: AsmStatement, bits: str) -> None:
    condition = statement.values("scc")[0].ne(0)
    statement.write(statement.words[0], condition.select(*(statement.value(i, int(bits)) for i in (1, 2))))


@mnemonic("s_{memtime,memrealtime}")
def _time(statement: AsmStatement, name: str) -> None:
    statement.write(statement.words[0], statement.b.clock())


@mnemonic("s_waitcnt")
def _waitcnt(statement: AsmStatement) -> None:
    b, named = statement.b, re.findall(r"(\w+?)(_sat)?\s*\(\s*([^()\s]+)\s*\)", statement.text)
    counts = {
        name.lower(): encodable_count(b, name.lower(), statement.number(count), bool(saturates))
        for name, saturates, count in named
    }
    emit_wait(b, counts or decode_waitcnt(b.target, statement.number(statement.words[0])), in_asm=True)


@mnemonic(
    "s_waitcnt_{vscnt,vmcnt,lgkmcnt,expcnt}",
    "s_wait_{dscnt,loadcnt,storecnt,asynccnt,tensorcnt,expcnt,kmcnt,samplecnt,bvhcnt,xcnt}",
)
def _wait_for_one(statement: AsmStatement, counter: str) -> None:
    if statement.words[:-1] not in ([], ["null"]):
        raise statement.refuse()
    emit_wait(statement.b, {counter: statement.number(statement.words[-1])}, in_asm=True)


@mnemonic("s_wait_{loadcnt,storecnt}_dscnt")
def _wait_for_two(statement: AsmStatement, counter: str) -> None:
    both = statement.number(statement.words[0])
    emit_wait(statement.b, {counter: both >> 8 & 63, "dscnt": both & 63}, in_asm=True)


@mnemonic("s_wait_idle")
def _wait_for_all(statement: AsmStatement) -> None:
    counters = ("dscnt", "storecnt", "loadcnt", "asynccnt", "tensorcnt")
    emit_wait(statement.b, dict.fromkeys(counters, 0), in_asm=True)


@mnemonic("s_barrier")
def _workgroup_barrier(statement: AsmStatement) -> None:
    workgroup_barrier(statement.b)


@mnemonic("s_barrier_{init,join,signal}", "s_{wakeup}_barrier")
def _barrier_operation(statement: AsmStatement, action: str) -> None:
    barrier_operation(statement.b, action, *statement.barrier(0))


@mnemonic("s_barrier_wait")
def _barrier_wait(statement: AsmStatement) -> None:
    barrier_operation(statement.b, "wait", statement.value(0, 16))


@mnemonic("s_barrier_leave")
def _barrier_leave(statement: AsmStatement) -> None:
    barrier_operation(statement.b, "leave", NULL_BARRIER)


@mnemonic("s_barrier_signal_isfirst")
def _signal_is_first(statement: AsmStatement) -> None:
    statement.write(
        "scc", *barrier_operation(statement.b, "signal", *statement.barrier(0), returns=True).outputs
    )


@mnemonic("s_get_barrier_state")
def _barrier_state(statement: AsmStatement) -> None:
    state = barrier_operation(statement.b, "state", *statement.barrier(1), returns=True)
    statement.write(statement.words[0], *state.outputs)


@mnemonic("ds_{read,load}_b{32,64,96,128}")
def _load_from_lds(statement: AsmStatement, _: str, bits: str) -> None:
    at = Address(statement.value(1) + statement.offset(), Space.SHARED, 4)
    statement.write(statement.words[0], *statement.b.load(at, 32, int(bits) // 32))


@mnemonic("ds_{write,store}_b{8,16,32,64,96,128}")
def _store_to_lds(statement: AsmStatement, _: str, bits: str) -> None:
    unit = min(int(bits), 32)
    at = Address(statement.value(0) + statement.offset(), Space.SHARED, unit // 8)
    statement.b.store(at, regroup([statement.value(1, int(bits))], [unit] * (int(bits) // unit)))


@mnemonic("buffer_load_{ubyte,ushort,dword,dwordx3,dwordx4}")
def _load_to_lds(statement: AsmStatement, size: str) -> None:
    """The compiler cannot see this load, so it adds no wait for it."""
    b, words = statement.b, statement.words
    if "lds" not in words or "offen" not in words or "idxen" in words:
        raise statement.refuse()
    offset, resource = statement.offset(), regroup(statement.values(words[1]), [32] * 4)
    source = buffer_address(b, resource, None, statement.value(0) + offset, statement.value(2))
    load_to_lds(b, source, statement.values("m0")[0] + offset, LOAD_BYTES[size], Queue.MARKED_COPY)
