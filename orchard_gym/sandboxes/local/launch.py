"""The script that prepares a sandbox's store and then becomes bubblewrap."""

import enum
from pathlib import Path

from orchard_gym.sandboxes.local import files, host, steps
from orchard_gym.sandboxes.local.steps import line
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.sandboxes.shell import BASH_SUPERVISOR


class Storage(enum.Enum):
    """Where a sandbox's writes go, best first."""

    OVERLAY = "copy-on-write, in memory"
    MEMORY = "a plain copy, in memory"
    DISK = "a plain copy, on disk"


def launch_command(
    spec: SandboxSpec, storage: Storage, *, bwrap: str, store: Path, join_file: Path | None, is_fork: bool
) -> list[str]:
    """The command that starts a sandbox. A fork's must start in its parent's `state` folder."""

    def enclose(folder: Path, command: list[str]) -> list[str]:
        system = [part for top in ("/usr", *host.TOP_FOLDERS) for part in ("--ro-bind-try", top, top)]
        flags = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", *system]
        return [bwrap, *flags, "--bind", str(folder), files.OUT, *command]

    trees = {folder: files.unpacked(archive, enclose) for folder, archive in sorted(spec.archives.items())}
    workspace = trees.pop(spec.workdir, None)
    skeleton = files.skeleton(spec)
    shared = {str(path): path for path in skeleton.python_parts} | trees
    state = store / "state"

    script = steps.begin(join_file)
    if storage is not Storage.DISK:
        script.append(steps.mount_store(store, spec.limits.disk_bytes))
    script.append(line("cp", "-a", f"{skeleton.folder}/.", store))
    if is_fork:
        script.append(steps.copy_state(state))
    writable = state / "upper"
    if workspace and storage is Storage.OVERLAY:
        script.append(steps.mount_overlay(workspace, writable, store / "work", store / "merged"))
        writable = store / "merged"
    elif workspace and not is_fork:
        script.append(line("cp", "-a", f"{workspace}/.", writable))
    script.append("cd /")
    if files.is_root() and storage is not Storage.DISK:
        # The unprivileged user cannot reach into root's home, where the cache usually is.
        for number, (target, source) in enumerate(shared.items()):
            shared[target] = store / "staged" / str(number)
            script.append(steps.bind(source, shared[target]))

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
    command: list[object] = [*steps.drop_root(), bwrap, "--unshare-all", "--unshare-user"]
    command += ["--uid", 1000, "--gid", 1000]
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

    return steps.as_command(script, has_own_mounts=storage is not Storage.DISK)
