"""The ten instances of bounds.json, whose numbers come from brute force and 60-digit quadrature."""

import json
import math
from itertools import combinations, product
from pathlib import Path

import jax
import numpy as np
import pytest

import jcmab as jc
from jcmab import theory
from jcmab.policies import CUCB
from jcmab.schedules import Zeta
from jcmab.structures import Coverage, Explicit, Influence, Matching, Power, Subset

REFERENCE = json.loads(Path(__file__).with_name("bounds.json").read_text())
HORIZONS, HORIZON = REFERENCE["horizons"], REFERENCE["derivative_horizon"]
STANDARD = {
    "thm1": "gap_dependent",
    "thm1_loose": "gap_dependent_loose",
    "thm2": "gap_free",
    "thm3": "clustered",
    "thm3_tight": "clustered_tight",
}


def structure_of(given):
    kind, arms = given["kind"], len(given["mu"])
    if kind == "topk" and "power" in given:
        sets = list(combinations(range(arms), given["k"]))
        return Explicit(sets, reward=lambda mask, means: (mask * means).sum() ** given["power"])
    if kind == "topk":
        return Subset(arms, given["k"])
    if kind == "matching":
        return Matching(list(product(range(given["size"]), repeat=2)))
    if kind == "pmc":
        return Coverage(given["edges"], given["k"])
    if kind == "im":
        return Influence(given["edges"], given["k"], given["candidates"], feedback="reachable")
    if "clusters" not in given:
        return Explicit(given["sets"], weights=given.get("weights"))
    sets = [sorted({arm for c in own for arm in given["clusters"][c]}) for own in given["sets"]]
    return Explicit(sets, clusters=given["clusters"], super_arm_clusters=given["sets"])


class Instance:
    def __init__(self, entry):
        self.entry, given = entry, entry["input"]
        self.problem = jc.Problem(structure_of(given), jc.outcomes.Bernoulli(given["mu"]))
        self.alpha = 1 - 1 / math.e if given["alpha"] == "1-1/e" else given["alpha"]
        self.assumed = {"alpha": self.alpha, "smoothness": Power(given["gamma"], given["omega"])}
        self.named = {key: (name, CUCB()) for key, name in STANDARD.items()}
        for key, schedule in (("standard",) * 2, ("zeta", Zeta(given["c"])), ("lnln",) * 2):
            policy = CUCB(start="arms", schedule=schedule)
            self.named[f"general_{key}"] = "general_schedule", policy
            if key != "standard":
                self.named[key] = key, policy
        if entry["gamma_eps"] is not None:
            policy = theory.epsilon_greedy(self.problem, given["c"], **self.assumed)
            self.named["thm4"] = "epsilon_greedy", policy


@pytest.fixture(scope="module", params=REFERENCE["instances"], ids=lambda entry: entry["name"])
def instance(request):
    return Instance(request.param)


def assert_close(got, expected, what=""):
    expected = np.asarray(expected, float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-13 * size, err_msg=what)


def test_gaps(instance):
    entry, found = instance.entry, theory.gaps(instance.problem, alpha=instance.alpha)
    table = theory.action_gaps(instance.problem, alpha=instance.alpha)
    own = [sorted(map(int, arms)) for arms in instance.problem.structure.clusters()]
    order = [
        own.index(arms) if own.count(arms) == 1 else c for c, arms in enumerate(entry["clusters"])
    ]
    assert found.optimum.dtype == np.float64 and not jax.config.jax_enable_x64
    assert_close(
        [found.optimum, found.delta_min, found.delta_max],
        [entry["opt"], entry["delta_min"] or 0, entry["delta_max"]],
    )
    assert_close(np.sort(table.reward), np.sort(entry["super_arms"]["reward"]))
    for part, holds, places in (("arm", table.arms, ...), ("cluster", table.clusters, order)):
        expected = entry[f"{part}_gaps"]
        assert_close(getattr(found, f"{part}_min")[places], expected["min"])
        assert_close(getattr(found, f"{part}_max")[places], expected["max"])
        assert holds[table.gap > 0].sum(0)[places].tolist() == expected["count"]


def test_values(instance):
    expected, problem, assumed = instance.entry["values"], instance.problem, instance.assumed
    for key, (name, policy) in instance.named.items():
        assert_close(theory.bounds(problem, HORIZONS, policy, **assumed)[name], expected[key], key)
    for place, horizon in enumerate(HORIZONS):
        sums = theory.under_sampled_bounds(problem, horizon, **assumed)
        assert_close(np.sum(sums, axis=1), [expected["sum27"][place], expected["int28"][place]])
    if "thm4" in instance.named:
        assert_close(instance.named["thm4"][1].gamma, instance.entry["gamma_eps"])
    else:
        found = theory.bounds(problem, HORIZON, jc.policies.EpsilonGreedy(1e9), **assumed)
        assert "no action is bad" in found.omitted["epsilon_greedy"]


def test_derivatives(instance):
    expected = instance.entry["derivatives"]
    for key, (name, policy) in instance.named.items():
        table = theory.sensitivity(instance.problem, HORIZON, name, policy, **instance.assumed)
        assert not table.isna().any(axis=None)
        for parameter in ("n", "gamma", "omega"):
            if expected[parameter][key] is None:
                assert parameter not in table.index
            else:
                got = table.loc[parameter, ["left", "right"]].astype(float)
                assert_close(got, [expected[parameter][key]] * 2, f"{key} in {parameter}")
        if key in expected["mu"]:
            pairs = [x if isinstance(x, list) else [x, x] for x in expected["mu"][key]]
            sides = np.where(
                np.isnan(np.array(pairs, float)), [-np.inf, np.inf], np.array(pairs, float)
            )
            rows = table.iloc[: len(pairs)]
            assert_close(rows[["left", "right"]], sides, f"{key} in the means")
            kinds = ["pole" if None in x else "smooth" if x[0] == x[1] else "kink" for x in pairs]
            assert rows["kind"].tolist() == kinds


def test_derivatives_of_the_sums(instance):
    given, expected = instance.entry["input"], instance.entry["derivatives"]
    table = theory.action_gaps(instance.problem, alpha=instance.alpha)
    found = theory.gaps(instance.problem, alpha=instance.alpha)

    def sums(point):
        rest = 3 * jax.numpy.log(point[0]), Power(point[1], point[2])
        return (
            theory.formulas.under_sampled_sum(table.arms.T * table.gap, *rest).sum(),
            theory.formulas.under_sampled_integral(found.arm_min, found.arm_max, *rest).sum(),
        )

    with jax.enable_x64():
        got = jax.jit(jax.jacrev(sums))(np.array([HORIZON, given["gamma"], given["omega"]], float))
    for key, slopes in zip(("sum27", "int28"), got, strict=True):
        assert_close(slopes, [expected[name][key] for name in ("n", "gamma", "omega")])
