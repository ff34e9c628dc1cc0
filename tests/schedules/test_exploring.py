import functools
import shlex
from pathlib import Path

import pytest
from two_vendors import module, on_both, ptx, run, scenario, two_threads

import sim
from sim import api
from sim.cli import main
from sim.engine.schedules import Schedule
from sim.runs.settings import Settings

ARRIVE = "@%first mbarrier.arrive.shared.b64 _, [bar]; "
WAIT = "setp.lt.u32 %p, %t, 32; @%p ret; again: mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; @!%p bra again;"


def spin(name, poll, until):
    test = f"%{name}.v = {poll}; %{name}.ok = icmp eq i32 %{name}.v, {until}"
    return (
        f"br label %{name}; {name}:; {test}; br i1 %{name}.ok, label %{name}.end, label %{name}; {name}.end:"
    )


def locked(name, *locks):
    taken = [spin(f"{name}{lock}", f"atomicrmw xchg ptr %{lock}, i32 1 acquire", 0) for lock in locks]
    return "; ".join(taken + [f"store atomic i32 0, ptr %{lock} release, align 4" for lock in locks])


def increment(name):
    load = f"%{name} = load atomic i32, ptr %out monotonic, align 4; %{name}1 = add i32 %{name}, 1"
    return f"{load}; store atomic i32 %{name}1, ptr %out monotonic, align 4"


# The second wave must see 5 before the first, which leaves the barrier after it, replaces that.
OVERTAKEN = "SYNC; " + two_threads(
    "store atomic i32 6, ptr %x monotonic, align 4",
    spin("a", "load atomic i32, ptr %x monotonic, align 4", 5),
)


def hangs(result):
    return [finding.kind for finding in result.findings] == ["deadlock"]


def test_a_waiter_can_be_lapped():
    assert hangs(ptx(ARRIVE * 2 + WAIT, 64))
    ptx(ARRIVE + WAIT, 64, explore=12).assert_clean()


def test_a_waiter_that_was_woken_can_miss_its_phase(monkeypatch):
    monkeypatch.setattr(api, "Settings", functools.partial(Settings, schedule=Schedule(slow_waiters=True)))
    assert hangs(ptx(ARRIVE * 2 + WAIT, 64))
    ptx(ARRIVE + WAIT, 64).assert_clean()


@on_both
def test_a_wave_can_run_ahead_from_a_barrier(target):
    assert hangs(run(OVERTAKEN, target, schedule=2))


@on_both
def test_a_wave_can_lose_its_turn_between_two_locks(target):
    opposed, agreed = (two_threads(locked("a", "x", "y"), locked("b", *order)) for order in ("yx", "xy"))
    assert hangs(run(opposed, target, x=(0, 0)))
    run(agreed, target, x=(0, 0), explore=12).assert_clean()


@on_both
def test_a_look_back_larger_than_the_chip_stays_clean(target):
    body = "%at = getelementptr i32, ptr %x, i32 %group; %next = getelementptr i32, ptr %at, i32 1; "
    look = spin("a", "load atomic i32, ptr %at acquire, align 4", 1)
    body += two_threads(f"{look}; store atomic i32 1, ptr %next release, align 4", "")
    run(body, target, x=[1] + [0] * 9, grid=9, resident_workgroups=3, explore=12).assert_clean()


@on_both
def test_a_wait_that_never_looks_idle_does_not_starve_a_slow_wave(target):
    counting = "atomicrmw add ptr %y, i32 1 monotonic; %a.w = load atomic i32, ptr %x monotonic, align 4"
    wait = spin("a", counting, 6).replace("icmp eq i32 %a.v", "icmp eq i32 %a.w")
    body = two_threads(wait, "store atomic i32 6, ptr %x monotonic, align 4")
    run(body, target, schedule=2, max_steps=1 << 24).assert_clean()


@on_both
def test_values_are_tracked_through_an_atomic_that_ends_a_turn(target):
    """One wave uses a word that was written, and the other ignores one that was not."""
    used = "store i32 1, ptr %x; %v = load atomic i32, ptr %x monotonic, align 4; store i32 %v, ptr %out"
    text = module(two_threads(used, "%w = load atomic volatile i32, ptr %y monotonic, align 4"), target)
    args = {"x": sim.uninitialized(2, "i4"), "out": sim.uninitialized(1, "i4")}
    sim.run(text, args, grid=1, block=128, target=target, explore=12).assert_clean()


def test_outputs_are_checked_in_every_schedule(tmp_path):
    path = scenario(
        tmp_path, two_threads(increment("a"), increment("b")), more="expect: {outputs: {out: [2]}}"
    )
    assert sim.run_scenario(path)[0].as_expected
    (unmet,) = sim.run_scenario(path, explore=12)[0].unmet
    assert unmet.startswith("out[0] is 1, not 2") and "in schedule" in unmet


def test_a_failure_prints_the_command_that_replays_it(tmp_path, capsys):
    path = str(scenario(tmp_path, OVERTAKEN, more="variants: {the one: {}}"))
    assert main([path, "--explore", "12", "--seed", "3"]) == 1
    command = capsys.readouterr().out.split("replay: simrun ")[1].splitlines()[0]
    assert main(shlex.split(command)) == 1
    assert "error[deadlock]" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"explore": -1}, {"schedule": -1}])
def test_negative_numbers_are_bad_input(options):
    with pytest.raises(sim.InputError, match="schedule"):
        run(OVERTAKEN, "gfx942", **options)


@pytest.mark.parametrize(("name", "variant"), [("mbarrier-pipeline", "clean"), ("named-barriers", "correct")])
def test_correct_pipelines_stay_clean(name, variant):
    path = Path(__file__).parents[2] / "scenarios" / f"{name}.yaml"
    (result,) = sim.run_scenario(path, variant=variant, explore=12)
    assert result.as_expected, result.report()
