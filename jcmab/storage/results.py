"""Results as netCDF files, and the joining of shards."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr

from jcmab.core.errors import InputError
from jcmab.storage.atomic import write_atomically

FORMAT = 1
_LARGEST_VARIABLE = 2**30
"""Larger variables are stored in pieces, as the file format ends at 2 GiB for one."""
_PIECE = "__piece_"
_QUOTED = "quoted__"
"""Starts a name that the file cannot hold as it is, such as a Greek letter."""


def save(result: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a result to a netCDF file, atomically. `xarray.open_dataset` can read it too."""
    if not isinstance(result, xr.Dataset):
        raise InputError("save takes the result of simulate first, and then the path.")
    unfit = [name for name in _names(result) if re.search("[^!-\xff]|/", name)]
    result = result.rename({name: _QUOTED + quote(name, safe="") for name in unfit})
    stored = result.drop_encoding().assign_attrs(format_version=FORMAT)
    for name, variable in result.variables.items():
        if variable.dtype == np.int64 and (variable != variable.astype(np.int32)).any():
            stored[name] = stored[name].astype(float)
        if variable.nbytes > _LARGEST_VARIABLE:
            stored = _in_pieces(stored, str(name))
    write_atomically(path, lambda draft: stored.to_netcdf(draft, engine="scipy"))


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a result that `save` or `jcmab run` wrote, in this or any earlier release."""
    path = Path(path)
    try:
        stored = xr.load_dataset(path, engine="scipy", mmap=False)
    except OSError as failure:
        raise InputError(f"Cannot read {path}: {failure.strerror}. Name a result file.") from None
    except (TypeError, ValueError, IndexError, KeyError):
        raise InputError(f"{path} is not a jcmab result, or it is cut short.") from None
    version = stored.attrs.pop("format_version", None)
    if version is None:
        raise InputError(f"{path} was not written by jcmab. Open it with xarray.open_dataset.")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer jcmab. Upgrade to read it.")
    stored.attrs = {
        k: v.item() if isinstance(v, np.generic) else v for k, v in stored.attrs.items()
    }
    stored = _joined(stored)
    for name, variable in list(stored.variables.items()):
        if variable.dtype == object:
            stored[name] = stored[name].astype(str)
        elif variable.dtype == np.int32 and name in stored.coords:
            stored[name] = stored[name].astype(int)
    quoted = [name for name in _names(stored) if name.startswith(_QUOTED)]
    return stored.drop_encoding().rename({q: unquote(q.removeprefix(_QUOTED)) for q in quoted})


def merge(shards: Iterable[xr.Dataset | str | os.PathLike[str]]) -> xr.Dataset:
    """Join all shards of one experiment, given as results or files, into its whole result."""
    if isinstance(shards, xr.Dataset | str | os.PathLike):
        raise InputError("merge takes a list of all the shards, as results or as their files.")
    results = [shard if isinstance(shard, xr.Dataset) else load(shard) for shard in shards]
    if len(results) == 1 and results[0].sizes.get("run", 0) == results[0].attrs.get("runs"):
        return results[0]  # Shard 1/1 is the whole result.
    if not results or any("shard" not in result.attrs for result in results):
        raise InputError("Only shards can be merged: give the results of shards 1/N to N/N.")
    first, count = results[0], int(results[0].attrs["shard"].split("/")[1])
    for result in results:
        differences = [
            name
            for name in ("horizon", "runs", "seed", "experiment", "jcmab_version")
            if result.attrs[name] != first.attrs[name]
        ]
        if result.attrs.get("backend") != first.attrs.get("backend"):
            differences.append("back end")
        if result.attrs.get("code") != first.attrs.get("code"):
            differences.append("code, as JAX traced it")
        if not result.attrs["shard"].endswith(f"/{count}"):
            differences = ["number of shards"]
        if differences:
            raise InputError(
                f"Shards {first.attrs['shard']} and {result.attrs['shard']} differ in their "
                f"{differences[0]}. Run every shard with the same experiment and code, the same "
                "releases of jcmab and JAX, and the same kind of device."
            )
    numbers = Counter(int(result.attrs["shard"].split("/")[0]) for result in results)
    if doubled := [number for number, copies in numbers.items() if copies > 1]:
        raise InputError(f"Shard {doubled[0]}/{count} is given twice. Give each shard once.")
    if missing := [f"{n}/{count}" for n in range(1, count + 1) if n not in numbers]:
        raise InputError(f"Shards are missing: {', '.join(missing[:20])}. Run them, then merge.")
    results.sort(key=lambda result: int(result["run"][0]))
    whole = xr.concat(
        results, "run", data_vars="minimal", coords="minimal", compat="override", join="exact"
    )
    if not np.array_equal(whole["run"], np.arange(first.attrs["runs"])):
        raise InputError("The shards do not hold every run. Merge them before you select runs.")
    whole.attrs = {name: value for name, value in first.attrs.items() if name != "shard"}
    return whole


def _names(result: xr.Dataset) -> set[str]:
    return {str(name) for name in (*result.variables, *result.dims)}


def _in_pieces(stored: xr.Dataset, name: str) -> xr.Dataset:
    variable = stored.variables[name]
    pieces = np.array_split(variable.values.ravel(), variable.nbytes // _LARGEST_VARIABLE + 1)
    layout = variable.attrs | {"dims": " ".join(map(str, variable.dims)), "shape": variable.shape}
    return stored.drop_vars(name).assign(
        {
            f"{name}{_PIECE}{i}": (f"{name}_entry_{i}", piece, layout)
            for i, piece in enumerate(pieces)
        }
    )


def _joined(stored: xr.Dataset) -> xr.Dataset:
    names = [str(name) for name in stored.data_vars if _PIECE in str(name)]
    for whole, count in Counter(name.split(_PIECE)[0] for name in names).items():
        pieces = [f"{whole}{_PIECE}{i}" for i in range(count)]
        attributes = dict(stored[pieces[0]].attrs)
        values = np.concatenate([stored[piece].values for piece in pieces])
        joined = attributes.pop("dims").split(), values.reshape(attributes.pop("shape")), attributes
        stored = stored.drop_vars(pieces).assign({whole: joined})
    return stored
