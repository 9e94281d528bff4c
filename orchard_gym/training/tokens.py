"""Chats as tokens, alike for SFT and for rollouts, so that a model is trained on what it later sees.

A chat only ever grows. The template writes its opening, and the tokens between one reply and the next, but
never sees the history, which some templates would rewrite.
"""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import jinja2

from orchard_gym.core.acting import CALL_FORM
from orchard_gym.core.calls import Call, call
from orchard_gym.core.errors import InputError
from orchard_gym.core.json_calls import decode_json
from orchard_gym.core.messages import Message, to_text, well_formed
from orchard_gym.core.parsing import parse_action

__all__ = ["ChatFormat"]

_IGNORED = -100  # the label that losses skip
_CALL_TAGS = {"<tool_call>", "</tool_call>"}
_THINK_TAGS = {"<think>", "</think>"}
# Set inside text that spells a token, where the text is then cut in two. Nobody can guess it.
_BREAK = f"x{secrets.token_hex(12)}"
_MARK = f"y{secrets.token_hex(12)}"
_QUESTION: Message = {"role": "user", "content": "?"}
_TOOL = {
    "type": "function",
    "function": {
        "name": "probe_tool",
        "description": "Probes.",
        "parameters": {"type": "object", "properties": {"text": {"type": "string", "description": "Text."}}},
    },
}


