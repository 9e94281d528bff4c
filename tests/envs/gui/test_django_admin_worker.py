"""The process that Django runs in."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import orchard_gym as og
from orchard_gym.envs.gui.django_admin import worker
from tests.envs.gui.test_django_admin import Client, page_of


def run(program):
    """Returns only once the worker is gone too, since that holds the same standard error."""
    opening = """
        import os, signal, sys
        import orchard_gym as og
        from orchard_gym.envs.gui.django_admin import worker
        from orchard_gym.envs.gui.django_admin.taskset import DjangoAdmin
        tasks = DjangoAdmin()
    """
    command = [sys.executable, "-u", "-c", textwrap.dedent(opening) + textwrap.dedent(program)]
    settings = {"DJANGO_SETTINGS_MODULE": "the_users_own.settings"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | settings)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.split()


def test_episodes_on_many_threads_share_a_worker_but_no_data():
    def play(number):
        client = Client("edit-book/1")
        client.submit(page_of("publisher", 1), city=f"Town {number}")
        return client

    with ThreadPoolExecutor(6) as pool:
        clients = list(pool.map(play, range(6)))
    clients.append(Client("edit-book/1"))
    cities = [client.scene.site.read()[1]["publisher"][1]["city"] for client in clients]
    assert cities == [*(f"Town {number}" for number in range(6)), clients[0].records["publisher"][1]["city"]]
    assert len({client.scene.site.worker for client in clients}) == 1


def test_the_database_of_a_closed_or_dropped_episode_is_freed():
    closed, dropped, kept = (Client("edit-book/1") for _ in range(3))
    shared, numbers = kept.scene.site.worker, [each.scene.site._number for each in (closed, dropped)]
    closed.scene.close()
    del dropped
    Client("edit-book/2")
    for number in numbers:
        with pytest.raises(og.Fault, match="KeyError"):
            shared.call("read", number)
    assert "Site administration" in kept.get("/admin/")


def test_a_crash_is_a_fault_of_the_episodes_that_it_held_only():
    held = Client("edit-book/1")
    held.scene.site.worker.process.kill()
    later = Client("edit-book/1")
    for act in (lambda: held.get("/admin/"), held.finish):
        with pytest.raises(og.Fault, match="Django's process died") as caught:
            act()
        assert caught.value.code == "site_unavailable"
    later.solve_edit()
    assert later.finish() is True


def test_it_exits_once_the_last_episode_is_long_gone(monkeypatch):
    monkeypatch.setattr(worker, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(worker, "_current", None)
    client = Client("edit-book/1")
    process = client.scene.site.worker.process
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.3)
    client.scene.close()
    process.wait(60)
    assert not client.scene.site.worker.is_running


def test_it_starts_on_first_use_and_goes_with_a_killed_parent_whose_child_lives_on():
    program = """
        task = tasks[0]
        print(worker._current is None)
        scene = tasks.scene(task)
        print("django" not in sys.modules)
        ours, its = os.pipe()
        if os.fork():
            os.read(ours, 1)
            print(scene.verify(None, "").success is False)
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            scene.verify(None, "")
        except og.Fault as fault:
            print(fault.code)
        print(tasks.scene(task).site.worker is not scene.site.worker)
        import select
        first = os.pidfd_open(scene.site.worker.process.pid)
        os.write(its, b".")
        print(bool(select.select([first], [], [], 60)[0]))
    """
    assert run(program) == ["True", "True", "site_unavailable", "True", "True", "True"]
