"""The rounds. One that was stopped is played again from its start, out of its stored episodes and answers."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass

from orchard_gym.core.messages import clip, well_formed
from orchard_gym.optimizer import evidence, harness, patches
from orchard_gym.optimizer.briefing import Briefing
from orchard_gym.optimizer.dag import Candidate, Round, Score, compare, why_no_gain
from orchard_gym.optimizer.episodes import Episodes, outcome_of
from orchard_gym.optimizer.folder import Folder
from orchard_gym.optimizer.harness import Files, Unfit
from orchard_gym.optimizer.patches import Choice, Merge, Patch, Phase, Reflection
from orchard_gym.optimizer.proposer import Proposer
from orchard_gym.optimizer.splits import Splits, cases_of

_MAX_LESSONS, _MAX_NOTE, _MAX_DIAGNOSIS = 5, 600, 4000


@dataclass(frozen=True, kw_only=True)
class Plan:
    splits: Splits
    episodes: int
    rounds: int
    capability_rounds: int
    batch_size: int
    repeats: int
    seed: int

    @property
    def dev_cost(self) -> int:
        return len(self.splits.dev) * self.repeats

    @property
    def batch_cost(self) -> int:
        return min(self.batch_size, len(self.splits.train)) * self.repeats

    @property
    def round_cost(self) -> int:
        """At most: the batch before and after, and `dev`."""
        return 2 * self.batch_cost + self.dev_cost

    @property
    def test_cost(self) -> int:
        """At most: the starting harness and the best."""
        return 2 * len(self.splits.test) * self.repeats


class Search:
    def __init__(
        self,
        plan: Plan,
        folder: Folder,
        episodes: Episodes,
        proposer: Proposer,
        check_loads: Callable[[Files], None],
        tell: Callable[[str], None],
    ) -> None:
        self._plan, self._folder, self._episodes, self._proposer = plan, folder, episodes, proposer
        self._check_loads, self._tell = check_loads, tell
        self.dag = folder.read_dag()
        self._briefing = Briefing(self.dag, plan.splits.train)

    def run(self, start: Files) -> None:
        dag, plan = self.dag, self._plan
        if not dag.candidates:
            first = Candidate(id=0, status="start")
            self._folder.add_files(first, start)
            first.dev = self._score(first, "dev", keep=plan.round_cost + plan.test_cost)
            dag.candidates.append(first)
            self._save()
            self._tell(f"The starting harness: dev {first.dev}")
        while not dag.stopped_by:
            if len(dag.rounds) >= plan.rounds:
                dag.stopped_by = "rounds"
            elif dag.episodes + plan.round_cost + plan.test_cost > plan.episodes:
                dag.stopped_by = "episodes"
            else:
                self._round(len(dag.rounds) + 1)
            self._save()
        # From here on the best is settled, so `test` can change no choice.
        for candidate, keep in ((dag.candidates[0], plan.test_cost // 2), (dag.best(), 0)):
            if candidate.test is None:
                candidate.test = self._score(candidate, "test", keep)
                self._save()

    def _save(self) -> None:
        self.dag.episodes = self._episodes.spent
        self._folder.write_dag(self.dag)

    def _score(self, candidate: Candidate, split: str, keep: int) -> Score:
        cases = cases_of(getattr(self._plan.splits, split), self._plan.repeats)
        return Score.of(self._episodes.play(candidate, split, cases, keep).values())

    def _round(self, number: int) -> None:
        plan = self._plan
        phase: Phase = "capability" if number <= plan.capability_rounds else "steering"
        batch = plan.splits.batch(number, plan.batch_size, plan.repeats, plan.seed)
        parent, merged, files, note = self._choose(number, phase)
        before = self._episodes.play(parent, "train", batch, plan.batch_cost + plan.dev_cost + plan.test_cost)
        record = Round(
            number=number,
            phase=phase,
            parent=parent.id,
            batch=batch,
            before=Score.of(before.values()),
            note=note,
        )
        if "fail" not in before.values():
            self.dag.rounds.append(record)
            self._tell(
                f"Round {number}: candidate {parent.id} has {record.before}, and no failure to learn from"
            )
            return
        new = Candidate(
            id=number, status="rejected", phase=phase, parent=parent.id, merged=merged, before=record.before
        )
        try:
            self._patch(new, parent, files, record)
        except Unfit as error:
            new.rejection = clip(well_formed(str(error)), _MAX_DIAGNOSIS)
        else:
            after = self._episodes.play(new, "train", batch, plan.dev_cost + plan.test_cost)
            new.after, new.cases = Score.of(after.values()), compare(before, after)
            new.rejection = why_no_gain(new.cases)
            if new.rejection is None:
                new.status, new.dev = "accepted", self._score(new, "dev", plan.test_cost)
            self._reflect(new, record)
        self.dag.rounds.append(record)
        self.dag.candidates.append(new)
        verdict = new.rejection or f"Batch {new.before} to {new.after}, dev {new.dev}"
        self._tell(f"Round {number}: {new.status}. {verdict}")

    def _choose(self, number: int, phase: Phase) -> tuple[Candidate, list[Merge], Files, str | None]:
        """The parent, what is merged into it, the files that gives, and why not the proposer's choice."""
        best, note = self.dag.best(), None
        if any(candidate.digest for candidate in self.dag.candidates[1:]):
            write = functools.partial(self._briefing.for_choice, phase)
            try:
                choice = self._proposer.ask(self._folder, number, Choice, write)
                parent = self.dag.find(choice.parent)
                if parent is None or parent.status == "rejected":
                    raise Unfit(f"{choice.parent} is neither candidate 0 nor an accepted one.")
                return parent, *self._merge(parent, choice.merge), None
            except Unfit as error:
                note = clip(well_formed(str(error)), _MAX_NOTE)
        return best, [], self._folder.files_of(best), note

    def _merge(self, parent: Candidate, merges: list[Merge]) -> tuple[list[Merge], Files]:
        files, made = self._folder.files_of(parent), []
        for merge in merges:
            source = self.dag.find(merge.candidate)
            theirs = self._folder.files_of(source) if source and source.digest else {}
            if missing := [path for path in merge.paths if path not in theirs]:
                raise Unfit(f"Candidate {merge.candidate} has no {missing[0]!r} to merge.")
            if taken := {path: theirs[path] for path in merge.paths if theirs[path] != files.get(path)}:
                files |= taken
                made.append(Merge(candidate=merge.candidate, paths=list(taken)))
        return made, files

    def _patch(self, new: Candidate, parent: Candidate, files: Files, record: Round) -> None:
        """Fills in as much of the candidate as there is before something proves unfit."""
        traces = self._episodes.training_traces(parent, record.batch)
        write = functools.partial(
            self._briefing.for_patch, record.phase, parent.id, new.merged, files, traces
        )
        images = evidence.last_screenshots([trace for trace in traces if outcome_of(trace) == "fail"])
        patch = self._proposer.ask(self._folder, new.id, Patch, write, images)
        new.diagnosis, new.intent = clip(patch.diagnosis, _MAX_DIAGNOSIS), clip(patch.intent, _MAX_NOTE)
        old, patched = self._folder.files_of(parent), patches.apply(files, patch)
        new.diff = harness.diff(old, patched)
        self._folder.add_files(new, patched)
        patches.check_change(old, patched, record.phase)
        self._check_loads(patched)

    def _reflect(self, new: Candidate, record: Round) -> None:
        traces = self._episodes.training_traces(new, record.batch)
        write = functools.partial(self._briefing.for_reflection, new, traces)
        with contextlib.suppress(Unfit):  # the cases still say what happened
            lessons = self._proposer.ask(self._folder, new.id, Reflection, write).lessons
            new.lessons = [clip(lesson, _MAX_NOTE) for lesson in lessons[:_MAX_LESSONS]]
