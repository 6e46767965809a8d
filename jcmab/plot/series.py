"""A result as labelled series, each with a colour, dashes and marker of its own."""

import colorsys
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex, to_rgb

from jcmab.core.errors import InputError, unknown_name
from jcmab.runner.sweeps import point_text
from jcmab.tables.estimates import estimate, tail_probabilities

# Policies under their usual names look the same in every experiment: Okabe and Ito's colours.
_USUAL = {
    r"cucb": "#0072B2",
    r"thompson(sampling)?|c?ts": "#D55E00",
    r"klucb": "#009E73",
    r"(epsilon|eps|ε)?t?greedy": "#E69F00",
    r"uniform|random": "#777777",
    r"bcucb": "#CC79A7",
    r"escb2?": "#56B4E9",
    r"(slidingwindow|sw)cucb": "#000000",
}
# Other names take one of Paul Tol's muted colours, by their position in the experiment.
_OTHERS = ("#332288", "#CC6677", "#999933", "#882255", "#44AA99", "#AA4499", "#117733")
_MARKERS = "os^DvPX<>*hp"
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.3, 1, 1.3)), (0, (1.2, 1.2)), (0, (3, 1, 1, 1, 1, 1)))
# The lightness of the first and the last setting of a sweep.
_LIGHTEST, _DARKEST = 0.64, 0.22
_BLOCK_ELEMENTS = 2**22


@dataclass(frozen=True)
class Series:
    """The samples, shaped (..., instance, run), of one policy in one problem setting."""

    policy: str
    family: str
    position: int
    setting: str
    samples: np.ndarray

    @property
    def label(self) -> str:
        return f"{self.policy}, {self.setting}" if self.setting else self.policy


def split_series(samples: xr.DataArray, keep: int) -> list[Series]:
    """A series for each entry of the dimensions before the last `keep`: nothing is averaged."""
    policies = samples["policy"].values
    families = np.broadcast_to(samples.coords.get("family", policies), policies.shape)
    positions = np.broadcast_to(samples.coords.get("position", range(len(policies))), len(policies))
    swept = {dim: samples[dim].values for dim in samples.dims[1:-keep]}
    values = samples.values
    return [
        Series(
            str(policies[row]),
            str(families[row]),
            int(positions[row]),
            point_text({dim: swept[dim][i] for dim, i in zip(swept, entry, strict=True)}),
            values[row, *entry],
        )
        for row, *entry in np.ndindex(samples.shape[:-keep])
    ]


def looks(
    ax: Axes, result: xr.Dataset, series: Iterable[Series], colors: Mapping[str, Any] | None
) -> list[dict[str, Any]]:
    """Line properties for each series, unlike each other and the lines that `ax` holds.

    The hue depends on the family, and the shade on the place in the sweep that was simulated, so
    no selection changes the colour of a label.
    """
    colors = colors or {}
    for name, color in colors.items():
        if not is_color_like(color):
            raise InputError(f"`colors` gives {name!r} the value {color!r}, which is no colour.")
    of_policy, of_setting = _places_in_sweeps(result)
    taken = [(to_hex(line.get_color()), line.get_marker()) for line in ax.lines]
    found = []
    for one in series:
        hue, first = _home(one)
        hue = to_hex(colors.get(one.policy, colors.get(one.family, hue)))
        place = of_policy.get(one.policy, of_setting.get(one.setting))
        color = to_hex(colors.get(one.label, hue if place is None else _shade(hue, place)))
        used = {marker for other, marker in taken if other in (hue, color)}
        step = next(step for step in count() if _marker(first, step) not in used)
        taken += [(hue, _marker(first, step)), (color, _marker(first, step))]
        found.append(
            {
                "color": color,
                "marker": _marker(first, step),
                "linestyle": DASHES[(first + step) % len(DASHES)],
                "linewidth": 1.5,
                "markersize": 4.5 if step < len(_MARKERS) else 8,
                "markeredgewidth": 0.9 if step < len(_MARKERS) else 0.1,
                "markerfacecolor": "white" if step % 2 and step < len(_MARKERS) else color,
                "label": one.label,
            }
        )
    return found


def _places_in_sweeps(result: xr.Dataset) -> tuple[dict[str, float], dict[str, float]]:
    """From 0 to 1, for the label of each swept policy and of each swept problem setting."""

    def spaced(labels: list[str]) -> dict[str, float]:
        last = len(labels) - 1
        return {label: place / last for place, label in enumerate(labels)} if last > 0 else {}

    experiment = json.loads(result.attrs.get("experiment", "{}"))
    of_policy: dict[str, float] = {}
    for _, family in groupby(experiment.get("policies", ()), itemgetter("family")):
        of_policy |= spaced([policy["label"] for policy in family])
    return of_policy, spaced([point_text(one["point"]) for one in experiment.get("problems", ())])


def _shade(color: str, place: float) -> str:
    hue, _, saturation = colorsys.rgb_to_hls(*to_rgb(color))
    lightness = _LIGHTEST + place * (_DARKEST - _LIGHTEST)
    return to_hex(colorsys.hls_to_rgb(hue, lightness, min(saturation, 0.65)))


def _home(series: Series) -> tuple[str, int]:
    """A family's colour, and the number of its first marker and dashes."""
    name = re.sub(r"[\W_]", "", series.family.lower())
    for number, (pattern, color) in enumerate(_USUAL.items()):
        if re.fullmatch(pattern, name):
            return color, number
    return _OTHERS[series.position % len(_OTHERS)], len(_USUAL) + 2 + series.position


def _marker(first: int, step: int) -> str:
    """Once the shapes are used up, numbers serve as markers."""
    return _MARKERS[(first + step) % len(_MARKERS)] if step < len(_MARKERS) else f"${step + 1}$"


def mean_and_band(
    samples: np.ndarray, band: str | None, level: float, over: str | None
) -> tuple[np.ndarray, str]:
    """Rows of mean, low and high for samples (points, instance, run), and a caption for them."""
    if band not in ("confidence", "quantile", None):
        raise unknown_name("band", band, ["confidence", "quantile"])
    points, instances, runs = samples.shape
    rows = np.full((3, points), np.nan)
    # In blocks, so that the float64 temporaries of a million runs stay small.
    size = max(1, _BLOCK_ELEMENTS // (instances * runs))
    for start in range(0, points, size):
        block = slice(start, start + size)
        values = np.ascontiguousarray(samples[block])
        found = estimate(values, over)
        rows[0, block] = found.mean
        if band == "confidence":
            rows[1:, block] = found.interval(level)
        elif band == "quantile":
            rows[1:, block] = np.quantile(values, tail_probabilities(level), axis=(1, 2))
    if instances * runs == 1:
        return rows, "one run"
    if band == "quantile":
        return rows, f"mean and middle {100 * level:g}% of {instances * runs:,} runs"
    if np.isnan(rows[1]).all():
        return rows, f"mean of {instances * runs:,} runs"
    draws = instances if found.over == "instances" else instances * runs
    return rows, f"mean and {100 * level:g}% CI over {draws:,} {found.over}"
