"""`jcmab run` and `jcmab merge`."""

import contextlib
import hashlib
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jax
import xarray as xr

from jcmab import tables
from jcmab.cli import compilation_cache, devices, folder, reports
from jcmab.core.errors import InputError
from jcmab.experiment import Experiment, read_experiment
from jcmab.runner import hosts
from jcmab.storage import results


class _Plan(NamedTuple):
    """What the processes of one run must agree on before they compute."""

    fingerprint: str
    folder: str = ""
    is_finished: bool = False


def run(
    path: Path,
    out: Path | None,
    overrides: dict[str, Any],
    shard_text: str | None,
    backend: str | None,
) -> None:
    """Run the experiment in `path`, or one shard of it, and write its output."""
    shard = _parse_shard(shard_text)
    name = folder.RESULT if shard is None else f"shard-{shard[0]}-of-{shard[1]}.nc"
    device, is_writer = devices.description(), jax.process_index() == 0
    with contextlib.ExitStack() as held:
        with hosts.together():
            experiment = read_experiment(path, **overrides)
            plan, result = _Plan(experiment.fingerprint()), None
            if is_writer:
                out = out or folder.default_folder(path.stem, plan.fingerprint)
                held.enter_context(folder.claimed(out, plan.fingerprint, name))
                result = _saved_result(out / name, plan.fingerprint)
                plan = plan._replace(folder=str(out), is_finished=result is not None)
            hosts.check_same_experiment(plan.fingerprint)
            plan = _Plan(*hosts.exchange(plan)[0])
        out = Path(plan.folder)
        checkpoints = out / folder.CHECKPOINTS / Path(name).stem
        if is_writer:
            _announce(experiment, plan, device, is_resumed=any(checkpoints.glob("*/*.npz")))
        if not plan.is_finished:
            with compilation_cache.enabled():
                result = experiment.run(resume=checkpoints, shard=shard, backend=backend)
        if not is_writer or result is None:
            return
        if not plan.is_finished:
            _save(result.assign_attrs(fingerprint=plan.fingerprint), out / name)
        _discard(checkpoints)
        if shard is None:
            _present(result, out)
        else:
            print(f"Wrote {out / name}. When all {shard[1]} shards are done: jcmab merge {out}")


def merge(sources: list[Path], out: Path | None) -> None:
    """Join shards, given as files or folders, and write the output that `run` would have."""
    files = []
    for source in sources:
        found = sorted(source.glob(folder.SHARDS)) if source.is_dir() else [source]
        if not found:
            raise InputError(f"{source} holds no shards. Make them with: jcmab run --shard I/N")
        files += found
    result = results.merge(files)
    if out is None and len({file.resolve().parent for file in files}) > 1:
        raise InputError("The shards are in several folders. Name one for the result with --out.")
    out = out or files[0].parent
    # Shards that were saved from Python have no fingerprint.
    digest = hashlib.sha256(result.attrs["experiment"].encode()).hexdigest()
    with folder.claimed(out, result.attrs.setdefault("fingerprint", digest), folder.RESULT):
        _save(result, out / folder.RESULT)
        _present(result, out)


def _parse_shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard must be I/N with I from 1 to N, such as 2/8, not {text!r}.")
    return None if int(match[2]) == 1 else (int(match[1]), int(match[2]))


def _saved_result(file: Path, fingerprint: str) -> xr.Dataset | None:
    """The finished result of this experiment, if `file` exists."""
    if not file.exists():
        return None
    try:
        result = results.load(file)
    except InputError as error:
        raise InputError(f"{error} Remove it to run the experiment again.") from None
    if result.attrs.get("fingerprint") != fingerprint:
        raise InputError(f"{file} is not this experiment's. Move it, or choose another --out.")
    return result


def _announce(experiment: Experiment, plan: _Plan, device: str, is_resumed: bool) -> None:
    reports.print_graph_files(experiment.graph_files)
    reports.print_idle_edges(experiment.problems)
    if plan.is_finished:
        print(f"{plan.folder} holds the finished result of this experiment, so it is not rerun.")
    else:
        print(f"{'Resuming' if is_resumed else 'Running'} on device: {device}")


def _save(result: xr.Dataset, file: Path) -> None:
    try:
        results.save(result, file)
    except OSError as error:
        error.filename = str(file)
        error.add_note("Make room for it, and the same command will finish the work.")
        raise


def _discard(checkpoints: Path) -> None:
    shutil.rmtree(checkpoints, ignore_errors=True)
    # It stays while other shards have checkpoints in it.
    with contextlib.suppress(OSError):
        checkpoints.parent.rmdir()


def _present(result: xr.Dataset, out: Path) -> None:
    """Write the table and the figure beside a saved result, and print what it shows."""
    from jcmab.cli import figures

    summary = tables.summary(result)
    try:
        tables.to_csv(summary, out / folder.SUMMARY)
        figures.draw(result, out / folder.FIGURE)
    except OSError as error:
        error.add_note(f"{out / folder.RESULT} is saved; the same command will write the rest.")
        raise
    reports.print_best_actions(result)
    reports.print_means(summary, extra=[])
    print(f"Wrote {folder.RESULT}, {folder.SUMMARY} and {folder.FIGURE} in {out.resolve()}")
