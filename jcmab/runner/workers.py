"""Drives the batches of all jobs from a few threads, with checkpoints and a progress bar."""

import importlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from tqdm.auto import tqdm

from jcmab.core.tracing import standard_settings
from jcmab.runner import hosts
from jcmab.runner.batch import Batch
from jcmab.runner.jobs import Job
from jcmab.storage.checkpoints import BatchKey, Fields, Journal, Misfit, OtherCode

_SECONDS_BEFORE_BAR = 2
_MOST_COMPILED_AHEAD = 8


class Runner:
    """Plays each batch to the horizon and hands it to `collect`, which runs in any thread."""

    def __init__(
        self,
        jobs: list[Job],
        collect: Callable[[Batch], None],
        journal: Journal | None,
    ):
        self._jobs, self._collect, self._journal = jobs, collect, journal
        self._finished: set[tuple[int, int]] = set()
        self._resumed: dict[tuple[int, int], Batch] = {}
        self._unplayed: dict[int, set[int]] = {}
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
        for number, job in enumerate(self._jobs):
            batches = range(job.num_batches)
            self._unplayed[number] = {b for b in batches if (number, b) not in self._finished}
        steps = self._steps(workers)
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
        self._take_saved_widths(journal.keys())

        def restore(key: BatchKey, fields: Fields) -> bool:
            job, place = self._jobs[key.job], (key.job, key.batch)
            if key.code != job.fingerprint:
                raise OtherCode("it was saved by other code, or by this code before an edit")
            if key.width != job.width:
                raise Misfit(
                    f"its batches have a width of {key.width} runs, and this call's have "
                    f"{job.width}, on {len(job.hardware.devices)} device(s)"
                )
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

    def _take_saved_widths(self, keys: list[BatchKey]) -> None:
        """Give each job the first width that its code has saved, and that its devices can run."""
        for key in reversed(keys):
            job = self._jobs[key.job]
            if key.code == job.fingerprint and key.width % len(job.hardware.devices) == 0:
                job.width = key.width

    def _steps(self, workers: int) -> Iterator[Callable[[], Any]]:
        """All the work in order. A few jobs compile at a time, so that several cores compile."""
        ahead = min(self._jobs[0].hardware.compilers, _MOST_COMPILED_AHEAD)
        numbers = [number for number, batches in self._unplayed.items() if batches]
        for place, number in enumerate(numbers):
            job = self._jobs[number]
            coming = numbers[place : place + ahead] if place % ahead == 0 else []
            first = [self._jobs[other].program.compiled for other in coming]
            first += [partial(getattr, job.instances, "optimum")]
            # An accelerator has one worker, which would take these in turn.
            yield from first if ahead <= workers else [partial(_side_by_side, first)]
            del first  # It would keep finished jobs' executables alive.
            if place == 0:
                # Import xarray while XLA compiles, as the import takes half a second.
                yield partial(importlib.import_module, "xarray")
            batches = sorted(self._unplayed[number])
            # Batches that do not divide among the workers take turns, so that none is left idle.
            spare = len(batches) % workers if len(batches) > workers else 0
            alone = len(batches) - (spare and spare + workers)
            for batch in batches[:alone]:
                yield partial(self._play, number, deque([self._batch(number, batch)]))
            if turns := deque(self._batch(number, batch) for batch in batches[alone:]):
                for waiting in turns:
                    waiting.longest_stretch = -(-int(job.rounds[-1]) // (2 * workers))
                yield from [partial(self._play, number, turns)] * workers

    def _batch(self, job: int, number: int) -> Batch:
        return self._resumed.pop((job, number), None) or Batch(self._jobs[job], number)

    @standard_settings()
    def _work(self, steps: Iterator[Callable[[], Any]]) -> None:
        while not self._stopping.is_set():
            with self._lock:
                step = next(steps, None)
            if step is None:
                return
            step()

    def _play(self, job: int, turns: deque[Batch]) -> None:
        """Play a stretch of whichever batch has waited longest, until none waits."""
        while not self._stopping.is_set():
            try:
                batch = turns.popleft()
            except IndexError:
                return
            before = batch.played
            batch.advance()
            with self._lock:
                self._rounds_done += (batch.played - before) * batch.job.width
            if self._journal:
                self._journal.note(
                    self._key(job, batch), batch.fields(), finished=batch.is_finished
                )
                self._journal.save_if_due()
            if not batch.is_finished:
                turns.append(batch)
                continue
            self._collect(batch)
            with self._lock:
                self._unplayed[job].remove(batch.number)
                if not self._unplayed[job]:
                    batch.job.release()

    def _key(self, number: int, batch: Batch) -> BatchKey:
        return BatchKey(number, batch.job.width, batch.job.fingerprint, batch.number)


def _side_by_side(steps: list[Callable[[], Any]]) -> None:
    with ThreadPoolExecutor(len(steps)) as pool:
        for running in [pool.submit(standard_settings()(step)) for step in steps]:
            running.result()
