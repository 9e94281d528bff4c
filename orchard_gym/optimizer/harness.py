"""A harness as data: the text of each file, by path. Nothing here runs any of it."""

import difflib
import os
import re
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import InputError

Files = dict[str, str]

REACT = Path(__file__).parent / "react-harness"
ENTRY_POINT = "main.py"
COMMAND = f"python3 {ENTRY_POINT}"
TEXT_ENDINGS = (".md", ".txt")
MAX_FILES, MAX_FILE_BYTES, MAX_BYTES = 200, 100_000, 500_000

_NAME = r"(?!__pycache__(/|$))\w[\w.-]{0,99}"
_PATH = re.compile(rf"{_NAME}(/{_NAME}){{0,5}}", re.ASCII)


class Unfit(Exception):
    """Files that are no harness, or a change that cannot be made to one."""


def check_path(path: str) -> None:
    if not _PATH.fullmatch(path):
        raise Unfit(
            f"{path[:200]!r} is no path inside the harness: use up to 6 names of letters, digits, _, - and . "
            "that start with neither of the last two."
        )


def check_files(files: Files) -> None:
    if ENTRY_POINT not in files:
        raise Unfit(f"There is no {ENTRY_POINT}, which is the entry point.")
    if len(files) > MAX_FILES:
        raise Unfit(f"There are over {MAX_FILES} files.")
    names: dict[str, str] = {}
    for path, text in files.items():
        check_path(path)
        if re.search(r"[\0\ud800-\udfff]", text):
            raise Unfit(f"{path} is not UTF-8 text.")
        if len(text.encode()) > MAX_FILE_BYTES:
            raise Unfit(f"{path} has over {MAX_FILE_BYTES:,} bytes.")
        for name in (path, *(f"{folder}/" for folder in Path(path).parents[:-1])):
            if names.setdefault(name.lower().rstrip("/"), name) != name:  # some file systems ignore case
                raise Unfit(f"{name} clashes with {names[name.lower().rstrip('/')]}.")
    if sum(len(text.encode()) for text in files.values()) > MAX_BYTES:
        raise Unfit(f"The files have over {MAX_BYTES:,} bytes in all.")


def read_folder(folder: Path) -> Files:
    """Hidden files, such as .git and .env, are no part of a harness."""
    if not folder.is_dir():
        raise InputError(f"The harness {folder} is not a folder.")
    files: Files = {}
    try:
        _read_into(files, folder, "")
        check_files(files)
    except Unfit as error:
        raise InputError(f"The harness {folder} cannot be used. {error}") from None
    return files


def _read_into(files: Files, folder: Path, prefix: str) -> None:
    for entry in sorted(folder.iterdir()):
        path = prefix + entry.name
        if entry.name.startswith(".") or entry.name == "__pycache__" or len(files) > MAX_FILES:
            continue
        check_path(path)
        if entry.is_symlink() or not (entry.is_dir() or entry.is_file()):
            raise Unfit(f"{path} is a link or a special file.")
        if entry.is_dir():
            _read_into(files, entry, f"{path}/")
        elif entry.stat().st_size > MAX_FILE_BYTES:
            raise Unfit(f"{path} has over {MAX_FILE_BYTES:,} bytes.")
        else:
            files[path] = entry.read_bytes().decode(errors="surrogateescape")


def write_folder(files: Files, folder: Path) -> None:
    """A new folder, which appears whole or not at all."""
    check_files(files)
    partial = folder.with_name(f".{folder.name}.part")
    storage.remove_tree(partial)
    for path, text in files.items():
        (partial / path).parent.mkdir(parents=True, exist_ok=True)
        with (partial / path).open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
    partial.rename(folder)


def digest_of(files: Files) -> str:
    return storage.digest_of(sorted((path, text.encode()) for path, text in files.items()))


def changed_paths(old: Files, new: Files) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def diff(old: Files, new: Files) -> str:
    """In the form that `git apply` and `patch -p1` take."""
    lines = []
    for path in changed_paths(old, new):
        lines.append(f"diff --git a/{path} b/{path}\n")
        if path not in old or path not in new:
            lines.append(f"{'new' if path in new else 'deleted'} file mode 100644\n")
        before, after = (re.findall(r"[^\n]*\n|[^\n]+", files.get(path, "")) for files in (old, new))
        names = (f"a/{path}" if path in old else "/dev/null", f"b/{path}" if path in new else "/dev/null")
        for line in difflib.unified_diff(before, after, *names):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)
