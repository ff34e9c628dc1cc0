"""`nvvm.tcgen05.commit`. MLIR 22 rejects a 32-bit mask and drops `smem_a_read`, so the tools must not know it.

It goes through them as an operation of no dialect, which they normalise and keep whole, and then becomes PTX.
"""

from __future__ import annotations

from collections.abc import Iterator

from sim.common.errors import InputError, Unsupported
from sim.readers.mlir.generic import UNIT
from sim.readers.mlir.writer import Writer
from sim.readers.mlir.written import Written

COMMIT, STAND_IN = "nvvm.tcgen05.commit", "simrun.tcgen05.commit"
# Each with its qualifier and its constraint.
POINTERS = {"!llvm.ptr": ("", "l"), "!llvm.ptr<3>": (".shared::cluster", "r")}
MASKS = {"": ("", ""), "i16": (".multicast::cluster", ",h"), "i32": (".multicast::cluster::32b", ",r")}
A_READ = ".sync_restrict::shared::read::mma::a"
# For each value, its qualifier. The first is the default.
OPTIONS = {
    "group": {f"#nvvm.cta_group<cta_{count}>": f".cta_group::{count}" for count in (1, 2)},
    "smem_a_read": {"false": "", "true": A_READ, UNIT: A_READ},
}


def with_stand_ins(written: Written) -> Written:
    """Every line keeps its number."""
    changes = {at: f'"{STAND_IN}"' for at in written.find(f'"{COMMIT}"') if written[at + 1] == "("}
    for at in written.find(COMMIT):
        changes.update(_made_generic(written, at))
    tokens = written.tokens
    edits = [(tokens[at].start, tokens[at].end, new) for at, new in changes.items()]
    return Written(written.edited(edits)) if edits else written


def _made_generic(w: Written, at: int) -> Iterator[tuple[int, str]]:
    """New text for tokens of `commit %b, multicast_mask = %m group = <cta_2> {attributes} : pointer, mask`.

    Only punctuation is added, so the tools reject whatever does not fit.
    """
    if not w[at + 1].startswith("%"):
        return
    yield at, f'"{STAND_IN}"('
    has_mask = (w[at + 2], w[at + 3], w[at + 4]) == (",", "multicast_mask", "=")
    if has_mask:
        yield from ((at + 3, ""), (at + 4, ""))
    at += 5 if has_mask else 1
    options: list[str] = []  # those that later releases write without braces
    last, at = at, at + 1
    while w[at] in OPTIONS and w[at + 1] == "=":
        end = w.after(at + 2)
        options.append("".join(w[word] for word in range(at, end)).replace("=<", "=#nvvm.cta_group<"))
        yield from ((word, "") for word in range(at, end))
        at = end
    if w[last]:
        yield last, f"{w[last]}) <{{{', '.join(options)}}}>"
    at = w.after(at) if w[at] == "{" else at
    if w[at] == ":":
        yield at, ": ("
        for _ in range(1 + has_mask):
            at = w.after(at + 2) if w[at + 2] == "<" else at + 2
        if w[at - 1]:
            yield at - 1, f"{w[at - 1]}) -> ()"


def commit(w: Writer) -> None:
    made, types = w.made, ", ".join(w.made.operand_types)
    pointer, _, mask = types.partition(", ")
    if pointer not in POINTERS or mask not in MASKS or made.result:
        raise InputError(f"{COMMIT} takes a generic or shared pointer and an i16 or i32 mask, not ({types})")
    if unknown := made.properties.keys() - OPTIONS.keys():
        raise Unsupported(f"the property '{min(unknown)}' of {COMMIT} is not modelled")
    qualifiers = []
    for option, meanings in OPTIONS.items():
        if (value := made.attributes.get(option, next(iter(meanings)))) not in meanings:
            raise Unsupported(f"`{option} = {value}` on {COMMIT} is not modelled")
        qualifiers.append(meanings[value])
    (group, reads), (space, constraint), (multicast, more) = qualifiers, POINTERS[pointer], MASKS[mask]
    name = f"tcgen05.commit{group}.mbarrier::arrive::one{space}{reads}{multicast}.b64"
    instruction = f"{name} [$0]{', $1' if mask else ''};"
    operands = f"{', '.join(made.operands)} : ({types}) -> ()"
    w.do(f'llvm.inline_asm has_side_effects "{instruction}", "{constraint}{more}" {operands}')
