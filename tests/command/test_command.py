import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sim
from sim.cli import main

ROOT = Path(__file__).parents[2]
ARGMAX = ROOT / "scenarios" / "argmax.yaml"
RACY = {"grid: 1": "grid: 2", "%scaled = fmul float %value, %factor": "%scaled = uitofp i32 %g to float"}
RACY |= {"  %from =": "  %g = call i32 @llvm.amdgcn.workgroup.id.x()\n  %from ="}
ENDLESS = {
    "  ret void": """  br label %loop
loop:
  %old = load i32, ptr addrspace(1) %to
  %new = add i32 %old, 1
  store i32 %new, ptr addrspace(1) %to
  br label %loop"""
}


def start(*arguments, **options):
    command = [sys.executable, "-m", "sim", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_argmax_races_without_its_fence_and_with_two_waves(simrun, tmp_path):
    status, runs = simrun(ARGMAX, "--save", tmp_path)
    assert status == 0
    assert [[finding["missing"] for finding in run["findings"]] for run in runs] == [
        ["wave-sync"],
        [],
        ["barrier"],
    ]
    source = (ARGMAX.with_suffix("") / "argmax.hip").read_text().splitlines()
    lines = [source[site["line"] - 1].strip() for site in runs[0]["findings"][0]["sites"]]
    assert lines == ["winner = index;", "out[row] = winner;"]
    saved = np.load(tmp_path / "argmax.fenced.npz")
    assert saved["out"].tolist() == saved["x"].argmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("changes", "status", "verdict"),
    [
        ({}, 0, "clean"),
        (RACY, 1, "findings"),
        ({"1.5, 2]": "1.5, 3]"}, 1, "clean"),
        ({"expect:": "expect:\n  findings: [trap]"}, 1, "clean"),
        ({"block: 4": "block: 0"}, 2, "error"),
        ({"ret void": "call void @llvm.amdgcn.not.modelled()\n  ret void"}, 3, "incomplete"),
    ],
)
def test_exit_status(simrun, scenario, changes, status, verdict):
    found, (run,) = simrun(scenario(changes))
    assert (found, run["status"], run["as_expected"]) == (status, verdict, status == 0)


def test_a_bad_scenario_does_not_stop_the_others(simrun, scenario, tmp_path):
    status, runs = simrun(tmp_path / "absent.yaml", scenario())
    assert (status, [run["status"] for run in runs]) == (2, ["error", "clean"])


def test_an_unknown_variant_is_bad_input(simrun):
    status, (run,) = simrun(ARGMAX, "--variant", "fence")
    assert status == 2
    assert "did you mean 'fenced'?" in run["message"]


@pytest.mark.parametrize("flag", ["--jobs=0", "--seed=-1", "--max-steps=1.5", "--max-steps=inf", "--jobs=x"])
def test_a_bad_number_is_a_usage_error(flag):
    with pytest.raises(SystemExit, match="2"):
        main([str(ARGMAX), flag])


def test_an_endless_loop_says_how_to_raise_the_budget(simrun, scenario):
    status, (run,) = simrun(scenario(ENDLESS), "--max-steps", "1e3")
    assert status == 3
    assert "--max-steps" in run["message"]


def test_strict_makes_notes_findings(simrun, scenario, capsys):
    path = scenario({"grid: 1": "grid: 2"})  # both workgroups store the same values
    assert main([str(path)]) == 0
    assert "1 note (--notes lists them)" in capsys.readouterr().out
    assert main([str(path), "--notes"]) == 0
    assert "note[data-race]" in capsys.readouterr().out
    status, (run,) = simrun(path, "--strict")
    assert (status, len(run["findings"]), run["notes"]) == (1, 1, [])


def test_the_seed_alone_decides_random_data(simrun, scenario, tmp_path):
    path, drawn = scenario({"[1, 2, 3, 4]": "random"}), []
    for seed in (1, 1, 2):
        simrun(path, "--seed", seed, "--save", tmp_path)
        drawn.append(np.load(tmp_path / "scale.npz")["x"].tolist())
    assert drawn[0] == drawn[1] != drawn[2]


