"""The hidden distributions of the arms."""

from jcmab.outcomes.base import Outcomes, per_instance, shared
from jcmab.outcomes.bernoulli import Bernoulli
from jcmab.outcomes.beta import Beta
from jcmab.outcomes.changing import Drifting, Switching
from jcmab.outcomes.correlated import CorrelatedBernoulli, CorrelatedGaussian
from jcmab.outcomes.gaussian import Gaussian

__all__ = [
    "Bernoulli",
    "Beta",
    "CorrelatedBernoulli",
    "CorrelatedGaussian",
    "Drifting",
    "Gaussian",
    "Outcomes",
    "Switching",
    "per_instance",
    "shared",
]
