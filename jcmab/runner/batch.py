"""One batch of runs on its way to the horizon, a stretch of rounds at a time."""

import time
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Shaped

from jcmab.engine.faults import first_faulty, refusal, run_name
from jcmab.runner.jobs import Job
from jcmab.storage.checkpoints import Fields, Misfit

_SECONDS_PER_CALL = 0.25
"""Short enough for Ctrl-C and the progress bar, long enough that calls cost nothing."""
_FETCHED_WHOLE_BYTES = 2**22
"""Smaller readings are not worth compiling a slice for."""


class Batch:
    """The state of a batch and its readings so far. Where stretches end changes no result."""

    def __init__(self, job: Job, number: int):
        self.job, self.number = job, number
        self.played, self.longest_stretch = 0, int(job.rounds[-1])
        self.state: Any = job.empty_state()
        self.readings = {
            name: np.empty((job.width, len(job.rounds), *like.shape[1:]), like.dtype)
            for name, like in job.shapes[1].items()
        }
        self.finals: dict[str, np.ndarray] = {}
        self._lanes: Any = None

    @property
    def is_finished(self) -> bool:
        """Whether it has reached the horizon."""
        return self.played == self.job.rounds[-1]

    @property
    def _recorded(self) -> int:
        return int(np.searchsorted(self.job.rounds, self.played, side="right"))

    def advance(self) -> None:
        """Play the next stretch."""
        job, first = self.job, self._recorded
        job.program.compiled()
        self._lanes = self._lanes or job.program.placed(job.lanes(self.number), job.program.by_lane)
        ahead = job.rounds[first : first + job.stops_per_call]
        until = min(self.played + min(job.rounds_per_call, self.longest_stretch), int(ahead[-1]))
        stops = np.full(job.stops_per_call, until, np.int32)
        stops[: len(ahead)] = np.minimum(ahead, until)
        with job.program.turn:
            began = time.perf_counter()
            self.state, readings, finals = job.play(self._lanes, self.state, self.played, stops)
        self._refuse_faults()
        stretch, self.played = until - self.played, until
        if reached := self._recorded - first:
            for name, values in readings.items():
                self.readings[name][:, first : self._recorded] = self._fetch(values, reached)
        if self.is_finished:
            self.finals = jax.device_get(finals)
        pace = _SECONDS_PER_CALL * stretch / (time.perf_counter() - began)
        job.rounds_per_call = int(np.clip(pace, 1, 16 * max(stretch, job.rounds_per_call)))
        job.program.slot.pace = job.rounds_per_call

    def _fetch(self, readings: Shaped[Array, "lanes stops *rest"], reached: int) -> np.ndarray:
        """The readings at the first `reached` stops, on the host."""
        if self.job.hardware.platform != "cpu" and readings.nbytes > _FETCHED_WHOLE_BYTES:
            # Each length of slice is compiled, so only powers of two are used.
            readings = readings[:, : 1 << (reached - 1).bit_length()]
        return np.asarray(readings)[:, :reached]

    def _refuse_faults(self) -> None:
        job, faults = self.job, self.state.fault
        if faults is None or (lane := first_faulty(faults)) is None:
            return
        # The lanes that fill a batch repeat its last, so the first faulty lane is a real one.
        member, instance, run = (int(places[lane]) for places in job.places(self.number))
        problem = job.instances.problem
        name = run_name(problem, instance, job.runs[run])
        raise refusal(faults, lane, problem, job.members[member].label, name)

    def fields(self) -> Fields:
        """The arrays that a checkpoint keeps. Later stretches leave them unchanged."""
        fields = {f"reading/{k}": v[:, : self._recorded] for k, v in self.readings.items()}
        fields |= {f"final/{name}": values for name, values in self.finals.items()}
        fields["played"] = np.array(self.played)
        return fields if self.is_finished else fields | self._state_fields()

    def restore(self, fields: Fields) -> None:
        """Go on from saved `fields`. Raises `Misfit` unless they are what this batch would save."""
        if "played" not in fields:
            raise Misfit("it lacks its round")
        self.played = int(fields["played"])
        if self.is_finished:
            self.finals = {
                name: np.empty((self.job.width, *like.shape[1:]), like.dtype)
                for name, like in self.job.shapes[2].items()
            }
        saved, needed = (
            {name: f"{x.dtype}{list(x.shape)}" for name, x in arrays.items() if name != "played"}
            for arrays in (fields, self.fields())
        )
        for name, layout in needed.items():
            if saved.get(name) != layout:
                raise Misfit(
                    f"its state has another layout: {name} is {saved.get(name, 'missing')}, "
                    f"where this call needs {layout}"
                )
        for name, values in self.readings.items():
            values[:, : self._recorded] = fields[f"reading/{name}"]
        self.finals = {name: fields[f"final/{name}"] for name in self.finals}
        if not self.is_finished:
            leaves = [fields[name] for name in self._state_fields()]
            self.state = jax.tree.unflatten(jax.tree.structure(self.state), leaves)

    def _state_fields(self) -> Fields:
        leaves = jax.tree.leaves_with_path(self.state)
        return {f"state/{jax.tree_util.keystr(path)}": leaf for path, leaf in leaves}
