"""Expected values follow the PTX ISA, "mbarrier"."""

import pytest
from async_kernels import CLUSTER_SYNC, ON_BARRIER, SHOW, X, expect, init, kinds, output, run, says, wait

ARRIVE = "mbarrier.arrive.shared.b64 %token, [bar]; "
WRITE_NEIGHBOUR = "xor.b32 %b, %mine, 4; st.shared.u32 [%b], %t; "
LOAD = f"@%first cp.async.bulk.shared::cta.global.{ON_BARRIER} [buf], [%x], 128, [bar]; "
INVAL = "@%first mbarrier.inval.shared.b64 [bar]; "


@pytest.mark.parametrize(
    "waits", [wait(0), wait(0, "test_wait.parity"), wait("%token", "try_wait"), wait("%token", "test_wait")]
)
def test_a_wait_acquires_the_arrivals(waits):
    out = output(init(64) + WRITE_NEIGHBOUR + ARRIVE + waits + SHOW, block=64)
    assert list(out[:64]) == [t ^ 1 for t in range(64)]


@pytest.mark.parametrize(
    ("meet", "expected"),
    [
        ("mbarrier.arrive.relaxed.cta.shared.b64 _, [bar]; " + wait(), ["data-race"]),
        ("fence.acq_rel.cta; mbarrier.arrive.relaxed.cta.shared.b64 _, [bar]; " + wait(), []),
        (ARRIVE + wait(0, "try_wait.parity.relaxed.cta"), ["data-race"]),
        (ARRIVE + wait(0, "try_wait.parity.relaxed.cta") + "fence.acq_rel.cta; ", []),
    ],
)
def test_relaxed_operations_need_fences(meet, expected):
    assert kinds(run(init(32) + WRITE_NEIGHBOUR + meet + SHOW).findings) == expected


def test_parity_1_passes_on_a_fresh_barrier_and_acquires_nothing_from_the_open_phase():
    assert kinds(run(init(33) + WRITE_NEIGHBOUR + ARRIVE + wait(1) + SHOW).findings) == ["data-race"]


def test_a_drop_lowers_the_count_for_good():
    first_phase = "@!%warp0 mbarrier.arrive_drop.shared.b64 _, [bar]; @!%warp0 ret; " + ARRIVE + wait(0)
    run(init(64) + first_phase + ARRIVE + wait(1), block=64).assert_clean()


def test_pending_count_reads_the_count_before_the_arrival():
    body = "mbarrier.arrive.noComplete.shared.b64 %token, [bar], 2; mbarrier.pending_count.b64 %a, %token; "
    out = output(init(100) + body + "st.global.u32 [%out_mine], %a;")
    assert sorted(out[:32]) == list(range(38, 101, 2))


def test_bytes_may_come_before_they_are_expected():
    assert list(output(init(1) + LOAD + expect(128) + wait() + SHOW)[:32]) == list(X[:32])


def test_complete_tx_ends_a_phase():
    run(init(1) + expect(64) + "mbarrier.complete_tx.shared.b64 [bar], 2; " + wait()).assert_clean()


@pytest.mark.parametrize("how", ["try_wait.parity", "test_wait.parity"])
def test_a_hang_says_what_is_missing(how):
    (finding,) = run(init(2) + expect(144) + LOAD + wait(0, how)).findings
    assert finding.kind == "deadlock"
    assert "phase 0 (parity 0) of the mbarrier at bar + 0: 1 of 2 arrivals and 16 bytes" in finding.message


def counted_loop(how, goes_on):
    return (
        f"{init(1)} mov.u32 %a, 0; more: mbarrier.{how}.parity.shared.b64 %p, [bar], 0; add.u32 %a, %a, 1; "
        f"{goes_on} bra more; st.global.u32 [%out_mine], %a;"
    )


@pytest.mark.parametrize("how", ["try_wait", "test_wait"])
@pytest.mark.parametrize("tries", [50, 6000])
def test_a_bounded_loop_ends(how, tries):
    assert output(counted_loop(how, f"setp.lt.and.u32 %q, %a, {tries}, !%p; @%q"))[0] == tries


