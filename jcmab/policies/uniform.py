"""The control that learns nothing."""

from jaxtyping import Array, Int, PRNGKeyArray

from jcmab.feedback.observations import Feedback
from jcmab.policies.base import Policy, State
from jcmab.policies.task import Task
from jcmab.structures.base import Action


class Uniform(Policy):
    """Plays the structure's random action in every round.

    That is uniform over listed actions and over choices of k arms or nodes. For matchings, paths
    and trees it is the best action for uniformly random weights.
    """

    assumes = "nothing"

    def init(self, task: Task) -> State:
        return ()

    def select(
        self, task: Task, state: State, key: PRNGKeyArray, t: Int[Array, ""]
    ) -> tuple[State, Action]:
        return state, task.structure.random_action(key)

    def update(
        self, task: Task, state: State, key: PRNGKeyArray, t: Int[Array, ""], feedback: Feedback
    ) -> State:
        return state
