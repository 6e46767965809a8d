"""Oracles: how to optimise a structure for given weights, and how well."""

from jcmab.oracles.base import ExactOracle, Oracle
from jcmab.oracles.defaults import best_known_oracle, default_oracle
from jcmab.oracles.exact import Exact, TopK
from jcmab.oracles.exhaustive import Exhaustive
from jcmab.oracles.greedy import Greedy
from jcmab.oracles.hungarian import Hungarian
from jcmab.oracles.reverse_reachable import ReverseReachable
from jcmab.oracles.seed_search import SeedSearch
from jcmab.oracles.unreliable import Unreliable

__all__ = [
    "Exact",
    "ExactOracle",
    "Exhaustive",
    "Greedy",
    "Hungarian",
    "Oracle",
    "ReverseReachable",
    "SeedSearch",
    "TopK",
    "Unreliable",
    "best_known_oracle",
    "default_oracle",
]
