"""Export one commit's files, and none of the history around it."""

import os
import subprocess
import tempfile
from pathlib import Path

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe.index import require_online

# Files are bytes: a repository's own attributes may not convert, filter or drop them.
RAW_ATTRIBUTES = "* -text !eol -filter -ident !working-tree-encoding -export-ignore -export-subst\n"


def run(folder: str, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # Inside a git hook these point at the user's own repository.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in os.environ.items() if name not in local}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    try:
        command = ["git", "-C", folder, *arguments]
        return subprocess.run(command, capture_output=True, input=given, env=env, timeout=3600)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Fault(f"git is needed to fetch the repository: {error}", code="download_failed") from None


def check(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    if (result := run(folder, *arguments, given=given)).returncode:
        raise Fault(f"git failed: {result.stderr.decode(errors='replace').strip()}", code="download_failed")
    return result.stdout


def pin(url: str, commit: str) -> str:
    """A local repository's branch or tag as a commit id, so that the cache notices when it moves."""
    if os.path.isdir(url):
        found = run(url, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
        if found.returncode == 0:
            return found.stdout.decode().strip()
    return commit


def export(url: str, commit: str) -> bytes:
    """The commit's tree as a tar file."""

    def fetch(folder: Path) -> None:
        if not os.path.isdir(url):
            require_online(url)
        with (
            progress.activity(f"Fetching {url.rpartition('@')[2]}"),
            tempfile.TemporaryDirectory(dir=folder) as clone,
        ):
            run(clone, "init", "-q", "--bare", "--template=")
            Path(clone, "info").mkdir(exist_ok=True)
            Path(clone, "info/attributes").write_text(RAW_ATTRIBUTES)
            revision = "FETCH_HEAD"
            result = run(clone, "fetch", "-q", "--depth=1", "--", url, commit)
            if result.returncode:  # a short id, or a server that only serves its branches
                revision = commit
                result = run(clone, "fetch", "-q", "--update-shallow", "--", url, "+refs/*:refs/*")
            if not result.returncode:
                result = run(clone, "archive", f"--output={folder}/tree.tar", "--end-of-options", revision)
        if result.returncode:
            message = result.stderr.decode(errors="replace").strip()
            raise Fault(f"Commit {commit} of {url} cannot be fetched: {message}", code="download_failed")

    return (storage.cached("downloads", storage.digest_of(url, commit), fetch) / "tree.tar").read_bytes()
