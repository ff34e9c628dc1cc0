import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import sim
from sim.cli import main


@pytest.fixture
def folder(scenario, tmp_path, monkeypatch):
    """The working folder, with a clean scenario whose data file has the scenario's own stem."""
    scenario({"[1, 2, 3, 4]": '"scale.npz:x"'})
    np.savez(tmp_path / "scale.npz", x=[1, 2, 3, 4])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refusal(folder, capsys):
    """What the command says, once it is clear that it ran nothing and changed nothing."""

    def run(*arguments):
        before = contents(folder)
        assert main(list(arguments)) == 2
        out, error = capsys.readouterr()
        assert (out, contents(folder)) == ("", before)
        return error

    return run


@pytest.mark.parametrize(
    "flags",
    [
        "--save .",
        "--junit scale.yaml",
        "--sarif scale.ll",
        "--sarif new/../scale.npz",
        "--junit soft.xml",
        "--junit hard.xml",
        "--timeline soft.json",
        "--save linked",
        "--junit later.txt --passes scale.ll later.txt",
    ],
)
def test_no_output_replaces_an_input(refusal, flags):
    Path("soft.xml").symlink_to("scale.npz")
    Path("soft.json").symlink_to("soft.xml")
    Path("hard.xml").hardlink_to("scale.npz")
    Path("linked").symlink_to(".")
    Path("later.txt").write_text(Path("scale.ll").read_text())
    assert "it is an input of" in refusal("scale.yaml", *flags.split())


@pytest.mark.parametrize(
    "more",
    [
        'variants: {a: {}, b: {expect: {outputs: {out: "scale.a.npz:x"}}}}',
        'variants: {a: {}, b: {sweep: {n: [a]}, expect: {outputs: {out: "scale.$n.npz:x"}}}}',
        'misspelt: {n: [a]}\nvariants: {a: {}, b: {expect: {outputs: {out: "scale.$n.npz:x"}}}}',
        "variants: {a: {}, b: {ir: scale.a.npz}}",
        'misspelt: {init: "scale.a.npz:x"}',
    ],
)
def test_the_inputs_of_runs_that_are_not_made_are_spared(refusal, scenario, more):
    scenario(more=more)
    np.savez("scale.a.npz", x=[1, 2, 3, 4])
    assert "it is an input of scale.yaml" in refusal("scale.yaml", "--variant", "a", "--junit", "scale.a.npz")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.yaml", "a scenario"),
        ("a.txt", "a scenario"),
        ("a.ptx", "compiler output"),
        ("a.cu", "CUDA source"),
    ],
)
def test_a_flag_before_a_wildcard_does_not_replace_its_first_match(refusal, name, kind):
    Path(name).write_text(Path("scale.yaml").read_text())
    assert f"--junit: cannot write to {name}: it is {kind}" in refusal("--junit", name, "scale.yaml")


@pytest.mark.parametrize("flag", ["--junit", "--sarif"])
@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez), ("a.data", np.save)])
def test_no_report_replaces_an_array_file(refusal, flag, name, save):
    with Path(name).open("wb") as stream:
        save(stream, np.arange(3))
    assert "it is NumPy data" in refusal("scale.yaml", flag, name)


@pytest.mark.parametrize("flags", ["--save out", "--timeline t.json"])
def test_two_runs_do_not_share_a_file(refusal, scenario, flags):
    Path("other").mkdir()
    for name in ("scale.yaml", "scale.ll", "scale.npz"):
        Path("other", name).write_bytes(Path(name).read_bytes())
    assert "both scale.yaml and other/scale.yaml" in refusal("scale.yaml", "other/scale.yaml", *flags.split())
    scenario(more='variants: {"a/b": {}, a_b: {}}')
    assert "both scale.yaml [a/b] and scale.yaml [a_b]" in refusal("scale.yaml", *flags.split())


