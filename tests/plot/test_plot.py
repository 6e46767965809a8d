import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import stats

import jcmab as jc
from jcmab import plot
from jcmab.core.errors import InputError
from tests.plot.synthetic import synthetic

AWKWARD = ("$x", "_a", "50% & up", r"$\nothing^$")


def axes():
    return Figure().subplots()


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def band_at(ax, number, round):
    vertices = ax.collections[number].get_paths()[0].vertices
    heights = vertices[vertices[:, 0] == round, 1]
    return heights.min(), heights.max()


@pytest.mark.parametrize("instances", [1, 4])
def test_curves_are_means_with_t_intervals(instances):
    result = synthetic(instances=instances)
    ax = plot.regret(result, axes(), level=0.9)
    values = result["regret"].sel(policy="Thompson").values.astype(float)
    np.testing.assert_allclose(lines(ax)["Thompson"].get_ydata(), values.mean(axis=(0, 1)))
    draws = values[0, :, -1] if instances == 1 else values[:, :, -1].mean(axis=1)
    expected = stats.ttest_1samp(draws, 0).confidence_interval(0.9)
    np.testing.assert_allclose(band_at(ax, 1, 10_000), expected)
    assert ("instances" in ax.get_legend().get_title().get_text()) == (instances > 1)


def test_quantile_bands_are_the_same_in_blocks(monkeypatch):
    monkeypatch.setattr("jcmab.plot.series._BLOCK_ELEMENTS", 130)
    result = synthetic(instances=2)
    ax = plot.regret(result, axes(), band="quantile", level=0.8)
    for round in result["round"].values:
        expected = np.quantile(result["regret"].sel(policy="CUCB", round=round), [0.1, 0.9])
        np.testing.assert_allclose(band_at(ax, 0, round), expected, rtol=1e-6)


def test_a_policy_keeps_its_colour():
    result = synthetic(("mine", "CUCB", "yours"), gammas=(1, 5))
    colors = {name: line.get_color() for name, line in lines(plot.regret(result, axes())).items()}
    assert len(set(colors.values())) == 4
    for name, color in colors.items():
        for draw in (plot.regret, plot.final_regret, plot.pulls):
            assert lines(draw(result.sel(policy=name), axes()))[name].get_color() == color
    assert lines(plot.sweep(result, "gamma", axes()))["yours"].get_color() == colors["yours"]
    assert plot.regret(synthetic(("CUCB",)), axes()).lines[0].get_color() == colors["CUCB"]
    chosen = plot.regret(result, axes(), colors={"greedy": "red"})
    assert chosen.lines[-1].get_color() == "#ff0000"


def test_the_settings_of_a_sweep_darken_and_keep_their_shades():
    problems = jc.sweep(
        lambda top: jc.Problem(jc.structures.Subset(2, k=1), jc.outcomes.Bernoulli([0.1, top])),
        top=[0.5, 0.9],
    )
    policies = [jc.policies.Uniform(), jc.sweep(jc.policies.EpsilonGreedy, gamma=[1, 3, 9])]
    result = jc.simulate(problems, policies, horizon=3, runs=2)

    def colors(selection):
        drawn = lines(plot.regret(selection, axes()))
        return {label: line.get_color() for label, line in drawn.items()}

    greedy, uniform = result.sel(top=0.5).drop_sel(policy="Uniform"), result.sel(policy="Uniform")
    for whole, part in [(greedy, greedy.isel(policy=[2, 1])), (uniform, uniform.sel(top=[0.9]))]:
        brightness = [np.mean(to_rgb(color)) for color in colors(whole).values()]
        assert (np.diff(brightness) < -0.15).all()
        assert colors(part).items() <= colors(whole).items()


def test_long_values_get_commas():
    ax = plot.bounds(axes(), [1, 2], {"high": [0, 40_000]})
    assert "20,000" in [label.get_text() for label in ax.get_yticklabels()]
    ax.set_ylim(0, 4e-4)
    assert "0.00020" in [label.get_text() for label in ax.get_yticklabels()]


def test_no_two_lines_look_alike():
    names = ("TS", "Thompson", *(f"policy {number}" for number in range(16)))
    ax = plot.regret(synthetic(names, gammas=range(15), runs=2), axes(), band=None)
    plot.regret(synthetic(("another",)), ax)
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines}) == 34
    assert len(ax.get_legend().get_texts()) == 34


def test_labels_stay_text(tmp_path):
    result = synthetic(AWKWARD, arms=4).assign_coords(arm_label=("arm", list(AWKWARD)))
    left, middle, right = Figure().subplots(1, 3)
    plot.bounds(plot.regret(result, left), [1, 100], {"_$b^$": [1, 2]})
    plot.final_regret(result, middle)
    plot.pulls(result, right)
    plot.save(left, tmp_path / "labels.png", dpi=30)
    assert [text.get_text() for text in left.get_legend().get_texts()] == [*AWKWARD, "_$b^$"]
    for texts in (middle.get_yticklabels(), right.get_xticklabels()):
        assert tuple(text.get_text() for text in texts) == AWKWARD


def test_swept_problems_are_never_averaged():
    result = synthetic(ks=(2, 5))
    expected = result["regret"].sel(policy="CUCB", k=5, round=10_000).mean()
    curve = lines(plot.regret(result, axes()))["CUCB, k=5"]
    row = lines(plot.final_regret(result, axes()))["CUCB, k=5"]
    line = lines(plot.sweep(result, "k", axes()))["CUCB"]
    found = [curve.get_ydata()[-1], row.get_xdata()[0], line.get_ydata()[1]]
    np.testing.assert_allclose(found, expected.item(), rtol=1e-6)


