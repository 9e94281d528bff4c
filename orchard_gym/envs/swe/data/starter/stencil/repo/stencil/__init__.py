"""A text template engine."""

from .environment import Environment
from .errors import RenderError, TemplateError, TemplateNotFound, TemplateSyntaxError
from .filters import Markup
from .loaders import ChainLoader, DictLoader, FileLoader, Loader

__all__ = [
    "ChainLoader",
    "DictLoader",
    "Environment",
    "FileLoader",
    "Loader",
    "Markup",
    "RenderError",
    "TemplateError",
    "TemplateNotFound",
    "TemplateSyntaxError",
]
