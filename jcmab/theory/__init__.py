"""Gaps, regret bounds, their derivatives and tuning, and an audit of the proof."""

from jcmab.theory import formulas
from jcmab.theory.audit import Audit
from jcmab.theory.deciding_actions import TieWarning
from jcmab.theory.derivatives import sensitivity
from jcmab.theory.hardest import hardest_instance
from jcmab.theory.instance_gaps import Gaps, action_gaps, gaps
from jcmab.theory.invariants import check_audit, under_sampled_bounds
from jcmab.theory.regret_bounds import Bounds, bounds
from jcmab.theory.tuning import epsilon_greedy, tune_epsilon_greedy, tune_zeta

__all__ = [
    "Audit",
    "Bounds",
    "Gaps",
    "TieWarning",
    "action_gaps",
    "bounds",
    "check_audit",
    "epsilon_greedy",
    "formulas",
    "gaps",
    "hardest_instance",
    "sensitivity",
    "tune_epsilon_greedy",
    "tune_zeta",
    "under_sampled_bounds",
]
