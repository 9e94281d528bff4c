"""What the manual's model server answers: the least that ends an episode or a round."""

import json

from tests.infra.wire_model import whole

_CALLS = {
    "choose": {"parent": 0, "merge": []},
    "patch": {
        "diagnosis": "It gives up.",
        "intent": "Go on.",
        "edits": [{"path": "prompts/system.md", "new": "{rules}\nKeep trying."}],
    },
    "reflect": {"lessons": ["Prompts are not enough."]},
    "submit": {},
    "done": {"response": "Done."},
    "bash": {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"},  # mini-swe-agent's way
}


def reply(request):
    about = {"id": "reply", "created": 0, "model": request["model"]}
    if "input" in request:
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        item = {"id": "item", "type": "message", "role": "assistant", "status": "completed"}
        return whole(about | {"status": "completed", "output": [item | {"content": [text]}]})
    offered = [tool["function"]["name"] for tool in request.get("tools") or ()]
    has_spoken = any(message["role"] == "assistant" for message in request["messages"])
    message = {"role": "assistant", "content": "Done."}
    if "end_conversation" in offered and has_spoken:
        message["content"] = "###STOP###"
    elif name := next((name for name in _CALLS if name in offered), None):
        function = {"name": name, "arguments": json.dumps(_CALLS[name])}
        message["tool_calls"] = [{"id": "call", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return whole(about | {"object": "chat.completion", "choices": [choice], "usage": usage})
