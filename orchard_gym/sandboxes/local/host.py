"""What a local sandbox sees of this machine: system programs and one Python, but no Python packages."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from orchard_gym.core import storage
from orchard_gym.core.errors import Fault

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
TOP_FOLDERS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64")  # links into /usr on most systems

_LIBRARY_FOLDERS = ("/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share")
_STANDARD_LIBRARY = re.compile(r"python\d\.\d+t?")


@dataclass(frozen=True)
class Python:
    executable: Path
    prefix: Path

    def parts(self) -> list[Path]:
        """What must be mounted beyond /usr. Never the whole prefix: conda keeps other envs in it."""
        if self.prefix == Path("/usr"):
            return []
        folders = [self.prefix / name for name in ("lib", "lib64", "include")]
        return [self.executable, *(folder for folder in folders if folder.is_dir())]


@functools.cache
def find_python(version: str | None) -> Python:
    """The system's Python if it fits, since its paths are the same everywhere; else ours; else PATH's."""
    system = Path(f"/usr/bin/python{version or 3}").resolve()
    named = re.fullmatch(r"python3\.(\d+)", system.name)
    if named and system.is_file() and system.parent == Path("/usr/bin") and (version or int(named[1]) >= 11):
        return Python(system, Path("/usr"))
    if version in (None, f"{sys.version_info.major}.{sys.version_info.minor}"):
        executable = Path(getattr(sys, "_base_executable", sys.executable))
        return Python(executable.resolve(), Path(sys.base_prefix).resolve())
    if program := shutil.which(f"python{version}"):
        code = "import sys; print(sys.executable); print(sys.base_prefix)"
        found = subprocess.run([program, "-I", "-c", code], capture_output=True, text=True, check=False)
        if found.returncode == 0:
            return Python(*(Path(line).resolve() for line in found.stdout.splitlines()))
    raise Fault(f"The task needs Python {version}. Put python{version} on PATH.", code="sandbox_unavailable")


def hidden_folders(python: Python) -> list[Path]:
    """Mounted folders that could hold a fixed release, hidden tests or the user's own files."""
    mounted = [Path("/usr"), *python.parts()]
    candidates = {
        Path("/usr/src"),
        Path("/usr/share/python-wheels"),
        Path(__file__).parents[2],
        Path.home(),
        storage.cache_root(),
        storage.scratch_root(),
        *_bundled_packages(),
    }
    for prefix in (Path("/usr"), python.prefix):
        for name in ("site-packages", "dist-packages", "ensurepip/_bundled"):
            candidates.update(prefix.glob(f"lib*/python*/{name}"))
    hidden: list[Path] = []
    for folder in sorted({candidate.resolve() for candidate in candidates if os.path.isdir(candidate)}):
        source = max((top for top in mounted if top in folder.parents), default=None)
        replaced = source == Path("/usr") and folder.is_relative_to("/usr/local")
        if source and not replaced and not any(folder.is_relative_to(other) for other in hidden):
            hidden.append(folder)
    return hidden


@functools.cache
def _bundled_packages() -> list[Path]:
    """Where programs keep their own copies of Python libraries, as cloud command lines do."""
    tops = sorted({os.path.realpath(folder) for folder in _LIBRARY_FOLDERS if os.path.isdir(folder)})

    def search(folder: Path) -> None:
        (folder / "folders.json").write_text(json.dumps(_search_for_packages(tops)))

    key = storage.digest_of([(top, os.stat(top).st_mtime_ns) for top in tops])
    found = json.loads((storage.cached("hosts", key, search) / "folders.json").read_text())
    return [Path(folder) for folder in found]


def _search_for_packages(tops: list[str]) -> list[str]:
    by_program: dict[tuple[str, ...], list[str]] = {}
    for top in tops:
        for folder, subfolders, files in os.walk(top):
            if _STANDARD_LIBRARY.fullmatch(os.path.basename(folder)) and os.path.dirname(folder) == top:
                subfolders.clear()
            elif "__init__.py" in files and folder != top:
                subfolders.clear()
                parts = Path(folder).parts
                depth = 5 if "-linux-" in parts[3] else 4  # /usr/lib/x86_64-linux-gnu holds many programs
                by_program.setdefault(parts[:depth], []).append(folder)
    return sorted(os.path.commonpath(folders) for folders in by_program.values())
