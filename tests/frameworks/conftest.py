"""`suite/` holds ordinary GPU tests. They run only under `--simrun`, in a process that the tests here start."""

import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "suite" and not config.getoption("simrun") else None


@pytest.fixture(scope="session")
def run_pytest(tmp_path_factory):
    """Returns the finished process, with `outcomes`: each test's failure text, which is empty if it passed."""

    def run(folder, *flags, **options):
        junit = tmp_path_factory.mktemp("junit") / "junit.xml"
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            f"--junitxml={junit}",
            *flags,
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
        done.outcomes = {
            case.get("name"): "".join(f"{part.tag}: {part.get('message')}\n{part.text}" for part in case)
            for case in (ElementTree.parse(junit).iter("testcase") if junit.exists() else ())
        }
        return done

    return run


@pytest.fixture
def project(tmp_path):
    """Writes a file of a user's project, which can import `kernels`."""
    (tmp_path / "kernels.py").write_bytes((Path(__file__).parent / "suite" / "kernels.py").read_bytes())

    def write(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path

    return write
