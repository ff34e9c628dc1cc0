"""`printf` as OpenCL calls it, and as clang spells it out for HIP: a message that is built up by several calls."""

from __future__ import annotations

import itertools

from sim.common.errors import Unsupported
from sim.handlers.call import Call
from sim.handlers.running import Running
from sim.isa import floats
from sim.isa.llvm.intrinsic import Intrinsic, Result, intrinsic
from sim.isa.printing import ListedArguments
from sim.program.values import Value
from sim.readers.llvm.types import Float, Ptr


class _Messages:
    """The words of each message that is not finished. The first points to its template."""

    def __init__(self, running: Running) -> None:
        self.words: dict[int, list[int]] = {}
        self.numbers = itertools.count(1)


def _extend(call: Call) -> None:
    """The inputs are the message or 0, whether this is its end, how many words count, and the words."""
    messages = call.running.state(_Messages)
    inputs = [call.input(index).tolist() for index in range(call.effect.steering)]
    for lane in call.each_lane():
        number, is_last, count, *more = (values[lane] for values in inputs)
        number = number or next(messages.numbers)
        words = messages.words.pop(number, []) + more[:count]
        if is_last and words:
            ListedArguments(call, lane, words[1:]).print(words[0])
        else:
            messages.words[number] = words
        call.output(0, number, 1 << lane)


def _append(call: Intrinsic, message: Value, is_last: Value, count: Value, words: list[Value]) -> Value:
    return call.b.handler(_extend, [message, is_last, count, *words], outputs=[64]).outputs[0]


def _word(call: Intrinsic, index: int) -> Value:
    if len(call.args[index]) != 1:
        raise Unsupported("printf of a vector")
    if isinstance(call.type_of(index), Ptr):
        return call.b.to_flat(call[index], call.address(index).space)
    if isinstance(call.type_of(index), Float):
        return floats.convert(call[index], call.format_of(index), floats.F64)
    return call[index].resize(64)


@intrinsic("printf")
def _print(call: Intrinsic) -> Result:
    b, words = call.b, [_word(call, index) for index in range(len(call.args))]
    _append(call, b.const(64, 0), b.const(32, 1), b.const(32, len(words)), words)
    return call.context.zeros(call.result_type)


@intrinsic("__ockl_{printf,fprintf_stdout,fprintf_stderr}_begin")
def _begin(call: Intrinsic, name: str) -> Result:
    return call.b.const(64, 0)


@intrinsic("__ockl_{printf,fprintf}_append_string_n")
def _append_string(call: Intrinsic, name: str) -> Result:
    return _append(call, call[0], call[3], call.b.const(32, 1), [_word(call, 1)])


@intrinsic("__ockl_{printf,fprintf}_append_args")
def _append_words(call: Intrinsic, name: str) -> Result:
    return _append(call, call[0], call[9], call[1], [call[index] for index in range(2, 9)])


def _refuse_room(call: Call) -> None:
    remark = (
        "printf through a buffer (__printf_alloc) prints nothing: the kernel is told that the buffer is full"
    )
    if remark not in call.running.remarks:
        call.running.remarks.append(remark)


@intrinsic("__printf_alloc")
def _full_buffer(call: Intrinsic) -> Result:
    call.b.handler(_refuse_room)
    return call.context.zeros(call.result_type)
