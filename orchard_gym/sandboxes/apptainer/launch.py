"""The script that prepares a sandbox's store and then becomes Apptainer."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from orchard_gym.core import storage
from orchard_gym.sandboxes.apptainer import program
from orchard_gym.sandboxes.local import files, seccomp, steps
from orchard_gym.sandboxes.local.steps import PRIVATE_STORE as STORE
from orchard_gym.sandboxes.local.steps import line
from orchard_gym.sandboxes.protocol import CAPABILITIES, MiB, SandboxSpec
from orchard_gym.sandboxes.shell import ANY_SUPERVISOR

_STATE = STORE / "state"
_IMAGE = STORE / "image.sif"
_ISOLATION = [
    *("--userns", "--contain", "--pid", "--ipc", "--hostname", "sandbox", "--no-init", "--no-eval"),
    *("--no-mount", "bind-paths,hostfs,home,cwd,tmp,sys"),  # also what the site's own settings add
    *("--no-privs", "--add-caps", ",".join(CAPABILITIES), "--security", f"seccomp:{STORE}/seccomp.json"),
]
_NO_NETWORK = ["--net", "--network", "none", "--dns", "127.0.0.1"]
# What Apptainer adds would make a task's environment differ from Docker's, and from one machine to the next.
_ADDED = ["USER_PATH", "PS1", "PROMPT_COMMAND"] + [
    f"{prefix}_{name}"
    for prefix in ("APPTAINER", "SINGULARITY")
    for name in ("APPNAME", "BIND", "COMMAND", "CONTAINER", "ENVIRONMENT", "NAME", "NO_EVAL")
]
# Without a process group of their own, commands would reach Apptainer itself with `kill 0`.
_ENTRY = f"""unset {" ".join(_ADDED)}
LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%/.singularity.d/libs}}; LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%:}}
[ -n "$LD_LIBRARY_PATH" ] || unset LD_LIBRARY_PATH
command -v setsid >/dev/null && exec setsid "$@"
command -v bash >/dev/null && exec "$@"
echo 'The image needs bash or setsid.' >&2"""


def launch_command(
    spec: SandboxSpec, apptainer: Path, image: Path, *, overlays: bool, join_file: Path | None, is_fork: bool
) -> list[str]:
    """The command that starts a sandbox. A fork's must start in its parent's `state` folder."""
    enclose = functools.partial(_enclose, apptainer, image)
    script = [*steps.begin(join_file), steps.mount_store(STORE, spec.limits.disk_bytes)]
    script.append(line("mkdir", _STATE))
    if is_fork:
        script.append(steps.copy_state(_STATE))
    mounts = {}
    for number, (folder, archive) in enumerate(sorted(spec.archives.items())):
        tree = files.unpacked(archive, enclose)
        place, upper, work = STORE / f"tree{number}", _STATE / str(number), STORE / f"work{number}"
        if not any(PurePosixPath(folder).is_relative_to(top) for top in (spec.workdir, *spec.writable)):
            script += [line("mkdir", place), steps.bind(tree, place)]
            mounts[folder] = f"source={place},ro"
        elif overlays:
            script += [_make_folders(place, upper, work), steps.mount_overlay(tree, upper, work, place)]
            mounts[folder] = f"source={place}"
        else:
            script += [] if is_fork else [line("cp", "-a", tree, upper)]
            mounts[folder] = f"source={upper}"
    script += _become_apptainer(apptainer, image, mounts, ANY_SUPERVISOR, network=spec.network)
    return steps.as_command(script)


def _enclose(apptainer: Path, image: Path, folder: Path, command: list[str]) -> list[str]:
    files.hand_over(folder)
    script = [*steps.begin(None), steps.mount_store(STORE, 16 * MiB)]
    script += [line("mkdir", STORE / "out"), steps.bind(folder, STORE / "out")]
    script += _become_apptainer(apptainer, image, {files.OUT: f"source={STORE}/out"}, command, network=False)
    return steps.as_command(script)


def _make_folders(*folders: Path) -> str:
    handing = line("chown", f"{files.UNPRIVILEGED_ID}:{files.UNPRIVILEGED_ID}", *folders)
    return line("mkdir", "-p", *folders) + (f"\n{handing}" if files.is_root() else "")


def _become_apptainer(
    apptainer: Path, image: Path, mounts: Mapping[str, str], command: list[str], *, network: bool
) -> list[str]:
    hosts = Path("/etc/hosts").read_text() if network else files.HOSTS
    script = [
        "cd /",
        _make_folders(STORE / "home", _STATE / "root", _STATE / "shm"),
        f"printf %s {line(hosts)} >{STORE}/hosts",
        f"printf %s {line(json.dumps(seccomp.protect_init_profile()))} >{STORE}/seccomp.json",
        f": >{_IMAGE}",
        steps.bind(image, _IMAGE),  # root's unprivileged user may not reach the cache
        "export " + line(f"PATH={program.search_path(apptainer)}", f"HOME={STORE}/home"),
    ]
    # Apptainer's root must be a namespace's: the real one could write to the kernel's settings in /proc.
    words: list[object] = [*steps.drop_root(), "unshare", "--map-root-user"] if files.is_root() else []
    words += [apptainer, "--silent", "exec", *_ISOLATION, *([] if network else _NO_NETWORK)]
    own = {"/dev/shm": f"source={_STATE}/shm", "/etc/hosts": f"source={STORE}/hosts,ro"}
    for target, source in {**own, **mounts}.items():
        field = f"destination={target}".replace('"', '""')  # the option is a line of CSV
        words += ["--mount", f'type=bind,{source},"{field}"']
    words += ["--overlay", _STATE / "root", "--pwd", "/", _IMAGE, "sh", "-c", _ENTRY, "sh", *command]
    return [*script, f"exec {line(*words)}"]


def can_overlay() -> bool:
    """Whether the kernel can lay memory over the cache's files. Not every kernel and file system can."""
    return _can_overlay(storage.cache_root())


@functools.cache
def _can_overlay(cache: Path) -> bool:
    def write_tree(folder: Path) -> None:
        (folder / "folder").mkdir()
        (folder / "folder" / "file").touch()

    upper, work, merged = (STORE / name for name in ("upper", "work", "merged"))
    script = [*steps.begin(None), steps.mount_store(STORE, MiB), line("mkdir", upper, work, merged)]
    script.append(steps.mount_overlay(storage.cached("hosts", "trial-tree", write_tree), upper, work, merged))
    script.append(f"cd {merged}; rm -r folder; mkdir folder; ! test -e folder/file")
    return not program.trouble_with(steps.as_command(script))