def in_shell(words):
    command = ["sh", "-c", f'"$0" -m sim {words}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("words", ["scale.yaml >/dev/full", "scale.yaml --json >&-", "--help >/dev/full"])
def test_unwritable_standard_output_costs_no_file(folder, words):
    done = in_shell(f"--junit junit.xml {words}")
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert line.startswith("simrun: cannot write to standard output: ")
    assert Path("junit.xml").exists() == ("--help" not in words)


def test_closed_standard_error_changes_nothing(folder):
    done = in_shell("scale.yaml --json 2>&-")
    assert (done.returncode, len(json.loads(done.stdout)["runs"])) == (0, 1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--junit .", "it is a folder"),
        ("--sarif ..", "it is a folder"),
        ("--save scale.ll", "Not a directory"),
        ("--junit loop", "Too many levels of symbolic links"),
        ("--junit both --sarif both", "--junit writes there too"),
    ],
)
def test_a_place_that_cannot_be_written_is_refused_before_the_run(refusal, flags, cause):
    Path("loop").symlink_to("loop")
    assert cause in refusal("scale.yaml", *flags.split())


@pytest.mark.parametrize("write", [sim.write_junit, sim.write_sarif])
def test_the_python_writers_spare_inputs_too(folder, write):
    results, before = sim.run_scenario("scale.yaml"), contents(folder)
    with pytest.raises(sim.InputError, match="it is an input of"):
        write(results, "scale.npz")
    assert contents(folder) == before


def test_earlier_outputs_are_replaced_and_keep_their_permissions(folder):
    flags = ["scale.yaml", "--save", "out", "--junit", "out/junit.xml"]
    assert main(flags) == 0
    Path("out/junit.xml").write_text("stale")
    Path("out/junit.xml").chmod(0o600)
    assert main(flags) == 0
    assert ElementTree.parse("out/junit.xml").getroot().get("tests") == "1"
    assert Path("out/junit.xml").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in Path("out").iterdir()) == ["junit.xml", "scale.npz"]


def test_links_and_pipes_are_written_through(folder):
    Path("link.xml").symlink_to("real.xml")
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert main(["scale.yaml", "--junit", "link.xml", "--sarif", "pipe"]) == 0
        assert json.load(pipe)["version"] == "2.1.0"
    assert Path("link.xml").is_symlink()
    assert Path("pipe").is_fifo()
    assert ElementTree.parse("real.xml").getroot().get("tests") == "1"


def test_standard_output_keeps_what_a_log_already_has(folder):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        command = [sys.executable, "-m", "sim", "scale.yaml", "--junit", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    text = Path("log").read_text()
    assert text.startswith("earlier\n")
    assert text.index("clean") < text.index("<testsuites")


@pytest.mark.parametrize("old", ["[1, 2, 3, 4]", "[0.5, 1, 1.5, 2]"], ids=["init", "outputs"])
@pytest.mark.parametrize("new", ["t.npy", '"t.npz:t"', "[[0, 0], [0, 0], [0, 0]]"])
def test_a_transposed_array_is_refused(simrun, scenario, tmp_path, old, new):
    np.save(tmp_path / "t.npy", np.zeros((3, 2)))
    np.savez(tmp_path / "t.npz", t=np.zeros((3, 2)))
    changes = {"shape: 4": "shape: [2, 3]", "[1, 2, 3, 4]": "0", "[0.5, 1, 1.5, 2]": "0"}
    status, [run] = simrun(scenario(changes | {old: new}))
    assert status == 2
    assert "has the shape [3, 2], but the buffer has [2, 3]; transpose" in run["message"]


@pytest.mark.parametrize("shape", [(12,), (2, 6), (1, 2, 6), (2, 2, 3), (3, 4)])
@pytest.mark.parametrize("order", "CF")
def test_other_shapes_fill_the_buffer_row_by_row(scenario, tmp_path, shape, order):
    np.save(tmp_path / "x.npy", np.arange(1, 13).reshape(shape).copy(order))
    [result] = sim.run_scenario(scenario({"shape: 4, init: [1, 2, 3, 4]": "shape: [2, 6], init: x.npy"}))
    assert result.buffers["x"].tolist() == [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]]
