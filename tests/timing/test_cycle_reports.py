import json

import pytest
from timed_kernels import ARITHMETIC, GLOBAL, ROOT, STRAGGLER, cycles, loop, scenario

import sim
from sim.cli import main
from sim.program.targets import TARGETS
from sim.timing import recording
from sim.timing.parameters import NAMES, figures

ARGMAX = str(ROOT / "scenarios/argmax.yaml")
# Wave 1 works for `stride` trips and then raises a flag, which wave 0 polls.
HANDOFF = """
  %is_first = icmp ult i32 %t, 64
  br i1 %is_first, label %poll, label %work
work:
  %n = phi i32 [0, %body], [%n1, %work]
  %n1 = add i32 %n, 1
  %again = icmp ult i32 %n1, %stride
  br i1 %again, label %work, label %raise
raise:
  store atomic i32 1, ptr addrspace(1) %data monotonic, align 4
  br label %after
poll:
  %flag = load atomic i32, ptr addrspace(1) %data monotonic, align 4
  %is_down = icmp eq i32 %flag, 0
  br i1 %is_down, label %poll, label %after
after:
  %value = add i32 %t, 0"""


@pytest.mark.parametrize(("target", "wave_size"), [("gfx942", 64), ("sm_90", 32)])
def test_the_table_names_who_arrives_last(target, wave_size):
    result = loop(STRAGGLER, target, stride=wave_size, block=4 * wave_size)
    timing, (site,) = result.timing, result.timing.sites
    assert (site.name, site.last) == ("workgroup barrier", "wave 1")
    assert timing.compute + timing.memory + timing.waiting == result.cycles
    assert site.cycles == pytest.approx(timing.waiting, abs=1)
    assert "last to arrive" in result.report()


def test_the_breakdown_follows_the_kernel():
    assert (timing := loop(ARITHMETIC, trips=500).timing).compute > 0.9 * timing.cycles
    assert (timing := loop(GLOBAL, words=1024).timing).memory > 0.9 * timing.cycles


def test_spinning_is_waiting_and_not_work():
    timing = loop(HANDOFF, trips=1, stride=10_000, block=128).timing
    assert (timing.sites[0].name, timing.sites[0].last) == ("flag in global memory", "wave 1")
    assert timing.waiting == pytest.approx(timing.cycles / 2, rel=0.05)


def test_the_report_says_what_was_sampled_and_extrapolated():
    assert loop(ARITHMETIC, grid=4).timing.basis == ""
    assert "sampled from 8 of 1,000 workgroups" in loop(ARITHMETIC, grid=1000).report()
    assert "extrapolated from the first" in loop(ARITHMETIC, trips=100_000).report()


def test_a_deadlock_is_timed_until_it_stops():
    assert "until the run stopped" in scenario("named-barriers", "in-threads").timing.basis


def test_a_fault_in_the_model_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr(recording, "estimate", lambda *_: 1 / 0)
    result = scenario("argmax", "unfenced")
    assert ([finding.kind for finding in result.findings], result.cycles) == (["data-race"], None)
    assert "no cycle estimate" in result.remarks[0]


def test_an_override_changes_the_estimate_by_its_amount():
    fast, slow = (cycles(GLOBAL, words=1024, timing={"dram_latency": n, "l2_latency": n}) for n in (500, 600))
    assert slow - fast == 16 * 100


@pytest.mark.parametrize(
    "timing", [{"dram_latncy": 1}, {"units": 0}, {"units": float("nan")}, {"units": "4"}]
)
def test_a_bad_override_is_bad_input(timing):
    with pytest.raises(sim.InputError, match="timing parameter"):
        loop(ARITHMETIC, timing=timing)


def test_the_command_takes_overrides_and_reports_json(capsys):
    def run(*flags):
        assert main([ARGMAX, "--variant", "fenced", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)["runs"][0]

    plain, slow = run(), run("--timing", "dram_latency=5000,alu_latency=8")
    assert plain["cycles"] == plain["timing"]["cycles"] < slow["cycles"]


def test_every_chip_has_every_parameter_and_the_manual_lists_them():
    manual = (ROOT / "docs/timing.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in manual] == []
    for target in TARGETS.values():
        for value, source in figures(target, target.wave_sizes[0], {}).values():
            assert value > 0
            assert source in manual
