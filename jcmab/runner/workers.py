"""Drives the batches of all jobs from a few threads, with checkpoints and a progress bar."""

import importlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

from tqdm.auto import tqdm

from jcmab.runner import hosts
from jcmab.runner.batch import Batch
from jcmab.runner.jobs import Job
from jcmab.storage.checkpoints import BatchKey, Fields, Journal, Misfit, OtherCode

_SECONDS_BEFORE_BAR = 2


class Runner:
    """Plays each batch to the horizon and hands it to `collect`, which runs in any thread."""

    def __init__(
        self,
        jobs: list[Job],
        collect: Callable[[Batch], None],
        journal: Journal | None,
        has_own_code: bool,
    ):
        self._jobs, self._collect, self._journal = jobs, collect, journal
        self._has_own_code = has_own_code
        self._finished: set[tuple[int, int]] = set()
        self._resumed: dict[tuple[int, int], Batch] = {}
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._rounds_done = 0

    def run(self, workers: int, progress: bool | None) -> None:
        """Return when all is played. If interrupted, write a checkpoint first."""
        if self._journal:
            self._resume(self._journal)
        total = sum(job.num_batches * job.width * int(job.rounds[-1]) for job in self._jobs)
        bar = tqdm(
            total=total,
            initial=self._rounds_done,
            unit=" rounds",
            unit_scale=True,
            leave=False,
            delay=_SECONDS_BEFORE_BAR if progress is None else 0,
            disable=None if progress is None else not progress,
        )
        steps = self._steps()
        try:
            with bar, ThreadPoolExecutor(workers) as pool:
                try:
                    working = [pool.submit(self._work, steps) for _ in range(workers)]
                    while working:
                        ended, left = wait(working, 0.1, FIRST_EXCEPTION)
                        for worker in ended:
                            worker.result()
                        hosts.stop_if_another_failed()
                        bar.update(self._rounds_done - bar.n)
                        working = list(left)
                finally:
                    self._stopping.set()
        except BaseException:
            if self._journal:
                self._journal.save_unless_brief()
            raise

    def _resume(self, journal: Journal) -> None:
        other_code = self._take_saved_widths(journal.keys())

        def restore(key: BatchKey, fields: Fields) -> bool:
            job, place = self._jobs[key.job], (key.job, key.batch)
            if key._replace(batch=0) in other_code:
                raise OtherCode("it was saved by other code, or by this code before an edit")
            if key.width != job.width:
                # User code cannot be compared at a width that these devices cannot run.
                raise (OtherCode if key.code else Misfit)(
                    f"its batches have a width of {key.width} runs, and this call's have "
                    f"{job.width}, on {len(job.hardware.devices)} device(s)"
                )
            if key.code != self._code(job):  # A twin call has saved it in the meantime.
                raise OtherCode("it was saved by other code")
            batch = Batch(job, key.batch)
            batch.restore(fields)
            behind = self._resumed[place].played if place in self._resumed else 0
            if place not in self._finished and batch.played > behind:
                self._rounds_done += (batch.played - behind) * key.width
                self._resumed[place] = batch
                if batch.is_finished:
                    self._finished.add(place)
                    self._collect(self._resumed.pop(place))
            return batch.is_finished

        journal.resume(restore)
        for (number, _), batch in self._resumed.items():
            journal.note(self._key(number, batch), batch.fields(), finished=False)

    def _take_saved_widths(self, keys: list[BatchKey]) -> set[BatchKey]:
        """Give each job the first saved width that suits it, and return the keys of other code."""
        other_code: set[BatchKey] = set()
        widths: dict[int, int] = {}
        for key in dict.fromkeys(key._replace(batch=0) for key in keys):
            job = self._jobs[key.job]
            if key.width % len(job.hardware.devices) == 0:
                if key.code == self._code(replace(job, width=key.width)):
                    widths.setdefault(key.job, key.width)
                else:
                    other_code.add(key)
        for number, width in widths.items():
            self._jobs[number].width = width
        return other_code

    def _steps(self) -> Iterator[Callable[[], Any]]:
        """All the work in order. Compiling comes first, so that it too uses every core."""
        left = [
            (number, batch)
            for number, job in enumerate(self._jobs)
            for batch in range(job.num_batches)
            if (number, batch) not in self._finished
        ]
        for number in dict.fromkeys(number for number, _ in left):
            yield self._jobs[number].program.compiled
        for instances in dict.fromkeys(job.instances for job in self._jobs):
            yield partial(getattr, instances, "optimum")
        # The result needs it, and now its half second passes while XLA compiles.
        yield partial(importlib.import_module, "xarray")
        for number, batch in left:
            yield partial(self._play, number, batch)

    def _work(self, steps: Iterator[Callable[[], Any]]) -> None:
        while not self._stopping.is_set():
            with self._lock:
                step = next(steps, None)
            if step is None:
                return
            step()

    def _play(self, job: int, number: int) -> None:
        batch = self._resumed.pop((job, number), None) or Batch(self._jobs[job], number)
        while not batch.is_finished and not self._stopping.is_set():
            before = batch.played
            batch.advance()
            with self._lock:
                self._rounds_done += (batch.played - before) * batch.job.width
            if self._journal:
                self._journal.note(
                    self._key(job, batch), batch.fields(), finished=batch.is_finished
                )
                self._journal.save_if_due()
        if batch.is_finished:
            self._collect(batch)

    def _key(self, number: int, batch: Batch) -> BatchKey:
        return BatchKey(number, batch.job.width, self._code(batch.job), batch.number)

    def _code(self, job: Job) -> str:
        return job.fingerprint if self._has_own_code else ""
