"""Which episodes a batch plays, and which of them it trains on."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from orchard_gym.rollouts.collecting import Episode
from orchard_gym.traces.format import Trace
from orchard_gym.training.advantages import hybrid_advantages
from orchard_gym.training.balanced import BalancedRollout, is_informative
from orchard_gym.training.curriculum import NoiseAssignment, NoiseCurriculum


@dataclass
class Group:
    """One task's episodes. `members` are the places of those that are trained on."""

    task_id: str
    noise: list[NoiseAssignment]  # for as many as it may play
    traces: list[Trace] = field(default_factory=list)
    members: list[int] = field(default_factory=list)
    is_kept: bool = True

    def picked(self) -> list[Trace]:
        return [self.traces[place] for place in self.members]

    def advantages(self) -> list[float]:
        return hybrid_advantages(self.picked(), [self.noise[place].is_noisy for place in self.members])


@dataclass(frozen=True)
class Grouping:
    play: Callable[[list[Episode]], list[Trace]]
    size: int
    balanced: BalancedRollout | None
    curriculum: NoiseCurriculum | None

    def fill(
        self, task_ids: list[str], draw_task: Callable[[], str], refills: int
    ) -> tuple[list[Group], list[Group]]:
        """A group for each task, or for one drawn in its place; and all the groups that were played."""
        batch = self._groups(task_ids)
        played = list(batch)
        for _ in range(refills):
            places = [place for place, group in enumerate(batch) if not group.is_kept]
            for place, group in zip(places, self._groups([draw_task() for _ in places]), strict=True):
                batch[place] = group
                played.append(group)
        return batch, played

    def _groups(self, task_ids: list[str]) -> list[Group]:
        most = self.balanced.budget if self.balanced else self.size
        groups = [
            Group(
                task_id, self.curriculum.assign(most) if self.curriculum else [NoiseAssignment(None)] * most
            )
            for task_id in task_ids
        ]
        repeats = itertools.count()  # tells the episodes apart, also where a task comes twice
        while wanted := {
            next(repeats): (group, group.noise[len(group.traces) + number].noise)
            for group in groups
            for number in range(self._needed(group))
        }:
            episodes: list[Episode] = [
                {"task_id": group.task_id, "repeat": repeat, "noise": noise}
                for repeat, (group, noise) in wanted.items()
            ]
            for trace in sorted(self.play(episodes), key=lambda trace: trace.repeat):
                wanted[trace.repeat][0].traces.append(trace)
        for group in groups:
            group.members = self.balanced.select_indices(group.traces) if self.balanced else [*range(most)]
            if self.balanced:
                # Where only the noise tells successes from failures, every advantage is 0.
                group.is_kept = is_informative(group.picked()) and any(group.advantages())
        return groups

    def _needed(self, group: Group) -> int:
        return self.balanced.needed(group.traces) if self.balanced else self.size - len(group.traces)
