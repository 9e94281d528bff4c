"""Pythons from conda-forge, where every user can reach them."""

import shutil
import subprocess

import filelock

from tests.infra import DOWNLOADS


def python(version):
    prefix = DOWNLOADS / "pythons" / version
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}"]
            subprocess.run(create, check=True, capture_output=True)
            (prefix / "installed").touch()
    return prefix / "bin" / "python"
