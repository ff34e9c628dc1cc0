"""Operations between the lanes of a wave (AMD's ISA guides). They order no memory.

All act on the active lanes. A row is 16 lanes. What an inactive lane holds is not defined by the IR, so the
forms that read one get whatever it last had in that register.
"""

from __future__ import annotations

from collections.abc import Callable

from sim.common.errors import Unsupported
from sim.isa import floats, integers
from sim.isa.availability.amd import DPP_CONTROLS
from sim.isa.combining import combining
from sim.isa.emitter import ANY_LANE, NO_LANE, Emitter
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.program.values import Value, Values, pack, regroup
from sim.readers.llvm.types import Float, scalar_of
from sim.state.codes import Space

# By the numbers that LLVM gives them.
RELATIONS = ("eq", "gt", "ge", "lt", "le", "ne")
FLOAT_PREDICATES = dict(
    enumerate(["false", *(f"o{r}" for r in RELATIONS), "ord", "uno", *(f"u{r}" for r in RELATIONS), "true"])
)
INTEGER_PREDICATES = dict(enumerate(("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"), 32))


def active_lanes(b: Emitter) -> Value:
    return b.ballot(b.const(1, 1))


def lowest_lane(lanes: Value) -> Value:
    return integers.trailing_zeros(lanes).resize(32)


def as_scalar(b: Emitter, value: Value) -> Value:
    """An operand in a scalar register. Should it differ between lanes, `llc` takes the first active lane's."""
    return value if value.const is not None else b.permute(value, lowest_lane(active_lanes(b)))


def _has(lanes: Value, lane: Value) -> Value:
    return (lanes >> lane.resize(lanes.bits)).resize(1)


def _moved(call: Intrinsic, index: int, source: Value, fallback: Values | None = None) -> Values:
    """An argument of any type, as lane `source` has it. The fallback is 0 unless it is given."""
    values = call.args[index]
    if len(values) == 1:
        return (call.b.permute(values[0], source, fallback[0] if fallback else 0),)
    whole = call.b.permute(pack(values), source, pack(fallback) if fallback else 0)
    return regroup([whole], [value.bits for value in values])


def _moved_through_lds(call: Intrinsic, index: int, source: Value) -> Values:
    """As `_moved`, for a `ds` instruction. It touches no memory, but the LDS wait counter counts it."""
    moved = _moved(call, index, source)
    *_, permute = call.b.block.effects()
    permute.fields["space"] = Space.SHARED
    return moved


@intrinsic("llvm.amdgcn.mbcnt.{lo,hi}")
def _count_lower_lanes(call: Intrinsic, half: str) -> Result:
    b = call.b
    below = (b.const(64, 1) << b.lane().resize(64)) - 1
    return integers.popcount(call[0] & below.field(32 * (half == "hi"), 32)) + call[1]


@intrinsic("llvm.amdgcn.ballot")
def _ballot(call: Intrinsic) -> Result:
    return call.b.ballot(call[0]).resize(call.result_widths[0])


@intrinsic("llvm.amdgcn.inverse.ballot")
def _inverse_ballot(call: Intrinsic) -> Result:
    return _has(as_scalar(call.b, call[0]), call.b.lane())


@intrinsic("llvm.amdgcn.{icmp,fcmp}")
def _compare(call: Intrinsic, kind: str) -> Result:
    predicate = (INTEGER_PREDICATES if kind == "icmp" else FLOAT_PREDICATES).get(call.immediate(2))
    if predicate is None:
        raise ValueError(f"{call.immediate(2)} is no predicate of {kind}")
    x, y = call[0], call[1]
    vote = x.compare(predicate, y) if kind == "icmp" else floats.compare(predicate, call.format_of(0), x, y)
    return call.b.ballot(vote).resize(call.result_widths[0])


@intrinsic("llvm.amdgcn.readfirstlane")
def _read_first_lane(call: Intrinsic) -> Result:
    return _moved(call, 0, lowest_lane(active_lanes(call.b)))


@intrinsic("llvm.amdgcn.{readlane,wave.shuffle}")
def _read_lane(call: Intrinsic, name: str) -> Result:
    source = as_scalar(call.b, call[1]) if name == "readlane" else call[1]
    return _moved(call, 0, source & call.b.wave_size - 1 | ANY_LANE)


@intrinsic("llvm.amdgcn.writelane")
def _write_lane(call: Intrinsic) -> Result:
    b = call.b
    chosen = b.lane().eq(as_scalar(b, call[1]) & b.wave_size - 1)
    return [chosen.select(as_scalar(b, new), old) for new, old in zip(*call.args[::2], strict=True)]


