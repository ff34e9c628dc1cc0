"""The `gpu` dialect's shuffles and reductions, as its documentation defines them.

Upstream's lowerings assume whole waves, widths that are powers of two, and for `gpu.all_reduce` a wave of 32.
`present` is an `i64` with a bit for each lane that takes part.
"""

from __future__ import annotations

import math

from sim.common.errors import Unsupported
from sim.readers.mlir.generic import MlirOperation
from sim.readers.mlir.types import scalar_bits, shape_and_scalar
from sim.readers.mlir.writer import Writer

WORD = 32  # the bits that a shuffle moves
MOST_WAVES = 32  # in a workgroup


def thread_count(w: Writer) -> str:
    threads = w.emit("gpu.block_dim x")
    for axis in "yz":
        threads = w.arith("muli", threads, w.emit(f"gpu.block_dim {axis}"), "index")
    return threads


def thread_number(w: Writer) -> str:
    thread = w.emit("gpu.thread_id z")
    for axis in "yx":
        thread = w.arith("muli", thread, w.emit(f"gpu.block_dim {axis}"), "index")
        thread = w.arith("addi", thread, w.emit(f"gpu.thread_id {axis}"), "index")
    return thread


def wave_count(w: Writer) -> str:
    return w.emit(f"index.ceildivu {thread_count(w)}, {w.constant(w.machine.wave_size, 'index')}")


def wave_number(w: Writer) -> str:
    return w.arith("divui", thread_number(w), w.machine.wave_size, "index")


def _lane(w: Writer) -> str:
    return w.cast("arith.index_castui", w.emit("gpu.lane_id"), "index", "i32")


def _present_lanes(w: Writer) -> str:
    """The lanes that run the operation. On NVIDIA, a `uniform` one waits for the whole warp."""
    word, everyone = f"i{w.machine.wave_size}", w.constant(1, "i1")
    if w.machine.vendor == "amd":
        lanes = w.emit(f"rocdl.ballot {everyone} : {word}")
    elif "uniform" in w.made.attributes:
        lanes = w.emit(f"nvvm.vote.sync ballot {w.constant(-1)}, {everyone} -> i32")
    else:
        lanes = w.emit('llvm.call_intrinsic "llvm.nvvm.activemask"() : () -> i32')
    return w.cast("arith.extui", lanes, word, "i64")


def _first_lanes(w: Writer, count: str) -> str:
    """The mask of that many lanes, from 1 to 64."""
    absent = w.cast("arith.extui", w.arith("subi", w.constant(64), count), "i32", "i64")
    return w.arith("shrui", w.constant(-1, "i64"), absent, "i64")


def _lowest(w: Writer, present: str) -> str:
    lane = w.emit(f'"llvm.intr.cttz"({present}) <{{is_zero_poison = false}}> : (i64) -> i64')
    return w.cast("arith.trunci", lane, "i64", "i32")


def _word_of(w: Writer, source: str, word: str, present: str) -> str:
    machine = w.machine
    if machine.vendor == "nvidia":
        members = w.cast("arith.trunci", present, "i64", "i32")
        return w.emit(f"nvvm.shfl.sync idx {members}, {word}, {source}, {w.constant(31)} : i32 -> i32")
    if machine.generation in (10, 11) and machine.wave_size == 64:  # `ds_bpermute` keeps to half of the wave
        return w.emit(f'llvm.call_intrinsic "llvm.amdgcn.wave.shuffle"({word}, {source}) : (i32, i32) -> i32')
    return w.emit(f"rocdl.ds_bpermute {w.arith('shli', source, 2)}, {word} : (i32, i32) -> i32")


