"""Read task rows from JSON, JSON Lines, parquet, a folder of those, or a Hugging Face data set."""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from orchard_gym.core import slips
from orchard_gym.core.errors import InputError, describe
from orchard_gym.core.json_calls import check_depth
from orchard_gym.core.loading import import_extra
from orchard_gym.core.storage import is_offline
from orchard_gym.core.tasks import SPLITS, Task, Taskset
from orchard_gym.core.text_files import json_rows
from orchard_gym.core.tools import explain

FORMAT_VERSION = 1

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".parquet"}
_SPLIT_NAMES = {"validation": "dev", "valid": "dev", "val": "dev"}


@dataclass(frozen=True)
class Row:
    """One row's fields, where it came from, and the folder that its relative paths start from."""

    fields: dict[str, Any]
    place: str
    folder: Path


def refuse_misspelt(row: Row, known: Collection[str], wordings: Mapping[str, str] | None = None) -> None:
    """Unknown fields are ignored, unless they look like a slip.

    Args:
        wordings: For a field whose loss would change a reward, a pattern of the words that people may
            call it by. A name that is no field here, such as `orchard.facts`, says where it belongs.
    """
    absent = tuple(name for name in known if name not in row.fields)
    for name, value in row.fields.items():
        if name in known:
            continue
        meant = slips.resembled(name, absent)
        if not meant and value and wordings:
            meant = slips.reworded(name, tuple(wordings.items()))
            meant = None if row.fields.get(meant or "") else meant
        if meant:
            raise ValueError(f"{name!r} is not a field. Did you mean {meant!r}?")


def plain_task(row: Row) -> Task:
    """A row of `Task`'s own fields."""
    refuse_misspelt(row, Task.model_fields)
    return Task(**{name: value for name, value in row.fields.items() if name in Task.model_fields})


def check_source(source: str, built_in: Collection[str]) -> None:
    """For a domain that has built-in tasksets, where a missing path may be a misspelt name."""
    if not source.startswith("hf:") and not os.path.exists(os.path.expanduser(source)):
        raise InputError(f"{source!r} is neither a path nor a built-in taskset ({', '.join(built_in)}).")


def load_taskset(source: str, to_task: Callable[[Row], Task] = plain_task) -> Taskset:
    """Load every row of `source`, or none: an error names the file, the row and the field."""
    tasks = []
    places: dict[str, str] = {}
    for row in _hub_rows(source) if source.startswith("hf:") else _path_rows(Path(source).expanduser()):
        try:
            task = to_task(row)
        except pydantic.ValidationError as error:
            raise InputError(f"{row.place}: {explain(error)}.") from None
        except ValueError as error:
            raise InputError(f"{row.place}: {error}") from None
        if task.id in places:
            raise InputError(f"{row.place}: the id {task.id!r} is already used at {places[task.id]}.")
        places[task.id] = row.place
        tasks.append(task)
    if not tasks:
        raise InputError(f"{source} holds no tasks.")
    return Taskset(tasks, name=source if source.startswith("hf:") else Path(source).resolve().name)


def _is_absent(value: Any) -> bool:
    """Tables fill absent fields with nulls, and pandas with NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _row(value: Any, place: str, folder: Path) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{place}: a task must be a JSON object, not {json.dumps(value)[:40]}.")
    fields = {name: item for name, item in value.items() if not _is_absent(item)}
    version = fields.pop("format_version", FORMAT_VERSION)
    if str(version) not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"{place}: format_version is {version!r}, but this release reads {FORMAT_VERSION}. "
            "Upgrade orchard-gym."
        )
    if isinstance(split := fields.get("split"), str):
        fields["split"] = _SPLIT_NAMES.get(split, split) or None
    return Row(fields, place, folder)


def _path_rows(path: Path) -> Iterator[Row]:
    if not path.exists():
        raise InputError(f"There is no taskset at {path}.")
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and f.name[0] != ".")
    for file in files:
        try:
            values = _parquet_values(file) if file.suffix.lower() == ".parquet" else json_rows(file)
            folder = file.resolve().parent
            for place, value in values:
                yield _row(value, f"{file}, {place}", folder)
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None


def _table_row(value: Any, place: str) -> Any:
    try:
        check_depth(value)
    except ValueError as error:
        raise InputError(f"{place}: not readable: {error}.") from None
    return _without_padding(value)


def _without_padding(value: Any) -> Any:
    """Arrow gives every object in a column the keys of all the others, with nulls."""
    if isinstance(value, dict):
        return {key: _without_padding(item) for key, item in value.items() if item is not None}
    return [_without_padding(item) for item in value] if isinstance(value, list) else value


def _parquet_values(file: Path) -> Iterator[tuple[str, Any]]:
    parquet = import_extra("pyarrow.parquet", "datasets", f"Reading {file}")
    try:
        table = parquet.read_table(file)
    except ValueError as error:
        raise InputError(f"{file} is not a parquet file: {error}") from None
    values = (value for batch in table.to_batches(max_chunksize=64) for value in batch.to_pylist())
    for number, value in enumerate(values, 1):
        yield f"row {number}", _table_row(value, f"{file}, row {number}")


def _hub_splits(datasets: Any, source: str) -> Any:
    """`source` is `hf:NAME` or `hf:NAME:CONFIG`, where the name may be a local folder."""
    name, config = source.removeprefix("hf:"), None
    if not Path(name).exists() and (parts := re.fullmatch(r"(.+):([^/\\]+)", name)):
        name, config = parts.groups()
    try:
        return datasets.load_dataset(name, config)
    except Exception as error:
        configs = []
        if isinstance(error, ValueError):  # what a missing or unknown config raises
            with contextlib.suppress(Exception):
                configs = datasets.get_dataset_config_names(name)
        if config not in configs and len(configs) > (config is None):
            problem = f"has no config {config!r}" if config else "has several configs"
            raise InputError(
                f"hf:{name} {problem}. Write hf:{name}:CONFIG with one of {', '.join(configs)}."
            ) from None
        raise InputError(f"{source} cannot be loaded: {describe(error)}") from error


def _hub_rows(source: str) -> Iterator[Row]:
    datasets = import_extra("datasets", "datasets", f"Reading {source}")
    if is_offline():
        datasets.config.HF_HUB_OFFLINE = True  # `local_files_only` would still ask the hub
    splits = _hub_splits(datasets, source)
    if len(splits) > 1 and not any(_SPLIT_NAMES.get(name, name) in SPLITS for name in splits):
        raise InputError(f"{source} has no train, dev or test split, only {', '.join(splits)}.")
    for name, values in splits.items():
        # A data set with one split, such as SWE-bench Verified, is used whole.
        labels = {"split": name} if len(splits) > 1 else {}
        if labels and _SPLIT_NAMES.get(name, name) not in SPLITS:
            continue
        for number, value in enumerate(values, 1):
            place = f"{source}, split {name}, row {number}"
            yield _row(_table_row(value, place) | labels, place, Path.cwd())
