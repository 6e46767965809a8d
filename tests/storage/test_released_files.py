"""What an earlier release saved still opens, and resumes to the result that it would have given."""

import shutil
from pathlib import Path

import jax
import pytest
import xarray as xr

import jcmab as jc
from jcmab.runner.batch import Batch
from tests.storage import released


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the files hold runs on a CPU")
@pytest.mark.filterwarnings("error:.*checkpoint")
@pytest.mark.parametrize("name", released.EXPERIMENTS)
def test_an_interrupted_experiment_resumes_to_its_old_result(name, tmp_path, monkeypatch):
    advance, stretches = Batch.advance, []

    def counted(batch):
        before = batch.played
        advance(batch)
        stretches.append(batch.played - before)

    monkeypatch.setattr(Batch, "advance", counted)
    saved = shutil.copytree(Path(__file__).with_name("format_1") / name, tmp_path / name)
    resumed, expected = released.simulate(name, saved), jc.load(saved / "result.nc")
    assert sum(stretches) == released.HORIZON - released.INTERRUPTED_AT
    # Another choice in any round would move the regret by far more than this rounding.
    xr.testing.assert_allclose(resumed[list(expected.data_vars)], expected, rtol=1e-5, atol=1e-4)
