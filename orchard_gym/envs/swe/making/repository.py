"""The user's repository. git only reads it, and none of its code runs outside a sandbox."""

import io
import os
import re
import tarfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchard_gym.core import progress
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.envs.swe import git, swebench
from orchard_gym.envs.swe.edits import Tree
from orchard_gym.envs.swe.index import require_online

_TEST_GROUPS = ("test", "tests", "testing")
_REQUIREMENTS = re.compile(r"(requirements[/_-](tests?|testing)|(tests?|testing)[/_-]requirements)\.txt")


@dataclass(frozen=True)
class Repo:
    """`url` is as a row names it, and `folder` is where git finds it: there, or in a clone."""

    url: str
    folder: str
    name: str

    @classmethod
    def open(cls, given: str, scratch: Path) -> "Repo":
        path = Path(given).expanduser()
        if path.is_dir():
            url = folder = str(path.resolve())
            if git.run(folder, "rev-parse", "--show-prefix").stdout.strip():
                raise InputError(f"{given} is inside a repository. Give its top folder.")
        elif remote := swebench.remote_url(given):
            require_online(url := remote)
            with progress.activity(f"Cloning {url.rpartition('@')[2]}"):
                git.check(
                    str(scratch),
                    "clone",
                    "-q",
                    "--bare",
                    "--template=",
                    "--",
                    url,
                    folder := str(scratch / "clone"),
                )
        else:
            raise InputError(f"{given} is no folder, git URL or owner/name.")
        if (found := git.run(folder, "rev-parse", "--verify", "HEAD^{commit}")).returncode:
            raise InputError(
                f"{given} is no git repository with a commit: {found.stderr.decode(errors='replace').strip()}"
            )
        name = os.path.basename(url.rstrip("/").removesuffix("/.git")).removesuffix(".git")
        return cls(url, folder, re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-") or "repo")

    def git(self, *arguments: str) -> bytes:
        return git.check(self.folder, *arguments)

    def head(self) -> str:
        return self.git("rev-parse", "HEAD").decode().strip()

    def version_at(self, commit: str) -> str | None:
        """For build tools that read one from a tag."""
        tag = git.run(self.folder, "describe", "--tags", "--abbrev=0", commit).stdout.decode(errors="replace")
        return match[0] if (match := re.search(r"\d+(\.\d+)+", tag)) else None

    def tree(self, commit: str) -> Tree:
        with tarfile.open(fileobj=io.BytesIO(git.export(self.folder, commit))) as archive:
            return {
                member.name: (file.read(), 0o755 if member.mode & 0o100 else 0o644)
                for member in archive
                if member.isfile() and (file := archive.extractfile(member))
            }


def diff(folder: str, before: str, after: str, paths: Sequence[str]) -> str:
    """Plumbing, so no setting of the user's shapes it. Raises a `ValueError` if it is not UTF-8."""
    if not paths:
        return ""
    options = ("-p", "-r", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv")
    return git.check(
        folder, "--literal-pathspecs", "diff-tree", *options, before, after, "--", *paths
    ).decode()


def usual_install(tree: Tree) -> list[str]:
    """pip's arguments for the project, with what it declares that its tests need."""
    try:
        project = (
            tomllib.loads(tree["pyproject.toml"][0].decode("utf-8-sig")) if "pyproject.toml" in tree else {}
        )
    except ValueError as error:
        raise Fault(f"pyproject.toml cannot be read: {error}", code="setup_failed") from None
    is_package = "setup.py" in tree or bool(project.keys() & {"project", "build-system"})
    arguments = ["-e", f".[{','.join(_TEST_GROUPS)}]"] if is_package else []
    files = [path for path in sorted(tree) if _REQUIREMENTS.fullmatch(path)]
    files += ["requirements.txt"] * ("requirements.txt" in tree and not is_package)
    groups = (project.get("dependency-groups", {}).get(name, ()) for name in _TEST_GROUPS)
    needed = [
        each for group in groups for each in group if isinstance(each, str) and not each.startswith("-")
    ]
    return [*arguments, *(word for path in files for word in ("-r", path)), *needed]
