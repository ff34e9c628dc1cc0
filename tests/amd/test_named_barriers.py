import pytest
from sync_kernels import (
    ACQUIRE,
    BARE,
    BARRIER,
    READ,
    RELEASE,
    SYNC,
    WRITE,
    asm,
    by_wave,
    kinds,
    module,
    output,
    run,
    verdict,
)

from sim.frontends.inputs import open_input
from sim.isa.emitter import Emitter
from sim.program.launch import Shape
from sim.program.targets import find_target

JOIN, WAIT, LEAVE = "s.barrier.join(LDS @a)", "s.barrier.wait(i16 1)", "s.barrier.leave(i16 1)"
SIGNAL_ALL, WAIT_ALL = "s.barrier.signal(i32 -1)", "s.barrier.wait(i16 -1)"


def init(count):
    return f"s.barrier.init(LDS @a, i32 {count})"


def signal(count=0, barrier="@a"):
    return f"s.barrier.signal.var(LDS {barrier}, i32 {count})"


def waves(*programs):
    return by_wave(*("\n".join(program) for program in programs))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([RELEASE, JOIN, signal(2), WAIT, ACQUIRE], "clean"),
        ([JOIN, signal(2), WAIT, ACQUIRE], "data-race"),
        ([RELEASE, JOIN, signal(2), WAIT], "data-race"),
        ([JOIN, signal(2), RELEASE, WAIT, ACQUIRE], "data-race"),
        ([asm("s_wait_dscnt 0"), JOIN, signal(2), WAIT], "clean"),
        ([RELEASE, SIGNAL_ALL, "%v = load i32, GLOBAL %source", WAIT_ALL, ACQUIRE], "clean"),
        ([SIGNAL_ALL, RELEASE, WAIT_ALL, ACQUIRE], "data-race"),
        ([RELEASE, SIGNAL_ALL, WAIT_ALL, ACQUIRE], "clean"),
        ([JOIN, SYNC], "clean"),
        (
            [
                RELEASE,
                asm("s_barrier_join 3\\0As_mov_b32 m0, $0\\0As_barrier_signal m0", "s", f"i32 {2 << 16 | 3}"),
                asm("s_barrier_wait 1"),
                ACQUIRE,
            ],
            "clean",
        ),
    ],
)
def test_a_barrier_orders_memory_between_fences(lines, expected):
    assert verdict(run(WRITE, *lines, READ)) == expected


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([signal()], "nothing orders that after an init"),
        ([waves([init(2)], []), signal()], "nothing orders that after an init"),
        ([JOIN, LEAVE], "nothing orders that after an init"),
        ([init(0)], "count of 0"),
        ([init(128)], "count of 128"),
        ([waves([signal(3), signal(1)], [])], "already has 1"),
        ([WAIT], "has not joined"),
        ([LEAVE], "has not joined"),
        ([init(2), JOIN, BARE, LEAVE, WAIT], "has not joined"),
        ([init(1), JOIN, BARE, LEAVE], "expects no one"),
        ([signal(2), JOIN, WAIT], "join is not ordered"),
        ([waves([signal(1)], [JOIN, WAIT])], "join is not ordered"),
        ([waves([JOIN, WAIT], [signal(1)])], "join is not ordered"),
        ([JOIN, BARE, waves([signal(1), signal(1)], []), BARE, WAIT], "part of a later one"),
        (["s.barrier.init(LDS @a, i32 %mirror)"], "count differs between the lanes"),
        (["%odd = trunc i32 %t to i1", "%p = select i1 %odd, LDS @a, LDS @b", signal(2, "%p")], "differs"),
        ([signal(2, "@next"), JOIN], "not the address of a named barrier"),
        (["s.barrier.signal(i32 -2)"], "trap handler"),
        ([asm("s_barrier_join 17")], "does not exist"),
    ],
)
def test_misuse(lines, words):
    result = run(*lines)
    assert any(words in f.message for f in result.findings if f.kind == "barrier-misuse"), result.report()


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([waves([init(2)], []), BARE, JOIN, signal(), WAIT, signal(), WAIT], "clean"),
        ([JOIN, init(2), BARE, waves([signal(), WAIT], [LEAVE])], "clean"),
        ([JOIN, BARE, waves([signal(2), signal(2)], [WAIT])], "clean"),
        ([JOIN, BARE, waves([signal(1), init(2)], []), BARE, WAIT], "clean"),
        ([JOIN, "s.barrier.join(LDS null)", signal(0, "null"), WAIT, "s.wakeup.barrier(LDS @a)"], "clean"),
        ([waves([JOIN, signal(3), LEAVE], [])], "note"),
        ([JOIN, signal(2), WAIT, waves([signal(), WAIT], [])], "deadlock"),
        ([JOIN, signal(2), JOIN, WAIT], "barrier-misuse deadlock"),
        ([WAIT_ALL], "deadlock"),
        ([waves([SIGNAL_ALL, "s.sleep(i32 1)", WAIT_ALL], []), JOIN], "clean"),
        ([JOIN, waves([BARE], ["unreachable()"])], "trap"),
        (["%v = load i32, LDS @a"], "invalid-access"),
    ],
)
def test_protocols(lines, expected):
    assert verdict(run(*lines)) == expected