@pytest.mark.parametrize("goes_on", ["@!%p", "setp.gt.u32 %q, %a, 1000000000; @%q trap; @!%p"])
def test_a_loop_that_counts_its_tests_and_never_goes_on_is_a_deadlock(goes_on):
    assert kinds(run(counted_loop("test_wait", goes_on)).findings) == ["deadlock"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (init(0), "count out of range"),
        ("@%first mbarrier.init.layout::v1.shared.b64 [bar], 512;", "from 1 to 511"),
        (ARRIVE, "before any mbarrier.init"),
        (init(32, then="") + ARRIVE, "may be used before"),
        (init(32) + INVAL + "bar.sync 0; " + ARRIVE, "after mbarrier.inval"),
        (init(32) + "@%first st.shared.u32 [bar], 0; bar.sync 0; " + ARRIVE, "a store overwrote it"),
        (init(1) + "@%first mbarrier.arrive.shared.b64 _, [bar], 2;", "too many arrivals"),
        (init(1) + 2 * (expect(128) + LOAD), "too many arrivals"),
        (init(1) + expect(128) + LOAD + LOAD.replace("buf", "buf+128") + wait(), "no expect_tx"),
        (init(1) + expect(1 << 20), "byte count out of range"),
        (init(32) + "mbarrier.arrive.noComplete.shared.b64 %token, [bar], 1;", ".noComplete"),
        (init(32) + "mbarrier.arrive_drop.shared.b64 _, [bar];", "dropped"),
        (init(33) + ARRIVE + "mbarrier.pending_count.b64 %a, %token;", "needs the token"),
    ],
)
def test_misuse(body, words):
    assert says(run(body).findings, "barrier-misuse", words)


@pytest.mark.parametrize("at", ["shared.b64 [bar+4]", "b64 [%out]"])
def test_a_barrier_lies_aligned_in_shared_memory(at):
    assert kinds(run(f"@%first mbarrier.init.{at}, 1;").findings) == ["invalid-access"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (init(1) + init(1), "initialised again"),
        (init(33) + ARRIVE + INVAL, "invalidated with no order"),
        (init(1) + wait(3), "parity other than"),
        (init(16) + ARRIVE, "before any wait saw"),
        (
            init(32) + ARRIVE + wait() + "mbarrier.arrive.shared.b64 _, [bar]; " + wait("%token", "try_wait"),
            "token",
        ),
        (init(1) + expect(128) + LOAD, "a block exits"),
    ],
)
def test_doubtful_uses_are_notes(body, words):
    result = run(body)
    result.assert_clean()
    assert any(words in note.message for note in result.notes)


def hand_over(scope):
    give = "mapa.shared::cluster.u32 %b, %mine, 1; @%rank0 st.shared::cluster.u32 [%b], %t; "
    arrive = f"@%rank0 mbarrier.arrive.release.{scope}.shared::cluster.b64 _, [%peer]; @%rank0 ret; "
    return give + arrive + wait(0, f"try_wait.parity.acquire.{scope}") + SHOW


def test_a_remote_arrival_hands_data_over():
    assert list(output(init(32, CLUSTER_SYNC) + hand_over("cluster"), cluster=2)[32:64]) == list(range(32))


def test_block_scope_across_blocks_is_a_note():
    result = run(init(32, CLUSTER_SYNC) + hand_over("cta"), cluster=2)
    assert (kinds(result.findings), kinds(result.notes)) == ([], ["data-race"])


@pytest.mark.parametrize("between", ["", "bar.sync 0;"])
@pytest.mark.parametrize(
    ("release", "acquire", "notes"),
    [("cluster", "cluster", []), ("cta", "cluster", ["data-race"]), ("cluster", "cta", ["data-race"])],
)
def test_relaxed_operations_between_blocks_take_the_scope_of_their_fences(release, acquire, between, notes):
    body = hand_over("cluster").replace(".release.", ".relaxed.").replace(".acquire.", ".relaxed.")
    arrive = "@%rank0 mbarrier.arrive"
    body = body.replace(arrive, f"fence.acq_rel.{release}; {between} {arrive}")
    result = run(init(32, CLUSTER_SYNC) + body.replace(SHOW, f"fence.acq_rel.{acquire}; {SHOW}"), cluster=2)
    assert (kinds(result.findings), kinds(result.notes)) == ([], notes)


@pytest.mark.parametrize(("proxy_fence", "expected"), [("fence.proxy.async;", []), ("", ["data-race"])])
def test_a_proxy_fence_counts_when_another_thread_sets_the_flag(proxy_fence, expected):
    write = f"@%rank0 st.global.u32 [%x_mine], %t; {proxy_fence} fence.acq_rel.gpu; bar.sync 0; "
    flag = "@%leader st.relaxed.gpu.global.u32 [%out+2048], 1; @%rank0 ret; "
    poll = "{ poll: ld.acquire.gpu.global.u32 %a, [%out+2048]; setp.eq.u32 %p, %a, 0; @%p bra poll; }"
    second_warps_words = expect(128) + LOAD.replace("[%x]", "[%x+128]") + wait()
    result = run(init(1) + write + flag + poll + second_warps_words, block=64, cluster=2)
    assert kinds(result.findings) == expected


