"""The lines between a race, a note and nothing, and histories that outgrow their first storage."""

import numpy as np
import pytest

import sim

BARRIER = """fence syncscope("workgroup") release
call void @llvm.amdgcn.s.barrier()
fence syncscope("workgroup") acquire"""


def run(body, grid=1, block=128, words=256):
    """`only CONDITION: A; B` runs A and B in the threads where an icmp holds. `%x` and `%out` are buffers."""
    lines = []
    for n, line in enumerate(body.strip().splitlines()):
        if line.strip().startswith("only"):
            condition, statements = line.strip().removeprefix("only").split(":", 1)
            lines += [f"%if{n} = icmp {condition}", f"br i1 %if{n}, label %do{n}, label %after{n}", f"do{n}:"]
            lines += [*statements.split(";"), f"br label %after{n}", f"after{n}:"]
        else:
            lines.append(BARRIER if line.strip() == "barrier" else line)
    text = f"""@lds = addrspace(3) global [256 x i32] undef
    define amdgpu_kernel void @k(ptr %x, ptr %out) {{
    %t = call i32 @llvm.amdgcn.workitem.id.x()
    %g = call i32 @llvm.amdgcn.workgroup.id.x()
    %first = mul i32 %g, {block}
    %me = add i32 %first, %t
    %mine = getelementptr i32, ptr %out, i32 %me
    {chr(10).join(lines)}
    ret void
    }}"""
    buffers = {"x": np.zeros(words, np.int32), "out": np.zeros(grid * block, np.int32)}
    return sim.run(text, buffers, grid=grid, block=block, target="gfx942")


def verdict(result):
    assert result.message is None
    return [finding.kind for finding in result.findings] or ("note" if result.notes else "clean")


RACE = ["data-race"]
RULES = {
    "equal values from two waves": ("store i32 7, ptr %x", "note"),
    "a read after its own twin": (
        "store i32 7, ptr %x\n%v = load i32, ptr %x\nstore i32 %v, ptr %mine",
        "note",
    ),
    "another value after only one twin": (
        "store i32 7, ptr %x\nonly eq i32 %t, 127: store i32 8, ptr %x",
        RACE,
    ),
    "a twin of a write that came after a read": (
        """only eq i32 %t, 0: %v = load i32, ptr %x; store i32 %v, ptr %mine; store i32 7, ptr %x
        only eq i32 %t, 64: store i32 7, ptr %x""",
        RACE,
    ),
    "a twin of a value that was stored twice": (
        "only eq i32 %t, 0: store i32 7, ptr %x; store i32 7, ptr %x\nonly eq i32 %t, 64: store i32 7, ptr %x",
        "note",
    ),
    "an equal value that is no twin": (
        """only eq i32 %t, 0: store i32 7, ptr %x
        barrier
        only eq i32 %t, 0: store i32 7, ptr %x
        only eq i32 %t, 64: %v = load i32, ptr %x; store i32 %v, ptr %mine""",
        RACE,
    ),
    "an atomic against an equal store": (
        "only eq i32 %t, 0: store i32 0, ptr %x\nonly eq i32 %t, 64: atomicrmw xchg ptr %x, i32 0 monotonic",
        RACE,
    ),
    "neighbouring bytes": ("%b = getelementptr i8, ptr %x, i32 %t\nstore i8 1, ptr %b", "clean"),
    "one byte of a wider store": (
        """%b = getelementptr i8, ptr %x, i32 15
        only eq i32 %t, 0: store <4 x i32> splat (i32 -1), ptr %x
        only eq i32 %t, 64: store i8 1, ptr %b""",
        RACE,
    ),
    "a racy value that a select drops": (
        """only eq i32 %t, 0: store i32 7, ptr %x
        %v = load i32, ptr %x
        %writer = icmp eq i32 %t, 0
        %kept = select i1 %writer, i32 %v, i32 0
        store i32 %kept, ptr %mine""",
        "note",
    ),
    "a racy value that only the last of many readers uses, before the write": (
        """%v = load i32, ptr %x
        only eq i32 %t, 63: store i32 %v, ptr %mine
        only eq i32 %t, 127: store i32 7, ptr %x""",
        RACE,
    ),
    "the last ticket resets the counter": (
        "%n = atomicrmw add ptr %x, i32 1 monotonic\nonly eq i32 %n, 127: store i32 0, ptr %x",
        "clean",
    ),
    "an earlier ticket resets the counter": (
        "%n = atomicrmw add ptr %x, i32 1 monotonic\nonly eq i32 %n, 100: store i32 0, ptr %x",
        RACE,
    ),
    "padding that is masked away": (
        """only eq i32 %t, 0: store i16 5, ptr addrspace(3) @lds
        barrier
        %v = load i32, ptr addrspace(3) @lds
        %low = and i32 %v, 65535
        store i32 %low, ptr %mine""",
        "clean",
    ),
    "padding that is kept": (
        """only eq i32 %t, 0: store i16 5, ptr addrspace(3) @lds
        barrier
        %v = load i32, ptr addrspace(3) @lds
        %high = lshr i32 %v, 9
        store i32 %high, ptr %mine""",
        ["uninitialized-read"],
    ),
}


@pytest.mark.parametrize("name", RULES)
def test_rule(name):
    body, expected = RULES[name]
    assert verdict(run(body)) == expected


