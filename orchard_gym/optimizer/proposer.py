"""Ask the proposer's model. An answer is stored before it is used, so no question is paid for twice."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pydantic

from orchard_gym.core import progress
from orchard_gym.core.errors import Fault
from orchard_gym.core.messages import well_formed
from orchard_gym.core.parsing import parse_action
from orchard_gym.core.tools import explain
from orchard_gym.models.arguments import ClientOptions, read_arguments
from orchard_gym.models.client import ContextFull, UnreadableCall
from orchard_gym.optimizer.briefing import SYSTEM
from orchard_gym.optimizer.folder import Folder
from orchard_gym.optimizer.harness import Unfit
from orchard_gym.optimizer.patches import Choice, Patch, Reflection
from orchard_gym.traces.format import storable

Answer = TypeVar("Answer", bound=pydantic.BaseModel)

_TOOLS: dict[type[pydantic.BaseModel], str] = {Choice: "choose", Patch: "patch", Reflection: "reflect"}
_LEAST_ROOM = 2000


class _Options(ClientOptions):
    """The proposer's own arguments. All others are sent with each request."""

    max_chars: int = pydantic.Field(120_000, ge=_LEAST_ROOM)
    max_images: pydantic.NonNegativeInt = 0


class Proposer:
    def __init__(self, model: str, base_url: str | None, args: dict[str, Any]) -> None:
        refusal = "The proposer sets `{}` itself; leave out that argument."
        self._options = options = read_arguments(_Options, args, refusal=refusal, of="proposer")
        self.about = storable({"model": model, "model_args": options.model_extra or {}})
        self._client = options.client(model, base_url)

    def ask(
        self,
        folder: Folder,
        round_number: int,
        kind: type[Answer],
        write: Callable[[int], str],
        images: Sequence[str] = (),
    ) -> Answer:
        """`write` gives the prompt for a number of characters. Raises `Unfit` for an unreadable answer."""
        name = f"rounds/{round_number}/{_TOOLS[kind]}.json"
        if (exchange := folder.read(name)) is None:
            with progress.activity(f"Round {round_number}: asking the proposer to {_TOOLS[kind]}"):
                exchange = self._exchange(kind, write, images[: self._options.max_images])
            folder.write(name, exchange)
        return _read(kind, exchange)

    def _exchange(
        self, kind: type[pydantic.BaseModel], write: Callable[[int], str], images: Sequence[str]
    ) -> dict[str, Any]:
        schema = kind.model_json_schema()
        function = {"name": _TOOLS[kind], "description": schema.pop("description"), "parameters": schema}
        room = self._options.max_chars
        while True:
            prompt = well_formed(write(room))
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in images]
            content = [{"type": "text", "text": prompt}, *parts] if parts else prompt
            messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": content}]
            try:
                completion = self._client.complete(messages, [{"type": "function", "function": function}])
            except UnreadableCall as error:
                return {"prompt": prompt, "unreadable": str(error)}
            except ContextFull as error:
                if (room := min(room, len(prompt)) * 2 // 3) < _LEAST_ROOM:
                    raise Fault(
                        f"The proposer's context is too small. {error}", code="model_failed"
                    ) from None
            except Fault as fault:
                raise Fault(f"The proposer gave no answer. {fault}", code=fault.code) from None
            else:
                return {"prompt": prompt, "reply": completion.message, "model": completion.details}


def _read(kind: type[Answer], exchange: dict[str, Any]) -> Answer:
    name = _TOOLS[kind]
    if "reply" not in exchange:
        raise Unfit(f"The proposer's server could not read its call. {exchange.get('unreadable')}")
    action = parse_action(json.dumps(exchange["reply"]), [name])
    was_cut = exchange.get("model", {}).get("finish_reason") == "length"
    unreadable = f"The proposer's answer {'was cut off' if was_cut else 'cannot be read'}:"
    if len(action.calls) > 1:  # part of a patch is not the patch
        raise Unfit(f"{unreadable} it has {len(action.calls)} calls, not one.")
    if action.calls and (problem := action.calls[0].problem):
        raise Unfit(f"{unreadable} {well_formed(problem)}")
    try:
        # A server without tool calls gives the bare arguments.
        bare = re.sub(r"\A```\w*|```\Z", "", action.text.strip())
        arguments = action.calls[0].arguments if action.calls else json.loads(bare)
        json.dumps(arguments, ensure_ascii=False).encode()
        return kind.model_validate(arguments)
    except pydantic.ValidationError as error:
        raise Unfit(f"{unreadable} {explain(error)}.") from None
    except UnicodeError:
        raise Unfit(f"{unreadable} it is not UTF-8 text.") from None
    except (ValueError, RecursionError):
        raise Unfit(f"{unreadable} it has no call of `{name}`.") from None