def test_the_report_is_the_same_with_any_jobs_and_hash_seed(scenario):
    paths, reports = (ARGMAX, scenario(RACY), "absent.yaml"), []
    for jobs in ("1", "3"):
        process = start(*paths, "--jobs", jobs, env=os.environ | {"PYTHONHASHSEED": jobs})
        reports.append((process.communicate()[0], process.returncode))
    assert reports[0] == reports[1]
    assert reports[0][0].endswith(b"5 runs: 3 as expected, 1 failed, 1 with bad input\n")


def test_a_bug_is_an_incomplete_run(simrun, scenario, monkeypatch):
    monkeypatch.setattr("sim.runs.requests.run_once", lambda *_, **__: 1 / 0)
    status, (run,) = simrun(scenario())
    assert (status, run["status"]) == (3, "incomplete")
    assert "a bug in simrun" in run["message"]


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit the patch only where they are forked")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_worker_costs_only_its_own_run(simrun, scenario, monkeypatch):
    real = sim.runs.requests.run_request
    monkeypatch.setattr(
        "sim.runs.requests.run_request",
        lambda request, *rest: os._exit(9) if request.steps[0].grid == (7,) else real(request, *rest),
    )
    status, runs = simrun(scenario(more="variants: {a: {}, b: {grid: 7}, c: {}}"), "--jobs", 2)
    assert (status, [run["status"] for run in runs]) == (3, ["clean", "incomplete", "clean"])


def test_saving_keeps_to_its_folder_and_takes_any_buffer_name(simrun, scenario, tmp_path):
    simrun(scenario({"name: x": "name: file"}, "variants: {../up: {}}"), "--save", tmp_path / "out")
    (saved,) = (tmp_path / "out").iterdir()
    assert np.load(saved)["file"].tolist() == [1, 2, 3, 4]


def test_a_failed_save_leaves_the_old_file(simrun, scenario, tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "scale.npz").write_text("old")
    monkeypatch.setattr("sim.report.files.write_array", disk_full)
    assert simrun(scenario(), "--save", tmp_path / "out")[0] == 2
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["old"]


def test_colour_leaves_names_as_text(scenario, capsys, monkeypatch):
    path = scenario(more='variants: {"[red]x\\e[2J": {}}')
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    main([str(path)])
    coloured = capsys.readouterr().out
    assert "\x1b[1" in coloured
    assert "[red]x\\x1b[2J" in coloured
    monkeypatch.setenv("NO_COLOR", "1")
    main([str(path)])
    assert "\x1b" not in capsys.readouterr().out


def test_help_and_the_plugin_import_nothing_heavy():
    script = "import sys, sim.cli.flags as f, sim.pytest_plugin; f.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"numpy", "numba", "llvmlite", "rich", "yaml"} & set(loaded)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupt_ends_every_process_quietly(scenario, jobs):
    path = scenario(ENDLESS, "variants: {bad: {block: 0}, endless: {}, again: {}}")
    process = start(path, "--jobs", jobs, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    try:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]  # a worker that lived on would hold the pipes open
    finally:
        process.kill()
    assert process.returncode in (-signal.SIGINT, 130)
    assert b"Traceback" not in errors


def test_a_closed_pipe_is_no_error_to_report():
    with start("absent.yaml") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_what_a_kernel_prints_is_in_both_reports(simrun, tmp_path, capsys):
    (tmp_path / "hello.ll").write_text(r"""
@text = addrspace(1) constant [7 x i8] c"hello\0A\00"
declare i32 @vprintf(ptr, ptr)
define ptx_kernel void @hello() {
  %count = call i32 @vprintf(ptr addrspacecast (ptr addrspace(1) @text to ptr), ptr null)
  ret void
}""")
    (tmp_path / "hello.yaml").write_text("{ir: hello.ll, target: sm_80, grid: 1, block: 2}")
    assert simrun(tmp_path / "hello.yaml")[1][0]["printed"] == "hello\nhello\n"
    main([str(tmp_path / "hello.yaml")])
    assert "\nhello\nhello\n" in capsys.readouterr().out


def test_the_example_needs_no_file(capsys):
    assert main(["--example", "--variant", "unfenced"]) == 0
    assert "data-race" in capsys.readouterr().out


def test_compiler_output_in_place_of_a_scenario_points_to_init(capsys):
    assert main([str(ROOT / "scenarios" / "argmax" / "fenced.ll")]) == 2
    assert "simrun --init" in capsys.readouterr().out
