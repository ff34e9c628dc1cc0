"""Verdicts follow the CUDA Programming Guide on streams and events, and the PTX ISA's memory model."""

import numpy as np
import pytest
from device_kernels import ADD, BARRIER, MOVE, RELEASE, WRITE, Rig, module, poll, text_at

ONE_TO_64 = list(range(1, 65))
GO, WAIT = "griddepcontrol.launch_dependents;\n", "griddepcontrol.wait;\n"
# Each touches all of `a`. The first three write it.
COMMANDS = {
    "store": lambda rig, stream, n: rig.launch(stream, WRITE, n=n),
    "fill": lambda rig, stream, n: stream.fill(rig.a, n, 256),
    "upload": lambda rig, stream, n: stream.copy(rig.a, np.full(64, n + 100, np.uint32)),
    "load": lambda rig, stream, n: rig.launch(stream, MOVE, b=rig.device.allocate(256)),
    "copy": lambda rig, stream, n: stream.copy(rig.device.allocate(256), rig.a, 256),
}
EDGES = {
    "event": lambda rig: rig.right.wait(rig.left.record()),
    "host waits for the stream": lambda rig: rig.left.synchronise(),
    "host waits for an event": lambda rig: rig.device.synchronise(rig.left.record()),
    "through a third stream": lambda rig: (
        rig.device.stream("third").wait(rig.left.record()),
        rig.right.wait(rig.device.stream("third").record()),
    ),
}


@pytest.fixture
def rig():
    return Rig()


@pytest.mark.parametrize("first", COMMANDS)
@pytest.mark.parametrize("second", COMMANDS)
def test_commands_on_two_streams_race_if_one_writes(rig, first, second):
    COMMANDS[first](rig, rig.left, 1)
    COMMANDS[second](rig, rig.right, 2)
    assert rig.verdict() == ([] if {first, second} <= {"load", "copy"} else ["stream-wait"])


@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_orders_two_streams(rig, edge):
    rig.launch(rig.left, WRITE)
    EDGES[edge](rig)
    rig.launch(rig.right, MOVE)
    assert (rig.words(rig.b), rig.verdict()) == (ONE_TO_64, [])


@pytest.mark.parametrize("edge", EDGES)
def test_an_edge_covers_only_what_came_before_it(rig, edge):
    EDGES[edge](rig)
    rig.launch(rig.left, WRITE)
    rig.launch(rig.right, MOVE)
    assert rig.verdict() == ["stream-wait"]


def test_a_race_names_both_lines_and_the_missing_edge(rig):
    rig.launch(rig.left, WRITE)
    rig.right.fill(rig.a + 40, 7, 100)
    [race] = rig.device.findings
    assert "byte 40 of a" in race.message
    assert "st.global" in text_at(race.sites[0]) and race.sites[0].thread == (10, 0, 0)
    assert "rig.right.fill" in text_at(race.sites[1])
    assert "record an event on stream left" in race.help and "on stream right" in race.help
    assert "rig.right.fill(rig.a + 40, 7, 100)" in rig.device.result().report()


def test_disjoint_bytes_do_not_race_however_they_interleave(rig):
    for stream, byte in ((rig.left, 0), (rig.right, 1)):
        rig.launch(stream, f"st.global.u8 [%mine + {byte}], {byte + 1};")
    rig.device.stream().fill(rig.a + 2, 3, 2)
    assert rig.verdict() == []
    assert rig.words(rig.a, 2) == [0x03030201, 0x0201]


def test_atomics_match_across_streams_but_not_with_the_fill_that_resets_them(rig):
    rig.launch(rig.left, ADD)
    rig.launch(rig.right, ADD)
    assert (rig.words(rig.a, 1), rig.verdict()) == ([128], [])
    rig.left.fill(rig.a, 0, 4)
    rig.launch(rig.left, ADD)
    rig.launch(rig.right, "atom.global.add.u32 %v, [%a], 1;")
    assert rig.verdict() == ["stream-wait"]


