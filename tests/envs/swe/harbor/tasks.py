"""Small Harbor tasks, on the images that the test engine has."""

from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE
from tests.infra.images import BASH

OFFLINE = '[environment]\nnetwork_mode = "no-network"\n'


def script(body):
    return f"#!/bin/sh\n{body}\n"


def rewarding(condition):
    return script(f"if {condition}; then echo 1; else echo 0; fi >/tmp/r; sleep 0.1\n" + _LAST_WORD)


# The pause gives a forger time to overwrite it.
_LAST_WORD = "cp /tmp/r /logs/verifier/reward.txt; sleep 0.05"

GREETING = {
    "instruction.md": "<!-- a canary line -->\n\nWrite the name in name.txt, in capitals, to greeting.txt.\n",
    "task.toml": f"""\
schema_version = "1.4"
[task]
name = "orchard/greeting"
keywords = ["files"]
[metadata]
difficulty = "easy"
[agent]
timeout_sec = 300
[verifier]
timeout_sec = 20
{OFFLINE}cpus = 1
memory = "512M"
""",
    "environment/Dockerfile": f"FROM {BASH}\nWORKDIR /app\nCOPY name.txt .\n",
    "environment/name.txt": "ada\n",
    "solution/solve.sh": script("tr a-z A-Z <name.txt >greeting.txt"),
    "tests/expected.txt": "ADA\n",
    "tests/test.sh": rewarding("cmp greeting.txt /tests/expected.txt"),
}

SERVER = GREETING | {
    "instruction.md": "Serve /app on port 8080.\n",
    "solution/solve.sh": script("httpd -p 8080 -h /app"),
    "tests/test.sh": rewarding("wget -qO- http://127.0.0.1:8080/name.txt | grep -q ada"),
}

PYTHON = {
    "instruction.md": "Write double(x) in /app/double.py.\n",
    "task.toml": f'{OFFLINE}docker_image = "{DEFAULT_IMAGE}"\nworkdir = "/app"\n',
    "environment/README": "Uploaded, since there is no Dockerfile.\n",
    "solution/solve.sh": script("cp /solution/double.py ."),
    "solution/double.py": "def double(x):\n    return 2 * x\n",
    "tests/test_outputs.py": (
        "import sys, unittest\n\nsys.path.insert(0, '/app')\n\n\nclass Test(unittest.TestCase):\n"
        "    def test_double(self):\n        from double import double\n\n        assert double(4) == 8\n"
    ),
    "tests/test.sh": rewarding("python3 -m unittest discover -s /tests"),
}


def without_solution(task):
    return {name: text for name, text in task.items() if not name.startswith("solution/")}


def write_task(folder, task):
    for name, content in task.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
