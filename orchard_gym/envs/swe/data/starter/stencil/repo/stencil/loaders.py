"""Places that template source comes from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from .errors import TemplateNotFound


class Loader(Protocol):
    """Both methods raise TemplateNotFound for a name the loader lacks."""

    def source(self, name: str) -> str:
        """Return the text of a template."""

    def version(self, name: str) -> object:
        """Return a value that changes whenever the text does."""


class DictLoader:
    """Templates held in memory."""

    def __init__(self, templates: Mapping[str, str] | None = None) -> None:
        self._sources = dict(templates or {})
        self._revisions = dict.fromkeys(self._sources, 1)

    def put(self, name: str, source: str) -> None:
        """Add or replace a template."""
        self._sources[name] = source
        self._revisions[name] = self._revisions.get(name, 0) + 1

    def remove(self, name: str) -> None:
        """Take a template away."""
        self._require(name)
        del self._sources[name]

    def source(self, name: str) -> str:
        self._require(name)
        return self._sources[name]

    def version(self, name: str) -> object:
        self._require(name)
        return self._revisions[name]

    def _require(self, name: str) -> None:
        if name not in self._sources:
            raise TemplateNotFound(f"no template named {name!r}")


class FileLoader:
    """UTF-8 files in and below a directory."""

    def __init__(self, directory: str | Path) -> None:
        self._directory = Path(directory).resolve()

    def source(self, name: str) -> str:
        return self._find(name).read_text(encoding="utf-8")

    def version(self, name: str) -> object:
        status = self._find(name).stat()
        return status.st_mtime_ns, status.st_size

    def _find(self, name: str) -> Path:
        path = (self._directory / name).resolve()
        if not path.is_relative_to(self._directory) or not path.is_file():
            raise TemplateNotFound(f"no template named {name!r}")
        return path


class ChainLoader:
    """Several loaders, of which the first that has a name wins."""

    def __init__(self, *loaders: Loader) -> None:
        self._loaders = loaders

    def source(self, name: str) -> str:
        return self._loaders[self._position(name)].source(name)

    def version(self, name: str) -> object:
        position = self._position(name)
        return position, self._loaders[position].version(name)

    def _position(self, name: str) -> int:
        for position, loader in enumerate(self._loaders):
            try:
                loader.version(name)
            except TemplateNotFound:
                continue
            return position
        raise TemplateNotFound(f"no template named {name!r}")
