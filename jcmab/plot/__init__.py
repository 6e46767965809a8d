"""Figures of a result. Each function takes Matplotlib axes, or makes them, and returns them."""

from jcmab.plot.arms import pulls
from jcmab.plot.axes import save
from jcmab.plot.curves import bounds, regret
from jcmab.plot.derivatives import sensitivity
from jcmab.plot.distribution import final_regret
from jcmab.plot.overlay import regret_with_bounds
from jcmab.plot.parameters import sweep

__all__ = [
    "bounds",
    "final_regret",
    "pulls",
    "regret",
    "regret_with_bounds",
    "save",
    "sensitivity",
    "sweep",
]
