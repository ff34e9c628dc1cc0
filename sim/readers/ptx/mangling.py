"""PTX has only the Itanium names of C++ functions. Reports want them as short as LLVM's debug information has them."""

from __future__ import annotations

import re

# A literal's value and end, a substitution or a constructor, an identifier's length, or any other letter.
PIECE = re.compile(r"(?P<value>n?\d+E)|[ST][\dA-Z]*_|S[a-z]|[CD]\d|(?P<length>\d{1,4})|.")
OPENERS = frozenset("NILXJZF")


def function_name(mangled: str) -> str:
    """`reduce` for `_ZN2cg6reduceIiEEvT_`. What it cannot follow stays as it is."""
    if not mangled.startswith("_Z"):
        return mangled
    at, name, opened, previous = 2 + mangled.startswith("_ZL"), mangled, list[str](), ""
    while piece := PIECE.match(mangled, at):
        text, is_literal = piece[0], opened[-1:] == ["L"] and previous != "L"
        if text[0].isdigit() and not (is_literal and piece["value"]):
            digits = re.match(r"\d{1,4}", text)
            assert digits
            start = at + digits.end()
            at = start + int(digits[0])
            name = mangled[start:at] if set(opened) <= {"N", "Z"} else name
        else:
            at = piece.end()
            if text in OPENERS and not (text == "L" and opened == ["N"]):
                opened.append(text)
            elif text.endswith("E") and opened:
                opened.pop()
        if not opened:
            return name
        previous = text
    return mangled