class ChatFormat:
    """A tokenizer's chat template, with the choices that SFT and rollouts must share.

    Args:
        tokenizer: From `transformers`, with a chat template.
        system_prompt: In place of the env's.
        tool_listing: `full` schemas, `brief` lines such as `refund(order_id)`, or `none`.
        template_kwargs: For the template, such as `{"enable_thinking": False}`.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        system_prompt: str | None = None,
        tool_listing: Literal["full", "brief", "none"] = "full",
        template_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        if not getattr(tokenizer, "chat_template", None) or not hasattr(tokenizer, "added_tokens_decoder"):
            raise InputError(f"ChatFormat needs a tokenizer with a chat template, not {tokenizer!r:.80}.")
        if tool_listing not in ("full", "brief", "none"):
            raise InputError(f"tool_listing must be full, brief or none, not {tool_listing!r}.")
        if not isinstance(system_prompt, str | None):
            raise InputError(f"system_prompt must be text, not {type(system_prompt).__name__}.")
        self._system_prompt, self._tool_listing = system_prompt, tool_listing
        self._template_kwargs = dict(template_kwargs or {})
        added = {token.content: id for id, token in tokenizer.added_tokens_decoder.items()}
        markup = {text for text in added if len(text.strip()) > 1} - _CALL_TAGS
        self._in_observation, self._in_reply = _starts_of(markup), _starts_of(markup - _THINK_TAGS)

        after_reply = self._render([_QUESTION, _assistant(_MARK), _QUESTION]).partition(_MARK)[2].lstrip()
        self._end = max((text for text in markup if after_reply.startswith(text)), key=len, default="")
        if not self._end:
            raise InputError("The chat template ends a reply with no token of its own, so none could stop.")
        self._end_id: int = added[self._end]
        self._stop_ids = {self._end_id, tokenizer.eos_token_id} - {None}
        self._opens_thinking = self._render([_QUESTION], prompts=True).rstrip().endswith("<think>")
        self._has_system_role = self._shows([{"role": "system", "content": _MARK}, _QUESTION])
        self._has_tools = self._template_has_tools()

    def encode(self, row: Mapping[str, Any]) -> dict[str, list[int]]:
        """A row of `sft_rows` as `input_ids` and `labels`. Only replies with a weight of 1 have labels."""
        messages = row.get("messages") if isinstance(row, Mapping) else None
        if not isinstance(messages, list) or not all(isinstance(m, dict) and "role" in m for m in messages):
            raise InputError(f"A row is a dict whose `messages` each have a role, not {row!r:.80}.")
        ids: list[int] = []
        labels: list[int] = []
        seen: list[Message] = []
        for message in messages:
            if message["role"] != "assistant":
                seen.append(message)
                continue
            if (weight := message.get("weight", 1)) not in (0, 1):
                raise InputError(f"A message's weight is 0 or 1, not {weight!r}.")
            prompt = self._between(ids, seen) if ids else self._opening(seen, row.get("tools") or [])
            reply = [*self._ids(self._reply_text(message), starts=False), self._end_id]
            ids += prompt + reply
            labels += [_IGNORED] * len(prompt) + (reply if weight else [_IGNORED] * len(reply))
            seen = []
        if not ids:
            raise InputError("The row has no assistant message to train on.")
        return {"input_ids": ids, "labels": labels}

    def _opening(self, messages: list[Message], tools: list[dict[str, Any]]) -> list[int]:
        """All before the first reply."""
        own = "\n\n".join(_text_of(each) for each in messages if each["role"] == "system")
        system = own if self._system_prompt is None else self._system_prompt
        if tools and self._tool_listing != "none" and not (self._has_tools and self._tool_listing == "full"):
            describe = json.dumps if self._tool_listing == "full" else _signature
            listing = "\n".join(describe(tool["function"]) for tool in tools)
            system += f"\n\nYour tools:\n{listing}\n\nCall one like this:\n{CALL_FORM}"
        system = system.lstrip("\n")
        chat = self._observation([each for each in messages if each["role"] != "system"])
        if system and self._has_system_role:
            chat.insert(0, {"role": "system", "content": system})
        elif system:
            chat[0] = chat[0] | {"content": f"{system}\n\n{chat[0]['content']}"}
        native = tools if self._has_tools and self._tool_listing == "full" else []
        chat, native = _protect([chat, native], self._in_observation)
        return self._ids(self._render(chat, native, prompts=True), starts=True)

    def _between(self, earlier: Sequence[int], messages: list[Message]) -> list[int]:
        """All from one reply to the next. It closes a reply that was cut off."""
        chat = _protect(self._observation(messages), self._in_observation)
        results = [each for each in chat if each["role"] == "tool"]
        calls = [_entry(each["tool_call_id"], "probe_tool", {"text": _MARK}) for each in results[:1]]
        reply = _assistant("", calls) if calls else _assistant(_MARK)
        text = self._render([_QUESTION, reply, *chat], prompts=True)
        ids = self._ids(text.partition(_MARK)[2].partition(self._end)[2], starts=False)
        return ids if earlier[-1] == self._end_id else [self._end_id, *ids]

    def _action(self, reply: Sequence[int], stop_ids: set[int]) -> str:
        """What the env gets of a sampled reply."""
        text: str = self.tokenizer.decode(
            list(reply[:-1] if reply[-1] in stop_ids else reply), clean_up_tokenization_spaces=False
        )
        # Or thinking that was cut off would be run.
        return f"<think>{text}" if self._opens_thinking else text

    def _observation(self, messages: list[Message]) -> list[Message]:
        chat = [
            {"role": "tool", "tool_call_id": each.get("tool_call_id", ""), "content": _text_of(each)}
            if each["role"] == "tool"
            else {"role": "user", "content": _text_of(each)}
            for each in messages
        ]
        chat = [each for each in chat if each["content"] or each["role"] == "tool"]  # an image alone
        if self._has_tools and chat and chat[0]["role"] == "tool":
            return chat
        return [{"role": "user", "content": to_text(chat)}]

    def _reply_text(self, message: Message) -> str:
        content, calls = _text_of(message), [_read(entry) for entry in message.get("tool_calls") or ()]
        if thinking := message.get("reasoning_content") or message.get("reasoning"):
            content = f"<think>\n{thinking}\n</think>\n\n{content}"
        if calls and not self._has_tools:
            tags = [_tagged(each["function"]) for each in calls]
            content, calls = "\n".join(filter(None, [content, *tags])), []
        reply = _protect(_assistant(content, calls), self._in_reply)
        if (text := self._as_last_reply(reply)) is not None:
            return text
        # The template prompts for a reply in one way and writes it in another.
        text = "\n".join(filter(None, [reply["content"], *(_tagged(each["function"]) for each in calls)]))
        text = _protect(text, self._in_reply)
        if not self._opens_thinking:
            return str(text)
        return str(text.removeprefix("<think>").lstrip() if "</think>" in text else f"</think>\n\n{text}")

    def _as_last_reply(self, reply: Message) -> str | None:
        text = self._render([_QUESTION, reply])
        before = self._render([_QUESTION], prompts=True)  # afresh, since it may hold the date
        written = text[len(before) :].partition(self._end)[0]
        # Some templates drop all thinking, which the model is still to learn.
        is_whole = "</think>" in written or "</think>" not in reply["content"]
        return written if text.startswith(before) and is_whole else None

    def _template_has_tools(self) -> bool:
        """Whether it lists tools, shows their results, and writes calls in a form that envs read."""
        reply = _assistant("", [_entry("call_0000", "probe_tool", {"text": "a"})])
        result = {"role": "tool", "tool_call_id": "call_0000", "content": _MARK}
        try:
            written = self._as_last_reply(reply) or ""
            before_result, shown, _ = self._render([_QUESTION, reply, result]).partition(_MARK)
            return (
                "probe_tool" in self._render([_QUESTION], [_TOOL])
                and parse_action(written, ["probe_tool"]).calls == [Call("probe_tool", {"text": "a"})]
                and self._end in before_result.rpartition(written.strip()[-20:])[2]
                and bool(shown)
            )
        except InputError:
            return False

    def _shows(self, messages: list[Message]) -> bool:
        try:
            return _MARK in self._render(messages)
        except InputError:
            return False

    def _render(self, messages: list[Message], tools: Sequence[Any] = (), *, prompts: bool = False) -> str:
        try:
            text: str = self.tokenizer.apply_chat_template(
                messages,
                tools=list(tools) or None,
                add_generation_prompt=prompts,
                tokenize=False,
                **self._template_kwargs,
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise InputError(f"The chat template refuses the messages: {error}") from error
        return text

    def _ids(self, text: str, *, starts: bool) -> list[int]:
        ids: list[int] = []
        for piece in well_formed(text).split(_BREAK):
            # Some tokenizers put a space before the start of a text, so later pieces follow a token.
            lead = "" if starts and not ids else self._end
            ids += self.tokenizer.encode(lead + piece, add_special_tokens=False, verbose=False)[bool(lead) :]
        return ids


def _starts_of(tokens: set[str]) -> re.Pattern[str]:
    """Matches the first character of each."""
    return re.compile(f"(?={'|'.join(re.escape(token.strip()) for token in tokens) or '(?!)'}).")


def _protect(value: Any, starts: re.Pattern[str]) -> Any:
    """With a break in each text that spells a token."""
    if isinstance(value, str):
        return starts.sub(rf"\g<0>{_BREAK}", value)
    if isinstance(value, dict):
        return {_protect(key, starts): _protect(item, starts) for key, item in value.items()}
    return [_protect(item, starts) for item in value] if isinstance(value, list) else value


def _text_of(message: Message) -> str:
    """Images are left out."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if "text" in p)


def _assistant(content: str, calls: Sequence[Any] = ()) -> Message:
    return {"role": "assistant", "content": content} | ({"tool_calls": list(calls)} if calls else {})


def _entry(call_id: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _read(entry: Any) -> dict[str, Any]:
    """Templates take a call's arguments as an object, where the API has JSON text."""
    try:
        arguments = entry["function"]["arguments"]
        arguments = decode_json(arguments) if isinstance(arguments, str) else arguments
        return _entry(entry.get("id", ""), entry["function"]["name"], dict(arguments))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The call {entry!r:.100} cannot be read: {error!r}") from None


def _tagged(function: dict[str, Any]) -> str:
    return f"<tool_call>{call(function['name'], **function['arguments'])}</tool_call>"


def _signature(function: dict[str, Any]) -> str:
    schema = function.get("parameters", {})
    names = (name + "?" * (name not in schema.get("required", ())) for name in schema.get("properties", ()))
    return f"{function['name']}({', '.join(names)})"
