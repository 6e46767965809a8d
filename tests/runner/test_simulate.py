import logging
import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jcmab as jc
from jcmab.engine.curves import checkpoint_rounds
from tests.runner.experiments import MEANS, assert_same_runs, sweep, top_two, zeta


@pytest.fixture(scope="module")
def whole():
    return sweep()


def test_regret_and_reward_follow_from_the_pull_counts(whole):
    earned = np.einsum("pira,ia->pir", whole["pulls"], MEANS)
    best = np.sort(MEANS)[:, -2:].sum(axis=1)
    np.testing.assert_allclose(whole["optimum"], best, rtol=1e-15)
    np.testing.assert_allclose(whole["reward"][..., -1], earned, rtol=1e-7)
    np.testing.assert_allclose(whole["regret"][..., -1], 300 * best[:, None] - earned, rtol=1e-5)
    assert whole["optimum_is_exact"].all()
    assert whole["best_action"][0] == str(sorted(np.argsort(MEANS[0])[-2:].tolist()))


@pytest.mark.parametrize("options", [{"runs": 150}, {"tile": 1}, {"tile": 7, "unroll": 3}])
def test_a_run_does_not_depend_on_other_runs_or_on_batching(whole, options):
    assert_same_runs(sweep(**options).isel(run=slice(11)), whole)


def test_a_run_does_not_depend_on_other_policies_or_checkpoints(whole):
    alone = jc.simulate(top_two(), zeta(3), 300, 11, 7)["regret"].sel(round=300)
    np.testing.assert_array_equal(alone[0], whole["regret"].sel(policy="CUCB(c=3)", round=300))


def test_runs_instances_and_seeds_are_all_independent():
    twins = top_two(MEANS[[0, 0, 0]])
    curves = [jc.simulate(twins, zeta(3), 300, 11, seed)["regret"] for seed in (1, 2, 2**32 + 1)]
    rows = np.reshape(curves, (99, -1))
    assert len(np.unique(rows, axis=0)) == 99


def test_all_policies_face_the_same_outcomes():
    problem = jc.Problem(jc.structures.Subset(6, 6), jc.outcomes.Bernoulli(MEANS[0]))
    policies = [jc.policies.CUCB(), jc.policies.Uniform()]
    realised = jc.simulate(problem, policies, 500, 40, record="realised_reward")["realised_reward"]
    np.testing.assert_array_equal(realised[0], realised[1])
    error = math.sqrt(500 * (MEANS[0] * (1 - MEANS[0])).sum() / 40)
    assert abs(realised[0, 0, :, -1].mean() - 500 * MEANS[0].sum()) < 4 * error


def test_new_values_compile_nothing_and_a_sweep_compiles_once(caplog):
    def compilations(*arguments):
        caplog.clear()
        jax.config.update("jax_log_compiles", True)
        try:
            with caplog.at_level(logging.WARNING):
                jc.simulate(*arguments)
        finally:
            jax.config.update("jax_log_compiles", False)
        return [r.getMessage() for r in caplog.records if r.getMessage().startswith("Compiling")]

    first = compilations(top_two(), jc.sweep(zeta, c=[2, 3, 4.5]), 57, 4, 0)
    assert sum("flat_stretch" in message for message in first) == 1
    other_values = jc.sweep(zeta, c=[np.float32(1.5), 7, 8.0])
    assert compilations(top_two((1 - MEANS).astype(np.float32)), other_values, 57, 4, 2**40) == []


def test_twenty_million_rounds_keep_exact_counts_and_accurate_regret():
    means, horizon = np.array([0.9, 0.7001, 0.7]), 20_000_000
    problem = jc.Problem(jc.structures.Subset(3, 2), jc.outcomes.Bernoulli(means))
    result = jc.simulate(problem, jc.policies.CUCB(), horizon, 1, record="pulls").squeeze()
    pulls = result["pulls"].values
    assert pulls.sum() == 2 * horizon and pulls[0] > 2**24
    from_counts = (horizon - pulls[0]) * (means[0] - means[2])
    from_counts += (horizon - pulls[1]) * (means[1] - means[2])
    assert result["regret"][-1] == pytest.approx(from_counts, rel=1e-4)
    assert result.sizes["round"] == 200


