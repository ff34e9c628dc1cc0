"""Compares simrun's hazards with the naive detector's, for each kind and each pair of lines.

simrun may leave a pair out only if every occurrence of it has one of the excuses below. Each names another
access to the same bytes, which simrun kept in place of the one that it dropped.
"""

import functools
from collections import defaultdict

from naive_detector import LENIENT_ORDER, RACE, SAME_VALUE, UNFENCED_PROXY

REPORTED, MISSED = "reported", "missed"
CROWD = 8


def lines_of(before, now):
    return frozenset((before.statement.line, now.statement.line))


class Comparison:
    def __init__(self, hazards, naive):
        self.hazards = hazards
        self.reported = {(kind, frozenset(line for line, _ in sides)) for kind, sides in hazards}
        self.clashes = [
            (kind, cell, before, now)
            for cell in naive.cells.values()
            for (before, now), kinds in cell.clashes.items()
            for kind in kinds
        ]
        self.racing = {(before, now) for kind, _, before, now in self.clashes if kind == RACE}
        self.fate = functools.cache(self._fate)

    def false_alarms(self):
        """The hazards that the naive detector does not find, at the same lines and between the same threads."""
        found = {
            (kind, frozenset((touch.statement.line, touch.thread) for touch in touches))
            for found_kind, cell, *touches in self.clashes
            for kind in [found_kind] + [RACE] * (found_kind == SAME_VALUE and self.is_blurred(cell, *touches))
        }
        # A note on a pair that also races does no harm.
        return {(kind, sides) for kind, sides in self.hazards if not {(kind, sides), (RACE, sides)} & found}

    def fates(self):
        """For each kind and pair of lines that the naive detector finds: what became of its occurrences."""
        fates = defaultdict(set)
        for kind, cell, before, now in self.clashes:
            fates[kind, lines_of(before, now)].add(self.fate(kind, cell, before, now))
        return fates

    def _fate(self, kind, cell, before, now):
        if {(kind, lines_of(before, now)), (RACE, lines_of(before, now))} & self.reported:
            return REPORTED
        return next((excuse.__name__ for excuse in EXCUSES if excuse(self, kind, cell, before, now)), MISSED)

    def is_blurred(self, cell, before, now):
        """Whether a write in between is a twin in these bytes only. simrun compares as many as 16 at once."""
        return any(
            (twin, write) in self.racing and (RACE, lines_of(twin, write)) in self.reported
            for write in cell.writes
            if before.number < write.number < now.number
            for twin in cell.twins(write)
        )

    def is_settled(self, cell, before, now, but=()):
        """Whether all that is wrong between two accesses is reported or excused, and is of none of some kinds."""
        kinds = cell.clashes.get((before, now), ())
        return all(kind not in but and self.fate(kind, cell, before, now) != MISSED for kind in kinds)


def successors(c, kind, cell, before, now):
    """The plain writes in between that can stand for the earlier access. A twin's note cannot stand for a race."""
    return [
        write
        for write in cell.writes
        if write.is_plain_write and before.number < write.number < now.number
        if c.is_settled(cell, write, now, but=[SAME_VALUE] * (kind == RACE))
    ]


def overwritten(c, kind, cell, before, now):
    """A write in between is ordered after the earlier access, and the later one is judged against that."""
    writes = successors(c, kind, cell, before, now)
    return any(
        c.is_settled(
            cell, before, write, but=() if (before, write) in cell.read_since else (RACE, SAME_VALUE)
        )
        for write in writes
    )


def crowded_out(c, kind, cell, before, now):
    """The write in between races with the earlier access, which is reported, and has a long history below it."""
    writes = [write for write in successors(c, kind, cell, before, now) if cell.touches.index(write) >= CROWD]
    return any(c.is_settled(cell, before, write, but=[SAME_VALUE]) for write in writes)


def read_since(c, kind, cell, before, now):
    """An atomic races with a plain write in between, which is reported, and the later access follows an atomic read."""
    return (before, now) in cell.read_since and any(
        c.is_settled(cell, before, write) for write in successors(c, kind, cell, before, now)
    )


def partly_equal(c, kind, cell, before, now):
    """A write in between counts as no twin, as it races for the next bytes. Its long history was dropped."""
    return c.is_blurred(cell, before, now) and cell.touches.index(now) > CROWD


def read_of_twins(c, kind, cell, before, now):
    """The write has a twin, and the read is judged against another write of that value, which ran before it."""
    write, read = (before, now) if before.writes else (now, before)
    others = [other for other in cell.runs[write] if other is not write] if cell.twins(write) else []
    # Towards a later twin only, or else two that are both missed would excuse each other.
    return not read.writes and any(
        other.number < read.number
        and (other.number > write.number or read.number < write.number or not cell.clashes.get((other, read)))
        and c.is_settled(cell, other, read)
        for other in others
    )


def another_twin(c, kind, cell, before, now):
    """Both store one value, so it is a note at most, and the later is reported as the twin of a third."""
    return (
        kind in (SAME_VALUE, LENIENT_ORDER, UNFENCED_PROXY)
        and now in cell.runs.get(before, ())
        and any(
            {(SAME_VALUE, lines_of(twin, now)), (RACE, lines_of(twin, now))} & c.reported
            for twin in cell.twins(now)
        )
    )


def torn_store(c, kind, cell, before, now):
    """Lanes of one store race for these bytes, which is reported, and another of them is judged in this one's place.

    That lane is ordered before the read, or stores the same value as the earlier write.
    """
    store = now if now.writes else before
    lanes = [
        lane
        for lane in cell.writes
        if lane.instruction == store.instruction and cell.stored[lane] != cell.stored[store]
    ]
    return (RACE, lines_of(store, store)) in c.reported and any(
        lane in cell.runs.get(before, ()) if now.writes else (lane, now) not in cell.unordered
        for lane in lanes
    )


EXCUSES = overwritten, read_of_twins, another_twin, torn_store, crowded_out, read_since, partly_equal