@pytest.mark.parametrize(("proxy_fence", "expected"), [("fence.proxy.async;", []), ("", ["data-race"])])
def test_an_atomic_store_needs_a_proxy_fence_even_once_it_has_been_read(proxy_fence, expected):
    atomics = "@%first st.relaxed.gpu.global.u32 [%x], 7; @%first ld.relaxed.gpu.global.u32 %a, [%x]; "
    result = run(init(1) + atomics + proxy_fence + expect(128) + LOAD + wait())
    assert kinds(result.findings) == expected


def test_a_store_is_the_twin_of_one_that_a_copy_has_repeated():
    """The wait orders thread 2 after the copy, but not after thread 0's store."""
    others = "setp.eq.u32 %q, %t, 1; @%q ld.shared.u32 %a, [buf]; @%q st.global.u32 [%out], %a; "
    relaxed = "@%first mbarrier.arrive.expect_tx.relaxed.cta.shared.b64 _, [bar], 128; "
    store = f"st.shared.u32 [buf], {X[0]}; "
    last = f"setp.eq.u32 %q, %t, 2; @%q {store}"
    result = run(init(1) + f"@%first {store} fence.proxy.async; " + others + relaxed + LOAD + wait() + last)
    assert result.findings
    assert all((1, 0, 0) in [site.thread for site in finding.sites] for finding in result.findings)


@pytest.mark.parametrize(
    ("fence", "expected"), [("fence.mbarrier_init.release.cluster;", []), ("", ["barrier-misuse"])]
)
def test_the_init_fence_releases_inits(fence, expected):
    relaxed = f"{fence} barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
    assert kinds(run(init(32, relaxed) + hand_over("cluster"), cluster=2).findings) == expected


def test_the_init_fence_releases_nothing_else():
    relaxed = "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;"
    assert kinds(run(WRITE_NEIGHBOUR + init(1, relaxed) + SHOW, cluster=2).findings) == ["data-race"]


def test_a_multicast_arrival_reaches_each_rank_in_its_mask():
    arrive = (
        "@%leader mbarrier.arrive.cluster.shared::cluster.multicast::cluster::32b.b64 _, [bar], 1, MASK; "
    )
    body = init(1, CLUSTER_SYNC) + arrive + wait(0, "try_wait.parity.cluster")
    run(body.replace("MASK", "3"), cluster=2, target="sm_107a").assert_clean()
    assert says(
        run(body.replace("MASK", "0x10003"), cluster=2, target="sm_107a").findings,
        "barrier-misuse",
        "rank 16",
    )


def test_a_remote_barrier_cannot_be_waited_on():
    body = "@%rank0 mbarrier.try_wait.parity.shared.b64 %p, [%peer], 1; " + CLUSTER_SYNC
    assert says(run(init(1, CLUSTER_SYNC) + body, cluster=2).findings, "barrier-misuse", "another block")


def test_a_remote_arrival_after_its_owner_has_gone():
    # Rank 1's try gives up only once nothing else can move, and by then rank 0 has exited.
    late = "mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; "
    late += "@!%p mbarrier.arrive.shared::cluster.b64 _, [%peer];"
    result = run(init(32, CLUSTER_SYNC) + "@%rank0 ret; " + late, cluster=2)
    assert says(result.findings, "invalid-access", "may have exited")


@pytest.mark.parametrize("how", ["try_wait", "test_wait"])
def test_a_wait_whose_result_is_ignored_orders_nothing(how):
    result = run(f"""{init(32)} st.shared.u32 [%mine], %t; mbarrier.arrive.shared.b64 _, [bar];
    mbarrier.{how}.parity.shared.b64 %p, [bar], 0; selp.u32 %b, 1, 0, %p;
    ld.shared.u32 %a, [buf]; st.global.u32 [%out_mine], %a;""")
    assert kinds(result.findings) == ["data-race"]
    assert "is never used" in result.report()


@pytest.mark.parametrize("follows_others", [True, False])
def test_an_init_after_the_init_fence_is_a_note_only_if_it_follows_others(follows_others):
    others = "@%first mbarrier.init.shared.b64 [bar+8], 1; " * follows_others
    result = run(
        f"""{others}fence.mbarrier_init.release.cluster;
        {init(32, "barrier.cluster.arrive.relaxed; barrier.cluster.wait;")}
        mbarrier.arrive.shared::cluster.b64 _, [%peer]; {wait()}""",
        cluster=2,
    )
    assert kinds(result.findings) == ["barrier-misuse"] * (not follows_others)
    assert says(result.notes, "barrier-misuse", "after the fence") == follows_others


def test_a_hang_leads_with_the_mbarrier_that_holds_up_the_cluster():
    result = run(f"{init(1)} @%rank0 bra END; {wait()} END: {CLUSTER_SYNC}", cluster=2)
    assert says(result.findings, "deadlock", "1 of 1 arrivals")