def test_twins_stay_twins_when_they_race_with_a_third_store():
    result = run(
        """only eq i32 %t, 0: store i32 8, ptr %x
        only eq i32 %t, 64: store i32 7, ptr %x; store i32 7, ptr %x
        only eq i32 %t, 128: store i32 7, ptr %x""",
        block=192,
    )
    assert [finding.sites[0].thread for finding in result.findings] == [(0, 0, 0)] * 3


@pytest.mark.parametrize(
    ("acquire", "expected"),
    [
        ("load atomic i32, ptr %x acquire, align 4", "clean"),
        ("load atomic i32, ptr %x monotonic, align 4; fence acquire", "clean"),
        ("load atomic i32, ptr %x monotonic, align 4", RACE),
    ],
)
def test_a_bare_barrier_passes_on_the_lds_order_that_a_wave_has_acquired(acquire, expected):
    result = run(
        f"""only eq i32 %t, 0: store i32 7, ptr addrspace(3) @lds; store atomic i32 1, ptr %x release, align 4
        call void @llvm.amdgcn.s.barrier()
        only eq i32 %t, 64: {acquire}
        call void @llvm.amdgcn.s.barrier()
        only eq i32 %t, 128: store i32 8, ptr addrspace(3) @lds""",
        block=192,
    )
    assert verdict(result) == expected


@pytest.mark.parametrize("careless", [None, 0, 17, 38])
def test_the_one_unordered_reader_among_forty_workgroups(careless):
    result = run(
        f"""%count = getelementptr i32, ptr %x, i32 1
        %v = load i32, ptr %x
        store i32 %v, ptr %mine
        only ne i32 %g, {-1 if careless is None else careless}: fence release
        %n = atomicrmw add ptr %count, i32 1 acquire
        only eq i32 %n, 39: store i32 1, ptr %x""",
        grid=40,
        block=1,
    )
    readers = [finding.sites[0].workgroup for finding in result.findings]
    assert readers == ([] if careless is None else [(careless, 0, 0)])


def test_one_racy_thread_in_a_million():
    result = run(
        """%is = icmp eq i32 %me, 1000000
        %stray = getelementptr i32, ptr %out, i32 5
        %to = select i1 %is, ptr %stray, ptr %mine
        store i32 %me, ptr %to""",
        grid=4096,
        block=256,
    )
    (finding,) = result.findings
    assert finding.count == 1
    assert [(site.workgroup[0], site.thread[0]) for site in finding.sites] == [(0, 5), divmod(1000000, 256)]


def loop(trips, body):
    return f"""br label %before
    before:
    br label %loop
    loop:
    %i = phi i32 [0, %before], [%next, %latch]
    %step = mul i32 %i, %i
    %spread = mul i32 %step, %t
    %slot = urem i32 %spread, 251
    %at = getelementptr i32, ptr %x, i32 %slot
    {body}
    br label %latch
    latch:
    %next = add i32 %i, 1
    %more = icmp ult i32 %next, {trips}
    br i1 %more, label %loop, label %done
    done:"""


@pytest.mark.parametrize("word, readers", [(254, 0), (255, 1)])
def test_an_early_read_survives_the_collection_of_a_long_history(word, readers):
    result = run(
        f"""%rare = getelementptr i32, ptr %x, i32 255
        %written = getelementptr i32, ptr %x, i32 {word}
        only eq i32 %t, 3: %early = load i32, ptr %rare; store i32 %early, ptr %mine
        {loop(3000, "%v = load i32, ptr %at")}
        call void @llvm.amdgcn.s.barrier()
        only eq i32 %t, 100: store i32 1, ptr %written"""
    )
    assert [finding.sites[0].thread for finding in result.findings] == [(3, 0, 0)] * readers


@pytest.mark.parametrize(
    "sync, expected", [("barrier", "clean"), ("call void @llvm.amdgcn.s.barrier()", RACE)]
)
def test_repeated_reads_are_still_checked(sync, expected):
    reads = loop(3000, "%v = load i32, ptr %at\nstore i32 %v, ptr %mine")
    assert verdict(run(f"{reads}\n{sync}\nonly eq i32 %t, 100: store i32 1, ptr %x")) == expected


def test_order_survives_the_collection_of_clocks():
    result = run(
        """%total = getelementptr i32, ptr %x, i32 1
        br label %spin
        spin:
        %held = atomicrmw xchg ptr %x, i32 1 acquire
        %busy = icmp ne i32 %held, 0
        br i1 %busy, label %spin, label %locked
        locked:
        %v = load i32, ptr %total
        %more = add i32 %v, 1
        store i32 %more, ptr %total
        store atomic i32 0, ptr %x release, align 4""",
        grid=20000,
        block=1,
    )
    assert verdict(result) == "clean"
    assert result.buffers["x"][1] == 20000


@pytest.mark.parametrize("each_trip", ["", "%again = load i32, ptr %x"])
def test_a_plain_read_under_many_atomics_is_still_checked(each_trip):
    adds = loop(30000, f"only eq i32 %t, 0: {each_trip}; atomicrmw add ptr %x, i32 1 monotonic")
    start = "only eq i32 %t, 0: %v = load i32, ptr %x; store i32 %v, ptr %mine"
    assert verdict(run(f"{start}\n{adds}", block=2)) == "clean"
    late = "only eq i32 %t, 1: atomicrmw add ptr %x, i32 1 monotonic"
    assert verdict(run(f"{start}\n{adds}\n{late}", block=2)) == RACE
