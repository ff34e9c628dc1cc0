import gzip
import random
import re

import numpy as np
import pytest

from sim import InputError, SimrunError
from sim.readers.source import read_bytes
from sim.scenario.reader import read_scenario

ODD_TOKENS = "~ -1 1e99 .nan -.inf [] {} *a !!set ? | % --- \0 \ufeff é 0x f8e4m3 i64 iota"
ALIASES = "".join(f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them(simrun, scenario, encoding):
    path = scenario(more="description: Größe\n")
    for file in (path, path.with_suffix(".ll")):
        text = "\ufeff" * encoding.endswith("be") + file.read_text("utf-8").replace("\n", "\r\n")
        file.write_bytes(text.encode(encoding))
    assert simrun(path)[0] == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"gfx942": "GFX942:xnack-", "f32": "Float32"},
        {"value: 0.5": "value: 5e-1", "block: 4": "block: 0x4", "[1, 2,": "[0x1p0, '2',"},
        {"[1, 2, 3, 4]": "[[1, 2], [3, 4]]", "grid: 1": "grid: [1, 1, 1.0]"},
    ],
)
def test_other_spellings(simrun, scenario, changes):
    assert simrun(scenario(changes))[0] == 0


def test_paths_with_spaces_and_accents_and_compressed_ir(simrun, scenario, tmp_path):
    path = scenario({"scale.ll": "mes noyaux/é.LL.gz", "[1, 2, 3, 4]": "'my data.npz:x'"})
    (tmp_path / "mes noyaux").mkdir()
    (tmp_path / "mes noyaux" / "é.LL.gz").write_bytes(gzip.compress((tmp_path / "scale.ll").read_bytes()))
    np.savez_compressed(tmp_path / "my data.npz", x=np.arange(1, 5, dtype=">i2"))
    assert simrun(path)[0] == 0


@pytest.mark.parametrize(
    ("changes", "line", "cause"),
    [
        ({"block:": "blocks:"}, 4, "did you mean 'block'?"),
        ({"block: 4": "block: 4\ngrid: 2"}, 5, "'grid' is given twice"),
        ({"block: 4": "block: 2048"}, 4, "at most 1,024 threads"),
        ({"block: 4": "block: 1e400"}, 4, "too large"),
        ({"grid: 1\n": ""}, 1, "needs 'grid'"),
        ({"scale.ll": "x" * 300}, 1, "there is no file"),
        ({"gfx942": "gfx943"}, 2, "did you mean 'gfx9"),
        ({"f32, shape: 4, init": "fp32, shape: 4, init"}, 6, "did you mean 'f32'?"),
        ({"[1, 2, 3, 4]": "[1, 2, 3]"}, 6, "has 3 values, but the buffer has 4"),
        ({"[1, 2, 3, 4]": "zeros"}, 6, "unknown init 'zeros'"),
        ({"[1, 2, 3, 4]": "1e39"}, 6, "does not fit float32"),
        ({"f32, shape: 4, init: [1,": "u8, shape: 4, init: [256,"}, 6, "256 does not fit uint8"),
        ({"[1, 2, 3, 4]": "absent.npy"}, 6, "cannot read absent.npy"),
        ({"shape: 4}": "shape: [65536, 65536, 4]}"}, 7, "over the limit of 48 GiB"),
        ({"name: out": "name: x"}, 7, "two arguments are named 'x'"),
        ({"  - {name: factor, value: 0.5}\n": ""}, 7, "takes 3 arguments, but 2 are given"),
        ({"  outputs": "\toutputs"}, 10, "spaces, not tabs"),
        ({"ir: scale": "```yaml\nir: scale"}, 1, "Markdown fence"),
        ({"{out: [": "{output: ["}, 10, "did you mean 'out'?"),
        ({"expect:": "expect:\n  findings: [race]"}, 10, "did you mean 'data-race'?"),
        ({"grid: 1": "grid: \x01"}, 3, "control character"),
        ({"grid: 1": "grid: " + "[" * 100}, 3, "nested at most 64 deep"),
        ({"grid: 1": "grid: &loop [*loop]"}, 3, "inside its own anchor"),
        ({"grid: 1": "grid:\n  - &a0 1\n" + ALIASES}, 10, "counting aliases"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_file_line_and_cause(simrun, scenario, changes, line, cause):
    path = scenario(changes)
    status, (run,) = simrun(path)
    assert status == 2
    assert run["message"].startswith(f"{path}:{line}: ")
    assert cause in run["message"]


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_no_pickle_is_loaded(simrun, scenario, tmp_path):
    np.save(tmp_path / "x.npy", np.array([Tripwire()] * 4))
    status, (run,) = simrun(scenario({"[1, 2, 3, 4]": "x.npy"}))
    assert status == 2
    assert "not real numbers" in run["message"]


def test_the_size_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "big.gz").write_bytes(gzip.compress(bytes(3 << 20)))
    with pytest.raises(InputError, match="over the limit of 2 MiB"):
        read_bytes(tmp_path / "big.gz", limit=2 << 20)


def is_accepted(path):
    try:
        for variant in read_scenario(path):
            variant.request(seed=0)
    except SimrunError as error:
        assert error.file, error
        return False
    return True


def test_mutated_scenarios_are_read_or_refused(scenario):
    path = scenario(more="variants:\n  a: &a {block: [2, 2]}\n  b: {<<: *a, cluster: 1}\n")
    tokens, chance, accepted = re.findall(r"[\w.]+|\s+|.", path.read_text()), random.Random(1), 0
    odd = [
        *tokens,
        *ODD_TOKENS.split(),
        "9" * 50,
    ]
    for _ in range(1500):
        mutated = list(tokens)
        for _ in range(chance.randint(1, 2)):
            mutated[chance.randrange(len(mutated))] = chance.choice(odd)
        path.write_text("".join(mutated), "utf-8")
        accepted += is_accepted(path)
    assert 20 < accepted < 1400


@pytest.mark.filterwarnings("ignore:invalid escape sequence")  # NumPy parses the header as Python
@pytest.mark.parametrize(("name", "init"), [("x.npy", "x.npy"), ("x.npz", "x.npz:arr_0")])
def test_damaged_data_files_are_read_or_refused(scenario, tmp_path, name, init):
    path, chance = scenario({"[1, 2, 3, 4]": f"'{init}'"}), random.Random(2)
    (np.save if name == init else np.savez_compressed)(tmp_path / name, np.arange(4.0))
    content, accepted = (tmp_path / name).read_bytes(), 0
    for _ in range(300):
        mutated = bytearray(content)
        mutated[chance.randrange(len(content))] = chance.randrange(256)
        (tmp_path / name).write_bytes(mutated)
        accepted += is_accepted(path)
    assert 0 < accepted < 300
