"""Published regrets, with fewer runs than scripts/make_figures takes."""

import re

import pytest

from jcmab import examples
from jcmab.experiment import Experiment
from jcmab.runner.sweeps import Sweep
from scripts.figures import published
from scripts.figures.__main__ import FIGURES
from scripts.figures.experiments import ROOT, example

PAGE = (ROOT / "docs" / "reproductions.md").read_text(encoding="utf-8")


def measure(name, policy, setting, runs, table=None, backend=None):
    """The row of one claim. `table` replaces the policy that it is about."""
    claim = next(c for c in published.CLAIMS if c[:3] == (name, policy, setting))
    whole = example(name, runs=runs, **({"policies": {policy: table}} if table else {}))
    problem = whole.problems.parts[whole.problems.points.index(setting)]
    only = Sweep({key: [label] for key, label in setting.items()}, [problem])
    result = Experiment(only, {policy: whole.families[policy]}, whole.options).run(
        checkpoints=1, backend=backend
    )
    return published.regret_row(claim, result)


@pytest.mark.parametrize(
    ("name", "policy", "setting", "runs"),
    [
        ("published_top_5", "CUCB", {}, 256),
        ("published_garivier_cappe", "KL-UCB", {}, 384),
        ("published_komiyama", "Thompson", {}, 384),
        ("published_grid_2", "CombUCB1", {"sigma": "0.8"}, 32),
        ("published_cascade", "CascadeUCB1", {"K": "2"}, 32),
    ],
)
@pytest.mark.parametrize("backend", ["kernel", "xla"])
def test_a_published_regret_is_met(name, policy, setting, runs, backend):
    row = measure(name, policy, setting, runs, backend=backend)
    assert row.standard_error < row.tolerance * row.published / 3
    assert row.is_met, row


@pytest.mark.parametrize(
    ("name", "policy", "wrong"),
    [
        # A radius that is 9% too small.
        ("published_top_5", "CUCB", {"type": "CUCB", "schedule": {"type": "Zeta", "c": 1.5}}),
        ("published_garivier_cappe", "KL-UCB", {"type": "KLUCB", "c": 1}),
    ],
)
def test_a_slightly_wrong_policy_misses(name, policy, wrong):
    row = measure(name, policy, {}, 128, wrong)
    assert abs(row.difference) > row.tolerance + 3 * row.standard_error / row.published
    assert not row.is_met and "(missed)" in published.markdown([row])


def test_komiyamas_lower_bound():
    assert published.lower_bound_row().ours == pytest.approx(42.27, abs=0.01)


def test_each_published_example_has_a_claim_for_every_curve():
    curves = [
        (name, policy, point)
        for name in examples.names()
        if name.startswith("published_")
        for policy in example(name).policies
        for point in example(name).problems.points
    ]
    assert sorted(map(str, curves)) == sorted(str(claim[:3]) for claim in published.CLAIMS)


def test_the_page_shows_every_claim_and_figure():
    for claim in published.CLAIMS:
        assert re.search(rf"\| {claim.example} \| {claim.policy}.* \| {claim.regret:g} \|", PAGE)
    files = {path.name for path in (ROOT / "figures").iterdir()}
    assert files == {f"{name}.png" for name in FIGURES}
    assert files == set(re.findall(r"\.\./figures/([\w.]+)", PAGE))