def test_a_masked_off_lane_is_divergence():
    lines = ["%odd = trunc i32 %t to i1", "br i1 %odd, label %some, label %all", "some:", signal(2)]
    assert "barrier-divergence" in kinds(run(*lines, "br label %all", "all:", BARE))


def test_a_wave_that_signals_and_ends_stands_in_for_no_other():
    meet = [RELEASE, SIGNAL_ALL, WAIT_ALL, ACQUIRE]
    read_last = ["%p = getelementptr i32, LDS %mine, i32 32", READ.replace("%theirs", "%p")]
    assert verdict(run(WRITE, waves([SIGNAL_ALL], meet + read_last, meet), waves=3)) == "clean"


def test_a_hang_names_the_barrier_and_who_is_missing():
    (finding,) = run(JOIN, waves([signal(3), WAIT], [signal(3), WAIT], []), waves=3).findings
    assert finding.message.endswith(
        "named barrier a (ID 1, workgroup scope), which has 2 of 3 arrivals (from waves 0-1); "
        "wave 2 did not arrive; it was joined by waves 0-2; wave 2 ended without leaving"
    )


def test_state_and_is_first():
    state = ["%s = i32 s.get.named.barrier.state(LDS @a)", "store i32 %s, GLOBAL %result"]
    assert output(run(signal(5), BARE, *state), 1) == [2 << 16 | 5 << 4 | 1]
    first = ["%f = i1 s.barrier.signal.isfirst(i32 -1)", WAIT_ALL, "%n = zext i1 %f to i32"]
    assert sum(output(run(*first, "store i32 %n, GLOBAL %result", waves=4), 128)) == 32


BY_HAND = [BARE, waves(["s.barrier.signal(i32 -3)"], []), "s.barrier.wait(i16 -3)"]


@pytest.mark.parametrize("barrier", [["s.cluster.barrier()"], BY_HAND])
@pytest.mark.parametrize(("scope", "expected"), [("cluster", "clean"), ("workgroup", "data-race")])
def test_data_crosses_the_cluster_barrier_with_cluster_fences(barrier, scope, expected):
    result = run(
        "%g = i32 workgroup.id.x()",
        "%other = xor i32 %g, 1",
        "%own = getelementptr [64 x i32], GLOBAL %source, i32 %g",
        "%far = getelementptr [64 x i32], GLOBAL %source, i32 %other",
        "store i32 %g, GLOBAL %own",
        f'fence syncscope("{scope}") release',
        *barrier,
        f'fence syncscope("{scope}") acquire',
        "%v = load i32, GLOBAL %far",
        "%to = getelementptr [64 x i32], GLOBAL %result, i32 %g",
        "store i32 %v, GLOBAL %to",
        grid=4,
        cluster=2,
    )
    assert verdict(result) == expected


@pytest.mark.parametrize(("space", "step"), [(3, 16), (15, 1)])
def test_array_elements_are_separate_barriers(space, step):
    pointer = f"ptr addrspace({space})"
    result = run(
        f"%own = getelementptr {BARRIER}, {pointer} @row, i32 %wave",
        f"s.barrier.init({pointer} %own, i32 7)",
        f"%bytes = mul i32 %wave, {step}",
        f"%same = getelementptr i8, {pointer} @row, i32 %bytes",
        f"s.barrier.signal.var({pointer} %same, i32 0)",
        f"%s = i32 s.get.named.barrier.state({pointer} %own)",
        "store i32 %s, GLOBAL %result",
        header=f"@row = addrspace({space}) global [2 x {BARRIER}] poison",
    )
    assert set(output(result, 64)) == {1 << 16 | 7 << 4 | 1}


@pytest.mark.parametrize(
    ("lines", "is_handler"), [([SIGNAL_ALL, WAIT_ALL], False), ([SIGNAL_ALL, WRITE, WAIT_ALL], True)]
)
def test_adjacent_halves_become_the_core_s_barrier(lines, is_handler, tmp_path):
    b = Emitter(Shape("k", find_target("gfx1200"), 32, (64, 1, 1)))
    open_input(tmp_path / "k.ll", content=module(lines).encode()).translate(b)
    b.finish()
    assert b.program.barrier_is_handler == is_handler
