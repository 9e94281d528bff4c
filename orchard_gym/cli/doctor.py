"""`doctor`: what is missing on this machine, and how to get it. Each check really tries."""

import contextlib
import functools
import importlib.util
import os
import shutil
from collections.abc import Callable
from typing import Any

import typer

from orchard_gym.cli import options, output
from orchard_gym.core import storage
from orchard_gym.core.errors import Fault, describe
from orchard_gym.sandboxes.protocol import DEFAULT_IMAGE, SandboxSpec
from orchard_gym.sandboxes.runtimes import AUTO, check_platform


def _local() -> str:
    from orchard_gym.sandboxes.local.launch import Storage
    from orchard_gym.sandboxes.local.launched import limits_processes
    from orchard_gym.sandboxes.local.sandbox import LocalSandbox

    with contextlib.closing(LocalSandbox(SandboxSpec())) as sandbox:
        if sandbox.run("git --version").exit_code:
            raise Fault("SWE tasks need git in /usr/bin. Run `sudo apt-get install git`.")
        facts = [
            sandbox.run("python3 --version").output.strip(),
            f"files: {sandbox.storage.value}",
            f"memory limit: {'in total' if sandbox.memory else 'for each process'}",
            f"disk limit: {'for each file' if sandbox.storage is Storage.DISK else 'in total'}",
            f"process limit: {'yes' if limits_processes() else 'no'}",
        ]
    return "; ".join(facts)


def _docker() -> str:
    from orchard_gym.sandboxes.docker import DockerSandbox, connect, image_id

    api = connect()
    engine = f"engine {api.version()['Version']}"
    if not image_id(api, DEFAULT_IMAGE):
        return f"{engine}; {DEFAULT_IMAGE} will be pulled on first use"
    DockerSandbox(SandboxSpec()).close()
    return f"{engine}; {DEFAULT_IMAGE} starts"


def _apptainer() -> str:
    from orchard_gym.sandboxes.apptainer import images, program
    from orchard_gym.sandboxes.apptainer.launch import can_overlay
    from orchard_gym.sandboxes.apptainer.sandbox import ApptainerSandbox

    version = program.version(program.find_apptainer())
    if not images.is_cached(DEFAULT_IMAGE):
        if storage.is_offline():
            return f"{version}; the cache lacks {DEFAULT_IMAGE}, which built-in tasks need"
        return f"{version}; {DEFAULT_IMAGE} will be pulled on first use"
    with contextlib.closing(ApptainerSandbox(SandboxSpec())) as sandbox:
        facts = [
            version,
            f"{DEFAULT_IMAGE} starts",
            f"task files: {'copy-on-write' if can_overlay() else 'a plain copy'}",
            f"memory limit: {'in total' if sandbox.memory else 'for each process'}",
        ]
    return "; ".join(facts)


def _browser() -> str:
    from orchard_gym.envs.gui.browser import chromium

    browser = chromium.acquire(_browser)
    chromium.release(_browser)
    if browser.has_frame_control:
        return f"{browser.program}; virtual time"
    return f"{browser.program}; real time, which may not repeat. Virtual time needs Linux's headless shell"


def _git() -> str:
    if path := shutil.which("git"):
        return path
    raise Fault("Task files that name a repository need git. Run `sudo apt-get install git`.")


def _cache() -> str:
    root = storage.cache_root()
    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    access = (
        "writable" if os.access(nearest, os.W_OK) else "read-only, so what it lacks is built anew in each run"
    )
    return f"{root} ({access}{'; offline' if storage.is_offline() else ''})"


def _scratch() -> str:
    return str(storage.scratch().parent)


def _extra(name: str) -> str:
    purpose, *modules = _EXTRAS[name]
    if all(map(importlib.util.find_spec, modules or [name])):
        return "installed"
    raise Fault(f"Only for {purpose}. Run `pip install 'orchard-gym[{name}]'`.")


# What each is for, and the modules that show it, where they have another name.
_EXTRAS = {
    "datasets": ("parquet and hf: tasksets",),
    "miniwob": ("the miniwob taskset",),
    "django": ("the django-admin taskset",),
    "tokenizers": ("exact counts in TokenLimit",),
    "k8s": ("the kubernetes runtime", "kubernetes"),
    "serve": ("the sandbox service, MCP, cmd: agents and optimize", "fastapi", "mcp", "aiohttp"),
    "ray": ("rollouts on a Ray cluster",),
    "sb3": ("PPO with Stable-Baselines3", "sb3_contrib"),
    "trl": ("GRPO with TRL",),
    "verifiers": ("tasksets in verifiers",),
}


_CHECKS: dict[str, Callable[[], str]] = {
    "local": _local,
    "docker": _docker,
    "apptainer": _apptainer,
    "browser": _browser,
    "git": _git,
    "cache": _cache,
    "scratch": _scratch,
    **{name: functools.partial(_extra, name) for name in _EXTRAS},
}


def _try(name: str) -> dict[str, Any]:
    try:
        if name in AUTO:
            check_platform()
        return {"ok": True, "detail": _CHECKS[name]()}
    except Exception as error:  # a machine that is broken in a new way still gets the other checks
        return {"ok": False, "detail": str(error) if isinstance(error, Fault) else describe(error)}


def doctor(as_json: options.Json = False) -> None:
    """Say what is missing on this machine, and how to get it."""
    checks = {name: _try(name) for name in _CHECKS}
    ready = any(checks[name]["ok"] for name in AUTO)
    if as_json:
        output.print_json({"ready": ready, "checks": checks})
    else:
        rows = [
            (name, "ok" if check["ok"] else "optional" if name in _EXTRAS else "missing", check["detail"])
            for name, check in checks.items()
        ]
        output.print_table(["Check", "State", "Detail"], rows)
        output.say("\nClaw tasks can run here.")
        output.say("SWE tasks can run here." if ready else "SWE tasks need `local`, `docker` or `apptainer`.")
        output.say("GUI tasks can run here." if checks["browser"]["ok"] else "GUI tasks need `browser`.")
    raise typer.Exit(not ready)