def test_sweep_of_a_policy_parameter():
    result = synthetic(gammas=(100, 1, 10), ks=(2, 5))
    ax = plot.sweep(result, "gamma", axes(), round=250)
    means = result["regret"].sel(k=5, round=250).mean(("instance", "run")).values
    np.testing.assert_allclose(
        lines(ax)["greedy, k=5"].get_data(), [[1, 10, 100], means[[3, 4, 2]]], rtol=1e-6
    )
    np.testing.assert_allclose(lines(ax)["CUCB, k=5"].get_ydata(), means[0], rtol=1e-6)
    assert ax.get_xscale() == "log"


def test_sweep_keeps_other_parameters_apart():
    result = synthetic((), gammas=(1, 2, 3, 4))
    result = result.assign_coords(gamma=("policy", [1.0, 2, 1, 2]), c=("policy", [0.0, 0, 3, 3]))
    assert list(lines(plot.sweep(result, "gamma", axes()))) == ["greedy(c=0)", "greedy(c=3)"]


def test_sweep_over_names():
    result = synthetic(ks=(1, 2)).rename(k="graph").assign_coords(graph=["b.txt", "a.txt"])
    ticks = plot.sweep(result, "graph", axes()).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["b.txt", "a.txt"]


def test_most_pulled_arms():
    result = synthetic(("CUCB",), arms=60)
    means = result["pulls"].mean(("policy", "instance", "run")).values
    np.testing.assert_allclose(plot.pulls(result, axes()).lines[0].get_ydata(), means)
    ax = plot.pulls(result, axes(), top=5)
    assert [int(tick.get_text()) for tick in ax.get_xticklabels()] == list(np.argsort(-means)[:5])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [1, -1, 0])
@pytest.mark.parametrize("runs", [1, 60])
def test_log_axes_show_every_mean(runs, factor):
    result = synthetic(gammas=(1, 2), runs=runs)
    result["regret"][0] *= factor
    result["pulls"][..., 0] *= abs(factor)
    grid = Figure().subplots(4)
    plot.regret(result, grid[0], logx=True, logy=True)
    plot.final_regret(result, grid[1], logx=True)
    plot.sweep(result, "gamma", grid[2], logy=True)
    plot.pulls(result, grid[3], logy=True)
    for ax, side in zip(grid, "yxyy", strict=True):
        axis = getattr(ax, f"{side}axis")
        low, high = axis.get_view_interval()
        values = np.concatenate([getattr(line, f"get_{side}data")() for line in ax.lines])
        assert axis.get_scale() != "linear" and low <= values.min() < values.max() <= high


@pytest.mark.parametrize("dim", ["policy", "instance", "run", "round", "arm", "k"])
def test_dimensions_may_be_selected_away(dim):
    result = synthetic(ks=(2, 3), instances=2).isel({dim: -1})
    expected = result.sizes.get("policy", 1) * result.sizes.get("k", 1)
    for draw in (plot.regret, plot.final_regret, plot.pulls):
        assert len(draw(result, axes()).lines) == expected


@pytest.mark.parametrize(("factor", "scale"), [(2, "linear"), (1000, "log")])
def test_bounds_and_curves_both_stay_in_view(factor, scale):
    ax = plot.regret(synthetic(), axes())
    rounds, curve = ax.lines[1].get_data()
    plot.bounds(ax, rounds, {"bound": factor * curve, "void": np.full(len(rounds), np.inf)})
    assert ax.get_yscale() == scale
    assert ax.get_ylim()[0] < curve[0] and factor * curve[-1] < ax.get_ylim()[1]


def test_estimates_say_so():
    result = synthetic()
    assert plot.regret(result, axes()).get_ylabel() == "Regret"
    assert (
        "estimated" in plot.regret(result.assign_attrs(regret_is_estimate=1), axes()).get_ylabel()
    )


def test_saving_embeds_truetype_and_changes_no_setting(tmp_path):
    before = dict(dict.items(matplotlib.rcParams))
    ax = plot.regret(synthetic(), axes())
    plot.save(ax, tmp_path / "a.pdf")
    plot.save(ax.figure, tmp_path / "a.svg")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_pyplot_is_imported_only_to_make_axes():
    script = """
import sys, matplotlib.figure, xarray
import jcmab as jc
from jcmab import plot
result = xarray.Dataset({"regret": ("round", [1.0, 2.0])}, {"policy": "a", "round": [1, 2]})
plot.regret(result, matplotlib.figure.Figure().subplots())
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("Agg")
assert len(plot.regret(result).lines) == 1
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda result: plot.regret(result, band="quantiles"), "Did you mean 'quantile'"),
        (lambda result: plot.regret(result, level=95), "between 0 and 1"),
        (lambda result: plot.regret(result, "reward"), "Matplotlib axes"),
        (lambda result: plot.regret(result["regret"]), "Dataset"),
        (lambda result: plot.sweep(result, "gama"), "Did you mean 'gamma'"),
        (lambda result: plot.sweep(result.sel(policy=["CUCB"]), "gamma"), "Nothing is swept"),
        (lambda result: plot.pulls(result.drop_vars("pulls")), "no pull counts"),
        (lambda result: plot.bounds(None, [1, 2], {"bound": [1]}), "one value for each"),
        (lambda result: plot.save(axes(), "figure.docx"), "End the name in"),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(InputError, match=message):
        draw(synthetic(gammas=(1, 2)))
