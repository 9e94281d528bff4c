"""The episodes that an export takes, and the account of those it leaves out."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from orchard_gym.core.errors import InputError
from orchard_gym.traces.folder import read_traces
from orchard_gym.traces.format import Trace

VERSION = 1

CAUSES = {
    "copy": "that copied an earlier one",
    "fault": "had a fault",
    "failure": "did not succeed",
    "other_repeat": "of another repeat",
    "no_replies": "with no reply to use",
    "malformed": "with a malformed call",
    "cut_short": "cut short by the token limit",
    "unsupported_content": "with content that is neither text nor a stored image",
    "huge_number": "with an integer that `datasets` cannot read",
    "no_token_ids": "without token ids and logprobs",
    "tokens_disagree": "whose ids, logprobs and usage disagree",
    "images": "with images in the prompt",
    "no_patch": "without a patch",
    "not_utf8": "with a patch that is not UTF-8",
    "duplicate": "of an instance that is already there",
}

Sample = TypeVar("Sample")


class LeftOut(Exception):
    """The episode gives no sample. The message is a key of `CAUSES`."""


@dataclass
class Selection:
    """It reads the run afresh for each pass, so that one episode at a time is in memory."""

    path: Path
    successes_only: bool = False
    repeat: int | None = None
    episodes: int = 0
    samples: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    replies_left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    _length: int | None = None

    def traces(self) -> Iterator[Trace]:
        """Every episode. Later passes stop where the first did, since the run may still be growing."""
        length = 0
        for trace in itertools.islice(read_traces(self.path), self._length):
            length += 1
            yield trace
        self._length = length

    def convert(self, samples_of: Callable[[Trace], list[Sample]]) -> Iterator[Sample]:
        """The samples of the chosen episodes. Each pass starts the account again."""
        self.episodes = self.samples = 0
        self.left_out.clear()
        self.replies_left_out.clear()
        seen: set[bytes] = set()
        for trace in self.traces():
            try:
                self._check(trace)
                # By content, since a file that joins several runs has other episodes of the same task.
                if (digest := hashlib.sha256(trace.to_line()).digest()) in seen:
                    raise LeftOut("copy")
                seen.add(digest)
                if not (samples := samples_of(trace)):
                    raise LeftOut("no_replies")
            except LeftOut as cause:
                self.left_out[str(cause)] += 1
                continue
            self.episodes += 1
            self.samples += len(samples)
            yield from samples
        if not self.episodes:
            raise InputError(f"Nothing in {self.path} can be exported. {self._why_nothing()}")

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _check(self, trace: Trace) -> None:
        if self.repeat not in (None, trace.repeat):
            raise LeftOut("other_repeat")
        if trace.fault:
            raise LeftOut("fault")
        if self.successes_only and not trace.is_success:
            raise LeftOut("failure")

    def _why_nothing(self) -> str:
        if not self.left_out:
            return "It holds no finished episode."
        advice = {
            "no_token_ids": "Ask the server for the prompt's ids, the reply's ids and logprobs: for vLLM, "
            "run eval with --model-arg return_token_ids=true --model-arg logprobs=true.",
            "no_patch": "Only SWE episodes have one.",
            "failure": "--episodes all takes failures too.",
        }
        said = [f"Episodes left out: {in_words(self.left_out)}."]
        if self.replies_left_out:
            said.append(f"Replies left out: {in_words(self.replies_left_out)}.")
        return " ".join(said + [text for cause, text in advice.items() if cause in self.left_out])


def in_words(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {CAUSES[cause]}" for cause, count in counts.most_common())


def origin_of(trace: Trace) -> dict[str, Any]:
    """What ties a sample to its episode."""
    return {"version": VERSION, "task_id": trace.task_id, "repeat": trace.repeat, "reward": trace.reward}
