"""Give an image that has only a shell the programs that files and forks need, from the agent's busybox."""

import re
import shutil
import subprocess
from pathlib import Path

_PROGRAMS = ("cat", "find", "head", "mkdir", "rm", "stat", "tail", "tar", "xargs")


def provide(shared: Path) -> None:
    """Fill `shared/bin`, unless the agent's image has no busybox."""
    if not (busybox := shutil.which("busybox")):
        return
    library = shared / "lib"
    for folder in (library, shared / "bin"):
        folder.mkdir()
    shutil.copy(busybox, library / "busybox")
    start = f"{library}/busybox"
    if shutil.which("ldd"):
        needed = subprocess.run(["ldd", busybox], capture_output=True, text=True, check=False).stdout
        for path in map(Path, sorted(set(re.findall(r"(/\S+) \(0x", needed)))):
            shutil.copy(path, library)
            if path.name.startswith("ld-"):
                start = f"{library / path.name} --library-path {library} {library}/busybox"
    for name in _PROGRAMS:
        (shared / "bin" / name).write_text(f'#!/bin/sh\nexec {start} {name} "$@"\n')
        (shared / "bin" / name).chmod(0o755)
