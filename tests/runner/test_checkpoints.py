import shutil
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import jcmab as jc
from jcmab.runner.batch import Batch
from jcmab.storage import checkpoints as journal
from tests.runner.experiments import MEANS, assert_same_runs, start_python, sweep, top_two, zeta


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


def test_a_killed_process_goes_on_from_its_checkpoint(stretches, tmp_path):
    process = start_python("sweep(horizon=20_000)")
    while process.poll() is None and not list(tmp_path.rglob("running-*.npz")):
        time.sleep(0.002)
    process.kill()
    assert process.wait() < 0
    rest, resumed = stretches.needed_by(lambda: sweep(horizon=20_000))
    total, expected = stretches.needed_by(lambda: sweep(horizon=20_000, resume=False))
    assert rest < total
    assert_same_runs(resumed, expected)


def test_another_experiment_or_edited_code_resumes_nothing(stretches):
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
    assert stretches.needed_by(run(own_policy(2)))[0] == 100
    assert stretches.needed_by(run(zeta(2)))[0] == 44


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
