"""The entry point: settings, filters and the cache of parsed templates."""

from typing import Any

from .filters import BUILT_IN
from .loaders import DictLoader, Loader
from .parser import Template, parse
from .renderer import Renderer


class Environment:
    """Loads and renders templates."""

    def __init__(self, loader: Loader | None = None, autoescape: bool = True, cache_size: int = 64) -> None:
        if cache_size < 0:
            raise ValueError(f"cache_size must not be negative, got {cache_size}")
        self.filters = dict(BUILT_IN)
        self._loader = DictLoader() if loader is None else loader
        self._renderer = Renderer(self.get_template, self.filters, autoescape)
        self._cache_size = cache_size
        self._cache: dict[str, tuple[object, Template]] = {}

    def get_template(self, name: str) -> Template:
        """Return a parsed template, from the cache if it has not changed."""
        version = self._loader.version(name)
        cached = self._cache.pop(name, None)
        if cached is None or cached[0] != version:
            cached = version, parse(self._loader.source(name), name)
        self._cache[name] = cached
        if len(self._cache) > self._cache_size:
            del self._cache[next(iter(self._cache))]
        return cached[1]

    def render(self, name: str, /, **variables: Any) -> str:
        """Render a template from the loader."""
        return self._renderer.render(self.get_template(name), variables)

    def render_string(self, source: str, /, **variables: Any) -> str:
        """Render source text, which errors call "<string>"."""
        return self._renderer.render(parse(source, "<string>"), variables)
