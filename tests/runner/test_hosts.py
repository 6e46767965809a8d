"""Two processes of `jax.distributed` on this machine, which play all the scenes in one go."""

import json
import socket
import time
from pathlib import Path

import jax
import pytest
from jax.experimental import multihost_utils

import jcmab as jc
from jcmab.runner import hosts, planning
from jcmab.runner.batch import Batch
from jcmab.runner.workers import Runner
from tests.runner.experiments import assert_same_runs, start_python, sweep

SHUTDOWN_SECONDS = 2


def play_scenes(address, rank, folder):
    """What each process does. It leaves its results and its error messages in `folder`."""
    jax.distributed.initialize(
        address,
        2,
        rank,
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
        shutdown_timeout_seconds=SHUTDOWN_SECONDS,
    )
    folder, errors = Path(folder), {}
    run, gather, advance = Runner.run, multihost_utils.process_allgather, Batch.advance

    def note_error(scene, **options):
        with pytest.raises((jc.InputError, OSError)) as caught:
            sweep(**options)
        errors[scene] = str(caught.value)

    def run_late(*arguments):
        run(*arguments)
        time.sleep(2 * rank)
        (folder / f"finished-{rank}").touch()

    def gather_on_time(values):
        assert len(list(folder.glob("finished-*"))) == 2, "a collective would time out"
        return gather(values)

    def fail_or_never_end(batch):
        if rank == 1:
            raise OSError("a broken disk")
        time.sleep(0.05)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Runner, "run", run_late)
        patch.setattr(multihost_utils, "process_allgather", gather_on_time)
        patch.setattr(hosts, "_GATHERED_BYTES", 2000)
        jc.save(sweep(), folder / f"late-{rank}.nc")
    note_error("different", horizon=300 + rank)
    with pytest.MonkeyPatch.context() as patch:
        # 40% of this holds one whole result, or both halves, but not a whole one in each process.
        patch.setattr(planning, "host_memory", lambda: 10**9 if rank else 130_000)
        note_error("memory")
    Batch.advance = fail_or_never_end
    note_error("failure")
    Batch.advance = advance
    jc.save(sweep(runs=1), folder / f"one-{rank}.nc")
    if rank == 0:
        note_error("ended")
        time.sleep(2 * SHUTDOWN_SECONDS)
    (folder / f"errors-{rank}.json").write_text(json.dumps(errors))


def test_two_processes_keep_in_step(tmp_path):
    # Not a mark, which would start JAX in the processes that import this file.
    if jax.default_backend() != "cpu":
        pytest.skip("compares runs on a CPU")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    code = "from tests.runner.test_hosts import play_scenes\nplay_scenes({!r}, {}, {!r})"
    processes = [start_python(code.format(address, rank, str(tmp_path))) for rank in range(2)]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    errors = [json.loads((tmp_path / f"errors-{rank}.json").read_text()) for rank in range(2)]
    for rank in range(2):
        assert_same_runs(jc.load(tmp_path / f"late-{rank}.nc"), sweep())
        assert_same_runs(jc.load(tmp_path / f"one-{rank}.nc"), sweep().isel(run=[0]))
        assert "different experiments" in errors[rank]["different"]
        assert "in each of 2 processes" in errors[rank]["memory"]
        assert "It holds 99 runs" in errors[rank]["memory"]
    assert errors[0]["failure"] == "Process 1 stopped: a broken disk"
    assert "Process 1 has ended" in errors[0]["ended"]
