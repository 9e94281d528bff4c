"""The conversation that the model is sent."""

import json
import re

from connections import Json

MAX_IMAGES = 3
SHORTEST_RESULT = 400


class History:
    def __init__(self, system_prompt: str) -> None:
        # The first turn is the task. Each later one is a reply with what came of it.
        self.turns: list[list[Json]] = [[{"role": "system", "content": system_prompt}]]
        self.calls = 0

    def messages(self) -> list[Json]:
        return [message for turn in self.turns for message in turn]

    def add_user(self, text: str, images: list[str]) -> None:
        parts: list[Json] = [{"type": "text", "text": text}]
        parts += [{"type": "image_url", "image_url": {"url": url}} for url in images]
        self.turns[-1].append({"role": "user", "content": parts if images else text})
        with_images = [message for message in self.messages() if isinstance(message["content"], list)]
        for message in with_images[:-MAX_IMAGES]:
            message["content"] = message["content"][0]["text"] + "\n(An old screenshot is left out.)"

    def add_reply(self, reply: Json) -> list[tuple[str, str, str]]:
        """Returns its calls, each as id, name and arguments."""
        calls = []
        for call in reply.get("tool_calls") or ():
            self.calls += 1
            arguments = call["function"].get("arguments") or "{}"
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            calls.append(
                (call.get("id") or f"call_{self.calls}", call["function"].get("name") or "", written)
            )
        message: Json = {"role": "assistant", "content": reply.get("content") or ""}
        if calls:
            message["tool_calls"] = [_sendable(*call) for call in calls]
        self.turns.append([message])
        return calls

    def add_result(self, call_id: str, text: str) -> None:
        self.turns[-1].append({"role": "tool", "tool_call_id": call_id, "content": text})

    def shorten(self) -> bool:
        """Drop the older half of the turns, or halve the last one's results. False if neither is left."""
        if len(self.turns) > 2:
            del self.turns[1 : 1 + (len(self.turns) - 1) // 2]
            return True
        results = [message for message in self.turns[-1] if message["role"] == "tool"]
        long = [message for message in results if len(message["content"]) > SHORTEST_RESULT]
        for message in long:
            kept = len(message["content"]) // 4
            message["content"] = f"{message['content'][:kept]}\n[...]\n{message['content'][-kept:]}"
        return bool(long)


def _sendable(call_id: str, name: str, arguments: str) -> Json:
    """Servers refuse a history that holds a broken call."""
    try:
        if not isinstance(json.loads(arguments, parse_constant=int), dict):
            arguments = "{}"
    except ValueError:
        arguments = "{}"
    name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64] or "_"
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
