"""When shared memory and mbarriers may be used (PTX ISA, "Shared State Space", "mbarrier")."""

import pytest
from async_kernels import CLUSTER_SYNC, ON_BARRIER, expect, init, kinds, output, run, says, wait

PEER_BUFFER = "xor.b32 %a, %rank, 1; mapa.shared::cluster.u32 %c, %mine, %a;"


def noted(body, kind, words, **launch):
    result = run(body, **launch)
    return not result.findings and says(result.notes, kind, words)


@pytest.mark.parametrize("before", ["", "barrier.cluster.arrive.relaxed;"])
def test_remote_access_needs_its_owner_to_have_started(before):
    store = f"{PEER_BUFFER} st.shared::cluster.u32 [%c], 1;"
    after = "barrier.cluster.wait;" * bool(before)
    output(f"{before} {after or CLUSTER_SYNC} {store} {CLUSTER_SYNC}", cluster=2)
    early = run(f"{before} {store} {after} {CLUSTER_SYNC}", cluster=2)
    assert says(early.findings, "invalid-access", "not have started")


@pytest.mark.parametrize("visitor", ["%rank0", "!%rank0"])
@pytest.mark.parametrize(
    "access",
    [
        "st.shared::cluster.u32 [%c], 1;",
        "ld.shared::cluster.u32 %b, [%c];",
        "red.shared::cluster.add.u32 [%c], 1;",
    ],
)
def test_an_early_access_is_found_whichever_block_makes_it(visitor, access):
    result = run(f"{PEER_BUFFER} @{visitor} {access} {CLUSTER_SYNC}", cluster=2)
    assert says(result.findings, "invalid-access", "not have started")


@pytest.mark.parametrize(("barrier", "expected"), [("bar.sync 0;", []), ("", ["invalid-access"])])
def test_one_warp_can_tell_the_others_that_the_cluster_has_started(barrier, expected):
    body = f"""barrier.cluster.arrive.relaxed; @%warp0 barrier.cluster.wait; {barrier}
    {PEER_BUFFER} st.shared::cluster.u32 [%c], 1; @!%warp0 barrier.cluster.wait; {CLUSTER_SYNC}"""
    assert kinds(run(body, cluster=2, block=64).findings) == expected


def test_a_flag_shows_that_its_writer_has_started():
    body = f"""@%leader st.release.cluster.global.u32 [%out], 1; @%rank0 bra done;
    again: ld.acquire.cluster.global.u32 %b, [%out]; setp.eq.u32 %p, %b, 0; @%p bra again;
    {PEER_BUFFER} st.shared::cluster.u32 [%c], 1; done: {CLUSTER_SYNC}"""
    assert output(body, cluster=2)[0] == 1


SIGNALS = {
    "arrive": "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%peer];",
    "relaxed": "mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%peer];",
    "st.async": f"st.async.shared::cluster.{ON_BARRIER}.b32 [%c], 1, [%peer];",
}


@pytest.mark.parametrize("owner", [0, 1])
@pytest.mark.parametrize("ending", ["exit", "wait", "barrier"])
@pytest.mark.parametrize("signal", SIGNALS)
def test_a_block_must_outlive_the_arrivals_and_stores_of_others(signal, ending, owner):
    is_store = signal == "st.async"
    body = f"""{init(1, CLUSTER_SYNC)} {PEER_BUFFER} setp.eq.u32 %q, %rank, {owner}; @%q bra own;
    @%first {SIGNALS[signal]} bra done;
    own: {expect(4) * is_store} {wait() * (ending == "wait")}
    done: {CLUSTER_SYNC * (ending == "barrier")}"""
    result = run(body, cluster=2)
    is_safe = ending == "wait" or (ending == "barrier" and not is_store)  # a barrier completes no store
    assert kinds(result.findings) == ([] if is_safe else ["invalid-access"])
    assert is_safe or says(result.findings, "invalid-access", "may have exited")


def test_block_must_outlive_a_copy_from_its_memory():
    copy = f"""st.shared.u32 [%mine], 1; fence.proxy.async; {init(1, CLUSTER_SYNC)} {expect(128)} {PEER_BUFFER}
    @%first cp.async.bulk.shared::cluster.shared::cta.{ON_BARRIER} [%c+128], [buf], 128, [%peer]; {wait()}"""
    output(copy + CLUSTER_SYNC, cluster=2)
    assert noted(copy, "invalid-access", "has read its shared memory", cluster=2)


@pytest.mark.parametrize("end", ["", "@%first mbarrier.inval.shared.b64 [bar];"])
def test_load_of_a_live_mbarrier(end):
    body = f"{init(1)} ld.shared.u32 %a, [bar+4]; bar.sync 0; {end}"
    assert noted(body, "barrier-misuse", "is read as ordinary memory")


def test_memory_of_an_ended_mbarrier_is_ordinary():
    output(f"{init(1)} @%first st.shared.u64 [bar], 1; bar.sync 0; ld.shared.u32 %a, [bar];")
