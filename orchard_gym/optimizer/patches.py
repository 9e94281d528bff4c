"""What the proposer may answer, and how its patch, which is untrusted, changes a harness."""

from typing import Literal

import pydantic

from orchard_gym.optimizer.harness import TEXT_ENDINGS, Files, Unfit, changed_paths, check_files, check_path

Phase = Literal["capability", "steering"]


class Merge(pydantic.BaseModel):
    candidate: int
    paths: list[str] = pydantic.Field(
        min_length=1, max_length=50, description="Files to take from it, whole."
    )


class Choice(pydantic.BaseModel):
    """Choose the harness that this round builds on."""

    parent: int = pydantic.Field(description="The number of candidate 0 or of an accepted one.")
    merge: list[Merge] = pydantic.Field([], max_length=10, description="Parts of other candidates.")


class Edit(pydantic.BaseModel):
    # A misnamed `old` must not turn a replacement into a whole file.
    model_config = pydantic.ConfigDict(extra="forbid")

    path: str
    old: str | None = pydantic.Field(
        None, description="Text that occurs once in the file. Leave it out to write the whole file."
    )
    new: str = pydantic.Field(description="The text in its place.")


class Patch(pydantic.BaseModel):
    """Change the harness."""

    diagnosis: str = pydantic.Field(description="Why the episodes failed.")
    intent: str = pydantic.Field(description="What the patch does, in one sentence.")
    edits: list[Edit] = pydantic.Field([], max_length=100, description="Made in order.")
    delete: list[str] = pydantic.Field([], max_length=100, description="Files to remove.")


class Reflection(pydantic.BaseModel):
    """Record what later rounds should learn from this one."""

    lessons: list[str] = pydantic.Field(description="Up to three, of a sentence each.")


def _replaced(text: str, old: str, new: str, path: str) -> str:
    if 0 < text.count("\r\n") == text.count("\n") and "\r" not in old + new:  # a file saved on Windows
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if (count := text.count(old)) != 1:
        raise Unfit(f"The text to replace occurs {count} times in {path}, not once.")
    return text.replace(old, new)


def apply(files: Files, patch: Patch) -> Files:
    files = dict(files)
    for path in patch.delete:
        check_path(path)
        if files.pop(path, None) is None:
            raise Unfit(f"There is no {path} to delete.")
    for edit in patch.edits:
        check_path(edit.path)
        if not edit.old:
            files[edit.path] = edit.new
        elif edit.path not in files:
            raise Unfit(f"There is no {edit.path} to edit.")
        else:
            files[edit.path] = _replaced(files[edit.path], edit.old, edit.new, edit.path)
    check_files(files)
    return files


def check_change(parent: Files, files: Files, phase: Phase) -> None:
    """Merged files count as changes too."""
    changed = changed_paths(parent, files)
    if not changed:
        raise Unfit("The patch changes nothing.")
    if phase == "steering" and (code := [path for path in changed if not path.endswith(TEXT_ENDINGS)]):
        raise Unfit(f"A steering patch may change only {' and '.join(TEXT_ENDINGS)} files, not {code[0]}.")
