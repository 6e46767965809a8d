"""Checkpoints on disk, from which an interrupted simulation goes on.

Each file is a NumPy archive, read without pickle. It holds `format`, and arrays named
`job/width/code/batch/field`. A file is written once, atomically, under a new name, so processes
that share a folder cannot corrupt it.
"""

import glob
import hashlib
import os
import shutil
import threading
import time
import uuid
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jcmab.core.errors import InputError
from jcmab.storage.atomic import write_atomically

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


def cache_folder() -> Path:
    """Where jcmab keeps what it can work out again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jcmab"


class Journal:
    """The checkpoints of one experiment, in a subfolder of `root` that no other one uses."""

    def __init__(self, root: Path, identity: str):
        self.folder = root / hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._interval = float(os.environ.get(_INTERVAL_VARIABLE, _DEFAULT_INTERVAL))
        self._began = time.monotonic()
        self._due = self._began + self._interval
        self._finished: dict[BatchKey, Fields] = {}
        self._running: dict[BatchKey, Fields] = {}
        self._outdated = self._files("running-*.npz")
        self._lock = threading.Lock()
        self._has_warned = False

    def widths(self) -> dict[int, int]:
        """The width that each job's batches had, which resuming must keep."""
        return {key.job: key.width for _, names in self._archives() for key in names}

    def saved(self) -> Iterator[tuple[BatchKey, Fields]]:
        """Every saved batch, one at a time."""
        for archive, names in self._archives():
            for key, fields in names.items():
                try:
                    yield key, {field: archive[name] for field, name in fields.items()}
                except zipfile.BadZipFile:
                    continue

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

    def discard(self) -> None:
        """Remove the checkpoints."""
        shutil.rmtree(self.folder, ignore_errors=True)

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
        path = self.folder / f"{kind}-{uuid.uuid4().hex}.npz"
        write_atomically(path, lambda draft: np.savez(draft, format=FORMAT, **arrays))  # type: ignore[arg-type]
        return [path]

    def _files(self, pattern: str) -> list[Path]:
        # Unlike Path.glob, this skips hidden drafts, and takes a folder out of reach as empty.
        return sorted(self.folder / name for name in glob.glob(pattern, root_dir=self.folder))

    def _archives(self) -> Iterator[tuple[Fields, dict[BatchKey, dict[str, str]]]]:
        """Each readable file, with the names of its arrays by batch and field."""
        for path in self._files("*.npz"):
            try:
                archive = np.lib.npyio.NpzFile(path.open("rb"), own_fid=True)
                version = int(archive["format"])
            except (OSError, KeyError, zipfile.BadZipFile):
                # Damaged, or just replaced by another process: its work is simply done again.
                continue
            with archive:
                if version > FORMAT:
                    raise InputError(f"{path} is from a newer jcmab. Upgrade, or delete the file.")
                names: dict[BatchKey, dict[str, str]] = {}
                for name in set(archive.files) - {"format"}:
                    job, width, code, batch, field = name.split("/", 4)
                    key = BatchKey(int(job), int(width), code, int(batch))
                    names.setdefault(key, {})[field] = name
                yield archive, names  # type: ignore[misc]
