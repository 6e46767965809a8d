"""The hidden distributions of the arms."""

from jcmab.outcomes.base import Outcomes
from jcmab.outcomes.bernoulli import Bernoulli
from jcmab.outcomes.gaussian import Gaussian

__all__ = [
    "Bernoulli",
    "Gaussian",
    "Outcomes",
]
