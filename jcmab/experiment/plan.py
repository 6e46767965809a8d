"""An experiment that is ready to run."""

import hashlib
import inspect
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jcmab.policies import Policy
from jcmab.runner.simulate import simulate
from jcmab.runner.sweeps import Sweep, policy_settings
from jcmab.storage.descriptions import describe

if TYPE_CHECKING:
    import xarray as xr

OPTIONS = ("horizon", "runs", "seed", "checkpoints", "record", "baseline")
"""The arguments of `simulate`, besides the parts, that decide what the result holds."""

# Output folders are known by a digest with this in it, so a change would strand their checkpoints.
_SALT = "0.1.0"


@dataclass(frozen=True)
class Experiment:
    """The arguments of `jc.simulate`.

    Attributes:
        problems: The problems, as a sweep that may have no parameters.
        families: The policies of each family, likewise.
        options: The horizon, and any keywords.
        graph_files: A sentence for each graph file: its nodes, edges, direction and columns.
    """

    problems: Sweep
    families: dict[str, Sweep]
    options: dict[str, Any]
    graph_files: tuple[str, ...] = ()

    @property
    def policies(self) -> dict[str, Policy]:
        """Each policy under the label that it has in the result."""
        return {setting.label: setting.policy for setting in policy_settings(self.families)}

    def run(self, **keywords: Any) -> "xr.Dataset":
        """Simulate it, with further keywords of `jc.simulate` such as `resume`."""
        return simulate(self.problems, self.families, **(self.options | keywords))

    def fingerprint(self) -> str:
        """A digest of all that decides the result, which every release works out alike."""
        defaults = inspect.signature(simulate).parameters
        options = [self.options.get(name, defaults[name].default) for name in OPTIONS]
        text = json.dumps(describe([self.problems, self.families, options, _SALT]))
        return hashlib.sha256(text.encode()).hexdigest()
