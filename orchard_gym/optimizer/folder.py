"""An optimisation's folder. Every file appears whole, so a kill at any moment loses no finished work."""

import json
from pathlib import Path
from typing import Any

import pydantic

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError, refuse_newer
from orchard_gym.core.locking import WriterLock, refusing_unwritable
from orchard_gym.core.text_files import read_json
from orchard_gym.core.tools import explain
from orchard_gym.optimizer import harness
from orchard_gym.optimizer.dag import VERSION, Candidate, Dag
from orchard_gym.traces.folder import EPISODES, replace_file

SETTINGS, DAG, SUMMARY, REPORT = "optimize.json", "evodag.json", "summary.json", "report.md"
BEST, BEST_DIFF = "best", "best.diff"


def read_file(file: Path) -> dict[str, Any] | None:
    if not file.exists():
        return None
    content = read_json(file)
    if not isinstance(content, dict) or not isinstance(version := content.get("version"), int):
        raise InputError(f"{file} has no version, so orchard-gym did not write it.")
    refuse_newer(file, version, VERSION)
    return content


def read_dag(file: Path) -> Dag:
    try:
        return Dag.model_validate(read_file(file) or {})
    except pydantic.ValidationError as error:
        raise InputError(f"{file}: {explain(error)}.") from None


class Folder:
    """Holds the folder's lock until it is closed."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.path = path
        with refusing_unwritable(path):
            path.mkdir(parents=True, exist_ok=True)
            names = sorted(entry.name for entry in path.iterdir() if not entry.name.startswith("."))
            if names and SETTINGS not in names:
                raise InputError(f"{path} holds {names[0]}, and is no optimisation's. Choose another folder.")
            self._lock = WriterLock(path / ".lock", f"Another optimisation is writing to {path}.")
        with self._lock.released_on_error():
            self._claim(json.loads(json.dumps(settings)))

    def _claim(self, settings: dict[str, Any]) -> None:
        stored = self.read(SETTINGS)
        # What a typo stopped before it was ever used may be put right.
        if stored and any(file.stat().st_size for file in self.episode_files()):
            has_proposed = any(self.path.glob("rounds/*/*.json"))
            for name, value in settings.items():
                if stored.get(name) != value and (name != "proposer" or has_proposed):
                    raise InputError(
                        f"{self.path} holds a different run: its {name} is {json.dumps(stored.get(name))}, "
                        f"not {json.dumps(value)}. Choose another folder."
                    )
        elif stored and stored.get("harness") != settings["harness"]:
            storage.remove_tree(self.path / "candidates" / "0")
        for place in ("", "rounds/*/"):
            for left_by_a_kill in self.path.glob(f"{place}.*.[0-9]*.part"):
                left_by_a_kill.unlink()
        self.write(SETTINGS, settings)

    def episode_files(self) -> list[Path]:
        return sorted(self.path.glob(f"candidates/*/*/{EPISODES}"))

    def read(self, name: str) -> dict[str, Any] | None:
        return read_file(self.path / name)

    def write(self, name: str, content: dict[str, Any]) -> None:
        self.write_text(name, json.dumps({"version": VERSION, **content}, indent=2) + "\n")

    def write_text(self, name: str, text: str) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, [text.encode()])

    def read_dag(self) -> Dag:
        return read_dag(self.path / DAG)

    def write_dag(self, dag: Dag) -> None:
        self.write(DAG, dag.model_dump(exclude_none=True))

    def harness_of(self, number: int) -> Path:
        return self.path / "candidates" / str(number) / "harness"

    def traces_of(self, number: int, split: str) -> Path:
        return self.path / "candidates" / str(number) / split

    def add_files(self, candidate: Candidate, files: harness.Files) -> None:
        candidate.digest = harness.digest_of(files)
        if not self.harness_of(candidate.id).exists():
            harness.write_folder(files, self.harness_of(candidate.id))
        self.files_of(candidate)

    def files_of(self, candidate: Candidate) -> harness.Files:
        files = harness.read_folder(self.harness_of(candidate.id))
        if harness.digest_of(files) != candidate.digest:
            raise InputError(f"{self.harness_of(candidate.id)} has been changed. Put it back as it was.")
        return files

    def close(self) -> None:
        self._lock.release()