def test_atomics_of_a_block_s_scope_do_not_match_across_streams(rig):
    for stream in (rig.left, rig.right):
        rig.launch(stream, "red.cta.global.add.u32 [%a], 1;")
    assert rig.verdict() == ["stream-wait"]


def test_equal_stores_and_unused_loads_are_notes(rig):
    rig.launch(rig.left, WRITE)
    rig.launch(rig.right, WRITE)
    rig.launch(rig.device.stream(), "ld.global.u32 %v, [%mine];")
    for stream in (rig.left, rig.right):
        stream.fill(rig.b, 5, 256)
    result = rig.device.result()
    assert not result.findings
    assert {note.details[0][:14] for note in result.notes} == {"both store the", "the value read"}


@pytest.mark.parametrize("consumer_first", [False, True])
@pytest.mark.parametrize(
    ("producer", "consumer", "expected"),
    [
        (WRITE + BARRIER + RELEASE, poll() + MOVE, []),
        (WRITE + BARRIER + RELEASE, poll("relaxed") + "fence.acq_rel.gpu;" + MOVE, []),
        (WRITE + BARRIER + RELEASE, poll("relaxed") + MOVE, ["acquire"]),
        (WRITE + RELEASE, poll() + MOVE, ["release"]),
        (RELEASE + BARRIER + WRITE, poll() + MOVE, ["release"]),
        (WRITE + BARRIER + RELEASE + BARRIER + WRITE, poll() + MOVE, ["release"]),
    ],
)
def test_a_flag_orders_what_its_release_covers(rig, producer, consumer, expected, consumer_first):
    launches = [(rig.left, producer), (rig.right, consumer)]
    for stream, body in launches[:: -1 if consumer_first else 1]:
        rig.launch(stream, body)
    assert sorted(set(rig.verdict())) == expected
    assert rig.words(rig.b) == ONE_TO_64


@pytest.mark.parametrize(
    "signal",
    [
        lambda rig: rig.launch(rig.left, "st.volatile.global.u32 [%f], 1;", block=1),
        lambda rig: rig.left.copy(rig.f, np.ones(1, np.uint32)),
    ],
)
def test_a_kernel_that_waits_for_a_flag_orders_the_rest_of_its_stream(rig, signal):
    rig.launch(rig.right, poll("relaxed"), block=1)
    rig.launch(rig.right, MOVE)
    rig.launch(rig.left, WRITE)
    signal(rig)
    assert (rig.words(rig.b), rig.verdict()) == (ONE_TO_64, [])


@pytest.mark.parametrize(("order", "expected"), [("acquire", []), ("relaxed", ["acquire"])])
def test_a_thread_must_acquire_a_flag_that_a_later_command_set(rig, order, expected):
    rig.launch(rig.left, WRITE)
    rig.left.fill(rig.f, 1, 4)
    rig.launch(rig.right, poll(order) + MOVE)
    assert rig.verdict() == expected


@pytest.mark.parametrize("by_copy", [False, True])
def test_an_adopted_array_has_one_address(rig, by_copy):
    array = np.zeros(128, np.uint32)
    rig.launch(rig.left, WRITE, a=rig.device.adopt(array) + 128)
    if by_copy:
        rig.right.copy(rig.b, array[:64])
    else:
        rig.launch(rig.right, MOVE, a=rig.device.adopt(array[:64]))
    assert rig.verdict() == ["stream-wait"]


@pytest.mark.parametrize(("offset", "expected"), [(4, ["invalid-access"]), (128, [])])
def test_a_copy_must_not_overlap_itself(rig, offset, expected):
    rig.left.copy(rig.a + offset, rig.a, 128)
    assert rig.verdict() == expected


