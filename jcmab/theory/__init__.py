"""Gaps, regret bounds, their derivatives and tuning, and an audit of the proof."""

from jcmab.theory import formulas
from jcmab.theory.evidence import TieWarning
from jcmab.theory.instance_gaps import Gaps, action_gaps, gaps
from jcmab.theory.regret_bounds import Bounds, bounds

__all__ = ["Bounds", "Gaps", "TieWarning", "action_gaps", "bounds", "formulas", "gaps"]