def _value_of(w: Writer, source: str, value: str, present: str) -> str:
    """Another lane's value, moved a word at a time."""
    kind = w.made.result_types[0]
    shape, scalar = shape_and_scalar(kind)
    bits = math.prod(shape) * scalar_bits(scalar)
    count = -(-bits // WORD)
    plain = kind.replace(scalar, f"i{scalar_bits(scalar)}")
    exact, padded, words = f"i{bits}", f"i{count * WORD}", f"vector<{count}xi32>"
    value = w.cast("llvm.bitcast", w.cast("arith.bitcast", value, kind, plain), plain, exact)
    value = w.cast("llvm.bitcast", w.cast("llvm.zext", value, exact, padded), padded, words)
    for index in range(count):
        word = _word_of(w, source, w.emit(f"vector.extract {value}[{index}] : i32 from {words}"), present)
        value = w.emit(f"vector.insert {word}, {value}[{index}] : i32 into {words}")
    value = w.cast("llvm.trunc", w.cast("llvm.bitcast", value, words, padded), padded, exact)
    return w.cast("arith.bitcast", w.cast("llvm.bitcast", value, exact, plain), plain, kind)


def shuffle(w: Writer) -> None:
    """The dialect says nothing of lanes past `width`. On AMD they form further groups, as upstream has it."""
    (value, offset, width), mode, lane = w.made.operands, w.made.case("mode"), _lane(w)
    width = w.arith("maxui", w.arith("minui", width, w.machine.wave_size), 1)
    first = w.arith("subi", lane, w.arith("remui", lane, width))
    step = {"xor": "xori", "down": "addi", "up": "subi"}.get(mode)
    source = w.arith(step, lane, offset) if step else offset
    valid = w.compare("ult", source, w.arith("minui", w.arith("addi", first, width), w.machine.wave_size))
    if mode == "up":
        valid = w.arith("andi", valid, w.compare("uge", source, first), "i1")
    w.finish(_value_of(w, w.select(valid, source, lane), value, _first_lanes(w, width)), valid)


def rotate(w: Writer) -> None:
    width, lane = w.made.integer("width", 1), _lane(w)
    _check_fits(w, width)
    within = w.arith("andi", w.arith("addi", lane, w.made.integer("offset", 0)), width - 1)
    source = w.arith("ori", w.arith("andi", lane, -width), within)
    w.finish(_value_of(w, source, w.made.operands[0], _present_lanes(w)), w.compare("ult", lane, width))


def subgroup_broadcast(w: Writer) -> None:
    if w.machine.vendor == "amd":
        return w.keep()
    (value, *lane), present = w.made.operands, _present_lanes(w)
    return w.finish(_value_of(w, lane[0] if lane else _lowest(w, present), value, present))


def _check_fits(w: Writer, lanes: int) -> None:
    if lanes > w.machine.wave_size:
        raise Unsupported(f"this {w.made.name} spans {lanes} lanes, and a wave has {w.machine.wave_size}")


def _combined(w: Writer, x: str, y: str) -> str:
    made, kind = w.made, w.made.result_types[0]
    if operation := made.case("op"):
        suffix = "f" if "f" in shape_and_scalar(kind)[1] else "i"
        return w.arith(operation + suffix * (operation in ("add", "mul", "and", "or", "xor")), x, y, kind)
    outer, w.lines = w.lines, []
    for argument, value in zip(made.arguments, (x, y), strict=True):
        w.bind(argument.value, (value,), [kind])
    for item in made.body[1:]:
        if isinstance(item, MlirOperation) and item.name == "gpu.yield":
            w.do(f"scf.yield {item.operands[0]} : {kind}")
        else:
            w.lines.append(str(item))
    region, w.lines = "\n".join(w.lines), outer
    return w.emit(f"scf.execute_region -> {kind} {{\n{region}\n}}")


def _reduced(w: Writer, value: str, present: str, size: int, stride: int = 1) -> str:
    """A butterfly. The lanes of a half agree, so any that takes part speaks for it; an empty half adds nothing."""
    kind, lane = w.made.result_types[0], _lane(w)
    for half in (1 << step for step in range(size.bit_length() - 1)):
        first = w.arith("andi", w.arith("xori", lane, half * stride), ~((half - 1) * stride))
        pattern = w.constant(sum(1 << index * stride for index in range(half)), "i64")
        other_half = w.arith("shli", pattern, w.cast("arith.extui", first, "i32", "i64"), "i64")
        others = w.arith("andi", other_half, present, "i64")
        is_empty = w.compare("eq", others, 0, "i64")
        other = _value_of(w, w.select(is_empty, lane, _lowest(w, others)), value, present)
        value = w.select(is_empty, value, _combined(w, value, other), kind)
    return value


def subgroup_reduce(w: Writer) -> None:
    size, stride = w.made.integer("cluster_size", w.machine.wave_size), w.made.integer("cluster_stride", 1)
    _check_fits(w, size * stride)
    w.finish(_reduced(w, w.made.operands[0], _present_lanes(w), size, stride))


def all_reduce(w: Writer) -> None:
    """Each wave leaves its total in workgroup memory, and the first wave reduces those into a last slot."""
    if "uniform" not in w.made.attributes:
        raise Unsupported(
            "a gpu.all_reduce that is not `uniform` is not modelled, and MLIR does not lower it"
        )
    slots = f"memref<{MOST_WAVES + 1}x{w.made.result_types[0]}, 3>"
    totals, last = w.shared_array("all_reduce", slots), w.constant(MOST_WAVES, "index")
    thread, waves, present = thread_number(w), wave_count(w), _present_lanes(w)
    total, wave = _reduced(w, w.made.operands[0], present, w.machine.wave_size), wave_number(w)
    with w.only_if(w.compare("eq", _lane(w), _lowest(w, present))):
        w.do(f"memref.store {total}, {totals}[{wave}] : {slots}")
    w.do("gpu.barrier")
    with w.only_if(w.compare("ult", thread, waves, "index")):
        present = _first_lanes(w, w.cast("arith.index_castui", waves, "index", "i32"))
        total = _reduced(w, w.emit(f"memref.load {totals}[{thread}] : {slots}"), present, MOST_WAVES)
        with w.only_if(w.compare("eq", thread, 0, "index")):
            w.do(f"memref.store {total}, {totals}[{last}] : {slots}")
    w.do("gpu.barrier")
    w.finish(w.emit(f"memref.load {totals}[{last}] : {slots}"))
