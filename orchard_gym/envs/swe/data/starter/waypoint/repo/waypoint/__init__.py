"""A small in-process web framework."""

from .app import App
from .errors import HTTPError, RoutingError
from .fields import Headers
from .request import Request
from .response import Response, redirect
from .testing import Client

__all__ = ["App", "Client", "HTTPError", "Headers", "Request", "Response", "RoutingError", "redirect"]
