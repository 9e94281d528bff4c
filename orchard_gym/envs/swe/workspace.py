"""The agent's sandbox, and the patch that its work amounts to."""

import secrets
import shlex
from dataclasses import dataclass
from typing import Any

from orchard_gym.envs.swe.build import BASE_GIT, Build
from orchard_gym.sandboxes.protocol import MiB, Sandbox, SandboxWrecked

MAX_PATCH = 32 * MiB
_MAKE_ROOM = (
    f"rm -rf /tmp/* /dev/shm/*; GIT_INDEX_FILE={BASE_GIT}/index GIT_OBJECT_DIRECTORY=/tmp git ls-files -oz | "
    """xargs -0 -I@ find ./@ -maxdepth 0 -type f -size +1024k -delete; """
)


class NoPatch(Exception):
    """The agent left its workspace in a state that no patch can be made from."""


def base_git_variables(build: Build, scratch: str) -> str:
    """Point git at the repository as it started, whatever became of the workspace's own `.git`."""
    return (
        f"GIT_DIR={BASE_GIT} GIT_WORK_TREE={shlex.quote(build.spec.workdir)} GIT_INDEX_FILE={scratch}/index "
        f"GIT_OBJECT_DIRECTORY={scratch} GIT_ALTERNATE_OBJECT_DIRECTORIES={BASE_GIT}/objects "
        "GIT_CONFIG_NOSYSTEM=1 HOME=/nonexistent"
    )


@dataclass
class Workspace:
    build: Build
    sandbox: Sandbox

    def patch(self, timeout: float) -> bytes:
        """All changes since the start, committed or not, less what the repository's .gitignore covers."""
        try:
            return self._diff(timeout, "")
        except NoPatch:
            # A long log or a full disk should not cost an honest fix its reward.
            return self._diff(timeout, _MAKE_ROOM)

    def _diff(self, timeout: float, first: str) -> bytes:
        scratch = f"/tmp/{secrets.token_hex(8)}"
        ignored = "".join(f"git add -f -- {shlex.quote(path)}; " for path in self.build.ignored_fix_paths)
        # An image's files have no times of ours, so they are hashed once, without being stored again.
        refresh = "git update-index -q --refresh;" if self.build.spec.image_required else ""
        script = (
            f"cd {shlex.quote(self.build.spec.workdir)} || exit; {first}"
            f"mkdir -p {scratch} && cp {BASE_GIT}/index {scratch} || exit; "
            # Status 1 means that some files were skipped, such as a nested repository with no commit.
            f"{refresh} {ignored}git add -A --ignore-errors; [ $? -le 1 ] && "
            f"exec git diff --cached --binary --no-renames >{scratch}/patch"
        )
        variables = f"PATH=/usr/local/bin:/usr/bin:/bin {base_git_variables(self.build, scratch)}"
        try:
            result = self.sandbox.run(
                f"/usr/bin/env -i {variables} sh -c {shlex.quote(script)}", timeout=timeout
            )
            if result.exit_code:
                raise NoPatch("it took too long" if result.timed_out else result.output[-500:].strip())
            return self.sandbox.read(f"{scratch}/patch", max_bytes=MAX_PATCH)
        except OSError as error:
            raise NoPatch(error.strerror) from None
        except SandboxWrecked as error:
            raise NoPatch(str(error)) from None

    def __deepcopy__(self, memo: dict[int, Any]) -> "Workspace":
        return Workspace(self.build, self.sandbox.fork())
