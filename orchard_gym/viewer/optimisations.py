"""An optimiser's run as its page shows it. It takes no lock, so the run may still be going."""

from typing import Any

from orchard_gym.optimizer.folder import DAG, SETTINGS, read_dag, read_file
from orchard_gym.traces.folder import EPISODES
from orchard_gym.viewer.shelf import NotFound, Shelf


def present(shelf: Shelf, name: str) -> dict[str, Any]:
    if (settings := read_file(shelf.inside(name, SETTINGS))) is None:
        raise NotFound(f"There is no optimisation in {name}.")
    dag = read_dag(shelf.inside(name, DAG))
    shown = dag.model_dump(mode="python")
    for candidate in shown["candidates"]:
        runs = {split: f"{name}/candidates/{candidate['id']}/{split}" for split in ("train", "dev", "test")}
        candidate["runs"] = {
            split: run.removeprefix("./")
            for split, run in runs.items()
            if (shelf.root / run / EPISODES).is_file()
        }
    best = dag.best().id if dag.candidates else None
    return shown | {"title": shelf.title(name), "settings": settings, "best": best}
