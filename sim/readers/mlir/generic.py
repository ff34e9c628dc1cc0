"""MLIR's generic form as `mlir-opt` prints it: an operation starts a line, and its regions are indented."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

START = re.compile(r'\s*(?:(%\S+) = )?"([\w.$]+)"\(([^)]*)\)')
POSITION = re.compile(r'"<stdin>":(\d+):(\d+)')
PIECE = re.compile(r'"(?:\\.|[^"\\])*"|->|>=|.')
NESTING = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)


def bracketed(text: str, start: int) -> tuple[list[str], int]:
    """The items between the bracket at `start` and its match, and where that ends."""
    items, depth = [""], 0
    for piece in PIECE.finditer(text, start):
        depth += NESTING.get(piece[0], 0)
        if depth == 0:
            return [item.strip() for item in items if item.strip()], piece.end()
        if depth == 1 and piece[0] == ",":
            items.append("")
        elif piece.start() > start:
            items[-1] += piece[0]
    return [], start + 1


def position_in(text: str) -> tuple[int, int]:
    """The line and column of the user's file that a printed location names."""
    line, column = (POSITION.findall(text) or [(0, 0)])[-1]
    return int(line), int(column)


@dataclass(eq=False)
class Operation:
    name: str
    result: str
    operands: list[str]
    head: str
    body: list[Operation | str] = field(default_factory=list)  # with the labels of its blocks
    tail: str = ""  # what follows its regions

    @property
    def children(self) -> list[Operation]:
        return [item for item in self.body if isinstance(item, Operation)]

    @property
    def position(self) -> tuple[int, int]:
        return position_in(self.tail or self.head)

    @property
    def arguments(self) -> list[str]:
        """Those of its first block, each as `%name: type loc(...)`."""
        label = self.body[0] if self.body else None
        return bracketed(label, label.index("("))[0] if isinstance(label, str) and "(" in label else []

    def walk(self) -> Iterator[Operation]:
        yield self
        for child in self.children:
            yield from child.walk()

    def find(self, pattern: str) -> str | None:
        """The first group of `pattern` in its attributes and types."""
        match = re.search(pattern, self.head + self.tail)
        return match[1] if match else None

    def integers(self, attribute: str) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.find(rf"\b{attribute} = array<i32: ([^>]*)>") or "")))

    def __str__(self) -> str:
        return "\n".join([self.head, *map(str, self.body), self.tail]).rstrip()


def read_generic(text: str) -> Operation:
    """The outermost module. What follows it, which is the file's resources, joins its tail."""
    file = Operation("", "", [], "")
    open_operations = [file]
    for line in text.split("\n"):
        inner = open_operations[-1]
        if inner is file and file.body:
            file.children[0].tail += f"\n{line}"
        elif match := START.match(line):
            operands = re.findall(r"%[^,\s]+", match[3])
            inner.body.append(made := Operation(match[2], match[1] or "", operands, line))
            if line.endswith("({"):
                open_operations.append(made)
        elif line.lstrip().startswith("})"):
            open_operations.pop().tail = line
        elif line:
            inner.body.append(line)
    return file.children[0]
