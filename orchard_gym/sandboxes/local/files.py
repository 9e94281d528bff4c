"""The host folders that a local sandbox is made of: unpacked archives, and a skeleton."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.local import host, seccomp
from orchard_gym.sandboxes.protocol import FILE_TIME, SandboxSpec, archive_identity

# Started by root, a sandbox runs as this otherwise unused id: a mapped root would still own root's files.
UNPRIVILEGED_ID = 61000
HOME = "/home/agent"
OUT = "/out"
HOSTS = "127.0.0.1 localhost sandbox\n::1 localhost\n"

_ETC = {
    "passwd": f"agent:x:1000:1000:agent:{HOME}:/bin/bash\nnobody:x:65534:65534:nobody:/:/bin/false\n",
    "group": "agent:x:1000:\nnogroup:x:65534:\n",
    "hosts": HOSTS,
    "hostname": "sandbox\n",
}
_SHARED_ETC = ("/etc/alternatives", "/etc/ld.so.cache")
_NETWORK_ETC = ("resolv.conf", "hosts")


def is_root() -> bool:
    return os.geteuid() == 0


def hand_over(folder: Path) -> None:
    if is_root():
        subprocess.run(["chown", "-hR", f"{UNPRIVILEGED_ID}:{UNPRIVILEGED_ID}", "--", folder], check=True)


def unpacked(archive: Path, enclose: Callable[[Path, list[str]], list[str]]) -> Path:
    """The archive's content, owned by the sandbox's user.

    Third parties made it, so tar is sandboxed: `enclose(folder, command)` runs it with the folder at `OUT`.
    """

    def unpack(folder: Path) -> None:
        command = enclose(folder, ["tar", "-xof", "-", "--no-same-permissions", "-C", OUT])
        with archive.open("rb") as stdin:
            result = subprocess.run(
                command, stdin=stdin, capture_output=True, env={"PATH": host.SYSTEM_PATH}, umask=0o022
            )
        if result.returncode:
            message = result.stderr.decode(errors="replace").strip()
            raise Fault(f"{archive} cannot be unpacked: {message}", code="setup_failed")
        hand_over(folder)
        os.utime(folder, (FILE_TIME, FILE_TIME))

    key = storage.digest_of(archive_identity(archive), os.geteuid())
    tree = storage.cached("trees", key, unpack)
    if not tree.stat().st_mode & stat.S_IWUSR:
        # `chmod -R a-w` on the cache changed these files too, and the agent could not edit them.
        return storage.cached("trees", key, unpack, in_scratch=True)
    return tree


@dataclass(frozen=True)
class Skeleton:
    """The folder that each sandbox's store starts as a copy of, and the mounts that fill it.

    It holds `root` and `local` (the sandbox's / and /usr/local), `state` (all that can be written),
    `empty` (what hidden folders show), and places for the launcher's own mounts.
    """

    folder: Path
    system: list[Path]  # mounted at their own paths
    python_parts: list[Path]
    hidden: list[Path]


_skeletons: dict[tuple[object, ...], Skeleton] = {}


def skeleton(spec: SandboxSpec) -> Skeleton:
    key = (
        spec.python,
        spec.workdir,
        tuple(sorted(spec.archives)),
        spec.writable,
        spec.network,
        storage.scratch(),
        storage.cache_root(),
    )
    if (known := _skeletons.get(key)) and known.folder.is_dir():
        return known
    if known:
        _skeletons.pop(key, None)
    top = Path(tempfile.mkdtemp(prefix="skeleton-", dir=storage.scratch()))
    kept = None
    try:
        kept = _skeletons.setdefault(key, _build_skeleton(spec, top))
        return kept
    finally:
        if kept is None or kept.folder != top:  # the disk is full, or another thread was faster
            storage.remove_tree(top)


def _build_skeleton(spec: SandboxSpec, top: Path) -> Skeleton:
    python = host.find_python(spec.python)
    folders = sorted(spec.archives.keys() - {spec.workdir})

    def mount_point(place: Path, *, is_file: bool = False) -> None:
        if is_file:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.touch()
        else:
            place.mkdir(parents=True, exist_ok=True)

    def inside(path: Path | str) -> Path:
        if Path(path).is_relative_to("/usr/local"):
            return top / "local" / Path(path).relative_to("/usr/local")
        return top / "root" / Path(path).relative_to("/")

    for name in ("empty", "work", "merged", "state/upper", "state/tmp", "state/home", "state/shm"):
        mount_point(top / name)
    for target in (
        "/etc",
        "/proc",
        "/dev",
        "/tmp",
        "/usr/local/bin",
        HOME,
        spec.workdir,
        *folders,
        *spec.writable,
    ):
        mount_point(inside(target))
    for number in range(len(spec.writable)):
        mount_point(top / "state" / str(number))
    system = [Path("/usr")]
    for name in host.TOP_FOLDERS:
        if os.path.islink(name):
            inside(name).symlink_to(os.readlink(name))
        elif os.path.isdir(name):
            system.append(Path(name))
    system += [Path(name) for name in _SHARED_ETC if os.path.exists(name)]
    for path in (*system, *python.parts()):
        mount_point(inside(path), is_file=path.is_file())
    for number, path in enumerate((*python.parts(), *map(inside, folders))):
        mount_point(top / "staged" / str(number), is_file=path.is_file())
    for name in ("python", "python3"):
        if not (link := inside(f"/usr/local/bin/{name}")).exists():
            link.symlink_to(python.executable)
    for name, text in _ETC.items():
        inside(f"/etc/{name}").write_text(text)
    inside("/etc/os-release").symlink_to("../usr/lib/os-release")
    for name in _NETWORK_ETC if spec.network else ():
        if os.path.exists(f"/etc/{name}"):
            shutil.copyfile(f"/etc/{name}", inside(f"/etc/{name}"))
    (top / "filter").write_bytes(seccomp.protect_init())

    for path in (top, *top.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() else 0o644)
        os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)
    hand_over(top)
    return Skeleton(top, system, python.parts(), host.hidden_folders(python))
