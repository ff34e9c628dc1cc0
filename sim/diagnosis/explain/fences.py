"""Finds what is wrong with the release on one side of a race and the acquire on the other."""

from __future__ import annotations

from collections.abc import Sequence

from sim.diagnosis.explain.between import Ran
from sim.diagnosis.explain.pair import Missing, Pair
from sim.state.codes import Opcode, Order, Planes, Space


def _scope(ran: Ran) -> int:
    return ran.scope


def fault_in_fences(
    pair: Pair, releasing: Sequence[Ran], acquiring: Sequence[Ran], leaves: str, arrives: str
) -> Missing | None:
    """`releasing` is all that could release the first access by the point called `leaves`, and `acquiring` all
    that could acquire for the second from the point called `arrives`."""
    first, second, words = pair.first, pair.second, pair.words
    releases = [ran for ran in releasing if ran.order & Order.RELEASE]
    acquires = [ran for ran in acquiring if ran.order & Order.ACQUIRE]
    release = f"{words.fence(Order.RELEASE, pair.scope)} between {first.access} and {leaves}"
    acquire = f"{words.fence(Order.ACQUIRE, pair.scope)} between {arrives} and {second.access}"
    if (
        bool(releases) != bool(acquires)
        and (widest := max(releases or acquires, key=_scope)).scope < pair.scope
    ):
        lacking = "acquire" if releases else "release"
        sentence = (
            f"{pair.named(widest.site)} has only {words.scope(widest.scope)} scope, and there is no {lacking}"
        )
        return Missing("release-and-acquire", sentence, f"put {release}, and {acquire}")
    if not releases and not acquires:
        sentence = (
            f"no release and no acquire: nothing releases between {first.access} and {leaves}, "
            f"or acquires after {arrives}"
        )
        return Missing("release-and-acquire", sentence, f"put {release}, and {acquire}")
    if not releases:
        sentence = (
            f"an acquire but no release: {pair.named(acquires[-1].site)} acquires, "
            f"but nothing releases between {first.access} and {leaves}"
        )
        return Missing("release", sentence, f"put {release}")
    if not acquires:
        sentence = (
            f"a release but no acquire: {pair.named(releases[0].site)} releases, "
            f"but nothing acquires between {arrives} and {second.access}"
        )
        return Missing("acquire", sentence, f"put {acquire}")
    return fault_in_reach(pair, releases, acquires)


def fault_in_reach(pair: Pair, releases: Sequence[Ran], acquires: Sequence[Ran]) -> Missing | None:
    """Whether one side's fences all fall short of the other thread, or of the memory."""
    words = pair.words
    for fences, other in ((releases, pair.second), (acquires, pair.first)):
        widest = max(fences, key=_scope)
        if widest.scope < pair.scope:
            sentence = (
                f"{pair.named(widest.site)} has {words.scope(widest.scope)} scope, "
                f"but {pair.elsewhere(other, widest.scope)}"
            )
            return Missing(
                "scope", sentence, f"give both the release and the acquire {words.scope(pair.scope)} scope"
            )
        if not any(ran.planes & pair.plane for ran in fences if ran.scope >= pair.scope):
            return uncovered(pair, widest)
    return None


def uncovered(pair: Pair, fence: Ran) -> Missing:
    """For a fence, or a barrier with its fences, that is tagged for the other address space."""
    covered = pair.words.memory(Space.SHARED if fence.planes & Planes.SHARED else Space.GLOBAL)
    what, memory = pair.named(fence.site), pair.words.memory(pair.space)
    subject = f"the fences round {what} cover" if fence.site.opcode == Opcode.BARRIER else f"{what} covers"
    sentence = f"{subject} only {covered}, but these accesses are to {memory}"
    return Missing("address-space", sentence, f"make the release and the acquire cover {memory} too")
