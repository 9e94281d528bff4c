import importlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import filelock  # noqa: F401  (another user may be unable to import it)
import pytest

import orchard_gym as og
from orchard_gym.cli import doctor
from orchard_gym.core import storage

FORK = multiprocessing.get_context("fork")


@pytest.fixture(autouse=True)
def root(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.setenv("ORCHARD_CACHE", f"{folder}/cache")
        monkeypatch.setenv("ORCHARD_SCRATCH", f"{folder}/scratch")
        yield Path(folder)


def build(folder):
    with (storage.cache_root().parent / "builds").open("a") as log:
        log.write("built\n")
    time.sleep(0.1)  # lets the others arrive meanwhile
    (folder / "file").write_text("whole")


def fetch(key):
    folder = storage.cached("kind", key, build)
    return folder, (folder / "file").read_text()


def exit_code_of(function):
    process = FORK.Process(target=function)
    process.start()
    process.join()
    return process.exitcode


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def folders(parent):
    return [entry.name for entry in parent.iterdir() if entry.is_dir()]


@pytest.mark.parametrize("pool", [lambda: ThreadPoolExecutor(4), lambda: ProcessPoolExecutor(4, FORK)])
def test_one_builds_and_all_get_the_whole(root, pool):
    with pool() as workers:
        assert list(workers.map(fetch, "aaaa")) == [(root / "cache/kind/a", "whole")] * 4
    assert (root / "builds").read_text() == "built\n"


def test_a_failed_build_leaves_nothing(root):
    with pytest.raises(ZeroDivisionError):
        storage.cached("kind", "a", lambda folder: 1 / 0)
    assert folders(root / "cache/kind") == []


def test_a_killed_build_is_cleared_and_done_again(root):
    assert exit_code_of(lambda: storage.cached("kind", "a", die)) == -signal.SIGKILL
    (partial,) = folders(root / "cache/kind")
    assert storage.is_abandoned(partial)
    assert fetch("a")[1] == "whole"
    assert folders(root / "cache/kind") == ["a"]


def leave_root():
    if os.geteuid() == 0:  # root may write anywhere
        os.setuid(65534)


def test_a_read_only_cache_is_used_and_the_rest_is_built_in_scratch(root):
    fetch("a")
    (root / "builds").chmod(0o666)
    (root / "cache/kind").chmod(0o555)
    with ProcessPoolExecutor(1, FORK, initializer=leave_root) as worker:
        present, missing, again = worker.map(fetch, "abb")
    assert present == (root / "cache/kind/a", "whole")
    assert missing == again and missing[0].is_relative_to(root / "scratch")
    assert (root / "builds").read_text() == "built\n" * 2


def test_scratch_of_killed_runs_is_cleared_and_of_others_kept():
    mine = storage.scratch()
    (mine.parent / "orchard-othermachine-999999").mkdir()
    exit_code_of(lambda: die(storage.scratch()))
    assert len(folders(mine.parent)) == 3
    subprocess.run([sys.executable, "-c", f"import {storage.__name__} as s; s.scratch()"], check=True)
    assert set(folders(mine.parent)) == {mine.name, "orchard-othermachine-999999"}


def test_scratch_can_be_entered_whatever_the_umask():
    before = os.umask(0o077)
    try:
        folder = storage.scratch()
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (folder, folder.parent)] == [0o711] * 2


def test_unusable_scratch_names_the_variable(root):
    (root / "scratch").touch()
    with pytest.raises(og.Fault, match="Set ORCHARD_SCRATCH"):
        storage.scratch()


def what_doctor_says():
    return {name: doctor._try(name)["detail"] for name in ("local", "cache", "scratch")}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("name", ["cache", "scratch"])
def test_a_folder_out_of_reach_is_blamed_on_its_variable(root, monkeypatch, name):
    importlib.import_module("orchard_gym.sandboxes.local.sandbox")  # another user may be unable to
    (root / "closed").mkdir(mode=0)
    monkeypatch.setenv(variable := f"ORCHARD_{name.upper()}", f"{root}/closed/no")
    with ProcessPoolExecutor(1, FORK, initializer=leave_root) as worker:
        said = worker.submit(what_doctor_says).result()
    (root / "closed").rmdir()
    assert f"Set {variable}" in said["local"] and f"Set {variable}" in said[name]
    assert "bubblewrap" not in said["local"]
