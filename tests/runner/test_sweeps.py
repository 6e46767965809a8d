from fractions import Fraction

import numpy as np
import pytest

import jcmab as jc
from tests.runner.experiments import MEANS, top_two, zeta


def logarithmic(scale, delay):
    return jc.policies.CUCB(schedule=jc.schedules.Logarithmic(scale, delay))


def test_each_setting_is_labelled_and_equals_its_own_simulation():
    family = jc.sweep(logarithmic, scale=[3, 0.5], delay=np.array([0, 1, 5]))
    result = jc.simulate(top_two(), {"log": family, "plain": logarithmic(0.5, 1)}, 100, 4)
    assert result["policy"][4] == "log(scale=0.5, delay=1)"
    np.testing.assert_array_equal(result["scale"], [3, 3, 3, 0.5, 0.5, 0.5, np.nan])
    grid = jc.unstack(result, "log")["regret"]
    assert grid.dims == ("scale", "delay", "instance", "run", "round")
    np.testing.assert_array_equal(
        grid.sel(scale=0.5, delay=1), result["regret"].sel(policy="plain")
    )
    assert (grid.sel(scale=3, delay=1) != grid.sel(scale=0.5, delay=1)).any()
    with pytest.raises(jc.InputError, match="not swept"):
        jc.unstack(result, "plain")


def test_problem_parameters_become_dimensions_even_where_shapes_differ():
    def problem(arms):
        return jc.Problem(jc.structures.Subset(arms, 2), jc.outcomes.Bernoulli(MEANS[:, :arms]))

    result = jc.simulate(jc.sweep(problem, arms=[6, 3]), zeta(2), 100, 4, record="pulls")
    assert result["regret"].dims == ("policy", "arms", "instance", "run", "round")
    alone = jc.simulate(problem(6), zeta(2), 100, 4, record="pulls")
    np.testing.assert_array_equal(result["regret"].sel(arms=6), alone["regret"])
    np.testing.assert_allclose(result["optimum"].sel(arms=3), np.sort(MEANS[:, :3])[:, 1:].sum(1))
    assert (result["pulls"].sum("arm") == 200).all() and not result["pulls"].sel(arms=3)[
        ..., 3:
    ].any()


def test_values_that_are_not_numbers_take_labels():
    problems = jc.sweep(top_two, means={"easy": MEANS, "hard": MEANS / 10})
    assert problems.points == [{"means": "easy"}, {"means": "hard"}]
    np.testing.assert_array_equal(problems.parts[1].outcomes.means, MEANS / 10)
    assert [p.schedule.c for p in jc.sweep(zeta, c=(c for c in (2, 3))).parts] == [2, 3]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"c": 2}, "list of values"),
        ({"c": []}, "list of values"),
        ({"c": [2, 2.0]}, "repeat"),
        ({"c": [[2], [3]]}, "Label"),
        ({"gamma": [2]}, "does not fit"),
        ({"run": [2]}, "Rename"),
        ({"c": range(2, 10**12)}, "fewer values"),
    ],
)
def test_bad_sweeps_are_refused(parameters, message):
    with pytest.raises(jc.InputError, match=message):
        jc.sweep(zeta, **parameters)


def test_one_name_cannot_label_both_policies_and_problems():
    with pytest.raises(jc.InputError, match="'c' twice"):
        jc.simulate(jc.sweep(lambda c: top_two(), c=[1]), jc.sweep(zeta, c=[2]), 10)


def test_fractions_label_a_sweep_as_floats():
    family = jc.sweep(jc.policies.EpsilonGreedy, gamma=[Fraction(1, 2), Fraction(2)])
    assert jc.simulate(top_two(), family, 5, 2)["gamma"].values.tolist() == [0.5, 2]
