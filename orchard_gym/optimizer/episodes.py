"""Play a candidate's cases in sandboxes, once each and within the budget, and say whose doing a fault is."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchard_gym.agents.choose import choose_agent
from orchard_gym.agents.protocol import Agent
from orchard_gym.core import progress
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.tasks import Taskset
from orchard_gym.optimizer.dag import Candidate, Outcome
from orchard_gym.optimizer.folder import Folder
from orchard_gym.optimizer.harness import COMMAND
from orchard_gym.optimizer.splits import Case
from orchard_gym.rollouts.env_recipe import EnvRecipe
from orchard_gym.rollouts.episodes import describe_agent, episode_seed
from orchard_gym.rollouts.playing import Job, Player
from orchard_gym.rollouts.workers import run_on
from orchard_gym.traces.folder import RunFolder, read_traces
from orchard_gym.traces.format import Trace

AGENT = f"cmd:{COMMAND}"

_TRIES = 2  # at a case that ends in a fault


def outcome_of(trace: Trace) -> Outcome:
    """The agent is the candidate, so its crash is its failure."""
    if trace.fault and trace.fault != "agent_failed":
        return "fault"
    return "pass" if trace.is_success else "fail"


@dataclass(frozen=True)
class Model:
    """The model that every candidate drives, with the `cmd:` agent's other arguments."""

    name: str
    base_url: str | None
    args: dict[str, Any]

    def in_harness(self, files: Path) -> Agent:
        args = self.args | {"where": "sandbox", "files": str(files.absolute())}
        return choose_agent(AGENT, model=self.name, base_url=self.base_url, model_args=args)

    def describe(self) -> dict[str, Any]:
        return describe_agent(AGENT, self.name, self.args)


class Episodes:
    """An episode that `find_outage` blames on the machine or a server is dropped, and stops the run."""

    def __init__(
        self,
        folder: Folder,
        recipe: EnvRecipe,
        taskset: Taskset,
        model: Model,
        find_outage: Callable[[Trace], Fault | None],
        *,
        budget: int,
        seed: int,
        concurrency: int,
    ) -> None:
        self._folder, self._recipe, self._model, self._find_outage = folder, recipe, model, find_outage
        self._budget, self._seed, self._concurrency = budget, seed, concurrency
        self._outcomes: dict[tuple[Path, Case], Outcome] = {}
        self._tries: Counter[tuple[Path, Case]] = Counter()
        self._playable: set[str] = set()  # the tasks that have had an episode without a fault
        digests: dict[str, str] = {}
        for file in folder.episode_files():
            for trace in read_traces(file):
                if trace.task_id not in digests:
                    digests[trace.task_id] = taskset.get(trace.task_id).digest
                if trace.task_digest != digests[trace.task_id]:
                    raise InputError(
                        f"{folder.path} holds a different run: the task {trace.task_id} has changed since."
                    )
                self._count(file.parent, trace)

    @property
    def spent(self) -> int:
        return self._tries.total()

    def play(self, candidate: Candidate, split: str, cases: Sequence[Case], keep: int) -> dict[Case, Outcome]:
        """`keep` episodes are needed later, so second tries come only out of what is left beside them."""
        path = self._folder.traces_of(candidate.id, split)
        self._run(candidate, split, [case for case in cases if not self._tries[path, case]])
        faulted = [case for case in cases if self._outcomes[path, case] == "fault"]
        again = [case for case in faulted if self._tries[path, case] < _TRIES]
        self._run(candidate, split, again[: max(self._budget - self.spent - keep, 0)])
        return {case: self._outcomes[path, case] for case in cases}

    def training_traces(self, candidate: Candidate, cases: Sequence[Case]) -> list[Trace]:
        """Each case's last try. Traces of `dev` and `test` are never read for the proposer."""
        traces = read_traces(self._folder.traces_of(candidate.id, "train"))
        found = {case: trace for trace in traces if (case := Case(trace.task_id, trace.repeat)) in cases}
        return [found[case] for case in cases]

    def _count(self, path: Path, trace: Trace) -> None:
        key = path, Case(trace.task_id, trace.repeat)
        self._outcomes[key] = outcome_of(trace)
        self._tries[key] += 1
        if self._outcomes[key] != "fault":
            self._playable.add(trace.task_id)

    def _outage(self, trace: Trace) -> Fault | None:
        if (
            trace.fault and trace.start is None and trace.task_id in self._playable
        ):  # no candidate had run yet
            return Fault(f"The task {trace.task_id} no longer starts. {trace.reason}", code=trace.fault)
        return self._find_outage(trace)

    def _run(self, candidate: Candidate, split: str, cases: list[Case]) -> None:
        if not cases:
            return
        self._folder.files_of(candidate)  # refuses files that were edited since
        agent = self._model.in_harness(self._folder.harness_of(candidate.id))
        about = self._model.describe() | {"harness": candidate.digest}
        path, outages, held = self._folder.traces_of(candidate.id, split), list[Fault](), list[Trace]()

        def jobs() -> Iterator[Job]:
            for task_id, repeat in cases:
                if outages:  # those that have started still end, and are kept if they can be
                    return
                yield Job(task_id, episode_seed(self._seed, task_id, repeat), repeat)

        with contextlib.ExitStack() as stack:
            run = RunFolder(path, {"env": self._recipe.to_json(), "agent": about, "seed": self._seed})
            stack.callback(run.close)
            for _ in run.resume(drop_faults=False):  # removes a line that a kill tore
                pass
            player = Player(self._recipe.make, self._recipe, agent, about, run.add_image)
            label = f"Candidate {candidate.id} on {split}: {len(cases)} episodes"
            bar = stack.enter_context(progress.activity(label, total=len(cases)))
            traces = run_on(player.pool("threads", self._concurrency), jobs(), self._concurrency)
            for trace in stack.enter_context(contextlib.closing(traces)):
                if outage := self._outage(trace):
                    outages.append(outage)
                    continue
                held.append(trace)
                # Until something has worked, faults may all come of one mistake in the set-up.
                while held and (self._playable or outcome_of(trace) != "fault"):
                    run.add(held[-1])
                    self._count(path, held.pop())
                bar.update(advance=1)
        if outages:
            raise outages[0]
        if held:
            raise Fault(
                f"Every episode ended in a fault. The last: {held[-1].reason}", code=str(held[-1].fault)
            )
