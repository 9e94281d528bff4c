"""The hooks of `UserNoise`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from orchard_gym.core import seam
from orchard_gym.core.calls import Call, Result
from orchard_gym.core.capabilities import Strike
from orchard_gym.core.messages import MAX_TEXT, Message
from orchard_gym.core.seam import AnyEnv, Proceed
from orchard_gym.wrappers.base import USER
from orchard_gym.wrappers.noise import MAX_LEVEL, Noise
from orchard_gym.wrappers.user_noise import asking, debts
from orchard_gym.wrappers.user_noise.debts import Debt
from orchard_gym.wrappers.user_noise.reader import Reader
from orchard_gym.wrappers.user_noise.retelling import Retelling
from orchard_gym.wrappers.user_noise.rewording import Writer

_LONGEST = MAX_TEXT - 16_384  # past this, what noise adds could get the message cut
_HELD_BACK = Result.error("Not run: the user interrupted.")


class UserNoise(Noise):
    """The user leaves out details, gets one wrong, or chats; and can be asked. See docs/wrappers.md.

    Args:
        rate: The chance for each user message. `ask_user` is there at any rate.
        kinds: Some of `ambiguous`, `inconsistent` and `redundant`; by default all.
        level: 1 to 3: how much is withheld, how late a correction comes, and how much talk there is.
        model: `model`, `base_url` and `api_key_env` of a language model that does the wording.
    """

    _source = "user"
    _all_kinds = ("ambiguous", "inconsistent", "redundant")
    _layer = USER

    def __init__(
        self,
        env: AnyEnv,
        *,
        rate: float = 0.5,
        kinds: Sequence[str] | None = None,
        level: int = 1,
        model: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(env, rate=rate, kinds=kinds, level=level)
        self._writer = None if model is None else Writer(model, "UserNoise: model")
        self._saved_kwargs = self._saved_kwargs | {"model": None if model is None else dict(model)}
        # Of a stack, the innermost lists the tool, and the outermost is the first to get its calls.
        self._lists_tool = not any(isinstance(each, UserNoise) for each in seam.wrappers_of(env))
        self._forget("")

    def _forget(self, tool: str) -> None:
        self._tool = tool
        self._watched = {tool}
        self._writers: list[Writer | None] = []  # of each dial
        self._debts: list[Debt] = []
        self._reader = Reader()
        self._retold: dict[tuple[str, str], None] = {}
        self._phrases: list[str] = []
        self._confirms = self._has_spoken = False
        self._chats: list[tuple[int, int]] = []  # the step of each, and its dial
        # Of the running step:
        self._is_busy = False  # whether each call, and the step's end, must be looked at
        self._holds_writes = self._holds_all = False
        self._quotes: list[str] = []

    def _prepare(self, length: int) -> int:
        self._forget(asking.tool_name(self._base._tools()))
        if not self._dials:
            return 0
        self._watched.update(self._base._talk.quoting_tools)
        stack = seam.active_hooks(self._base).wrappers
        self._writers = [each._writer for each in stack if isinstance(each, UserNoise) and each.rate]
        # Neither a late correction nor a model's vague wording can be told from the message.
        self._confirms = any(
            ("inconsistent" in dial.kinds and dial.level > 1) or ("ambiguous" in dial.kinds and writer)
            for dial, writer in zip(self._dials, self._writers, strict=True)
        )
        return int(self._confirms)

    # The way to ask.

    def _on_tools(self, schemas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not self._lists_tool:
            return schemas
        return [*schemas, json.loads(asking.tool_called(asking.tool_name(self._base._tools())).schema_json)]

    def _on_tool_names(self, names: list[str]) -> list[str]:
        return [*names, asking.tool_name(self._base._tools())] if self._lists_tool else names

    def _on_system_prompt(self, prompt: str) -> str:
        if not self._lists_tool:
            return prompt
        return f"{prompt}\n\n{asking.rule(asking.tool_name(self._base._tools()), self._base._talk)}"

    def _on_oracle_action(self, action: Call) -> Call:
        question = self._reader.question()
        return action if question is None else Call(self._tool, {"question": question})

    def _said_for_user(self) -> Sequence[tuple[str, str]]:
        return list(self._retold)

    # Calls.

    def _on_call(self, call: Call, proceed: Proceed) -> Result:
        if not self._is_busy and call.name not in self._watched:
            return proceed(call)
        if self._holds_all:
            return _HELD_BACK
        if call.name == self._tool:
            return self._answer(asking.tool_called(self._tool).check(call.arguments)["question"])
        env = self._base
        if (question := self._closing_question(call)) is not None:
            return self._answer(question)
        is_mistaken = self._holds_writes or any(debt.correction for debt in self._debts)
        if is_mistaken and call.name in env._tools() and not env._only_reads(call):
            self._holds_all = True
            return _HELD_BACK
        result = proceed(call)
        if call.name in env._talk.quoting_tools and not result.is_error:
            result = Result(debts.as_shown(result.content, self._debts)) if self._debts else result
            self._quotes.append(result.content)
            self._is_busy = True
        return result

    def _closing_question(self, call: Call) -> str | None:
        text = call.arguments.get(self._base._talk.closing_tools.get(call.name, ""))
        if call.name not in self._base._talk.closing_tools or not isinstance(text, str):
            return None
        vague = [swap.shown.lower() for debt in self._debts if not debt.correction for swap in debt.swaps]
        return text if vague and (asking.is_question(text) or any(map(text.lower().count, vague))) else None

    def _answer(self, question: str) -> Result:
        # The step's later calls were written before the agent knew of the mistake.
        self._holds_writes |= any(debt.correction for debt in self._debts)
        said = debts.answer(question, self._debts)
        text = self._say([*said, asking.pointer(self._base._talk)])
        self._reader.saw_answer(text)
        return Result(text)

    def _say(self, paragraphs: list[str]) -> str:
        """Words of the user's that settle debts."""
        originals = [debt.original for debt in self._debts]
        self._retold.update({("", each): None for each in paragraphs if each and each not in originals})
        self._debts = [debt for debt in self._debts if debt.swaps]
        return "\n\n".join(filter(None, paragraphs))

    # Messages.

    def _on_messages(self, messages: list[Message]) -> list[Message]:
        if self._is_busy or self._chats:
            return self._go_on(messages)
        if self._dials:
            for message in messages:
                if message["role"] == "user":
                    return self._go_on(messages)
        return messages

    def _go_on(self, messages: list[Message]) -> list[Message]:
        episode = self._base._running_episode()
        if episode.submitted or episode.wrecked:
            return messages
        own = self._corrections()
        if any(message["role"] == "user" for message in messages):
            known = len(self._debts)
            messages = [
                each | {"content": self._retell(each["content"])} if each["role"] == "user" else each
                for each in messages
            ]
            if self._quotes and (new := self._debts[known:]):  # read in the very step that it came in
                messages = [
                    each | {"content": debts.as_shown(each["content"], new)}
                    if each["role"] == "tool" and each["content"] in self._quotes
                    else each
                    for each in messages
                ]
        elif not own and self._chats and self._chats[0][0] <= episode.steps:
            own = [self._interject(self._chats.pop(0)[1])]
        self._holds_writes = self._holds_all = False
        self._is_busy, self._quotes = bool(self._debts), []
        if not own:
            return messages
        # Before any new request, since they are about an earlier one.
        place = next((place for place, each in enumerate(messages) if each["role"] == "user"), len(messages))
        return [*messages[:place], *({"role": "user", "content": text} for text in own), *messages[place:]]

    def _corrections(self) -> list[str]:
        due = []
        for debt in self._debts:
            debt.wait -= 1
            if debt.correction and (self._holds_all or debt.wait <= 0):
                due.append(debt)
        return [self._say(debt.settle(debt.swaps)) for debt in due]

    def _retell(self, content: str) -> str:
        marks = (content.find(mark) for mark in self._base._talk.not_spoken)
        end = min((place for place in marks if place >= 0), default=len(content))
        spoken = content[:end]
        if not spoken.strip() or len(content) > _LONGEST:
            return content
        # `_prepare` has counted the first confirmation's step.
        afford = self._afford if self._has_spoken else self._base._take_delay
        confirms, self._has_spoken = self._confirms and afford(1), True
        shown = self._noisy(spoken, confirms=confirms)
        may_be_vague = "ambiguous" in self._expected_kinds
        self._reader.saw_message(shown, may_be_vague=may_be_vague, must_confirm=confirms)
        return shown + content[end:]

    def _noisy(self, spoken: str, *, confirms: bool) -> str:
        for place, dial in enumerate(self._dials):
            if dial.rng.random() >= dial.rate:
                continue
            told, options = self._retelling(spoken, place), list(dial.kinds)
            while strike := self._strike(dial, options):
                options.remove(strike.kind)
                if strike.kind == "inconsistent":
                    told.mistake(strike, may_be_late=confirms)
                elif strike.kind == "redundant":
                    told.chat(strike)
                    self._plan_chats(strike, place)
                elif confirms or not told.writer:
                    told.withhold(strike, self._phrases)
                if strike.detail:
                    return self._tell(told, strike)
        return spoken

    def _plan_chats(self, strike: Strike, dial: int) -> None:
        if strike.level == MAX_LEVEL:
            now = self._base._running_episode().steps
            steps = strike.rng.sample(range(now + 1, now + 9), 2)
            self._chats = sorted([*self._chats, *((step, dial) for step in steps)])

    def _interject(self, place: int) -> str:
        dial = self._dials[place]
        strike, told = Strike("redundant", dial.level, dial.rng, self._afford), self._retelling("", place)
        told.interject(strike)
        return self._tell(told, strike)

    def _retelling(self, original: str, dial: int) -> Retelling:
        told = Retelling(original, self._writers[dial])
        if told.writer and (info := seam.recorded.get()) is not None:
            entries = [each for each in info.get("noise", ()) if each.get("source") == self._source]
            done = sum(each["source"] == self._source for each in self._injected)
            told.recorded = entries[done].get("text", "") if done < len(entries) else ""
        return told

    def _tell(self, told: Retelling, strike: Strike) -> str:
        self._note(strike, **({"text": told.models_text} if told.models_text else {}))
        if told.core != told.original:
            self._retold[told.original, told.core] = None
        self._retold.update({("", each): None for each in told.before + told.after if each != told.original})
        if told.debt:
            self._debts.append(told.debt)
            self._phrases += [swap.shown for swap in told.debt.swaps]
        return told.text
