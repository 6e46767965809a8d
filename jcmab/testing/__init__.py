"""Checks to run on your own policy, oracle, structure or outcomes. All of jcmab's pass them.

Each returns nothing, or raises `CheckFailed` with the cause and the remedy. Give them small
instances: they compare with a listing of the actions where there is one.
"""

from jcmab.testing.harness import CheckFailed
from jcmab.testing.oracles import check_oracle
from jcmab.testing.outcomes import check_outcomes
from jcmab.testing.policies import check_policy
from jcmab.testing.structures import check_structure

__all__ = ["CheckFailed", "check_oracle", "check_outcomes", "check_policy", "check_structure"]
