"""Checkpoints on disk, from which an interrupted simulation goes on.

Each file is a NumPy archive, read without pickle. It holds `format`, and arrays named
`job/width/code/batch/field`. A file is written once, atomically, under a new name.

Twin calls, with the same description of their experiment, share a folder. So a file's name says
which call wrote it, and a call deletes only its own files. It inherits those of a call that has
ended, unless that one ran other code.
"""

import glob
import hashlib
import os
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jcmab.core.errors import InputError
from jcmab.storage.atomic import write_atomically
from jcmab.storage.locks import locked, may_be_held

FORMAT = 1
_INTERVAL_VARIABLE = "JCMAB_CHECKPOINT_SECONDS"
_DEFAULT_INTERVAL = 5.0
_WAIT_PER_SECOND_OF_WRITING = 40

Fields = dict[str, np.ndarray]


class BatchKey(NamedTuple):
    """Which batch a checkpoint belongs to."""

    job: int
    width: int
    code: str
    """The job's fingerprint if it runs the user's own code, which may have been edited since."""
    batch: int


class Misfit(Exception):
    """Says why a saved batch cannot be resumed, as a clause such as "it is damaged"."""


class OtherCode(Misfit):
    """A saved batch that belongs to other code, which may yet come back for it."""


def cache_folder() -> Path:
    """Where jcmab keeps what it can work out again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jcmab"


class Journal:
    """The checkpoints of one call, in a subfolder of `root` for its experiment and its runs."""

    def __init__(self, root: Path, experiment: str, runs: range):
        self._root, self._digest = root, hashlib.sha256(f"{experiment} ".encode())
        self.folder = self._folder_for(runs)
        self._writer = uuid.uuid4().hex
        self._interval = float(os.environ.get(_INTERVAL_VARIABLE, _DEFAULT_INTERVAL))
        self._began = time.monotonic()
        self._due = self._began + self._interval
        self._finished: dict[BatchKey, Fields] = {}
        self._running: dict[BatchKey, Fields] = {}
        self._outdated: list[Path] = []
        self._in_use: ExitStack | None = None
        self._lock = threading.Lock()
        self._has_warned = False

    def keys(self) -> list[BatchKey]:
        """The saved batches. Those of the width and code that have the most come first."""
        keys: list[BatchKey] = []
        for path in self._files("*.npz"):
            with suppress(Misfit):  # `resume` reports it.
                keys += [key for key, _ in _read(path, with_arrays=False)]
        counts = Counter(key._replace(batch=0) for key in keys)
        return sorted(keys, key=lambda key: -counts[key._replace(batch=0)])

    def resume(self, restore: Callable[[BatchKey, Fields], bool]) -> None:
        """Offer each saved batch to `restore`, and warn of those that do not fit.

        `restore` returns whether the batch is finished, or raises `Misfit`.
        """
        by_writer: dict[str, list[Path]] = {}
        for path in self._files("*.npz"):
            by_writer.setdefault(path.stem.partition("-")[2].partition("-")[0], []).append(path)
        reasons: set[str] = set()
        inherited: set[BatchKey] = set()
        for writer, paths in by_writer.items():
            finished: dict[BatchKey, Fields] = {}
            misfits = {path: _offer(path, restore, finished) for path in paths}
            found = [misfit for in_file in misfits.values() for misfit in in_file]
            reasons.update(map(str, found))
            is_same_code = not any(isinstance(misfit, OtherCode) for misfit in found)
            if is_same_code and self._inherit(writer, misfits):
                inherited.update(finished)
            else:
                # Their writer may delete these files, so this call saves the batches again.
                self._finished |= finished
        self._finished = {k: v for k, v in self._finished.items() if k not in inherited}
        for reason in sorted(reasons):
            _warn_unused(self.folder, reason)

    def warn_of_other_shares(self, shares: set[range]) -> None:
        """Warn if this call has no checkpoint, but one of these `shares` of the runs has."""
        if not self._files("*.npz"):
            for folder in map(self._folder_for, shares):
                if glob.glob("*.npz", root_dir=folder):
                    _warn_unused(folder, "its runs were shared among another number of processes")

    def note(self, key: BatchKey, fields: Fields, *, finished: bool) -> None:
        """Keep a batch's progress for the next checkpoint."""
        with self._lock:
            self._running.pop(key, None)
            (self._finished if finished else self._running)[key] = fields

    def save_if_due(self) -> None:
        """Write a checkpoint, seldom enough that writing takes under 3% of the time."""
        with self._lock:
            if time.monotonic() >= self._due:
                self._save()

    def save_unless_brief(self) -> None:
        """Write a checkpoint now, unless so little was done that doing it again is no loss."""
        with self._lock:
            if time.monotonic() - self._began >= self._interval / 5:
                self._save()

    def close(self) -> None:
        """Leave the checkpoints to a later call."""
        if self._in_use:
            with suppress(OSError), self._in_use:
                self._marker(self._writer).unlink()
            self._in_use = None

    def discard(self) -> None:
        """Remove this call's checkpoints, and the folder if no twin has any."""
        with suppress(OSError):
            for path in self._files(f"*-{self._writer}-*.npz"):
                path.unlink(missing_ok=True)
            self.close()
            drafts = self._files(".draft-*")
            if not any(map(may_be_held, self._files(".*.lock"))):
                for path in drafts:  # A killed call left them.
                    path.unlink(missing_ok=True)
            self.folder.rmdir()

    def _folder_for(self, runs: range) -> Path:
        digest = self._digest.copy()
        digest.update(str(runs).encode())
        return self._root / digest.hexdigest()[:24]

    def _marker(self, writer: str) -> Path:
        """The file that exists, and is locked, while `writer` is at work."""
        return self.folder / f".{writer}.lock"

    def _new_path(self, kind: str) -> Path:
        if self._in_use is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._marker(self._writer).touch()
            in_use = ExitStack()
            in_use.enter_context(locked(self._marker(self._writer), seconds=10))
            self._in_use = in_use
        return self.folder / f"{kind}-{self._writer}-{uuid.uuid4().hex[:12]}.npz"

    def _inherit(self, writer: str, misfits: dict[Path, list[Misfit]]) -> bool:
        """Make the files of `writer` this call's own, if it has ended and no twin is quicker."""
        try:
            if may_be_held(self._marker(writer)):
                return False
            for path, in_file in misfits.items():
                kind = path.stem.partition("-")[0]
                own = path.rename(self._new_path(kind))
                if kind == "running" and not in_file:
                    self._outdated.append(own)
            self._marker(writer).unlink(missing_ok=True)
        except OSError:
            return False
        return True

    def _save(self) -> None:
        began = time.monotonic()
        try:
            self._write("finished", self._finished)
            self._finished = {}
            written = self._write("running", self._running)
            for path in self._outdated:
                path.unlink(missing_ok=True)
            self._outdated = written
        except OSError as failure:
            if not self._has_warned:
                advice = "The simulation goes on, and will try again."
                warnings.warn(
                    f"Cannot checkpoint in {self.folder}: {failure}. {advice}", stacklevel=1
                )
            self._has_warned = True
        now = time.monotonic()
        self._due = now + max(self._interval, _WAIT_PER_SECOND_OF_WRITING * (now - began))

    def _write(self, kind: str, batches: dict[BatchKey, Fields]) -> list[Path]:
        if not batches:
            return []
        arrays = {
            "/".join(map(str, (*key, field))): values
            for key, fields in batches.items()
            for field, values in fields.items()
        }
        path = self._new_path(kind)
        write_atomically(path, lambda draft: np.savez(draft, format=FORMAT, **arrays))  # type: ignore[arg-type]
        return [path]

    def _files(self, pattern: str) -> list[Path]:
        # Unlike Path.glob, this skips hidden drafts, and takes a folder out of reach as empty.
        return sorted(self.folder / name for name in glob.glob(pattern, root_dir=self.folder))


