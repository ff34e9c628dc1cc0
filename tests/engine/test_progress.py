"""Waiting, residency, deadlock and the step budget."""

import numpy as np
import pytest

import sim

IDS = {
    "gfx942": ("amdgcn.workitem.id.x", "amdgcn.workgroup.id.x", "amdgcn.s.barrier()"),
    "sm_80": (
        "nvvm.read.ptx.sreg.tid.x",
        "nvvm.read.ptx.sreg.ctaid.x",
        "nvvm.barrier.cta.sync.aligned.all(i32 0)",
    ),
}


def run(body, target="gfx942", **launch):
    thread, group, barrier = IDS[target]
    text = f"""define void @k(ptr %x) {{
    entry:
    %t = call i32 @llvm.{thread}()
    %g = call i32 @llvm.{group}()
    {body.replace("BARRIER", f"call void @llvm.{barrier}")}
    ret void
    }}"""
    return sim.run(text, {"x": np.zeros(4, np.int32)}, target=target, **{"grid": 1, "block": 1} | launch)


def kinds(result):
    assert result.message is None
    return [finding.kind for finding in result.findings]


GRID_BARRIER = """atomicrmw add ptr %x, i32 1 monotonic
    br label %wait
    wait:
    %naps = phi i32 [0, %entry], [%more_naps, %wait]
    %more_naps = add i32 %naps, 1
    %arrived = load atomic i32, ptr %x monotonic, align 4
    %all = icmp eq i32 %arrived, 50
    br i1 %all, label %done, label %wait
    done:"""


def test_more_workgroups_are_admitted_when_the_resident_ones_wait_for_them():
    assert kinds(run(GRID_BARRIER, grid=50)) == []


def test_a_grid_barrier_hangs_if_the_grid_does_not_fit():
    result = run(GRID_BARRIER, grid=50, resident_workgroups=49)
    assert kinds(result) == ["deadlock"]
    assert "only 49 are resident" in result.report()


LOCK_WITHIN_A_WAVE = """br label %spin
    spin:
    %held = atomicrmw xchg ptr %x, i32 1 acquire
    %busy = icmp ne i32 %held, 0
    br i1 %busy, label %spin, label %locked
    locked:
    store atomic i32 0, ptr %x release, align 4"""


@pytest.mark.parametrize("target, expected", [("sm_80", []), ("gfx942", ["deadlock"])])
def test_only_independent_lanes_can_wait_for_each_other(target, expected):
    assert kinds(run(LOCK_WITHIN_A_WAVE, target, block=32)) == expected


def test_polling_with_a_time_limit_is_no_deadlock():
    body = """br label %wait
    wait:
    %tries = phi i32 [1, %entry], [%doubled, %again]
    %flag = load atomic i32, ptr %x monotonic, align 4
    %set = icmp ne i32 %flag, 0
    br i1 %set, label %done, label %again
    again:
    %doubled = shl i32 %tries, 1
    %give_up = icmp eq i32 %doubled, 0
    br i1 %give_up, label %done, label %wait
    done:"""
    assert kinds(run(body)) == []


@pytest.mark.parametrize("target", IDS)
@pytest.mark.parametrize("sets_at, expected", [(20, []), (99, ["deadlock"])])
def test_a_waiting_loop_keeps_taking_part_in_barriers(target, sets_at, expected):
    """Thread 0 counts to 30 and then stays there, setting the flag on the way if it can."""
    body = f"""%leader = icmp eq i32 %t, 0
    br label %round
    round:
    %n = phi i32 [0, %entry], [%capped, %check]
    %step = zext i1 %leader to i32
    %next = add i32 %n, %step
    %capped = call i32 @llvm.umin.i32(i32 %next, i32 30)
    %now = icmp eq i32 %n, {sets_at}
    br i1 %now, label %set, label %check
    set:
    store atomic i32 1, ptr %x monotonic, align 4
    br label %check
    check:
    BARRIER
    %flag = load atomic i32, ptr %x monotonic, align 4
    BARRIER
    %stop = icmp ne i32 %flag, 0
    br i1 %stop, label %done, label %round
    done:"""
    assert kinds(run(body, target, block=128)) == expected


def test_an_endless_loop_exhausts_the_budget():
    counting = """br label %forever
    forever:
    %i = phi i32 [0, %entry], [%next, %forever]
    %next = add i32 %i, 1
    store i32 %next, ptr %x
    br label %forever
    never:"""
    result = run(counting, max_steps=1000)
    assert result.status == "incomplete"
    assert "max_steps" in result.message


def test_an_unmodelled_instruction_matters_only_if_it_is_reached():
    body = """%is = icmp eq i32 %t, 40
    br i1 %is, label %odd, label %done
    odd:
    call void @llvm.amdgcn.no.such.thing()
    br label %done
    done:"""
    assert run(body, block=40).status == "clean"
    assert "llvm.amdgcn.no.such.thing" in run(body, block=41).message


def test_a_grid_barrier_that_counts_its_tries_still_lets_the_others_in():
    body = GRID_BARRIER.replace("%all = icmp eq", "%late = icmp eq i32 %naps, -1\n%full = icmp eq")
    body = body.replace("br i1 %all", "%all = or i1 %full, %late\nbr i1 %all").replace("50", "6")
    result = run(body, grid=6)
    assert kinds(result) == []
    assert result.buffers["x"][0] == 6


@pytest.mark.parametrize("body", ["", "BARRIER", "%same = load volatile i32, ptr %x"])
def test_a_loop_with_no_way_out_is_incomplete(body):
    result = run(f"br label %again\nagain:\n{body}\nbr label %again\nnever:", block=128)
    assert result.status == "incomplete"
    assert "cannot end" in result.message


def test_a_lock_that_is_never_released_keeps_the_race_beside_it():
    ptx = """.version 8.0
    .target sm_80
    .entry k(.param .u64 words) {
      .reg .b64 %lock; .reg .b32 %hint, %was; .reg .pred %held;
      ld.param.u64 %lock, [words];
      ld.global.u32 %hint, [%lock + 4]; add.u32 %hint, %hint, 1; st.global.u32 [%lock + 4], %hint;
      again: atom.global.cas.b32 %was, [%lock], 0, 1; setp.ne.u32 %held, %was, 0; @%held bra again;
    }"""
    result = sim.run(ptx, {"words": np.zeros(2, np.int32)}, grid=2, block=1)
    assert {finding.kind for finding in result.findings} == {"data-race", "deadlock"}
