"""The entries of a scenario's `launches` that are no launches: copies, fills, frees, events and waits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sim.program.arguments import Alias, Buffer
from sim.scenario.arguments import Defined
from sim.scenario.document import Entry, suggestion
from sim.scenario.request import CopyStep, FillStep, FreeStep, RecordStep, Step, SynchroniseStep, WaitStep

Keys = Mapping[str, Entry]


def _buffer(entry: Entry, defined: Defined) -> Buffer:
    if entry.text() not in defined:
        hint = suggestion(entry.text(), defined) if defined else "list it under 'buffers'"
        raise entry.error(f"no buffer '{entry.text()}' is given before this; {hint}")
    return defined[entry.text()][1]


def _range(name: Entry, offset: Entry | None, size: Entry | None, defined: Defined) -> tuple[Alias, int]:
    """Without a size it reaches the buffer's end. One that passes the end is left for the device to report."""
    buffer, start = _buffer(name, defined), offset.integer() if offset else 0
    if offset and start > buffer.contents.nbytes:
        raise offset.error(
            f"an offset of {start} is outside the {buffer.contents.nbytes} bytes of '{buffer.name}'"
        )
    return Alias("", buffer.name, start), size.integer() if size else buffer.contents.nbytes - start


def _copy(keys: Keys, defined: Defined, **common: Any) -> Step:
    if "to" not in keys:
        raise keys["copy"].error("a copy needs 'to'")
    source, size = _range(keys["copy"], keys.get("offset"), keys.get("bytes"), defined)
    return CopyStep(
        to=_range(keys["to"], keys.get("to_offset"), None, defined)[0], source=source, size=size, **common
    )


def _fill(keys: Keys, defined: Defined, **common: Any) -> Step:
    to, size = _range(keys["fill"], keys.get("offset"), keys.get("bytes"), defined)
    if (byte := keys["byte"].integer() if "byte" in keys else 0) > 255:
        raise keys["byte"].error(f"'byte' must be from 0 to 255, not {byte}")
    return FillStep(to=to, byte=byte, size=size, **common)


# By the key that names each: its other keys, and how to read it.
COMMANDS: dict[str, tuple[tuple[str, ...], Callable[..., Step]]] = {
    "copy": (("stream", "to", "bytes", "offset", "to_offset"), _copy),
    "fill": (("stream", "byte", "bytes", "offset"), _fill),
    "free": (
        ("stream",),
        lambda keys, defined, **common: FreeStep(buffer=_buffer(keys["free"], defined).name, **common),
    ),
    "record": (("stream",), lambda keys, _, **common: RecordStep(event=keys["record"].text(), **common)),
    "wait": (("stream",), lambda keys, _, **common: WaitStep(event=keys["wait"].text(), **common)),
    "synchronise": ((), lambda keys, _, line: SynchroniseStep(stream=keys["synchronise"].text(), line=line)),
}


def read_command(entry: Entry, defined: Defined, earlier: list[Step]) -> Step | None:
    """None if the entry is a launch."""
    if (name := next((key for key in entry.mapping() if key in COMMANDS), None)) is None:
        return None
    others, read = COMMANDS[name]
    keys = entry.mapping((name, *others))
    stream = {"stream": keys["stream"].text()} if "stream" in keys else {}
    step = read(keys, defined, line=entry.line, **stream)
    if isinstance(step, WaitStep):
        _check_known(
            keys[name], "event", [each.event for each in earlier if isinstance(each, RecordStep)], "recorded"
        )
    if isinstance(step, SynchroniseStep):
        _check_known(keys[name], "stream", [each.stream for each in earlier], "used")
    return step


def _check_known(entry: Entry, noun: str, known: list[str], verb: str) -> None:
    if entry.text() not in known:
        hint = f"; {suggestion(entry.text(), list(dict.fromkeys(known)))}" if known else ""
        raise entry.error(f"no {noun} '{entry.text()}' is {verb} before this{hint}")
