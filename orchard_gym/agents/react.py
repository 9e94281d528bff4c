"""The `react` agent: a language model in a loop with the env's tools."""

import json
import re
from typing import Any, Literal

import pydantic

from orchard_gym.agents.protocol import FINISH, ModelAction
from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.errors import Fault
from orchard_gym.core.functions import get_system_prompt, get_tools
from orchard_gym.core.messages import Message, clip, to_messages, well_formed
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.models.arguments import ClientOptions, read_arguments
from orchard_gym.models.client import Completion, ContextFull, Filtered, UnreadableCall

_SHORTEST_RESULT = 400
_UNREADABLE = "<tool_call>(unreadable)</tool_call>"  # a format error in every env
_NOTHING = "(nothing)"  # Anthropic, Mistral and xAI refuse a history with an empty reply in it
_MOST_CALLS = 128  # that OpenAI takes in one message of a history; no env runs more in a step


class _Options(ClientOptions):
    """The agent's own model arguments. All others are sent with each request."""

    tool_calls: Literal["native", "text"] = "native"
    max_images: pydantic.PositiveInt = 3
    input_price: pydantic.NonNegativeFloat | None = None  # for a million tokens
    output_price: pydantic.NonNegativeFloat | None = None


class ReAct:
    def __init__(self, model: str, base_url: str | None, model_args: dict[str, Any]) -> None:
        refusal = "The react agent sets `{}` itself; leave out that model argument."
        self._options = options = read_arguments(_Options, model_args, refusal=refusal)
        self._client = options.client(model, base_url)

    def start(self, env: AnyEnv) -> None:
        prompt, self._tools = get_system_prompt(env), get_tools(env)
        if self._options.tool_calls == "text":
            listing = "\n".join(json.dumps(tool["function"]) for tool in self._tools)
            prompt += f"\n\nYour tools:\n{listing}\n\nCall one like this:\n{CALL_FORM}"
            self._tools = []
        # The first turn is the task. Each later one is a reply with what came of it.
        self._turns: list[list[Message]] = [[{"role": "system", "content": prompt}]]
        self._dropped = 0
        self._has_a_partner = False

    def __call__(self, obs: Observation, info: Info) -> str:
        self._turns[-1] += _with_every_answer(self._turns[-1][0], to_messages(obs, info))
        self._has_a_partner |= any(each["role"] == "user" and "name" in each for each in info["messages"])
        if "image" in obs:
            self._forget_old_images()
        while True:
            try:
                completion = self._client.complete(
                    [message for turn in self._turns for message in turn], self._tools
                )
                break
            except UnreadableCall as error:
                message = {"role": "assistant", "content": _UNREADABLE}
                completion = Completion(message, {"unreadable": str(error)})
                break
            except Filtered:
                if len(self._turns) == 1 and not self._has_a_partner:  # the task alone
                    raise
                return FINISH
            except ContextFull as error:
                if len(self._turns) == 1:
                    if self._has_a_partner and self._make_room():  # or a partner could cause a fault at will
                        continue
                    raise Fault(
                        f"The task alone overfills the model's context. {error}", code="model_failed"
                    ) from None
                if not self._make_room():
                    return FINISH
        message = _with_call_ids(completion.message, self._dropped + len(self._turns))
        self._turns.append([_never_empty(_for_history(message))])
        details = completion.details | self._cost(completion.details)
        if self._dropped:
            details["dropped_turns"] = self._dropped
        is_plain = message.keys() <= {"role", "content"} and isinstance(message.get("content", ""), str)
        return ModelAction(message.get("content", "") if is_plain else json.dumps(message), details)

    def _cost(self, details: dict[str, Any]) -> dict[str, float]:
        prices = {"prompt_tokens": self._options.input_price, "completion_tokens": self._options.output_price}
        costs = [
            price * details[name] / 1e6
            for name, price in prices.items()
            if price is not None and name in details
        ]
        return {"cost": sum(costs)} if costs else {}

    def _forget_old_images(self) -> None:
        messages = [
            message for turn in self._turns for message in turn if isinstance(message.get("content"), list)
        ]
        images = [
            part for message in messages for part in message["content"] if part.get("type") == "image_url"
        ]
        for part in images[: -self._options.max_images]:
            part.clear()
            part.update(type="text", text="[An earlier screenshot is left out.]")

    def _make_room(self) -> bool:
        """Drop the older half of the turns; with only one left, halve its texts."""
        if len(self._turns) > 2:
            count = (len(self._turns) - 1) // 2
            del self._turns[1 : 1 + count]
            self._dropped += count
            return True
        texts: list[tuple[Message, str]] = []
        for message in self._turns[-1][len(self._turns) == 1 :]:  # never the system prompt
            if isinstance(content := message["content"], list):
                texts += [(part, "text") for part in content if "text" in part]
            else:
                texts.append((message, "content"))
        long = [(holder, key) for holder, key in texts if len(holder[key]) > _SHORTEST_RESULT]
        for holder, key in long:
            holder[key] = clip(holder[key], len(holder[key]) // 2)
        return bool(long)


def _with_every_answer(reply: Message, news: list[Message]) -> list[Message]:
    """Servers want an answer to each call, also where the env refused the action as a whole."""
    if len(calls := reply.get("tool_calls", ())) == _MOST_CALLS:  # and refuse one to a call that is left out
        kept = {call["id"] for call in calls}
        news = [each for each in news if each["role"] != "tool" or each["tool_call_id"] in kept]
    answered = {message.get("tool_call_id") for message in news}
    ids = [call["id"] for call in calls if call["id"] not in answered]
    return [{"role": "tool", "tool_call_id": id, "content": "Not run."} for id in ids] + news


def _with_call_ids(message: Message, turn: int) -> Message:
    """Some servers give calls no id, and then the results could not refer to them."""
    if not isinstance(calls := message.get("tool_calls"), list):
        return message
    calls = [entry if isinstance(entry, dict) else {} for entry in calls]
    return message | {
        "tool_calls": [
            {"type": "function", **entry, "function": entry.get("function") or {}}
            | {"id": well_formed(str(entry.get("id") or f"call_{turn}_{number}"))}
            for number, entry in enumerate(calls)
        ]
    }


def _never_empty(reply: Message) -> Message:
    content = reply["content"]
    if reply.get("tool_calls") or (content.strip() if isinstance(content, str) else content):
        return reply
    return reply | {"content": reply.get("refusal") or _NOTHING}


def _for_history(message: Message) -> Message:
    """Servers refuse a history with broken JSON or odd names, which would make a model's slip a fault."""

    def sendable(function: dict[str, Any]) -> dict[str, Any]:
        arguments = function.get("arguments")
        try:
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            arguments = arguments if isinstance(arguments, dict) else {}
            text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
        except (ValueError, RecursionError):
            text = "{}"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", str(function.get("name") or "unreadable"))[:64]
        return {"name": name, "arguments": well_formed(text)}

    history = {"content": ""} | {
        name: well_formed(value) if isinstance(value, str) else value for name, value in message.items()
    }
    if isinstance(calls := message.get("tool_calls"), list):
        history["tool_calls"] = [
            entry | {"function": sendable(entry["function"])} for entry in calls[:_MOST_CALLS]
        ]
    return history