def _addressed_lane(b: Emitter, address: Value) -> Value:
    """On gfx10 and gfx11, each half of a wave of 64 keeps to itself."""
    if b.target.generation in (10, 11) and b.wave_size == 64:
        return address >> 2 & 31 | b.lane() & 32
    return address >> 2 & b.wave_size - 1


@intrinsic("llvm.amdgcn.ds.bpermute{,.fi.b32}")
def _backward_permute(call: Intrinsic, any_lane: str) -> Result:
    return _moved_through_lds(call, 1, _addressed_lane(call.b, call[0]) | ANY_LANE * bool(any_lane))


@intrinsic("llvm.amdgcn.ds.permute")
def _forward_permute(call: Intrinsic) -> Result:
    """Each lane finds the lanes that name it, bit by bit. The highest wins, and with none it gets 0."""
    b, senders = call.b, active_lanes(call.b)
    receiver = _addressed_lane(b, call[0])
    for bit in range(b.wave_size.bit_length() - 1):
        votes = b.ballot(receiver.field(bit, 1))
        senders &= b.lane().field(bit, 1).select(votes, ~votes)
    return _moved_through_lds(
        call, 1, senders.eq(0).select(NO_LANE, 63 - integers.leading_zeros(senders).resize(32))
    )


def _in_quad(lane: Value, pattern: int) -> Value:
    return lane & ~3 | lane.like(pattern) >> (lane & 3) * 2 & 3


@intrinsic("llvm.amdgcn.ds.swizzle")
def _swizzle(call: Intrinsic) -> Result:
    pattern, lane = call.immediate(1), call.b.lane()
    mask, middle, has_more_modes = pattern & 31, pattern >> 5 & 31, call.b.target.generation >= 9
    if pattern < 0x8000:
        source = (lane & mask | middle) ^ pattern >> 10
    elif pattern < 0xC000 or not has_more_modes:
        source = _in_quad(lane, pattern & 0xFF)
    elif pattern < 0xE000:  # rotate
        source = lane & mask | lane + (-middle if pattern & 0x400 else middle) & ~mask
    else:  # the bit reversal of an FFT
        source = integers.reverse_bits(lane) >> 27 >> mask.bit_count() | lane & mask
    return _moved_through_lds(call, 0, source & 31 | lane & 32)


def _dpp_source(b: Emitter, control: int) -> Value:
    lane, last = b.lane(), b.wave_size - 1
    row, position, n = lane & ~15, lane & 15, control & 15
    by_amount: dict[int, tuple[str, Callable[[], Value]]] = {
        0x100: ("row_shl", lambda: position.compare("ult", 16 - n).select(lane + n, NO_LANE)),
        0x110: ("row_shr", lambda: position.compare("uge", n).select(lane - n, NO_LANE)),
        0x120: ("row_ror", lambda: row | lane - n & 15),
        0x150: ("row_share", lambda: row | n),
        0x160: ("row_xmask", lambda: lane ^ n),
    }
    fixed: dict[int, tuple[str, Callable[[], Value]]] = {
        0x130: ("wave_shl", lambda: lane.eq(last).select(NO_LANE, lane + 1)),
        0x134: ("wave_rol", lambda: lane + 1 & last),
        0x138: ("wave_shr", lambda: lane.eq(0).select(NO_LANE, lane - 1)),
        0x13C: ("wave_ror", lambda: lane - 1 & last),
        0x140: ("row_mirror", lambda: lane ^ 15),
        0x141: ("row_half_mirror", lambda: lane ^ 7),
        0x142: ("row_bcast15", lambda: row.eq(0).select(NO_LANE, row - 1)),
        0x143: ("row_bcast31", lambda: lane.compare("ult", 32).select(NO_LANE, 31)),
    }
    if control < 0x100:
        return _in_quad(lane, control)
    found = fixed.get(control) or by_amount.get(control - n)
    if found is None:
        raise Unsupported(f"the DPP control {control:#x}")
    name, source = found
    DPP_CONTROLS.check(b, name, f"the DPP control {name}")
    return source()


