"""A user's own tasks, and the rows of WebVoyager and Online-Mind2Web."""

import json
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

import pydantic

from orchard_gym.core.errors import InputError
from orchard_gym.core.task_files import Row, refuse_misspelt
from orchard_gym.core.tasks import JsonText, Task
from orchard_gym.core.tools import explain
from orchard_gym.envs.gui.browser.origins import PUBLIC_WEB, is_loopback, is_own_host, origin_of

Side = Annotated[int, pydantic.Field(ge=100, le=4096)]
Viewport = tuple[Side, Side]

_TASK_FIELDS = Task.model_fields.keys() - {"data"}
# Our names for the fields of WebVoyager, and of Online-Mind2Web.
_BENCHMARKS = (
    {"ques": "prompt", "web": "url", "web_name": "tags"},
    {"task_id": "id", "confirmed_task": "prompt", "website": "url", "level": "tags"},
)


class Site(pydantic.BaseModel):
    """A task's `data`. See docs/gui/tasks.md for the fields.

    Attributes:
        folder: For a page that is a file: what is served. `url` is then relative to it.
    """

    model_config = pydantic.ConfigDict(extra="forbid")

    url: str = pydantic.Field(min_length=1)
    folder: str | None = None
    check: str | None = pydantic.Field(None, pattern=r"\S")
    allow: Annotated[list[str], JsonText] = []
    live: bool | None = None
    viewport: Annotated[Viewport | None, JsonText] = None

    @pydantic.field_validator("allow")
    @classmethod
    def _are_origins(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if entry != PUBLIC_WEB:
                origin_of(entry)
        return entries

    @property
    def is_live(self) -> bool:
        if self.live is not None:
            return self.live
        return self.check is None or not (self.folder or is_loopback(origin_of(self.url)[1]))

    @classmethod
    def of(cls, task: Task) -> Self:
        try:
            return cls.model_validate(task.data).located(Path.cwd())
        except ValueError as error:
            problem = explain(error) if isinstance(error, pydantic.ValidationError) else error
            raise InputError(f"Task {task.id} is no GUI task: in its data, {problem}") from None

    def located(self, start: Path) -> Self:
        """With a file's path split into the folder to serve and the rest."""
        if self.folder is not None:
            return self
        if self.url.lower().startswith(("http://", "https://")):
            if is_own_host(origin_of(self.url)[1]):
                raise ValueError("url: hosts under .test are kept for pages that are files. Use localhost.")
            return self
        parts = urlsplit(self.url)
        # A file's own name may hold `#`, `?` or `%`.
        spellings = [
            (self.url, ""),
            (unquote(parts.path), self.url[self.url.find(parts.path) + len(parts.path) :]),
        ]
        for name, tail in spellings if parts.scheme in ("", "file") else spellings[:1]:
            file = (start / Path(name).expanduser()).resolve()
            if (file := file / "index.html" if file.is_dir() else file).is_file():
                folder = start.resolve() if file.is_relative_to(start.resolve()) else file.parent
                path = file.as_uri().removeprefix(folder.as_uri()).lstrip("/")
                return self.model_copy(update={"url": path + tail, "folder": str(folder)})
        raise ValueError(f"url: {self.url!r} is neither an http or https address nor a file.")


def to_task(row: Row) -> Task:
    fields = row.fields
    renames = max(_BENCHMARKS, key=lambda names: len(names.keys() & fields))
    if len(renames.keys() & fields) > 1 and "prompt" not in fields:
        fields = _from_benchmark(fields, renames)
    else:
        refuse_misspelt(row, [*_TASK_FIELDS, *Site.model_fields], {"check": "check.*|js|script"})
        if "url" in fields and "check" not in fields and fields.get("live") is not True:
            raise ValueError(
                'check: Field required. For a judge model to score the task, set "live" to true.'
            )
    own = {name: value for name, value in fields.items() if name in Site.model_fields and name != "folder"}
    site = Site.model_validate(own).located(row.folder)
    data = json.loads(site.model_dump_json(exclude_defaults=True))
    return Task(**{name: value for name, value in fields.items() if name in _TASK_FIELDS}, data=data)


def _from_benchmark(fields: dict[str, Any], renames: dict[str, str]) -> dict[str, Any]:
    for theirs, ours in renames.items():
        if not str(fields.get(theirs, "")).strip() and ours != "tags":
            raise ValueError(f"{theirs}: Field required.")
    renamed = {renames.get(name, name): value for name, value in fields.items()}
    if isinstance(url := renamed["url"], str) and "://" not in url:
        if "." not in url and ":" not in url:  # as in Mind2Web's recordings
            raise ValueError(f"{url!r} is a site's name, not its address.")
        renamed["url"] = f"https://{url.strip()}"
    if isinstance(tag := renamed.get("tags"), str):
        renamed["tags"] = [tag.strip()] if tag.strip() else []
    return {"allow": [PUBLIC_WEB], "live": True} | renamed
