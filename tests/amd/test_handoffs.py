"""Data that one thread's atomic hands over for its whole workgroup, and loops that wait for it."""

import pytest
from sync_kernels import ACQUIRE, BARE, READ, SYNC, WRITE, by_wave, run, verdict

FENCE = 'fence syncscope("agent") seq_cst'
LANES_MEET = "wave.barrier()"


def by_leader(label, body):
    return f"br i1 %leads, label %{label}, label %{label}.end\n{label}:\n{body}\nbr label %{label}.end\n{label}.end:"


def poll(flag):
    return f"""br label %poll
        poll:
        %seen = load atomic i32, GLOBAL {flag} monotonic, align 4
        %set = icmp ne i32 %seen, 0
        br i1 %set, label %polled, label %poll
        polled:"""


def handoff(before_flag, after_flag, release="", acquire="", waves=2, target="gfx1100", header=""):
    """Workgroup 0 writes, and its first thread sets a flag. That of workgroup 1 polls it, and then all read."""
    return run(
        "%g = i32 workgroup.id.x()",
        "%leads = icmp eq i32 %t, 0",
        "%flag = getelementptr i32, GLOBAL %out, i32 500",
        "switch i32 %g, label %consume [i32 0, label %produce]",
        "produce:\nstore i32 %t, GLOBAL %source",
        *before_flag,
        by_leader("send", f"{release}\nstore atomic i32 1, GLOBAL %flag monotonic, align 4"),
        "ret void\nconsume:",
        by_leader("receive", f"{poll('%flag')}\n{acquire}"),
        *after_flag,
        "%got = load i32, GLOBAL %source\nstore i32 %got, GLOBAL %result",
        target=target,
        header=header,
        grid=2,
        waves=waves,
    )


def test_the_thread_with_the_flag_fences_for_its_workgroup():
    assert verdict(handoff([SYNC], [SYNC], FENCE, FENCE)) == "clean"


@pytest.mark.parametrize(("meet", "waves"), [(SYNC, 2), (LANES_MEET, 1)])
def test_a_fence_by_every_thread_across_the_barrier_is_a_note(meet, waves):
    for result in (
        handoff([FENCE.replace("seq_cst", "release"), meet], [meet], acquire=FENCE, waves=waves),
        handoff([meet], [meet, FENCE.replace("seq_cst", "acquire")], release=FENCE, waves=waves),
    ):
        assert verdict(result) == "note"
        assert "another the fence" in result.notes[0].details[0]


def test_a_fence_by_every_thread_still_needs_the_barrier():
    assert verdict(handoff([FENCE], [SYNC], acquire=FENCE)) == "data-race"
    assert verdict(handoff([SYNC], [FENCE], release=FENCE)) == "data-race"
    assert verdict(handoff([FENCE, LANES_MEET], [SYNC], acquire=FENCE)) == "data-race"


def test_a_fence_by_one_thread_on_the_wrong_side_of_the_barrier_is_named():
    early = handoff([by_leader("fence", FENCE), SYNC], [SYNC], acquire=FENCE)
    late = handoff([SYNC], [SYNC, by_leader("fence", FENCE)], release=FENCE)
    assert [finding.missing for result in (early, late) for finding in result.findings] == [
        "release",
        "acquire",
    ]


def test_a_missing_acquire_is_named_when_a_third_workgroup_passes_the_news_on():
    result = run(
        "%g = i32 workgroup.id.x()",
        "%flag = getelementptr i32, GLOBAL %out, i32 1",
        "switch i32 %g, label %consume [i32 0, label %produce i32 1, label %relay]",
        "produce:\nstore i32 7, GLOBAL %x\nstore atomic i32 1, GLOBAL %out release, align 4\nret void",
        f"relay:\n{poll('%out').replace('poll', 'first').replace('%se', '%first.se')}\n{FENCE}",
        "store atomic i32 1, GLOBAL %flag monotonic, align 4\nret void",
        f"consume:\n{poll('%flag')}",
        "%got = load i32, GLOBAL %x\nstore i32 %got, LDS %mine",
        grid=3,
        block=1,
    )
    assert [finding.missing for finding in result.findings] == ["acquire"]


