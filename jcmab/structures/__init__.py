"""Families of actions: what may be played, what it earns and what it reveals."""

from jcmab.feedback.observations import Feedback
from jcmab.structures.base import Structure
from jcmab.structures.cascade import Cascade
from jcmab.structures.coverage import Coverage
from jcmab.structures.explicit import Explicit
from jcmab.structures.influence import Influence
from jcmab.structures.linear import Linear
from jcmab.structures.matching import Matching
from jcmab.structures.path import Path
from jcmab.structures.smoothness import Power
from jcmab.structures.spanning_tree import SpanningTree
from jcmab.structures.subset import Subset

__all__ = [
    "Cascade",
    "Coverage",
    "Explicit",
    "Feedback",
    "Influence",
    "Linear",
    "Matching",
    "Path",
    "Power",
    "SpanningTree",
    "Structure",
    "Subset",
]
