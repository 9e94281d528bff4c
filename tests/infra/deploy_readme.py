"""The blocks of deploy/README.md, which the deployment's tests run."""

import subprocess

from tests.docs.pages import blocks_of
from tests.helpers import ROOT

BUILD, START, FORWARD = (block.code for block in blocks_of(ROOT / "deploy" / "README.md"))
SHELL = ["bash", "-euo", "pipefail", "-c"]


def run(code, folder, variables):
    done = subprocess.run(
        [*SHELL, code], cwd=folder, env=variables, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done
