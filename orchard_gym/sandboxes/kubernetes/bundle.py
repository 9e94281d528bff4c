"""The agent's code. It travels in the pod's manifest, so that any image with Python can run it."""

import base64
import functools
import io
import zipfile
from pathlib import Path

from orchard_gym.sandboxes.kubernetes import layout

_FILES = {
    "": [],
    "core/": ["errors.py", "notices.py", "stopping.py"],
    "sandboxes/": [
        "execution.py",
        "holding.py",
        "parts.py",
        "pipes.py",
        "protocol.py",
        "requests.py",
        "session.py",
        "shell.py",
        "streams.py",
    ],
    "sandboxes/kubernetes/": ["agent.py", "frames.py", "hosts.py", "layout.py", "tools.py"],
}

START_AGENT = f"""import base64, os, sys
with open("{layout.PRIVATE}/agent.zip", "wb") as file:
    file.write(base64.b64decode(os.environ["ORCHARD_AGENT"]))
sys.path.insert(0, file.name)
from orchard_gym.sandboxes.kubernetes.agent import main
main()"""

RELAY = f"""import socket, time
relay = socket.socket(socket.AF_UNIX)
for _ in range(300):
    if not relay.connect_ex("{layout.SOCKET}"):
        break
    time.sleep(0.05)
socket.send_fds(relay, [b"."], [0, 1])
relay.recv(1)"""


@functools.cache
def bundle() -> str:
    package, buffer = Path(__file__).parents[2], io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for folder, names in _FILES.items():
            archive.writestr(zipfile.ZipInfo(f"orchard_gym/{folder}__init__.py"), "")
            for name in names:
                member = zipfile.ZipInfo(f"orchard_gym/{folder}{name}")
                archive.writestr(member, (package / folder / name).read_bytes(), zipfile.ZIP_DEFLATED, 9)
    return base64.b64encode(buffer.getvalue()).decode()
