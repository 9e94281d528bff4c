"""The tools that the model is offered, and how a call of one runs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from connections import Json, Refused, ask_env

PROMPTS = Path(__file__).parent / "prompts"
HIDDEN: set[str] = set()  # the env's tools that the model is not offered

_own: dict[str, tuple[Json, Callable[..., Any]]] = {}
_reminded: set[str] = set()


@dataclass
class Result:
    text: str
    images: list[str] = field(default_factory=list)  # data URLs
    is_over: bool = False  # whether the episode has ended


def tool(**parameters: Json) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add a tool, or replace the env's tool of that name. It returns a text or a `Result`.

    @tool(path={"type": "string"})
    def count_lines(path):
        "Count a file's lines."
        return call_env("bash", {"command": shlex.join(["wc", "-l", path])})
    """

    def add(function: Callable[..., Any]) -> Callable[..., Any]:
        required = [name for name, schema in parameters.items() if "default" not in schema]
        schema = {"type": "object", "properties": parameters, "required": required}
        about = {"name": function.__name__, "description": function.__doc__ or "", "inputSchema": schema}
        _own[function.__name__] = about, function
        return function

    return add


def offered() -> list[Json]:
    found = {about["name"]: about for about in ask_env("tools/list")["tools"] if about["name"] not in HIDDEN}
    found |= {name: about for name, (about, _) in _own.items()}
    descriptions, tools = _texts("tools"), []
    for name, about in found.items():
        text = descriptions.get(name, "{description}").replace("{description}", about.get("description", ""))
        function = {"name": name, "description": text, "parameters": about["inputSchema"]}
        tools.append({"type": "function", "function": function})
    return tools


def run(name: str, written: str) -> Result:
    """Run a call as the model wrote it."""
    try:
        arguments = json.loads(written or "{}")
    except ValueError as error:
        return Result(f"The arguments are not valid JSON: {error}")
    if not isinstance(arguments, dict):
        return Result("The arguments must be a JSON object.")
    if name not in _reminded and (reminder := _texts("reminders").get(name)):
        _reminded.add(name)
        return Result(f"{reminder}\n\nThe call has not run. Make it again if it is still right.")
    if name not in _own:
        return call_env(name, arguments)
    try:
        result = _own[name][1](**arguments)
    except Exception as error:
        return Result(f"{name} failed: {error!r}")
    return result if isinstance(result, Result) else Result(str(result))


def call_env(name: str, arguments: Json) -> Result:
    try:
        reply = ask_env("tools/call", name=name, arguments=arguments)
    except Refused as error:
        return Result(str(error))
    result = read_blocks(reply["content"])
    result.is_over = bool((reply.get("_meta") or {}).get("orchard-gym/over"))
    return result


def read_blocks(blocks: list[Json]) -> Result:
    return Result(
        "\n\n".join(block["text"] for block in blocks if block["type"] == "text"),
        [f"data:{block['mimeType']};base64,{block['data']}" for block in blocks if block["type"] == "image"],
    )


def _texts(folder: str) -> dict[str, str]:
    return {file.stem: file.read_text("utf-8").strip() for file in (PROMPTS / folder).glob("*.md")}
