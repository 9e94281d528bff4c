"""Lines of the script that prepares a sandbox's mounts, for bubblewrap and for Apptainer."""

import shlex
from pathlib import Path

from orchard_gym.sandboxes.local import files

# Covered only in the launcher's own mount namespace: every machine has it, and nothing we need is in it.
PRIVATE_STORE = Path("/sys")


def line(*words: object) -> str:
    return shlex.join(map(str, words))


def begin(join_file: Path | None) -> list[str]:
    return ["set -e", *([f"echo 0 >{line(join_file)}"] if join_file else [])]


def mount_store(store: Path, size: int) -> str:
    options = f"size={size},nr_inodes={max(size // 4096, 1024)},mode=755"
    return line("mount", "-nci", "-t", "tmpfs", "-o", options, "store", store)


def copy_state(state: Path) -> str:
    """Copy the current folder. Unlike cp, tar cannot be led out of it by a job that swaps in a link."""
    exact = "--format=posix --numeric-owner --xattrs --xattrs-include='*'"
    return f"{{ tar -cSf - {exact} . || [ $? = 1 ] || kill $$; }} | tar -xpf - {exact} -C {line(state)}"


def mount_overlay(lower: Path, upper: Path, work: Path, merged: Path) -> str:
    # Only real root may rename a lower folder in place; only a namespace's root needs userxattr.
    options = "redirect_dir=on" if files.is_root() else "userxattr"
    options += f",index=off,lowerdir=.,upperdir={upper},workdir={work}"
    return line("cd", lower) + "\n" + line("mount", "-nci", "-t", "overlay", "-o", options, "overlay", merged)


def bind(source: Path, target: Path) -> str:
    return line("mount", "-nci", "--bind", source, target)


def drop_root() -> list[str]:
    """What goes before a command that must not run as real root."""
    user = files.UNPRIVILEGED_ID
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if files.is_root() else []


def as_command(script: list[str], *, has_own_mounts: bool = True) -> list[str]:
    namespace = ["unshare", "--mount", *([] if files.is_root() else ["--map-root-user"])]
    return [*(namespace if has_own_mounts else []), "sh", "-c", "\n".join(script)]
