"""Renumbering warps or workgroups changes no verdict. The verdicts follow the PTX ISA's memory model."""

import itertools
import random

import numpy as np
import pytest

import sim
from sim.device import orders

KERNEL = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 words) {{
  .reg .b64 %w; .reg .b32 %who, %v, %x; .reg .pred %p;
  .shared .align 8 .b64 bar;
  ld.param.u64 %w, [words];
  setp.eq.u32 %p, %tid.x, 0; @%p mbarrier.init.shared.b64 [bar], 1; bar.sync 0;
  setp.ne.u32 %p, %laneid, 0; @%p ret;
  mov.u32 %who, {who};
{roles}
}}
"""
FENCE, FLAG, DATA, OUT = "fence.acq_rel.gpu;\n", "[%w]", "[%w + 4]", "[%w + {}]"
USE = f"ld.global.u32 %v, {DATA};\nst.global.u32 [%w + 32], %v;\n"


def until(label, read, test):
    return f"{label}: {read} setp.{test}; @!%p bra {label};\n"


def lock(chance, roles, faulty):
    """One taker may lack either fence."""
    lacks = chance.randrange(2)
    for role in range(roles):
        fences = ["" if faulty and role == 0 and side == lacks else FENCE for side in range(2)]
        take = until(f"take{role}", f"atom.global.cas.b32 %v, {FLAG}, 0, 1;", "eq.u32 %p, %v, 0")
        add = f"ld.global.u32 %v, {DATA}; add.u32 %v, %v, 1;\nst.global.u32 {DATA}, %v;\n"
        yield take + fences[0] + add + fences[1] + f"atom.global.exch.b32 %v, {FLAG}, 0;"


def posts(chance, roles, faulty):
    """The first of two posts may lack its release."""
    first = "relaxed" if faulty else "release"
    yield f"st.global.u32 {DATA}, 7;\nst.{first}.gpu.global.u32 {FLAG}, 1;\nst.release.gpu.global.u32 {FLAG}, 2;"
    dawdle = f"ld.relaxed.gpu.global.u32 %x, {OUT.format(8)};\n" * chance.randrange(9)
    yield dawdle + until("look", f"ld.acquire.gpu.global.u32 %v, {FLAG};", "ne.u32 %p, %v, 0") + USE
    yield from [""] * (roles - 2)


def total(chance, roles, faulty):
    """The reader is the last to take a ticket, or else it is fixed."""
    for role in range(roles):
        add = f"atom.global.add.u32 %v, {DATA}, 5;\n{FENCE}atom.global.add.u32 %v, {FLAG}, 1;\n{FENCE}"
        leave = "ret;" * (role > 0) if faulty else f"setp.ne.u32 %p, %v, {roles - 1}; @%p ret;\n"
        yield add + leave + USE


def last(chance, roles, faulty):
    """Whichever takes the last ticket reads what one wrote, and one may lack the acquire."""
    for role in range(roles):
        post = f"st.global.u32 {DATA}, 7;\n" * (role == 1) + f"{FENCE}atom.global.add.u32 %v, {FLAG}, 1;\n"
        yield post + f"setp.ne.u32 %p, %v, {roles - 1}; @%p ret;\n" + FENCE * (role > 0 or not faulty) + USE


def parity(chance, roles, faulty):
    """A second arrival may overtake the wait for the first."""
    arrive, seen = "mbarrier.arrive.shared.b64 _, [bar];\n", f"ld.relaxed.gpu.global.u32 %v, {FLAG};"
    yield arrive + ("" if faulty else until("seen", seen, "ne.u32 %p, %v, 0")) + arrive
    wait = "phase: mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; @!%p bra phase;\n"
    yield wait + f"st.relaxed.gpu.global.u32 {FLAG}, 1;"
    yield from [""] * (roles - 2)


def run(bodies, numbers, by_warp, **options):
    jumps = "".join(f"setp.eq.u32 %p, %who, {n}; @%p bra role{at};\n" for at, n in enumerate(numbers))
    roles = jumps + "ret;\n" + "".join(f"role{at}:\n{body}\nret;\n" for at, body in enumerate(bodies))
    text, count = KERNEL.format(who="%warpid" if by_warp else "%ctaid.x", roles=roles), max(numbers) + 1
    shape = {"grid": 1, "block": 32 * count} if by_warp else {"grid": count, "block": 32}
    return sim.run(text, {"words": np.zeros(16, np.uint32)}, **shape, **options)


@pytest.mark.parametrize("faulty", [False, True])
@pytest.mark.parametrize(
    ("protocol", "by_warp"), [*itertools.product([lock, posts, total, last], [False, True]), (parity, True)]
)
def test_every_numbering_gives_the_verdict(protocol, by_warp, faulty):
    for chance in map(random.Random, range(8)):
        bodies = list(protocol(chance, chance.randint(2, 4), faulty))
        numbers = chance.sample(range(len(bodies) + chance.randrange(3)), len(bodies))
        result = run(bodies, numbers, by_warp)
        assert result.status == ("findings" if faulty else "clean"), (numbers, result.report())


def test_a_finding_from_another_order_names_a_schedule_that_shows_it():
    bodies = list(posts(random.Random(0), 2, faulty=True))
    [race] = run(bodies, [0, 1], False, witness=True).findings
    assert race.schedule and race.witness
    assert f"found in schedule {race.schedule}" in race.details[-1]
    assert run(bodies, [0, 1], False, schedule=race.schedule).findings


def test_schedule_1_runs_the_last_workgroup_first():
    ticket = f"atom.global.add.u32 %v, {FLAG}, 1; st.global.u32 {OUT}, %v;"
    bodies = [ticket.format(4 + 4 * role) for role in range(4)]
    assert run(bodies, range(4), False, schedule=1).buffers["words"][1:5].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("steers", [False, True])
def test_only_a_kernel_that_steers_by_an_atomic_is_run_in_other_orders(monkeypatch, steers):
    tried, real = [], orders.attempted
    monkeypatch.setattr(orders, "attempted", lambda setup: tried.append(setup) or real(setup))
    body = (
        f"atom.global.add.u32 %v, {FLAG}, 1;"
        + "setp.eq.u32 %p, %v, 9; @%p ret;" * steers
        + "red.global.add.u32 [%w + 4], %v;"
    )
    run([body, body], [0, 1], False).assert_clean()
    assert bool(tried) == steers
