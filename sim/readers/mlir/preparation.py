"""Edits a file's text before the tools see it. Every line keeps its number."""

from __future__ import annotations

import re

from sim.common.locations import SourceLine
from sim.readers.mlir.generic import bracketed

STRING = r'"(?:\\.|[^"\\\n])*"'
LOCATION = re.compile(rf"{STRING}|//.*|(#[\w$.]+\s*=\s*|=\s*)?(?<![\w$.%@#!])loc(?=\()")
PLACE = re.compile(r'"([^"]+)":(\d+)(?::(\d+))?|(#[\w$.]+)')
MOST_FRAMES = 32
COMMIT = re.compile(
    rf"{STRING}|//.*|nvvm\.tcgen05\.commit\s+(?P<barrier>%[-\w$.#]+)"
    r"(?:\s*,\s*multicast_mask\s*=\s*(?P<mask>%[-\w$.#]+))?(?P<options>[^:%]*):\s*"
    r"(?P<pointer>!llvm\.ptr(?:<\d+>)?)(?:\s*,\s*(?P<mask_type>i\d+))?"
)
MULTICASTS = {None: ("", ""), "i16": (".multicast::cluster", ",h"), "i32": (".multicast::cluster::32b", ",r")}

Origins = dict[int, tuple[SourceLine, ...]]  # by line, the source that the file says it was made from


def prepared(text: str) -> tuple[str, Origins]:
    text, origins = _without_locations(text)
    return COMMIT.sub(_commit, text), origins


def _without_locations(text: str) -> tuple[str, Origins]:
    """With its own `loc(...)` blanked, an operation is located by its line in the file."""
    aliases: dict[str, str] = {}
    written: dict[int, str] = {}
    pieces, done, line = [], 0, 1
    for match in LOCATION.finditer(text):
        if not match[0].endswith("loc") or match[0].startswith("//") or match.start() < done:
            continue
        end = bracketed(text, match.end())[1]
        location = text[match.start() : end]
        if match[1]:  # an alias or an attribute's value, which stays
            aliases[match[1].rstrip("= \t")] = text[match.end() : end]
            continue
        line += text.count("\n", done, match.start())
        written[line] = location
        line += location.count("\n")
        pieces += [text[done : match.start()], re.sub(r".", " ", location)]
        done = end
    origins = {line: _frames(location, aliases) for line, location in written.items()}
    return "".join([*pieces, text[done:]]), origins


def _frames(location: str, aliases: dict[str, str]) -> tuple[SourceLine, ...]:
    """A `callsite` names its callee first, as frames do."""
    frames: list[SourceLine] = []
    pending, seen = PLACE.findall(location), set()
    while pending and len(frames) < MOST_FRAMES:
        file, line, column, alias = pending.pop(0)
        if file:
            frames.append(SourceLine(file, int(line), int(column or 0)))
        elif alias not in seen:
            seen.add(alias)
            pending[:0] = PLACE.findall(aliases.get(alias, ""))
    return tuple(frames)


def _commit(match: re.Match[str]) -> str:
    """MLIR 22 rejects a 32-bit mask and drops `smem_a_read`, and later releases spell the options anew."""
    if not match["barrier"] or match["mask_type"] not in MULTICASTS:
        return match[0]
    options, is_shared = match["options"], match["pointer"] != "!llvm.ptr"
    multicast, mask_constraint = MULTICASTS[match["mask_type"]]
    reads_a = re.search(r"smem_a_read(?!\s*=\s*false)", options)
    instruction = (
        f"tcgen05.commit.cta_group::{2 if 'cta_2' in options else 1}.mbarrier::arrive::one"
        + (".shared::cluster" if is_shared else "")
        + (".sync_restrict::shared::read::mma::a" if reads_a else "")
        + f"{multicast}.b64 [$0]{', $1' if multicast else ''};"
    )
    operands, types = (
        ", ".join(filter(None, match.group(*names)))
        for names in (("barrier", "mask"), ("pointer", "mask_type"))
    )
    constraints = ("r" if is_shared else "l") + mask_constraint
    call = f'llvm.inline_asm has_side_effects "{instruction}", "{constraints}" {operands} : ({types}) -> ()'
    return call + "\n" * match[0].count("\n")
