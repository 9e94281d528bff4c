"""A change to a file that holds none of the file's own text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Span = tuple[int, int]
Tree = Mapping[str, tuple[bytes, int]]  # by path: content and mode


class Edit(NamedTuple):
    """The bytes from `start` to `end` become `parts`: new text, and spans of the file as it was."""

    path: str
    start: int
    end: int
    parts: tuple[str | Span, ...] = ()


def edited(tree: Tree, edits: Iterable[Edit]) -> dict[str, tuple[bytes, int]]:
    """The files that these edits change. They must not overlap."""
    by_path: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_path[edit.path].append(edit)
    files = {}
    for path, own in by_path.items():
        old, mode = tree[path]
        new = old
        for _, start, end, parts in sorted(own, key=lambda edit: -edit.start):
            middle = (part.encode() if isinstance(part, str) else old[part[0] : part[1]] for part in parts)
            new = new[:start] + b"".join(middle) + new[end:]
        files[path] = new, mode
    return files
