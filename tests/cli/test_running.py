import errno
import fcntl
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jcmab as jc
from jcmab.cli import figures, folder
from jcmab.experiment import read_experiment
from jcmab.runner.batch import Batch
from jcmab.storage import results as storage

OUTPUTS = {"experiment.id", "regret.png", "result.nc", "summary.csv"}


@pytest.fixture(scope="module")
def expected():
    problem = jc.Problem(jc.structures.Subset(4, 2), jc.outcomes.Bernoulli([0.2, 0.4, 0.6, 0.8]))
    policies = {"greedy": jc.sweep(jc.policies.EpsilonGreedy, gamma=[2, 20])}
    return jc.simulate(problem, policies, horizon=400, runs=7, record="pulls")


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "draw", lambda result, out: out.touch())


def visible(name):
    return {path.name for path in Path(name).glob("[!.]*")}


def forbidden(*arguments):
    raise AssertionError("This work should have been spared.")


def test_run_writes_and_prints_the_result_of_simulate(jcmab, expected):
    printed = jcmab("run my.toml").out
    assert visible("results/my") == OUTPUTS
    xr.testing.assert_equal(jc.load("results/my/result.nc"), expected)
    final = expected["regret"].values[:, 0, :, -1]
    means, errors = final.mean(axis=1), final.std(axis=1, ddof=1) / 7**0.5
    np.testing.assert_allclose(pd.read_csv("results/my/summary.csv")["mean"], means)
    rows = [line.split() for line in printed.splitlines() if line.startswith("  greedy")]
    np.testing.assert_allclose([float(row[1]) for row in rows], means, atol=errors.max() / 10)
    np.testing.assert_allclose([float(row[3]) for row in rows], errors, rtol=0.06)
    assert "Running on device: " in printed
    assert "; optimum 1.4" in printed
    assert Path("results/my/regret.png").read_bytes().startswith(b"\x89PNG")


def test_idle_edges_and_the_best_action_are_named(jcmab, no_figures):
    Path("my.toml").write_text(
        "horizon = 5\nruns = 1\npolicies.CUCB = {}\n"
        'outcomes = { type = "Bernoulli", means = [0.4, 0.4, 0.5, 0.9] }\n'
        '[structure]\ntype = "Path"\nsource = "s"\ntarget = "t"\n'
        'edges = [["s", "a"], ["a", "t"], ["s", "t"], ["a", "nowhere"]]'
    )
    printed = jcmab("run my.toml").out
    assert "1 of 4, which are never played: a - nowhere" in printed
    assert "Best action: s, a, t; optimum 0.8" in printed


def test_run_says_what_it_read_from_a_graph_file(jcmab, no_figures):
    Path("roads.csv").write_text("from,to,km\ns,a,1\na,t,1\ns,t,3\na,nowhere,2\n")
    Path("my.toml").write_text(
        "horizon = 5\nruns = 1\npolicies.CUCB = {}\n"
        'outcomes = { type = "Bernoulli", means = 0.5 }\n'
        '[structure]\ntype = "Path"\nsource = "s"\ntarget = "t"\n'
        'edges = { file = "roads.csv", directed = true }'
    )
    assert (
        "Read roads.csv: 4 nodes, 4 directed edges; nodes from columns 'from' and 'to', "
        "weights from column 'km'\n"
    ) in jcmab("run my.toml").out


def test_a_finished_experiment_is_not_computed_again(jcmab, no_figures, monkeypatch):
    jcmab("run my.toml --out out")
    Path("out/summary.csv").unlink()
    monkeypatch.setattr(Batch, "advance", forbidden)
    assert "not rerun" in jcmab("run my.toml --out out --seed 0").out
    assert visible("out") == OUTPUTS


def test_another_experiment_never_takes_the_folder(jcmab, no_figures):
    jcmab("run my.toml")
    before = Path("results/my/result.nc").read_bytes()
    assert "different experiment" in jcmab("run my.toml --seed 1 --out results/my", 2).err
    jcmab("run my.toml --seed 1")
    assert len(visible("results")) == 2
    assert Path("results/my/result.nc").read_bytes() == before


