"""An MCP server whose tools can misbehave. It serves HTTP if it is given a file to write its port to."""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="ERROR")
READ = ToolAnnotations(read_only_hint=True)
notes = []


async def misbehave(text):
    if text == "crash":
        os._exit(1)
    if text == "hang":
        await anyio.sleep(600)
    if text == "refuse":
        raise ToolError("That is not allowed.")


@server.tool()
async def add(text: str, pinned: bool = False) -> dict[str, int]:
    """Add a note."""
    await misbehave(text)
    notes.append(text)
    return {"id": 100 + len(notes)}


@server.tool(name="notes.share")
def share(id: int, people: list[str]) -> str:
    return f"Shared note {id} with {', '.join(people)}."


@server.tool()
async def export(length: int, context: Context) -> str:
    """A write with a long result. After a notification, that comes in a stream of events."""
    await context.session.send_progress_notification("export", 1, related_request_id=context.request_id)
    return "x" * length


@server.tool(annotations=READ)
async def search(text: str = "") -> str:
    await misbehave(text)
    return f"Found: {[note for note in notes if text in note]}"


@server.tool()
def state() -> int:
    """A read that does not say so."""
    return os.getpid()


@server.tool(annotations=READ)
def surroundings(context: Context) -> str:
    request = context.request_context.request
    return str(dict(request.headers if request else os.environ))


@server.tool(annotations=READ)
def picture() -> Image:
    return Image(data=b"pixels", format="png")


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    Path(sys.argv[1]).write_text(f"{listener.getsockname()[1]}\n")
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
