import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import jcmab as jc
from jcmab.oracles import TopK, Unreliable
from jcmab.outcomes import Bernoulli
from jcmab.policies import CUCB
from jcmab.structures import Subset
from tests.plot.synthetic import synthetic

MEANS = [0.9, 0.7, 0.4, 0.4, 0.2, 0.2]
POLICIES = {"CUCB": CUCB(), "Thompson": jc.policies.Thompson()}


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("Agg")
    yield
    plt.close("all")


def lines(ax):
    return {line.get_label(): line.get_ydata() for line in ax.lines}


def test_each_bound_names_its_policies():
    result, problem = synthetic(), jc.Problem(Subset(6, 2), Bernoulli(MEANS))
    (ax,) = jc.plot.regret_with_bounds(result, problem, POLICIES).axes
    drawn, rounds = lines(ax), result["round"].values
    assert list(drawn)[2:] == [
        "trivial",
        "gap_dependent (CUCB)",
        "gap_free (CUCB)",
        "lower_top_k (asymptotic)",
    ]
    np.testing.assert_allclose(drawn["trivial"], 1.2 * rounds)
    assert ax.get_yscale() == "log"
    with pytest.raises(jc.InputError, match="lnln schedule"):
        jc.plot.regret_with_bounds(result, problem, POLICIES, "lnln")


def test_an_inexact_oracle_puts_bounds_over_the_approximate_regret():
    problem = jc.Problem(Subset(6, 2), Bernoulli(MEANS), Unreliable(TopK(), 0.9))
    top, bottom = jc.plot.regret_with_bounds(synthetic(), problem, POLICIES).axes
    assert top.get_ylabel().startswith("(α, β)-regret") and top.get_yscale() == "symlog"
    assert "trivial" in lines(top) and list(lines(bottom)) == list(POLICIES)


def test_sensitivity_marks_kinks_and_poles():
    table = jc.theory.sensitivity(jc.Problem(Subset(6, 2), Bernoulli(MEANS)), 1e4)
    ax = jc.plot.sensitivity(table, top=3)
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names == [
        "mean[1]",
        "mean[2] (kink)",
        "mean[3] (kink)",
        "n",
        "gamma",
        "omega",
        "alpha (pole)",
    ]
    assert {table["left"]["mean[2]"], table["right"]["mean[2]"]} <= {
        bar.get_width() for bar in ax.patches
    }
    assert "pole to the right" in lines(ax)