@pytest.mark.parametrize("name", ["summary.csv", "regret.png", "result.nc", "checkpoints/model"])
def test_a_users_own_files_are_left_alone(jcmab, name):
    own = Path("out", name)
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    assert "did not write" in jcmab("run my.toml --out out", 2).err
    assert [path for path in Path("out").rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "mine"


def test_a_refused_experiment_gives_the_folder_up(jcmab, no_figures):
    assert "runs must be" in jcmab("run my.toml --out out --runs 0", 2).err
    jcmab("run my.toml --out out")


def test_a_folder_in_use_is_refused_except_to_other_shards(jcmab):
    with folder.claimed(Path("out"), read_experiment("my.toml").fingerprint(), "shard-1-of-2.nc"):
        assert "Another jcmab" in jcmab("run my.toml --out out --shard 1/2", 2).err
        assert "Another jcmab" in jcmab("run my.toml --out out --seed 1", 2).err
        jcmab("run my.toml --out out --shard 2/2")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_stops_nothing(jcmab, no_figures, monkeypatch, code):
    def unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")
    jcmab("run my.toml --out out")
    assert visible("out") == OUTPUTS
    assert "different experiment" in jcmab("run my.toml --out out --seed 1", 2).err


def test_an_unwritable_folder_is_found_before_computing(jcmab, monkeypatch):
    monkeypatch.setattr(Batch, "advance", forbidden)
    assert "is a file" in jcmab("run my.toml --out my.toml", 2).err
    assert "my.toml" in jcmab("run my.toml --out my.toml/out", 1).err


@pytest.mark.parametrize("failing", [(storage, "save"), (figures, "draw")])
def test_a_full_disk_loses_no_work(jcmab, no_figures, monkeypatch, expected, failing):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")
    with monkeypatch.context() as patch:
        patch.setattr(*failing, full)
        assert "same command" in jcmab("run my.toml --out out", 1).err
    monkeypatch.setattr(Batch, "advance", forbidden)
    jcmab("run my.toml --out out")
    assert visible("out") == OUTPUTS
    xr.testing.assert_equal(jc.load("out/result.nc"), expected)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes(jcmab, no_figures, monkeypatch, expected, number):
    advance, starts, unsent = Batch.advance, [], [number]

    def slowly(batch):
        starts.append(batch.played)
        batch.job.rounds_per_call = 1 if unsent else 100
        advance(batch)
        if batch.played >= 3 and unsent:
            signal.raise_signal(unsent.pop())

    monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(Batch, "advance", slowly)
    # A shell makes background jobs ignore Ctrl-C.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert "same command resumes" in jcmab("run my.toml --out out", 128 + number).err
    finally:
        signal.signal(signal.SIGINT, former)
    assert "different experiment" in jcmab("run my.toml --out out --seed 1", 2).err
    first_attempt = starts.count(0)
    assert "Resuming" in jcmab("run my.toml --out out").out
    assert starts.count(0) < 2 * first_attempt
    xr.testing.assert_equal(jc.load("out/result.nc"), expected)


def test_shards_merge_into_the_whole(jcmab, no_figures, expected):
    jcmab("run my.toml --out out --shard 2/2")
    assert "missing: 1/2" in jcmab("merge out", 2).err
    assert "jcmab merge" in jcmab("plot out", 2).err
    jcmab("run my.toml --out other --shard 1/2 --seed 1")
    assert "differ in their seed" in jcmab("merge out other", 2).err
    jcmab("run my.toml --out out --shard 1/2")
    assert "twice" in jcmab("merge out out/shard-1-of-2.nc", 2).err
    assert "different experiment" in jcmab("merge out --out other", 2).err
    jcmab("merge out")
    xr.testing.assert_equal(jc.load("out/result.nc"), expected)
    assert "not rerun" in jcmab("run my.toml --out out").out


def test_two_processes_write_one_result(jcmab, expected):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    line = f"-m jcmab run my.toml --coordinator {address} --processes 2 --process"
    source = {"PYTHONPATH": str(Path(jc.__file__).parents[1]), "JAX_PLATFORMS": "cpu"}
    processes = [
        subprocess.Popen(
            [sys.executable, *line.split(), number],
            env=os.environ | source,
            stdout=subprocess.PIPE,
            text=True,
        )
        for number in "01"
    ]
    try:
        printed = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert "in 2 processes" in printed[0]
    assert "Wrote" not in printed[1]
    assert visible("results/my") == OUTPUTS
    result = jc.load("results/my/result.nc")
    # The children run on the CPU, where this process may not.
    if expected.attrs["device"].startswith("cpu"):
        xr.testing.assert_equal(result, expected)