def _offer(
    path: Path, restore: Callable[[BatchKey, Fields], bool], finished: dict[BatchKey, Fields]
) -> list[Misfit]:
    """Restore the batches in a file, add the finished ones to `finished`, and list the misfits."""
    misfits = []
    try:
        for key, fields in _read(path):
            try:
                if restore(key, fields):
                    finished[key] = fields
            except Misfit as misfit:
                misfits.append(misfit.with_traceback(None))
    except Misfit as damage:
        misfits.append(damage)
    return misfits


def _read(path: Path, with_arrays: bool = True) -> Iterator[tuple[BatchKey, Fields]]:
    """The batches in a file, one at a time. Raises `Misfit` if it is damaged."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if int(archive["format"]) > FORMAT:
                raise InputError(f"{path} is from a newer jcmab. Upgrade, or delete the file.")
            names: dict[BatchKey, dict[str, str]] = {}
            for name in set(archive.files) - {"format"}:
                job, width, code, batch, field = name.split("/", 4)
                key = BatchKey(int(job), int(width), code, int(batch))
                names.setdefault(key, {})[field] = name
            for key, fields in names.items():
                yield key, {field: archive[name] for field, name in fields.items() if with_arrays}
    except FileNotFoundError:
        return  # A twin call has just replaced it.
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damaged bytes make zipfile and NumPy raise many kinds.
        raise Misfit(f"{path.name} is damaged ({error})") from None


def _warn_unused(folder: Path, reason: str) -> None:
    warnings.warn(
        f"A checkpoint in {folder} is not used, because {reason}. This call does that work "
        "itself. Delete the folder if you no longer need it.",
        stacklevel=1,
    )
