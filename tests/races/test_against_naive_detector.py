"""Holds the fast race check to the naive one. SIMRUN_PROGRAMS=5000 tries more programs."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from naive_detector import LANES, NaiveDetector
from random_programs import MEMORY_BYTES, RandomProgram

from sim.diagnosis.attempts import attempted
from sim.diagnosis.observations import observed_faults
from sim.engine.execution import events_of
from sim.engine.schedules import Schedule
from sim.handlers.running import group_of, wave_of
from sim.native.primitives import bits
from sim.program.arguments import Buffer
from sim.runs.playing import Play
from sim.runs.settings import Settings
from sim.scenario.request import LaunchStep, Request
from sim.state.codes import Hazard, Opcode, Watch

PROGRAMS = int(os.environ.get("SIMRUN_PROGRAMS", "60"))


def run_fast(program, text):
    """The racing pairs of lines, whether any pair is ordered only leniently, and what ran in which order."""
    arguments = Buffer("table", program.table()), Buffer("global", np.zeros(MEMORY_BYTES, np.uint8))
    target = "gfx1100" if program.is_amd else "sm_80"
    launch = LaunchStep(
        ir=Path("random.ll"),
        ir_content=text.encode(),
        target=target,
        grid=program.groups,
        block=program.block,
        arguments=arguments,
    )
    schedule = Schedule(
        reverse_waves=program.seed % 3 == 1, shuffle=program.seed if program.seed % 3 == 2 else 0
    )
    setup = Play(Request(steps=(launch,)), Settings(schedule=schedule)).up_to(0)
    flat, watches = setup.flat, dict.fromkeys(range(program.groups), Watch.EVERYTHING)
    with attempted(setup, lambda execution: execution.watch(watches, 1 << 20)) as execution:
        assert not execution.gap
        faults = observed_faults(execution.machine, len(flat.sites))
        events = events_of(execution.machine.log)
    line = [site.location.ir_line for site in flat.sites]
    races = {frozenset((line[f.site], line[f.other_site])) for f in faults if f.hazard == Hazard.RACE}
    steps = [
        (line[e["site"]], flat.instructions[int(e["pc"])], int(e["actor"]), int(e["lanes"]))
        for e in events
        if flat.instructions[int(e["pc"])].opcode not in (Opcode.COMPUTE, Opcode.BRANCH, Opcode.EXIT)
    ]
    is_lenient = any(fault.hazard == Hazard.LENIENT_ORDER for fault in faults)
    return (
        races,
        is_lenient,
        [
            (at, made.opcode == Opcode.BARRIER and made.planes, actor, lanes)
            for at, made, actor, lanes in steps
        ],
    )


def run_naive(program, at_line, steps):
    naive = NaiveDetector(program.groups, program.block, program.is_amd)

    def replay(line, threads):
        s = at_line[line]
        if s.kind == "fence":
            naive.fence(threads, s.acquires, s.releases, s.scope, s.spaces)
        elif s.addresses is None:
            getattr(naive, s.kind)(threads)
        else:
            how = {"reads": s.kind != "store", "writes": s.kind != "load"}
            how |= {"scope": s.scope, "acquires": s.acquires, "releases": s.releases}
            naive.access(
                line,
                threads,
                s.space,
                s.addresses[threads].tolist(),
                s.size,
                s.values[threads].tolist(),
                **how,
            )

    acquires_due = {}  # lowering folds the fences round a barrier into it, so they are not in the log
    for line, is_fenced_barrier, actor, lanes in (step for step in steps if step[0] in at_line):
        threads = [group_of(actor) * program.block + wave_of(actor) * LANES + lane for lane in bits(lanes)]
        if is_fenced_barrier and program.is_amd:
            replay(line - 1, threads)
            acquires_due[actor] = line + 1, threads
        replay(line, threads)
        for waiter in [waiter for waiter in acquires_due if not naive.arrived.get(group_of(waiter))]:
            replay(*acquires_due.pop(waiter))
    return naive


@pytest.mark.parametrize("is_amd", [True, False], ids=["amd", "nvidia"])
def test_verdicts_agree_on_random_programs(is_amd):
    verdicts = Counter()
    for seed in range(PROGRAMS):
        program = RandomProgram(seed, is_amd)
        text, at_line = program.text()
        races, is_lenient, steps = run_fast(program, text)
        naive = run_naive(program, at_line, steps)
        assert races <= naive.possible, f"seed {seed}: a false alarm"
        assert races or is_lenient or not naive.certain, f"seed {seed}: missed {naive.certain}"
        verdicts[bool(races)] += 1
    assert min(verdicts[True], verdicts[False]) >= PROGRAMS // 5
