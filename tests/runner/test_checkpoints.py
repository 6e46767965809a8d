import errno
import fcntl
import shutil
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.runner.batch import Batch
from jcmab.storage import checkpoints as journal
from tests.runner.experiments import MEANS, assert_same_runs, start_python, sweep, top_two, zeta

pytestmark = pytest.mark.filterwarnings("error:A checkpoint")


class Stretches:
    """Makes stretches seven rounds long, counts the rounds played, and can interrupt."""

    def __init__(self, monkeypatch):
        self.rounds, self.interrupt_after, advance = 0, np.inf, Batch.advance

        def counted(batch):
            if self.rounds >= self.interrupt_after:
                raise KeyboardInterrupt
            batch.job.rounds_per_call, before = 7, batch.played
            advance(batch)
            self.rounds += batch.played - before

        monkeypatch.setattr(Batch, "advance", counted)
        monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")

    def interrupt(self, work, after):
        self.interrupt_after = self.rounds + after
        with pytest.raises(KeyboardInterrupt):
            work()
        self.interrupt_after = np.inf

    def needed_by(self, work):
        before, result = self.rounds, work()
        return self.rounds - before, result


@pytest.fixture
def stretches(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Stretches(monkeypatch)


def test_twenty_interruptions_lose_no_round_and_change_no_bit(stretches, tmp_path):
    total, expected = stretches.needed_by(lambda: sweep(tile=16))
    for after in np.random.default_rng(0).integers(1, total // 20, 20):
        stretches.interrupt(lambda: sweep(tile=16), after)
    assert_same_runs(sweep(), expected)
    assert stretches.rounds == 2 * total
    assert not list(tmp_path.rglob("*.npz"))


def test_a_killed_process_resumes_even_if_its_twin_finished_meanwhile(stretches, tmp_path):
    process = start_python("sweep(horizon=20_000)")
    while process.poll() is None and not list(tmp_path.rglob("running-*.npz")):
        time.sleep(0.002)
    process.send_signal(signal.SIGSTOP)
    try:
        twin = sweep(horizon=20_000)
    finally:
        process.kill()
    assert process.wait() < 0
    rest, resumed = stretches.needed_by(lambda: sweep(horizon=20_000))
    total, expected = stretches.needed_by(lambda: sweep(horizon=20_000, resume=False))
    assert rest < total
    assert_same_runs(resumed, expected)
    assert_same_runs(twin, expected)
    assert not list(tmp_path.rglob("*.npz"))


def test_another_experiment_or_edited_code_resumes_and_deletes_nothing(stretches):
    def own_policy(bonus):
        class Own(jc.policies.IndexPolicy):
            def index(self, task, statistics, key, t):
                return statistics.means + bonus / jnp.sqrt(statistics.sizes)

        return Own()

    def run(policy, means=MEANS, seed=0):
        return lambda: jc.simulate(top_two(means), policy, 100, 2, seed, tile=6)

    for policy in (zeta(2), own_policy(1)):
        stretches.interrupt(run(policy), 50)
    for other in (run(zeta(3)), run(zeta(2), 1 - MEANS), run(zeta(2), seed=1)):
        assert stretches.needed_by(other)[0] == 100
    assert stretches.needed_by(run(own_policy(1)))[0] == 44
    stretches.interrupt(run(own_policy(1)), 50)
    with pytest.warns(UserWarning, match="saved by other code"):
        assert stretches.needed_by(run(own_policy(2)))[0] == 100
    assert stretches.needed_by(run(own_policy(1)))[0] == 44
    assert stretches.needed_by(run(zeta(2)))[0] == 44


@pytest.mark.parametrize("has_locks", [True, False])
@pytest.mark.parametrize("finisher", ["first", "second"])
def test_a_twin_that_finishes_leaves_the_others_checkpoints(
    stretches, monkeypatch, tmp_path, finisher, has_locks
):
    def no_locks(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr("jcmab.runner.planning.Hardware.workers", 1)
    total, expected = stretches.needed_by(sweep)
    advance, twins = Batch.advance, {}
    paused, fates = threading.Semaphore(0), {"first": Future(), "second": Future()}

    def pausing(batch):
        """Each twin waits in its second job, with the first one finished and saved."""
        if batch.job.members[0].place == 2 and batch.played >= 70:
            if id(batch.job) not in twins:
                twins[id(batch.job)] = list(fates)[len(twins)]
                paused.release()
            fates[twins[id(batch.job)]].result(timeout=100)
        advance(batch)

    (other,) = set(fates) - {finisher}
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(Batch, "advance", pausing)
        calls = {}
        for name in fates:
            calls[name] = pool.submit(sweep)
            assert paused.acquire(timeout=100)
        fates[finisher].set_result(None)
        assert_same_runs(calls[finisher].result(), expected)
        fates[other].set_exception(KeyboardInterrupt())
        assert isinstance(calls[other].exception(), KeyboardInterrupt)
    rest, resumed = stretches.needed_by(sweep)
    assert rest <= total // 2 - 70
    assert_same_runs(resumed, expected)
    assert not list(tmp_path.glob("jcmab/checkpoints/*"))


def test_a_checkpoint_of_another_layout_is_reported(stretches, tmp_path):
    total, expected = stretches.needed_by(sweep)
    for field, change, reason in [
        ("state/", lambda name, x: {name: x[:-1]}, "another layout: state/"),
        ("state/", lambda name, x: {name + "2": x}, "is missing"),
        ("reading/regret", lambda name, x: {name: x.astype(float)}, "regret is float64"),
    ]:
        stretches.interrupt(sweep, 50)
        (path,) = tmp_path.rglob("*.npz")
        arrays = {}
        with np.load(path) as archive:
            for name, values in archive.items():
                arrays |= change(name, values) if field in name else {name: values}
        np.savez(path, **arrays)
        with pytest.warns(UserWarning, match=reason):
            rest, resumed = stretches.needed_by(sweep)
        assert rest == total
        assert_same_runs(resumed, expected)


def test_a_checkpoint_of_another_share_of_the_runs_is_reported(stretches, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("jax.process_count", lambda: 2)
        stretches.interrupt(lambda: sweep(tile=16), 50)
    with pytest.warns(UserWarning, match="another number of processes"):
        sweep(tile=16)


def test_a_full_disk_keeps_the_last_checkpoint(stretches, monkeypatch):
    def fill_the_disk(path, **arrays):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    total, expected = stretches.needed_by(sweep)
    stretches.interrupt(sweep, 200)
    saved = stretches.rounds - total
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_the_disk)
        with pytest.warns(UserWarning, match="No space"):
            stretches.interrupt(sweep, 200)
    rest, resumed = stretches.needed_by(sweep)
    assert rest == total - saved
    assert_same_runs(resumed, expected)


def test_damaged_checkpoints_are_redone_and_newer_ones_refused(stretches, tmp_path, monkeypatch):
    total, expected = stretches.needed_by(sweep)
    stretches.interrupt(sweep, 400)
    for path in tmp_path.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:-30])
    with pytest.warns(UserWarning, match="is damaged"):
        rest, resumed = stretches.needed_by(sweep)
    assert rest == total
    assert_same_runs(resumed, expected)
    with monkeypatch.context() as patch:
        patch.setattr(journal, "FORMAT", 99)
        stretches.interrupt(sweep, 50)
    with pytest.raises(jc.InputError, match="newer jcmab"):
        sweep()


def test_a_checkpoint_of_format_1_resumes(stretches, tmp_path):
    """It holds the CUCB batch finished and the Thompson batch at round 100."""
    saved = Path(__file__).parents[1] / "storage" / "format_1"
    shutil.copytree(saved / "checkpoints", tmp_path / "kept")
    rest, resumed = stretches.needed_by(lambda: sweep(runs=2, resume=tmp_path / "kept"))
    assert rest == 200
    expected = jc.load(saved / "result.nc")["regret"]
    np.testing.assert_array_equal(resumed["regret"][:2], expected[:2])
    np.testing.assert_array_equal(*(r.sel(round=slice(100)) for r in (resumed["regret"], expected)))
    assert (resumed["pulls"].sum("arm") == 600).all()


def test_a_cache_folder_out_of_reach_stops_nothing(tmp_path, monkeypatch):
    # Permissions would not stop root, but a name that is too long stops everyone.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ("x" * 300)))
    monkeypatch.setenv("JCMAB_CHECKPOINT_SECONDS", "0")
    with pytest.warns(UserWarning, match="Cannot checkpoint"):
        result = sweep(tile=16)
    assert_same_runs(result, sweep(tile=16, resume=False))
