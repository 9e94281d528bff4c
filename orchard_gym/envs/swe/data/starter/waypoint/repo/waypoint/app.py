"""The application: routes, middleware and error pages."""

from collections.abc import Callable, Iterable
from functools import partial

from .errors import HTTPError
from .request import Request
from .response import Response, to_response
from .routing import Handler, Route, Router

Middleware = Callable[[Request, Callable[[Request], Response]], Response]
Decorator = Callable[[Handler], Handler]


class App:
    def __init__(self, *, debug: bool = False) -> None:
        self.debug = debug
        self._router = Router()
        self._middleware: list[Middleware] = []
        self._error_handlers: dict[int, Handler] = {}

    def route(self, pattern: str, methods: Iterable[str] = ("GET",), name: str | None = None) -> Decorator:
        """Register ``handler(request, **parameters)``, by default under its own name."""

        def register(handler: Handler) -> Handler:
            self._router.add(Route(pattern, handler, methods, name or handler.__name__))
            return handler

        return register

    def error_handler(self, status: int) -> Decorator:
        """Register ``handler(request, error)`` as the page for a status."""

        def register(handler: Handler) -> Handler:
            self._error_handlers[status] = handler
            return handler

        return register

    def use(self, middleware: Middleware) -> Middleware:
        """Add a middleware inside those added before."""
        self._middleware.append(middleware)
        return middleware

    def url_for(self, name: str, /, **values: object) -> str:
        """Build the URL of a named route."""
        return self._router.url_for(name, values)

    def handle(self, request: Request) -> Response:
        """Answer one request."""
        result = self._run(0, request)
        # A handler may return the same object every time, so finish a copy.
        response = Response(result.body, result.status, result.headers)
        response.headers["Content-Length"] = str(len(response.body))
        if request.method == "HEAD":
            response.body = b""
        return response

    def _run(self, depth: int, request: Request) -> Response:
        try:
            if depth < len(self._middleware):
                return self._middleware[depth](request, partial(self._run, depth + 1))
            route, arguments = self._router.resolve(request.method, request.raw_path)
            return to_response(route.handler(request, **arguments))
        except Exception as error:
            return self._error_page(request, error)

    def _error_page(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPError):
            if self.debug:
                raise error
            error = HTTPError(500)
        handler = self._error_handlers.get(error.status)
        response = to_response(handler(request, error) if handler else error.detail, error.status)
        for name, value in error.headers.items():
            response.headers[name] = value
        return response
