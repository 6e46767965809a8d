"""What an action reveals."""

from jcmab.feedback.observations import Draw, Feedback
from jcmab.structures.actions import Action, HasActions


class HasFeedback(HasActions):
    """A family whose actions reveal outcomes."""

    reveals_played_arms = True
    """Whether feedback is exactly `arm_mask`, as the bounds of Chen, Wang and Yuan assume."""

    def feedback(self, action: Action, draw: Draw) -> Feedback:
        """What `action` reveals of this round's outcomes: by default, those of its arms."""
        return Feedback.of_mask(self.arm_mask(action), draw(None))