def test_a_c_plus_plus_kernel_goes_by_its_plain_name(rig):
    kernel = rig.device.load(module(_Z3addP6float4S0_i=WRITE, _Z4add2v="")).kernel("add")
    for stream, n in ((rig.left, 1), (rig.right, 2)):
        stream.launch(kernel, 1, 1, (rig.a, 0, 0, n))
    assert [place.label for place in rig.device.findings[0].sites] == ["write in add"] * 2


def test_two_kernels_may_take_turns(rig):
    def turn(number):
        return f"mov.u32 %n, {number}; {poll(label=f'turn{number}')} ld.global.u32 %v, [%a]; mad.lo.u32 %v, %v, 10, %n; st.global.u32 [%a], %v; add.u32 %n, %n, 1; {RELEASE}"  # noqa: E501

    rig.launch(rig.left, turn(1) + turn(3) + turn(5), block=1)
    rig.launch(rig.right, turn(0) + turn(2) + turn(4), block=1)
    assert (rig.words(rig.a, 1), rig.verdict()) == ([12345], [])


def test_a_kernel_and_the_host_may_shake_hands():
    rig = Rig("pinned")
    rig.launch(rig.left, WRITE + BARRIER + RELEASE + "mov.u32 %n, 2;" + poll() + MOVE)
    assert rig.device.read(rig.f, 1, np.uint32, atomic=True)[0] == 1
    rig.device.write(rig.a, 2 * rig.device.read(rig.a, 64, np.uint32))
    rig.device.write(rig.f, np.uint32(2), atomic=True)
    assert (rig.words(rig.b), rig.verdict()) == ([2 * n for n in ONE_TO_64], [])


def test_a_wait_that_nothing_ends_is_a_deadlock_once_the_host_blocks(rig):
    rig.launch(rig.left, poll())
    rig.launch(rig.right, WRITE)
    rig.right.synchronise()
    assert not rig.device.findings
    assert rig.verdict() == ["deadlock"]


def test_a_stream_that_waits_for_its_own_waiter_is_a_deadlock(rig):
    rig.launch(rig.left, poll())
    rig.right.wait(rig.left.record())
    rig.launch(rig.right, RELEASE)
    rig.right.synchronise()
    assert [finding.kind for finding in rig.device.findings] == ["deadlock"]


def test_a_launch_that_was_put_aside_still_finds_its_own_faults(rig):
    unwritten = rig.device.allocate(256)
    rig.launch(rig.left, "st.global.u32 [%b], %t;" + poll() + MOVE, a=unwritten)
    rig.launch(rig.right, RELEASE)
    assert {finding.kind for finding in rig.device.result().findings} == {"data-race", "uninitialized-read"}


@pytest.mark.parametrize(
    ("body", "touch"),
    [
        (WRITE, lambda rig: rig.device.read(rig.a, 8)),
        (MOVE, lambda rig: rig.device.write(rig.a, np.ones(16))),
    ],
)
def test_the_host_must_wait_before_it_touches_what_a_launch_uses(body, touch):
    for waits in (True, False):
        rig = Rig("managed")
        touch(rig)
        rig.launch(rig.left, body)
        (rig.left if waits else rig.right).synchronise()
        touch(rig)
        assert rig.verdict() == ([] if waits else ["host-wait"])


@pytest.mark.parametrize("depth", [1, 2, 7])
@pytest.mark.parametrize(
    ("middle", "last", "races"),
    [
        (GO, MOVE, True),
        (GO + WAIT, MOVE, True),
        (WAIT + GO, MOVE, False),
        (WAIT, MOVE, False),
        (GO, WAIT + MOVE, False),
    ],
)
def test_a_chain_of_dependent_launches_is_checked_to_any_depth(rig, depth, middle, last, races):
    """A launch that waits only after it has let the next start keeps that one behind nothing."""
    rig.launch(rig.left, GO + WRITE)
    for _ in range(depth):
        rig.launch(rig.left, middle, dependent=True)
    rig.launch(rig.left, last, dependent=True)
    assert rig.verdict() == (["launch-wait"] if races else [])