@intrinsic("llvm.amdgcn.{update,mov}.dpp")
def _dpp(call: Intrinsic, form: str) -> Result:
    """`mov.dpp` has no old value of its own, so its source stands in."""
    b, index, old = call.b, int(form == "update"), call.args[0]
    control, rows, banks, zero_if_missing = (call.immediate(index + at) for at in range(1, 5))
    moved = _moved(call, index, _dpp_source(b, control), None if zero_if_missing else old)
    writers = sum((rows >> lane // 16 & banks >> lane // 4 % 4 & 1) << lane for lane in range(b.wave_size))
    if writers.bit_count() == b.wave_size:
        return moved
    return tuple(map(_has(b.const(64, writers), b.lane()).select, moved, old))


@intrinsic("llvm.amdgcn.mov.dpp8")
def _dpp8(call: Intrinsic) -> Result:
    lane = call.b.lane()
    return _moved(call, 0, lane & ~7 | call[1] >> (lane & 7) * 3 & 7)


@intrinsic("llvm.amdgcn.permlane{,x}16{,.var}")
def _permute_in_rows(call: Intrinsic, crosses: str, per_lane: str) -> Result:
    lane, flags = call.b.lane(), 3 if per_lane else 4
    if per_lane:
        position = call[2]
    else:
        low, high = as_scalar(call.b, call[2]), as_scalar(call.b, call[3])
        position = (lane & 8).eq(0).select(low, high) >> (lane & 7) * 4
    source = lane & ~15 ^ 16 * bool(crosses) | position & 15 | ANY_LANE * call.immediate(flags)
    return _moved(call, 1, source, None if call.immediate(flags + 1) else call.args[0])


@intrinsic("llvm.amdgcn.permlane64")
def _swap_halves(call: Intrinsic) -> Result:
    b = call.b
    return _moved(call, 0, b.lane() ^ b.wave_size - 32 | ANY_LANE)


@intrinsic("llvm.amdgcn.permlane{16,32}.swap")
def _swap(call: Intrinsic, size: str) -> Result:
    """The first operand's odd rows, or upper half, change places with the second's even rows, or lower half."""
    b, is_odd = call.b, (call.b.lane() & int(size)).ne(0)
    sent = is_odd.select(call[0], call[1])
    source = b.lane() ^ int(size) | ANY_LANE * call.immediate(2)
    received = b.permute(sent, source, 0 if call.immediate(3) else sent)
    return is_odd.select(received, call[0]), is_odd.select(call[1], received)


@intrinsic("llvm.amdgcn.permlane.{bcast,up,down,xor}")
def _permute_in_groups(call: Intrinsic, mode: str) -> Result:
    """A lane whose source lies beyond its group keeps its own value."""
    lane, amount, width = call.b.lane(), as_scalar(call.b, call[1]), as_scalar(call.b, call[2])
    position = lane & width - 1
    start = lane - position
    if mode == "bcast":
        source = start | amount & width - 1
    elif mode == "up":
        source = amount.compare("ule", position).select(lane - amount, lane)
    elif mode == "down":
        source = amount.compare("ult", width - position).select(lane + amount, lane)
    else:
        source = (lane ^ amount).compare("ult", start + width).select(lane ^ amount, lane)
    return _moved(call, 0, source | ANY_LANE)


@intrinsic("llvm.amdgcn.wave.reduce.{add,sub,min,umin,max,umax,and,or,xor,fadd,fsub,fmin,fmax}")
def _reduce(call: Intrinsic, name: str) -> Result:
    """A butterfly in which the first active lane of each group speaks for it. `sub` is the negated sum."""
    b, total, active = call.b, call[0], active_lanes(call.b)
    form = call.format_of() if isinstance(scalar_of(call.result_type), Float) else None
    combine = combining(name.replace("sub", "add"), form)
    for size in (1 << step for step in range(b.wave_size.bit_length() - 1)):
        start = b.lane() & -size ^ size
        others = active >> start.resize(64) & (1 << size) - 1
        theirs = b.permute(total, start + lowest_lane(others))
        total = others.eq(0).select(total, combine(total, theirs))
    if not name.endswith("sub"):
        return total
    return floats.negate(total, form) if form else -total


@intrinsic("llvm.amdgcn.{wwm,strict.wwm,wqm,softwqm,strict.wqm}")
def _leave_whole_wave_mode(call: Intrinsic, _: str) -> Result:
    return call.args[0]


@intrinsic("llvm.amdgcn.set.inactive")
def _set_inactive(call: Intrinsic) -> Result:
    """Inactive lanes never compute here, so this is right only while there are none."""
    b = call.b
    with b.guarded(active_lanes(b).ne((1 << b.wave_size) - 1)):
        b.unsupported("whole-wave mode with inactive lanes")
    return call.args[0]
