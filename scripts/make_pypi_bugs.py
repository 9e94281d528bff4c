"""Write the recipes of a new version of `pypi-bugs`: bugs in the newest release of each `pypi-fixes` library.

python scripts/make_pypi_bugs.py WORK_FOLDER OUT_FOLDER LIBRARY=TASKS ...

It resumes from WORK_FOLDER. Tests named in WORK_FOLDER/LIBRARY.unwanted, a line each, are left out: list
there those that do not pass on every supported Python.
"""

import collections
import contextlib
import json
import sys
import time
from pathlib import Path

from orchard_gym.envs.swe import pypi_bugs, pypi_fixes
from orchard_gym.envs.swe.build import prepare_source
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.injecting import Bug, Injector
from orchard_gym.envs.swe.making.journal import Journal
from orchard_gym.envs.swe.making.suite import Suite, TestCode, survey
from orchard_gym.envs.swe.recipes import is_under, read_sdist

SUITE_REPEATS, REPEATS, SLOW_SECONDS = 3, 2, 0.03


def release_of(library):
    newest = json.loads((pypi_fixes.FOLDER / f"{library}.json").read_text())["tasks"][-1]
    names = ("import_root", "source", "tests", "wheels")
    return {"library": library, "release": newest["after"], **{name: newest[name] for name in names}}


def recipes_text(about, test_ids, bugs):
    """JSON with a task a line."""
    numbers = {name: number for number, name in enumerate(test_ids)}
    tasks = [
        {"tags": bug.tags, "bug": bug.edits, "hidden": [edit[:3] for edit in bug.hidden]}
        | {"fail_to_pass": [numbers[name] for name in bug.fail_to_pass], "statement": bug.statement}
        for bug in bugs
    ]
    lines = ",\n".join(json.dumps(task, separators=(",", ":")) for task in tasks)
    return f'{json.dumps(about)[:-1]},\n"test_ids": {json.dumps(test_ids)},\n"tasks": [\n{lines}\n]}}\n'


def make(library, wanted, work, out):
    about = release_of(library)
    release, began = pypi_bugs.release_in(about), time.monotonic()
    tree, build = read_sdist(release.before), prepare_source(library, release, "pytest", "auto")
    unwanted = file.read_text().splitlines() if (file := work / f"{library}.unwanted").exists() else []
    sources = [
        p
        for p in tree
        if p.endswith(".py") and is_under(p, release.source) and not is_under(p, release.tests)
    ]
    options = {"repeats": SUITE_REPEATS, "slow_seconds": SLOW_SECONDS, "unwanted": unwanted}
    bugs, rejected = [], collections.Counter()
    with (
        contextlib.closing(Journal(work / f"{library}.journal", about)) as journal,
        contextlib.closing(trials.start(build)) as warm,
    ):
        trials.run(warm, [trials.Trial(release.tests, only=[])])
        found = journal.once(
            "suite",
            lambda: survey(warm, build, release, TestCode(tree), release.tests, **options).model_dump(),
        )
        suite = Suite.model_validate(found)
        with contextlib.closing(
            Injector(library, tree, sources, suite, warm, journal, REPEATS, 0).outcomes(1)
        ) as outcomes:
            for outcome in outcomes:
                bugs.append(outcome) if isinstance(outcome, Bug) else rejected.update([outcome])
                if len(bugs) == wanted:
                    break
    (out / f"{library}.json").write_text(recipes_text(about, list(suite.tests), bugs))
    print(
        library, len(bugs), f"{time.monotonic() - began:.0f} s", len(suite.tests), dict(rejected), flush=True
    )


if __name__ == "__main__":
    for argument in sys.argv[3:]:
        name, _, count = argument.partition("=")
        make(name, int(count), Path(sys.argv[1]), Path(sys.argv[2]))
