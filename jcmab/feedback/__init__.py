"""What a policy gets to see of a round."""

from jcmab.feedback.observations import Feedback

__all__ = ["Feedback"]
