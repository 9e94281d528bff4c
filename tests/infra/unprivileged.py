"""Run this checkout as a user who is not root, also where it lies in root's home."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import gymnasium

from tests.helpers import ROOT
from tests.infra import DOWNLOADS

ID = 65534
PYTHON = Path("/usr/bin/python3").resolve()


class User:
    def __init__(self, folder):
        self.home, self._checkout, self._site = folder / "home", folder / "checkout", folder / "site"
        self.cache = self.home / "cache"
        for made in (self.home, self._checkout, self._site):
            made.mkdir()
        folder.chmod(0o755)
        os.chown(self.home, ID, ID)

    def python(self, *arguments, network=True, read_only=(), **variables):
        """Its output. `read_only` folders are mounted so, and without `network` not even loopback is up."""
        mounts = {ROOT: self._checkout, Path(gymnasium.__file__).parents[1]: self._site}
        mounts |= {folder: folder for folder in read_only}
        lines = [["mount", "--bind", "-o", "ro", source, target] for source, target in mounts.items()]
        lines += [["cd", self._checkout]]
        lines += [["exec", "setpriv", f"--reuid={ID}", f"--regid={ID}", "--clear-groups", PYTHON, *arguments]]
        own = {
            "PATH": "/usr/bin:/bin",
            "HOME": self.home,
            "TMPDIR": self.home,
            "PYTHONPATH": f"{self._checkout}:{self._site}",
            "ORCHARD_CACHE": self.cache,
            "ORCHARD_APPTAINER": os.environ["ORCHARD_APPTAINER"],
            "ORCHARD_TEST_INFRA": DOWNLOADS,
            "DOCKER_HOST": os.environ["DOCKER_HOST"],
        }
        script = "\n".join(shlex.join(map(str, words)) for words in lines)
        command = ["unshare", "--mount", *([] if network else ["--net"]), "sh", "-ec", script]
        result = subprocess.run(command, env=own | variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def cli(self, *arguments, **options):
        return json.loads(self.python("-m", "orchard_gym", *arguments, "--json", **options))
