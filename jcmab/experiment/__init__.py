"""Experiments as data: TOML files, and the description that every result carries."""

from jcmab.experiment.plan import Experiment
from jcmab.experiment.reading import read_experiment
from jcmab.experiment.stored import rerun

__all__ = ["Experiment", "read_experiment", "rerun"]
