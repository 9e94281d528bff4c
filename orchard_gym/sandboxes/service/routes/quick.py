"""A short way through FastAPI for commands, whose own time is about a millisecond."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic
from fastapi import Request, Response
from fastapi.routing import APIRoute


class QuickRoute(APIRoute):
    """For an endpoint of `(http, sandbox_id, body)` that returns all of its response's fields."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual, endpoint = super().get_route_handler(), self.endpoint
        if not (model := endpoint.__annotations__.get("body")):
            return usual

        async def quick(http: Request) -> Response:
            try:
                body = model.model_validate_json(await http.body())
            except pydantic.ValidationError:
                return await usual(http)  # which words the error
            fields = await endpoint(http, http.path_params["sandbox_id"], body)
            return Response(json.dumps(fields, ensure_ascii=False), media_type="application/json")

        return quick