@pytest.mark.parametrize(
    ("scope", "data", "missing"),
    [
        ("workgroup", "GLOBAL %x", []),
        ("workgroup-one-as", "LDS @lds", []),
        ("workgroup-one-as", "GLOBAL %x", ["address-space"]),
    ],
)
def test_a_one_as_fence_reaches_only_the_space_of_the_flag(scope, data, missing):
    result = run(
        "store atomic i32 0, LDS @next monotonic, align 4",
        SYNC,
        "switch i32 %t, label %done [i32 0, label %produce i32 32, label %consume]",
        f'produce:\nstore i32 7, {data}\nfence syncscope("{scope}") release',
        "store atomic i32 1, LDS @next monotonic, align 4\nret void",
        f"consume:\n{poll('@next').replace('GLOBAL', 'LDS')}",
        f'fence syncscope("{scope}") acquire\n%got = load i32, {data}\nstore i32 %got, GLOBAL %out',
        "ret void\ndone:",
    )
    assert [finding.missing for finding in result.findings] == missing


@pytest.mark.parametrize("delay", [100, 1000, 10_000, 100_000])
@pytest.mark.parametrize(("sent", "expected"), [(1, "clean"), (0, "deadlock")])
def test_news_takes_many_barriers_to_end_a_waiting_loop(delay, sent, expected):
    result = run(
        "%g = i32 workgroup.id.x()",
        "%leads = icmp eq i32 %t, 0",
        "br label %start\nstart:",
        "switch i32 %g, label %wait [i32 0, label %work]",
        "work:\n%i = phi i32 [0, %start], [%next, %work]\n%next = add i32 %i, 1",
        f"%more = icmp ult i32 %next, {delay}\nbr i1 %more, label %work, label %send",
        f"send:\nstore atomic i32 {sent}, GLOBAL %out release, align 4\nret void",
        "wait:",
        by_leader("look", "%seen = load atomic i32, GLOBAL %out acquire, align 4\nstore i32 %seen, LDS @lds"),
        SYNC,
        "%news = load i32, LDS @lds",
        *[SYNC] * 12,
        "%set = icmp ne i32 %news, 0\nbr i1 %set, label %done, label %wait\ndone:",
        target="gfx942",
        grid=2,
    )
    assert verdict(result) == expected


@pytest.mark.parametrize(
    ("target", "acquire", "meet", "expected"),
    [
        ("gfx942", FENCE, BARE, "note"),
        ("gfx942", "%again = load atomic i32, GLOBAL %flag acquire, align 4", BARE, "note"),
        ("gfx942", "", BARE, "data-race"),
        ("gfx942", FENCE, "", "data-race"),
        ("gfx1100", FENCE, BARE, "data-race"),
    ],
)
def test_a_bare_barrier_passes_on_an_acquire_where_a_workgroup_has_one_cache(target, acquire, meet, expected):
    assert verdict(handoff([SYNC], [meet], FENCE, acquire, target=target)) == expected


GLOBAL_WRITE = "store i32 %t, GLOBAL %source"
GLOBAL_READ = "%from = getelementptr i32, GLOBAL %x, i32 %mirror\n" + READ.replace(
    "LDS %theirs", "GLOBAL %from"
)
SIGNAL, WAIT = "s.barrier.signal(i32 -1)", "s.barrier.wait(i16 -1)"


@pytest.mark.parametrize(
    ("target", "ending", "staying", "expected"),
    [
        ("gfx942", [WRITE], [BARE, READ], "clean"),
        ("gfx942", [WRITE], [READ], "data-race"),
        ("gfx942", [BARE, WRITE], [BARE, READ], "data-race"),
        ("gfx942", [GLOBAL_WRITE], [BARE, GLOBAL_READ], "clean"),
        ("gfx1100", [GLOBAL_WRITE], [BARE, GLOBAL_READ], "data-race"),
        ("gfx1100", [GLOBAL_WRITE], [BARE, ACQUIRE, GLOBAL_READ], "clean"),
        ("gfx1250", [SIGNAL, WRITE], [SIGNAL, WAIT, READ], "data-race"),
        ("gfx1250", [SIGNAL, WRITE], [SIGNAL, WAIT, SIGNAL, WAIT, READ], "clean"),
    ],
)
def test_the_end_of_a_wave_waits_for_its_accesses(target, ending, staying, expected):
    bodies = ["\n".join(ending), "\n".join(staying)]
    for ordered in (bodies, bodies[::-1]):
        assert verdict(run(by_wave(*ordered), target=target)) == expected
