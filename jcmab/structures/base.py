"""The interface of a structure, which joins its jobs. Each of them has a file of its own."""

from jcmab.structures.actions import Action, action_at, count_actions, either_action
from jcmab.structures.clusters import HasClusters
from jcmab.structures.labels import HasLabels
from jcmab.structures.optimising import HasOptimum
from jcmab.structures.revealing import HasFeedback
from jcmab.structures.rewards import signed

__all__ = ["Action", "Structure", "action_at", "count_actions", "either_action", "signed"]


class Structure(HasOptimum, HasFeedback, HasClusters, HasLabels):
    """A family of actions. Its steps are written for one run.

    A subclass gives `num_arms`, `expected_reward`, `arm_mask` and `action_with`, and one of
    `maximise`, `list_actions` and an oracle. The rest has defaults.
    """
