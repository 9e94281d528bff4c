"""One episode as an MCP server."""

import asyncio
import base64
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server

from orchard_gym.agents.outside.desk import Desk

TASK, SCREENSHOT = "orchard://task", "orchard://screenshot"
OVER_KEY = "orchard-gym/over"


def _blocks(texts: list[str], png: bytes | None) -> list[Any]:
    blocks: list[Any] = [types.TextContent(type="text", text=text) for text in texts]
    if png:
        blocks.append(
            types.ImageContent(type="image", data=base64.b64encode(png).decode(), mime_type="image/png")
        )
    return blocks


def server_for(desk: Desk) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool["name"], description=tool.get("description"), input_schema=tool["parameters"]
            )
            for tool in desk.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        # The env checks the name and the arguments, so that a bad call costs a step as it does for any agent.
        reply = await asyncio.wrap_future(desk.ask(params.name, params.arguments or {}))
        meta = {OVER_KEY: True} if reply.is_over else None
        return types.CallToolResult(
            content=_blocks(reply.texts, reply.png), is_error=reply.is_error, _meta=meta
        )

    async def list_prompts(context: object, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[types.Prompt(name="task", description="What the user asks.")])

    async def get_prompt(context: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != "task":
            raise MCPError(types.INVALID_PARAMS, "The only prompt is `task`.")
        blocks = _blocks([desk.prompt], desk.opening_png)
        return types.GetPromptResult(
            messages=[types.PromptMessage(role="user", content=each) for each in blocks]
        )

    async def list_resources(context: object, params: object) -> types.ListResourcesResult:
        resources = [types.Resource(uri=TASK, name="task", mime_type="text/plain")]
        if desk.png:
            resources.append(types.Resource(uri=SCREENSHOT, name="screenshot", mime_type="image/png"))
        return types.ListResourcesResult(resources=resources)

    async def read_resource(
        context: object, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        content: Any = types.TextResourceContents(uri=TASK, text=desk.prompt, mime_type="text/plain")
        if str(params.uri) == SCREENSHOT and desk.png:
            blob = base64.b64encode(desk.png).decode()
            content = types.BlobResourceContents(uri=SCREENSHOT, blob=blob, mime_type="image/png")
        elif str(params.uri) != TASK:
            raise MCPError(types.INVALID_PARAMS, "There is no such resource.")
        return types.ReadResourceResult(contents=[content])

    return Server(
        "orchard-gym",
        # Many clients show a model nothing but the tools and these.
        instructions=f"{desk.system_prompt}\n\nThe user's request:\n\n{desk.prompt}",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )
