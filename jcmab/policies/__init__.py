"""Learners, and the pieces to write your own."""

from jcmab.policies.base import IndexPolicy, Policy
from jcmab.policies.cucb import CUCB
from jcmab.policies.epsilon_greedy import EpsilonGreedy
from jcmab.policies.klucb import KLUCB
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.policies.thompson import Thompson
from jcmab.policies.uniform import Uniform

__all__ = [
    "CUCB",
    "KLUCB",
    "EpsilonGreedy",
    "IndexPolicy",
    "Policy",
    "Tally",
    "Task",
    "Thompson",
    "Uniform",
]
