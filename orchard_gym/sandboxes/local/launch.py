"""The script that prepares a sandbox's store and then becomes bubblewrap."""

import enum
import shlex
from pathlib import Path

from orchard_gym.sandboxes.local import files
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.sandboxes.shell import BASH_SUPERVISOR

# Covered only in the launcher's own mount namespace: every machine has it, and nothing we need is in it.
PRIVATE_STORE = Path("/sys")


class Storage(enum.Enum):
    """Where a sandbox's writes go, best first."""

    OVERLAY = "copy-on-write, in memory"
    MEMORY = "a plain copy, in memory"
    DISK = "a plain copy, on disk"


def launch_command(
    spec: SandboxSpec, storage: Storage, *, bwrap: str, store: Path, join_file: Path | None, is_fork: bool
) -> list[str]:
    """The command that starts a sandbox. A fork's must start in its parent's `state` folder."""
    trees = {folder: files.unpacked(archive, bwrap) for folder, archive in sorted(spec.archives.items())}
    workspace = trees.pop(spec.workdir, None)
    skeleton = files.skeleton(spec)
    shared = {str(path): path for path in skeleton.python_parts} | trees
    state = store / "state"

    def line(*words: object) -> str:
        return shlex.join(map(str, words))

    script = ["set -e"]
    if join_file:
        script.append(f"echo 0 >{line(join_file)}")
    if storage is not Storage.DISK:
        size = spec.limits.disk_bytes
        options = f"size={size},nr_inodes={max(size // 4096, 1024)},mode=755"
        script.append(line("mount", "-nci", "-t", "tmpfs", "-o", options, "store", store))
    script.append(line("cp", "-a", f"{skeleton.folder}/.", store))
    if is_fork:
        # Unlike cp, tar cannot be led out of the folder by a background job that swaps in a link.
        exact = "--format=posix --numeric-owner --xattrs --xattrs-include='*'"
        script.append(
            f"{{ tar -cSf - {exact} . || [ $? = 1 ] || kill $$; }} | tar -xpf - {exact} -C {line(state)}"
        )
    writable = state / "upper"
    if workspace and storage is Storage.OVERLAY:
        # Only real root may rename a lower folder in place; only a namespace's root needs userxattr.
        options = "redirect_dir=on" if files.is_root() else "userxattr"
        options += f",index=off,lowerdir=.,upperdir={writable},workdir={store}/work"
        writable = store / "merged"
        script += [
            line("cd", workspace),
            line("mount", "-nci", "-t", "overlay", "-o", options, "overlay", writable),
        ]
    elif workspace and not is_fork:
        script.append(line("cp", "-a", f"{workspace}/.", writable))
    script.append("cd /")
    drop: list[str] = []
    if files.is_root():
        drop = [
            "setpriv",
            f"--reuid={files.UNPRIVILEGED_ID}",
            f"--regid={files.UNPRIVILEGED_ID}",
            "--clear-groups",
        ]
        if storage is not Storage.DISK:
            # The unprivileged user cannot reach into root's home, where the cache usually is.
            for number, (target, source) in enumerate(shared.items()):
                shared[target] = store / "staged" / str(number)
                script.append(line("mount", "-nci", "--bind", source, shared[target]))

    read_only = {"/": store / "root", **{str(path): path for path in skeleton.system}}
    read_only |= {"/usr/local": store / "local", **shared}
    read_only |= {str(path): store / "empty" for path in skeleton.hidden}
    read_write = {
        "/tmp": state / "tmp",
        "/dev/shm": state / "shm",
        files.HOME: state / "home",
        spec.workdir: writable,
        **{folder: state / str(number) for number, folder in enumerate(spec.writable)},
    }
    command: list[object] = [*drop, bwrap, "--unshare-all", "--unshare-user", "--uid", 1000, "--gid", 1000]
    command += ["--share-net"] if spec.network else []
    command += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1", "--seccomp", 4]
    command += ["--hostname", "sandbox"]
    for target, source in read_only.items():
        command += ["--ro-bind", source, target]
    command += ["--proc", "/proc", "--dev", "/dev"]
    for target, source in read_write.items():
        command += ["--bind", source, target]
    command += ["--remount-ro", "/dev", "--chdir", spec.workdir, *BASH_SUPERVISOR]
    script.append(f"exec {line(*command)} 4<{line(store / 'filter')}")

    namespace = ["unshare", "--mount", *([] if files.is_root() else ["--map-root-user"])]
    return [*([] if storage is Storage.DISK else namespace), "sh", "-c", "\n".join(script)]
