import pytest
import xarray as xr

import jcmab as jc


def problem(level):
    return jc.Problem(jc.structures.Subset(3, 2), jc.outcomes.Bernoulli([0.1, level, 0.9]))


def test_a_saved_sweep_runs_again(tmp_path):
    result = jc.simulate(
        jc.sweep(problem, level={"low": 0.2, "high": 0.8}),
        {"greedy": jc.sweep(jc.policies.EpsilonGreedy, gamma=[0.5, 4])},
        horizon=30,
        runs=3,
        seed=2**63,
        checkpoints=(5, 20),
        record="pulls",
    )
    jc.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(jc.rerun(jc.load(tmp_path / "result.nc")), result)
    assert not jc.rerun(result, seed=1)["regret"].equals(result["regret"])


def test_a_users_function_is_named():
    def my_schedule(t):
        return t

    result = jc.simulate(problem(0.5), jc.policies.CUCB(schedule=my_schedule), horizon=5, runs=2)
    with pytest.raises(jc.InputError, match="my_schedule, which must come from Python"):
        jc.rerun(result)


@pytest.mark.parametrize(
    "value", ["result.nc", xr.Dataset(), xr.Dataset(attrs={"experiment": "["})]
)
def test_what_is_no_result_is_refused(value):
    with pytest.raises(jc.InputError, match="does not hold an experiment"):
        jc.rerun(value)
