"""The EvoDAG, as it is stored, and the rules that accept and rank its candidates."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

import pydantic

from orchard_gym.optimizer.patches import Merge, Phase
from orchard_gym.optimizer.splits import Case

VERSION = 1

Outcome = Literal["pass", "fail", "fault"]
Change = Literal["fixed", "regressed", "still_failing", "still_passing", "not_compared"]

_CHANGES: dict[tuple[Outcome, Outcome], Change] = {
    ("fail", "pass"): "fixed",
    ("pass", "fail"): "regressed",
    ("fail", "fail"): "still_failing",
    ("pass", "pass"): "still_passing",
}


class Score(pydantic.BaseModel):
    successes: int
    faults: int
    episodes: int

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Score":
        counts = Counter(outcomes)
        return cls(successes=counts["pass"], faults=counts["fault"], episodes=counts.total())

    def __str__(self) -> str:
        return f"{self.successes}/{self.episodes}" + (f" ({self.faults} faulted)" if self.faults else "")


class Compared(pydantic.BaseModel):
    """One case, under a candidate's parent and under the candidate."""

    task_id: str
    repeat: int
    before: Outcome
    after: Outcome
    change: Change


def compare(before: Mapping[Case, Outcome], after: Mapping[Case, Outcome]) -> list[Compared]:
    return [
        Compared(
            task_id=case.task_id,
            repeat=case.repeat,
            before=outcome,
            after=after[case],
            change=_CHANGES.get((outcome, after[case]), "not_compared"),
        )
        for case, outcome in before.items()
    ]


def why_no_gain(cases: list[Compared]) -> str | None:
    counts = Counter(case.change for case in cases)
    gain = counts["fixed"] - counts["regressed"]
    if gain <= 0:
        return f"No gain: {counts['fixed']} fixed and {counts['regressed']} regressed."
    # Or a candidate could hide each regression behind a fault of its own making.
    hidden = sum((case.before, case.after) == ("pass", "fault") for case in cases)
    if gain <= hidden:
        return f"No sure gain: {hidden} of the cases that its parent passed ended in a fault."
    return None


class Candidate(pydantic.BaseModel):
    """Its id is the round that made it, and 0 for the starting harness."""

    id: int
    status: Literal["start", "accepted", "rejected"]
    digest: str | None = None  # none if the patch gave no files
    phase: Phase | None = None
    parent: int | None = None
    merged: list[Merge] = []
    diagnosis: str = ""
    intent: str = ""
    diff: str = ""
    rejection: str | None = None
    cases: list[Compared] = []
    before: Score | None = None
    after: Score | None = None
    dev: Score | None = None
    test: Score | None = None
    lessons: list[str] = []


class Round(pydantic.BaseModel):
    number: int
    phase: Phase
    parent: int
    batch: list[Case]
    before: Score
    note: str | None = None  # why the proposer's choice of a parent was not followed


class Dag(pydantic.BaseModel):
    version: int = VERSION
    candidates: list[Candidate] = []
    rounds: list[Round] = []
    episodes: int = 0  # spent when this was written
    stopped_by: Literal["rounds", "episodes"] | None = None

    def find(self, number: int) -> Candidate | None:
        return next((each for each in self.candidates if each.id == number), None)

    def best(self) -> Candidate:
        """By successes and not by a rate, which faults would raise. The newer wins a tie."""
        return max(self.candidates, key=lambda each: (each.dev.successes if each.dev else -1, each.id))