def test_approximation_regret_is_the_papers_and_is_not_clipped():
    edges = [(0, 0), (0, 1), (1, 2), (1, 3), (2, 1), (2, 2), (3, 0)]
    means = [0.9, 0.9, 0.9, 0.9, 1, 1, 0.1]
    oracle = jc.oracles.Unreliable(jc.oracles.Greedy(), 0.8)
    problem = jc.Problem(jc.structures.Coverage(edges, 2), jc.outcomes.Bernoulli(means), oracle)
    result, against_greedy = (
        jc.simulate(problem, zeta(2), 150, 4, baseline=baseline).squeeze()
        for baseline in ("optimum", "oracle")
    )
    rounds, alpha, optimum, greedy = np.arange(1, 151), 1 - 1 / math.e, 3.6, 2.9
    earned = np.diff(result["reward"], prepend=0)
    assert result["optimum"] == pytest.approx(optimum)
    expected = {
        "reward": result["reward"],
        "approx_regret": rounds * alpha * 0.8 * optimum - result["reward"].values,
        "positive_regret": np.maximum(alpha * optimum - earned, 0).cumsum(axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result[name], values, atol=1e-3)
        np.testing.assert_allclose(against_greedy[name], values, atol=1e-3)
    np.testing.assert_allclose(
        against_greedy["regret"], rounds * greedy - result["reward"].values, atol=1e-3
    )
    assert (result["approx_regret"][:, -1] < 0).all() and (
        result["positive_regret"][:, -1] > 0
    ).all()


def test_costs_under_a_failing_oracle_leave_out_alpha_regret_with_the_reason():
    structure = jc.structures.Subset(6, 2, minimize=True)
    oracle = jc.oracles.Unreliable(jc.oracles.TopK(), 0.5)
    problem = jc.Problem(structure, jc.outcomes.Bernoulli(MEANS[0]), oracle)
    result = jc.simulate(
        problem, jc.policies.Uniform(), 20, 2, record=["played", "actions"]
    ).squeeze()
    assert "approx_regret" not in result and "costs" in result.attrs["omitted"]
    cost = (result["played"].values @ MEANS[0]).cumsum(axis=1)
    np.testing.assert_allclose(MEANS[0][result["actions"]].sum(axis=2).cumsum(axis=1), cost)
    np.testing.assert_allclose(result["reward"], cost, rtol=1e-6)
    least = np.sort(MEANS[0])[:2].sum() * np.arange(1, 21)
    np.testing.assert_allclose(result["regret"], cost - least, atol=1e-5)


def test_a_progress_bar_shows_on_request_but_not_in_a_log(capsys):
    sweep()
    assert capsys.readouterr().err == ""
    sweep(progress=True)
    assert "rounds" in capsys.readouterr().err


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 2**31 - 2) | st.integers(1, 500), st.integers(1, 400))
def test_checkpoints_are_as_many_as_asked_and_end_at_the_horizon(horizon, count):
    rounds = checkpoint_rounds(horizon, count)
    assert len(rounds) == min(count, horizon) and rounds[-1] == horizon
    assert rounds[0] >= 1 and (np.diff(rounds) > 0).all()


def test_default_checkpoints_serve_linear_and_logarithmic_axes():
    rounds = checkpoint_rounds(10**6)
    assert np.diff(rounds).max() <= 10**4 and (rounds[11:] / rounds[10:-1]).max() < 1.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2**31}, "horizon"),
        ({"runs": 2.5}, "runs"),
        ({"seed": -1}, "seed"),
        ({"checkpoints": [5, 11]}, "checkpoints"),
        ({"checkpoints": [2.5]}, "whole rounds"),
        ({"record": "actions", "horizon": 10**9}, "every round"),
        ({"record": "puls"}, "Did you mean 'pulls'"),
        ({"baseline": "best"}, "baseline"),
        ({"shard": (0, 2)}, "from 1 to 2"),
        ({"shard": (1, 101)}, "shards of 100 runs"),
        ({"devices": "gpu"}, "local_devices"),
        ({"resume": 3}, "resume"),
        ({"policies": []}, "no policy"),
        ({"policies": jc.policies.CUCB}, r"CUCB\(\)"),
        ({"problem": MEANS}, "jc.Problem"),
        ({"compiler_options": "fast"}, "compiler_options"),
        ({"runs": 10**9, "horizon": 1000}, "GB.*checkpoints"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(jc.InputError, match=message):
        jc.simulate(**{"problem": top_two(), "policies": zeta(2), "horizon": 10} | options)
