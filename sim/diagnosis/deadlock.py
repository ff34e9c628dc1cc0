"""Says who waits where, and for what, when nothing can move."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sim.common.errors import Unsupported
from sim.common.findings import Kind, describe_lanes
from sim.diagnosis.names import line_of
from sim.diagnosis.nan_loops import STUCK_ON_NAN, swap_stuck_on_nan
from sim.diagnosis.vocabulary import VOCABULARIES
from sim.engine.budget import resident_waves
from sim.handlers.running import Running, ThreadAt, group_of, wave_of
from sim.lower.flat import FlatProgram
from sim.lower.spins import POLLS
from sim.native.primitives import ALL_64, lowest
from sim.program.blocks import Effect, Fact, Site
from sim.state.codes import Opcode, PathState
from sim.state.structs import Wave

MOST_WAITS_LISTED = 32
SPINS = "spins on a value that no thread will change"
ENDLESS = (
    "this loop cannot end, whatever the step budget (`max_steps`, --max-steps). "
    "If it should wait for a flag, the compiler has moved a plain load out of it: make that load atomic"
)


@dataclass(frozen=True)
class StuckLanes:
    site: Site
    actor: int
    lanes: int
    reason: str
    is_cause: bool  # rather than a wait at the workgroup barrier, or for other lanes, that follows from one


def _has_exit(spin: object) -> bool:
    assert isinstance(spin, Effect)
    inside = set(spin.payload.blocks)
    return any(target not in inside for block in inside for target in block.targets)


def _spin(flat: FlatProgram, pc: int) -> tuple[Site, str]:
    """Where the loop that starts at `pc` polls, and why it cannot end."""
    spin = flat.instructions[pc]
    body = flat.steps[spin.target : spin.otherwise + 1]
    if swap := swap_stuck_on_nan(body):
        return swap, STUCK_ON_NAN
    polls = [step for step in body if isinstance(step, Effect) and step.opcode in POLLS]
    if not polls or not _has_exit(flat.steps[pc]):
        return flat.site_from(pc), ENDLESS
    return next((effect for effect in polls if effect.outputs), polls[0]).site, SPINS


def _waits(running: Running, flat: FlatProgram, wave: Wave) -> Iterator[StuckLanes]:
    words = VOCABULARIES[running.launch.target.vendor]
    for path in (wave.paths[index] for index in range(wave.path_count)):
        lanes, site = path.lanes & ALL_64, flat.site_from(path.pc)
        reason = running.wait_of(wave.actor, lanes)
        if path.state == PathState.YIELDED:
            site, why = _spin(flat, wave.spin_pc[lowest(lanes)]) if wave.repeating & lanes else (site, SPINS)
            yield StuckLanes(site, wave.actor, lanes, reason or why, True)
        elif path.state == PathState.BLOCKED and reason:
            follows = site.opcode == Opcode.BARRIER or Fact.AWAITS_EVERYONE in site.facts
            yield StuckLanes(site, wave.actor, lanes, reason, not follows)
        elif path.state == PathState.BLOCKED:
            reached = f"{wave.group.arrived} of {wave.group.live_waves} {words.wave}s"
            reason = f"waits at the {words.workgroup} barrier, which {reached} have reached"
            yield StuckLanes(site, wave.actor, lanes, reason, False)
        else:
            yield StuckLanes(site, wave.actor, lanes, f"waits for other lanes of its {words.wave}", False)


def report_deadlock(running: Running, flat: FlatProgram) -> None:
    m, launch, words = running.machine, running.launch, VOCABULARIES[running.launch.target.vendor]
    waits = [wait for wave in resident_waves(m) for wait in _waits(running, flat, wave)]
    for wait in waits:
        if wait.reason == ENDLESS:  # it waits for no thread, so it is no deadlock
            raise Unsupported(ENDLESS, line=wait.site.location.ir_line)
    waits.sort(key=lambda wait: not wait.is_cause)
    first_at = {wait.site.location: wait for wait in reversed(waits)}
    examples = [wait for wait in waits if first_at[wait.site.location] is wait]
    steps = [ThreadAt(wait.site, wait.actor | lowest(wait.lanes), wait.reason) for wait in examples]
    message = f"no thread can make progress: a {words.wave} {waits[0].reason}"
    finding = running.report(Kind.DEADLOCK, message, steps)
    for wait in waits[:MOST_WAITS_LISTED]:
        group = launch.workgroup_at(group_of(wait.actor))
        who = f"{words.workgroup} {group}, {words.wave} {wave_of(wait.actor)}, {describe_lanes(wait.lanes)}"
        finding.details.append(f"{who} at {line_of(wait.site, wait.site)}: {wait.reason}")
    if len(waits) > MOST_WAITS_LISTED:
        finding.details.append(f"and {len(waits) - MOST_WAITS_LISTED} more")
    if unlaunched := (m.cluster_count - m.launched) * m.code.cluster_size:
        held = m.capacity * m.code.cluster_size
        finding.details.append(
            f"{unlaunched} more {words.workgroup}s cannot start, because only {held} are resident at once"
        )
