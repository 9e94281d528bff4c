"""Images for the test engine, made from this machine's own programs, since it cannot pull any."""

import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE

BASH = "localhost/base:test"  # static bash and busybox, no Python
BUSYBOX = "localhost/busybox:test"  # no bash either

PROGRAMS = (
    "bash sh git tar env cat cp mv rm ls mkdir chmod touch head tail xargs find grep sed base64 sleep ln"
)


def derive(api, base, script, name):
    container = api.create_container(base, ["sh", "-ec", script], network_disabled=True)
    api.start(container)
    assert api.wait(container)["StatusCode"] == 0, api.logs(container).decode()
    api.commit(container, *name.rsplit(":", 1))
    api.remove_container(container)


def python_files(names=PROGRAMS):
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib") / python.name
    programs = {f"usr/bin/{name}": shutil.which(name, path="/usr/bin:/bin") for name in names.split()}
    programs["usr/bin/python3"] = python
    linked = subprocess.run(
        ["ldd", *programs.values(), *library.glob("lib-dynload/*.so")], capture_output=True, text=True
    )
    files = programs | {
        path.lstrip("/"): path for path in re.findall(r"(?m)^\t(?:\S+ => )?(/\S+)", linked.stdout)
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for name, path in files.items():
            archive.add(path, name)
        archive.add("/bin/sh", "bin/sh")
        archive.add("/usr/lib/locale/C.utf8")
        archive.dereference = False
        archive.add(library, filter=lambda member: None if "/config-" in member.name else member)
        temporary = tarfile.TarInfo("tmp")
        temporary.type, temporary.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(temporary)
    return buffer.getvalue()


def build_all(api):
    derive(api, BASH, "rm /bin/bash", BUSYBOX)
    api.import_image_from_data(python_files(), *DEFAULT_IMAGE.split(":"))
