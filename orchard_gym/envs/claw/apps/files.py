"""Files and folders, in memory."""

import base64
import posixpath
from typing import Any, Literal

from typing_extensions import TypedDict

from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record, SharedApp, read, write
from orchard_gym.envs.claw.apps.common import Many, Optional, Text

_MAX_PATH = 1024


class _Node(TypedDict):
    name: str
    type: Literal["file", "directory"]
    children: Many["_Node"]
    content: Text


def normal(path: str) -> str:
    if len(path) > _MAX_PATH:
        raise ToolError(f"A path has at most {_MAX_PATH} characters.")
    # Each part is stripped, or a second pass over "a /b"'s folder would give another path.
    return posixpath.normpath("/" + "/".join(map(str.strip, path.split("/"))).lstrip("/"))


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Files(SharedApp):
    """`state["files"]` maps each path to a file's text, or to `None` for a folder."""

    class _Saved(TypedDict):
        files: Optional[_Node]

    @classmethod
    def _load(cls, saved: Any) -> Record:
        files: dict[str, str | None] = {}

        def add_children(folder: str, node: Record) -> None:
            if node["children"] and node["type"] == "file":
                raise ValueError(f"files: {folder or '/'} is a file, but has children")
            for child in node["children"]:
                if (name := child["name"].strip()) in ("", ".", "..") or "/" in name:
                    raise ValueError(f"files: {name!r} in {folder or '/'} is not a name")
                if (path := f"{folder}/{name}") in files:
                    raise ValueError(f"files: {path} is there twice")
                files[path] = child["content"] if child["type"] == "file" else None
                add_children(path, child)

        if root := super()._load(saved)["files"]:
            add_children("", root)
        return {"files": files}

    @classmethod
    def _save(cls, state: Record) -> Record:
        nodes: dict[str, Record] = {"/": {"name": "", "type": "directory", "children": []}}
        for path, text in sorted(state["files"].items()):
            body = (
                {"type": "directory", "children": []} if text is None else {"type": "file", "content": text}
            )
            nodes[path] = {"name": posixpath.basename(path), **body}
            nodes[posixpath.dirname(path)]["children"].append(nodes[path])
        return {"files": nodes["/"]}

    @read()
    def ls(self, path: str = ".", detail: bool = False) -> list[Any]:
        """The paths in a folder; with `detail`, their types and sizes too."""
        path = self._existing(path)
        paths = [path]
        if self._is_folder(path):
            paths = sorted(
                other for other in self.state["files"] if (other.rpartition("/")[0] or "/") == path
            )
        return list(map(self.info, paths)) if detail else paths

    @read()
    def tree(self, path: str = ".") -> str:
        """Every path below a folder. Folders end in a slash."""
        paths = self._below(self._existing(path))
        return "\n".join(other + "/" * self._is_folder(other) for other in paths) or "(empty)"

    @read()
    def exists(self, path: str) -> bool:
        """Whether a file or folder exists."""
        return (path := normal(path)) == "/" or path in self.state["files"]

    @read()
    def info(self, path: str) -> Record:
        """A path's type, and its size in bytes."""
        path = self._existing(path)
        size = len(_encoded(self.state["files"].get(path) or ""))
        return {"name": path, "type": "directory" if self._is_folder(path) else "file", "size": size}

    @read()
    def cat(self, path: str, recursive: bool = False, on_error: str = "raise") -> str | dict[str, str]:
        """A file's text; with `recursive`, that of every file below a folder."""
        if recursive and self._is_folder(path := self._existing(path)):
            return {other: self.cat(other) for other in self._below(path) if not self._is_folder(other)}  # type: ignore[misc]
        return _encoded(self._text(path)).decode(errors="replace") or "(empty file)"

    @read()
    def display(self, path: str) -> str:
        """Show a file."""
        return str(self.cat(path))

    @read()
    def read_document(self, file_path: str, max_lines: int | None = 20) -> str:
        """A document's first lines; with `max_lines` null, all of them."""
        lines = self.display(file_path).split("\n")
        if max_lines and 0 < max_lines < len(lines):
            lines[max_lines:] = [f"[Showing {max_lines} of {len(lines)} lines. Raise max_lines for more.]"]
        return "\n".join(lines)

    @write()
    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
    ) -> str:
        """Open a file. Mode `r` shows it; `w` creates or empties it; `a` and `x` create it."""
        if mode[:1] not in ("r", "w", "a", "x"):
            raise ToolError(f"{mode!r} is not a mode. Use r, w, a or x.")
        if mode[0] == "x" and self.exists(path):
            raise ToolError(f"{normal(path)} already exists.")
        if mode[0] == "w" or (mode[0] != "r" and not self.exists(path)):
            self._create(normal(path), "")
        return self.display(path)

    @write()
    def mkdir(self, path: str, create_parents: bool = True) -> None:
        """Create a folder."""
        if not create_parents:
            self._existing(posixpath.dirname(normal(path)))
        self.makedirs(path)

    @write()
    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        """Create a folder, and those above it."""
        if not self.exists(path := normal(path)):
            self.makedirs(posixpath.dirname(path), exist_ok=True)
            self._set(path, None)
        elif not (exist_ok and self._is_folder(path)):
            raise ToolError(f"{path} already exists.")

    @write()
    def mv(self, path1: str, path2: str, recursive: bool = False, maxdepth: int | None = None) -> None:
        """Move or rename a file or folder. If `path2` is a folder, `path1` goes inside it."""
        source, target = self._existing(path1), normal(path2)
        if self._is_folder(target):
            target = posixpath.join(target, posixpath.basename(source))
        elif path2.strip().endswith("/") and not self._is_folder(source):
            raise ToolError(f"There is no folder {target}. Create it first.")
        if target == source:
            return
        if _is_within(target, source):
            raise ToolError(f"{source} cannot be moved into itself.")
        if self._is_folder(source) and self.exists(target):
            raise ToolError(f"{target} already exists.")
        self._check_place(target)
        for path, text in self._remove(source).items():
            self._set(normal(target + path.removeprefix(source)), text)

    @write()
    def rm(self, path: str, recursive: bool = False, maxdepth: int | None = None) -> None:
        """Delete a file; with `recursive`, a folder and all that is in it."""
        if self._is_folder(path := self._existing(path)) and not recursive:
            raise ToolError(f"{path} is a folder. Pass recursive=true to delete it.")
        self._remove(path)

    def attach(self, path: str) -> tuple[str, str]:
        """A file's name, and its content in base64."""
        return posixpath.basename(normal(path)), base64.b64encode(_encoded(self._text(path))).decode()

    def download(self, folder: str, attachments: dict[str, str]) -> list[str]:
        paths = [normal(f"{folder}/{posixpath.basename(name)}") for name in attachments]
        for path, content in zip(paths, attachments.values(), strict=True):
            try:
                data = base64.b64decode(content + "==")
            except ValueError:
                raise ToolError(f"The attachment {posixpath.basename(path)} is damaged.") from None
            self._create(path, data.decode(errors="surrogateescape"))
        return paths

    def _existing(self, path: str) -> str:
        if not self.exists(path):
            raise ToolError(f"{normal(path)} does not exist.")
        return normal(path)

    def _is_folder(self, path: str) -> bool:
        return path == "/" or self.state["files"].get(path, "") is None

    def _below(self, folder: str) -> list[str]:
        return sorted(path for path in self.state["files"] if _is_within(path, folder))

    def _text(self, path: str) -> str:
        if self._is_folder(path := self._existing(path)):
            raise ToolError(f"{path} is a folder.")
        return self.state["files"][path]  # type: ignore[no-any-return]

    def _check_place(self, path: str) -> None:
        if self._is_folder(path):
            raise ToolError(f"{path} is a folder.")
        if not self._is_folder(parent := posixpath.dirname(path)):
            raise ToolError(f"There is no folder {parent}. Create it first.")

    def _create(self, path: str, text: str) -> None:
        self._check_place(path)
        self._set(path, text)

    def _fields(self, path: str) -> Record | None:
        return {"path": path, "content": self.state["files"][path]} if path in self.state["files"] else None

    def _set(self, path: str, text: str | None) -> None:
        before = self._fields(path)
        self._put("files", path, value=text)
        self._note("file", path, before, self._fields(path))

    def _remove(self, top: str) -> dict[str, str | None]:
        removed = {path: self.state["files"][path] for path in self._below(top)}
        for path in removed:
            self._note("file", path, self._fields(path), None)
        self._put(
            "files", value={path: text for path, text in self.state["files"].items() if path not in removed}
        )
        return removed


def files_of(app: SharedApp) -> Files:
    if (files := app._world.first_app(Files)) is None:
        raise ToolError("There is no Files app here, so there are no files.")
    return files


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
