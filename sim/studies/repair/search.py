"""`--fix`: grows a patch until no race is left, trims it, and proves it by running it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from sim.common.findings import Kind, counted
from sim.common.locations import SourceLine
from sim.report.repairs import Edit, Fix
from sim.report.result import Result
from sim.studies.repair.patches import Change, Patch
from sim.studies.repair.places import Places, source_of
from sim.studies.repair.proposals import Proposals
from sim.studies.repair.routes import PRECEDING_LINE, trace
from sim.studies.repair.trials import Bench, OutOfTime, Subject, Trial

MOST_ROUNDS = 24
MOST_RACES_A_ROUND = 2
PATIENCE = 3  # how many more patches are tried after one that helps, in case one of them does it all


def find_fix(subject: Subject, result: Result) -> Fix | None:
    """None if the run has no race."""
    if not any(finding.kind == Kind.DATA_RACE for finding in result.findings):
        return None
    return _Search(Bench(subject, result)).fix()


def _races(trial: Trial) -> dict[frozenset[int], str | None]:
    faults = trial.faults(trial.result.findings)
    return {lines: missing for (kind, lines), missing in faults.items() if kind == Kind.DATA_RACE}


class _Search:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.best = bench, bench.original
        self.known = set(self.best.faults(self.best.result.findings))
        self.sources: dict[int, SourceLine | None] = {}  # by IR line
        self.preceding: dict[int, int] = {}  # for a branch, the IR line of the effect before it
        self.tried: set[frozenset[Change]] = set()

    def fix(self) -> Fix:
        ending = ""
        try:
            for _ in range(MOST_ROUNDS):
                if not _races(self.best) or not (better := self._improved()):
                    break
                self.best = better
        except OutOfTime:
            ending = ", before its time ran out"
        if _races(self.best):
            tried = counted(self.bench.runs, "run")
            message = f"found no synchronisation that removes every race, in {tried}{ending}"
            return Fix(verified=False, message=message, runs=self.bench.runs)
        with suppress(OutOfTime):  # what it has is proved, if not the cheapest
            self._trim()
        return self._described(self.best)

    def _does_no_harm(self, trial: Trial) -> bool:
        faults = trial.faults(trial.result.findings)
        return trial.finished and all(fault in self.known or fault[0] == Kind.DATA_RACE for fault in faults)

    def _cures(self, trial: Trial) -> bool:
        """Whether no race is left, in either order of the waves, and nothing else has gone wrong."""

        def holds(run: Trial) -> bool:
            return self._does_no_harm(run) and not _races(run) and (run.passes or bool(run.result.findings))

        return (
            holds(trial)
            and holds(again := self.bench.run(trial.patch, True))
            and again.passes == trial.passes
        )

    def _proposals(self) -> Iterator[Patch]:
        best = self.best
        races = [finding for finding in best.result.findings if finding.kind == Kind.DATA_RACE]
        routes = trace(*self.bench.subject.prepare(best.text.encode()), races)
        places = Places(routes, best.origin)
        for site in routes.sites:
            line = places.line_of(site)
            self.sources[line] = self.sources.get(line) or source_of(site)
            if preceding := site.facts.get(PRECEDING_LINE):
                self.preceding.setdefault(line, best.origin(preceding))
            elif preceding == 0 and (earlier := places.last_effect_before(site)):  # its block only branches
                self.preceding.setdefault(line, earlier)
        # The widest first, since its remedy may serve the others; then one of each other kind.
        widest = sorted(routes.races, key=lambda race: -race.scope)
        kinds = {(race.scope, race.missing): race for race in reversed(widest)}
        for race in [race for race in widest if race is kinds[race.scope, race.missing]][:MOST_RACES_A_ROUND]:
            for proposal in Proposals(race, places, self.bench.language, self.bench.launch):
                patch = tuple(dict.fromkeys(best.patch + proposal))
                if patch != best.patch and frozenset(patch) not in self.tried:
                    self.tried.add(frozenset(patch))
                    yield patch

    def _improved(self) -> Trial | None:
        """The first patch that cures, or the best that leaves fewer races, or one that changes what they lack."""
        before, patience = _races(self.best), PATIENCE
        fewer = changed = None
        for patch in self._proposals():
            trial = self.bench.run(patch)
            if self._cures(trial):
                return trial
            if (races := _races(trial)) and self._does_no_harm(trial):
                if len(races) < len(_races(fewer) if fewer else before):
                    fewer = trial
                elif races.keys() <= before.keys() and "proxy-fence" in {*races.values()} - {
                    *before.values()
                }:
                    changed = changed or trial
            if fewer and (patience := patience - 1) < 0:
                break
        return fewer or changed

    def _adopts(self, patch: Patch) -> bool:
        trial = self.bench.run(patch)
        if works := self._cures(trial) and trial.passes == self.best.passes:
            self.best = trial
        return works

    def _trim(self) -> None:
        """Drop each change that is not needed, and let each wait leave as much in flight as it can."""
        for change in reversed(self.best.patch):
            if len(self.best.patch) > 1:
                self._adopts(tuple(other for other in self.best.patch if other != change))
        for index, change in enumerate(self.best.patch):
            for weaker in change.weaker:
                if not self._adopts((*self.best.patch[:index], weaker, *self.best.patch[index + 1 :])):
                    break

    def _described(self, trial: Trial) -> Fix:
        if trial.passes:
            has_outputs = self.bench.subject.has_expected_outputs
            outputs = "with the expected outputs" if has_outputs else "but no outputs are given to check"
            message = f"clean in both orders of the waves, {outputs}"
        else:
            message = (
                f"the races are gone, but the run still has {counted(len(trial.result.findings), 'finding')}"
            )
        return Fix(
            verified=trial.passes,
            message=message,
            runs=self.bench.runs,
            edits=tuple(map(self._edit, sorted(trial.patch, key=lambda c: (c.line, c.comes_last)))),
            patch=self.bench.diff(trial),
            ir=trial.text,
            cycles=self.bench.cycles_added(trial),
        )

    def _edit(self, change: Change) -> Edit:
        line = change.shown_at or change.line
        source, earlier = self.sources.get(line), self.sources.get(self.preceding.get(line, 0))
        # A loop's last branch has the source line of its head, and some branches have none.
        goes_after = bool(change.inserted and earlier and (not source or earlier.line > source.line))
        side = "after" if goes_after else "before" if change.inserted else "at"
        return Edit(change.what, change.line, earlier if goes_after else source, side, change.in_source)
