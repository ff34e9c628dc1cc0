"""Against a real scheduler and workers on loopback, in an empty folder from which no input's path resolves."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import sim

distributed = pytest.importorskip("distributed", reason="needs the `dask` extra")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(sim.__file__).parents[1])}
BATCH = ("argmax.yaml", "mbarrier-pipeline.yaml", "dependent-launch.yaml", "missing.yaml")
# A worker with this preloaded is killed as it starts its second run.
DOOMED = """
import itertools, os, signal, sim.runs.dask as cluster
run, count = cluster.run_request, itertools.count()
cluster.run_request = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(count) else run(*given)
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def __enter__(self):
        self.start("scheduler", "--port=0", "--scheduler-file=scheduler.json")
        file = self.folder / "scheduler.json"
        try:
            until(lambda: file.exists() and file.read_text().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *error):
        for process in self.processes:
            process.kill()
            process.wait()

    def start(self, program, *flags):
        words = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *flags]
        with (self.folder / "log").open("ab") as log:
            self.processes.append(
                subprocess.Popen(words, cwd=self.folder, env=ENVIRONMENT, stdout=log, stderr=log)
            )
        return self.processes[-1]

    def add_worker(self, *flags):
        with distributed.Client(self.address, timeout=120) as client:
            before = len(client.nthreads())
            worker = self.start(
                "worker", self.address, "--no-nanny", "--nthreads=2", "--local-directory=.", *flags
            )
            client.wait_for_workers(before + 1, timeout=120)
        return worker


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as made:
        made.add_worker()
        yield made


def test_the_report_equals_the_local_one(cluster, examples, command):
    Path("argmax/unfenced.ll").write_text("define void @broken(\n")
    assert command(*BATCH, "--scheduler", cluster.address) == command(*BATCH)


def test_the_report_is_the_same_when_a_worker_is_killed_partway(cluster, examples, command):
    (cluster.folder / "doomed.py").write_text(DOOMED)
    doomed = cluster.add_worker("--preload=doomed.py")
    assert command(*BATCH, "--json", "--scheduler", cluster.address) == command(*BATCH, "--json")
    assert doomed.wait(10) == -9


@pytest.mark.parametrize("flags", [("--passes", "argmax/fenced.ll", "argmax/unfenced.ll"), ("--fix",)])
def test_searches_need_no_file_on_the_worker(cluster, examples, command, flags):
    words = ("argmax.yaml", "--variant", "unfenced", *flags)
    assert command(*words, "--scheduler", cluster.address) == command(*words)


def test_the_python_api_and_pytest_use_the_cluster(cluster, examples, run_pytest):
    [result] = sim.run_scenario("argmax.yaml", variant="fenced", scheduler=cluster.address)
    assert result.buffers["out"].tolist() == result.buffers["x"].argmax(axis=1).tolist()
    with distributed.Client(cluster.address) as client, distributed.get_task_stream(client) as stream:
        status, text = run_pytest("column-totals.yaml", f"--simrun-scheduler={cluster.address}")
    assert (status, len(stream.data)) == (0, 3)
    assert "3 passed" in text


def test_an_address_where_nothing_listens_is_bad_input(examples, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, text = command("argmax.yaml", "--scheduler", address)
    assert (status, text) == (
        2,
        f"simrun: cannot reach a Dask scheduler at {address}: nothing listens there\n",
    )


def test_runs_are_incomplete_when_the_scheduler_is_lost(tmp_path, examples):
    with Cluster(tmp_path) as idle:
        words = [sys.executable, "-m", "sim", "argmax.yaml", "--scheduler", idle.address]
        with subprocess.Popen(
            words, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as run:
            assert "has no workers" in run.stderr.readline()
            idle.processes[0].kill()
            try:
                out, error = run.communicate(timeout=100)
            finally:
                run.kill()
    assert run.returncode == 3
    assert "Traceback" not in error
    assert "3 runs: 3 incomplete" in out


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "mail://127.0.0.1:1"])
def test_a_malformed_address_is_bad_input(examples, command, address):
    status, text = command("argmax.yaml", "--scheduler", address)
    assert status == 2
    assert "looks like tcp://HOST:PORT" in text
