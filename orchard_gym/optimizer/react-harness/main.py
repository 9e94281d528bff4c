"""The entry point: ask the model, run its calls, and repeat until it answers or the episode ends."""

import os

import tools
from connections import ContextFull, UnreadableCall, ask_env, ask_model
from history import History

MAX_TURNS = 200


def begin() -> History:
    template = (tools.PROMPTS / "system.md").read_text("utf-8").strip()
    history = History(template.replace("{rules}", os.environ.get("ORCHARD_SYSTEM_PROMPT", "")))
    task = tools.read_blocks([each["content"] for each in ask_env("prompts/get", name="task")["messages"]])
    history.add_user(task.text, task.images)
    return history


def play(history: History) -> None:
    offered = tools.offered()
    for _ in range(MAX_TURNS):
        try:
            reply = ask_model(history.messages(), offered)
        except ContextFull as error:
            if history.shorten():
                continue
            raise SystemExit(f"The context is full. {error}") from None
        except UnreadableCall:
            history.add_reply({"content": "(an unreadable call)"})
            history.add_user("Your call could not be read. Write it again.", [])
            continue
        calls = history.add_reply(reply)
        if not calls:
            return
        images: list[str] = []
        for call_id, name, arguments in calls:
            result = tools.run(name, arguments)
            if result.is_over:
                return
            history.add_result(call_id, result.text)
            images = result.images or images
        if images:  # a tool message cannot hold one
            history.add_user("The screen now:", images)
    print(f"Stopped after {MAX_TURNS} turns.")


if __name__ == "__main__":
    play(begin())
