"""Actions and arms in the user's terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jcmab.core.errors import InputError
from jcmab.structures.actions import Action, HasActions


class HasLabels(HasActions):
    """A family whose actions can be written and read."""

    def action_from(self, items: Sequence[Any]) -> Action:
        """The action that `describe` lists as `items`. It refuses one that cannot be played."""
        raise InputError(f"{type(self).__name__} cannot read actions; define its action_from.")

    def describe(self, action: Action) -> list[Any]:
        """`action` in the user's terms: by default, the numbers of its arms."""
        return np.flatnonzero(self.arm_mask(action)).tolist()

    def arm_labels(self) -> list[str] | None:
        """A name for each arm, where the arms have more than numbers."""
        return None
