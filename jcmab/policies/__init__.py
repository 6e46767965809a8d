"""Learners, and the pieces to write your own."""

from jcmab.policies.base import IndexPolicy, Policy
from jcmab.policies.bcucb import BCUCB
from jcmab.policies.cucb import CUCB
from jcmab.policies.epsilon_greedy import EpsilonGreedy
from jcmab.policies.escb import ESCB2
from jcmab.policies.klucb import KLUCB
from jcmab.policies.sliding_window import SlidingWindowCUCB
from jcmab.policies.tally import Tally
from jcmab.policies.task import Task
from jcmab.policies.thompson import Thompson
from jcmab.policies.uniform import Uniform

__all__ = [
    "BCUCB",
    "CUCB",
    "ESCB2",
    "KLUCB",
    "EpsilonGreedy",
    "IndexPolicy",
    "Policy",
    "SlidingWindowCUCB",
    "Tally",
    "Task",
    "Thompson",
    "Uniform",
]
