"""Build a Dockerfile on the Docker engine, and ask the engine what other backends cannot tell."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any, BinaryIO, cast

import docker
import filelock
from docker.errors import DockerException
from urllib3.exceptions import HTTPError

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.docker import CACHE_REPOSITORY, DockerSandbox, _faults, connect, image_id
from orchard_gym.sandboxes.docker_events import error_in
from orchard_gym.sandboxes.protocol import Sandbox

_PERIOD = 100_000  # microseconds, over which a container's share of the processors is counted


def built_image(
    key: str, write_context: Callable[[BinaryIO], None], *, title: str, timeout: float, buildkit: bool
) -> str:
    """The name of the image for `key`, a hash of its context. The engine keeps it for later runs."""
    api, name = connect(), f"{CACHE_REPOSITORY}:{key}"
    with _faults(f"The image of {title} cannot be built", "image_unavailable"):
        if image_id(api, name):
            return name
        if storage.is_offline():
            raise Fault(
                f"The image of {title} is not built yet, and ORCHARD_OFFLINE is set.",
                code="image_unavailable",
            )
        scratch = storage.scratch()
        with filelock.FileLock(scratch.parent / f"{key}.lock"), tempfile.TemporaryFile(dir=scratch) as file:
            if not image_id(api, name):
                with progress.activity(f"Building the image of {title}"):
                    write_context(context := cast(BinaryIO, file))
                    context.seek(0)
                    if problem := (_with_buildkit if buildkit else _with_engine)(api, context, name, timeout):
                        message = f"The image of {title} cannot be built: {problem}"
                        raise Fault(message, code="image_unavailable")
    return name


def _with_engine(api: docker.APIClient, context: BinaryIO, name: str, timeout: float) -> str | None:
    deadline, log = time.monotonic() + timeout, ""
    # The user's proxy settings may hold a password, which the Dockerfile could read.
    options: dict[str, Any] = {"rm": True, "forcerm": True, "use_config_proxy": False, "timeout": timeout}
    try:
        for event in api.build(fileobj=context, custom_context=True, tag=name, decode=True, **options):
            log = (log + event.get("stream", ""))[-2000:]
            if problem := error_in(event):
                return f"{problem}\n{log.strip()}"
            if time.monotonic() > deadline:
                break
        else:
            return None
    except (HTTPError, OSError) as error:
        if time.monotonic() < deadline:
            raise DockerException(str(error)) from error
    return f"it took more than {timeout:g} seconds.\n{log.strip()}"


def _with_buildkit(api: docker.APIClient, context: BinaryIO, name: str, timeout: float) -> str | None:
    """Only Docker's own client speaks BuildKit's protocol."""
    if not shutil.which("docker"):
        return "its Dockerfile needs BuildKit, so the `docker` command must be on PATH."
    # The same engine as the SDK's: DOCKER_HOST before the current context.
    engine = ["--host", host] if (host := os.environ.get("DOCKER_HOST")) else []
    no_proxies = [
        f"--build-arg={case(f'{kind}_proxy')}="
        for kind in ("http", "https", "ftp", "all")
        for case in (str.lower, str.upper)
    ]
    try:
        done = subprocess.run(
            ["docker", *engine, "build", "--progress=plain", *no_proxies, "--tag", name, "-"],
            stdin=context,
            capture_output=True,
            env=os.environ | {"DOCKER_BUILDKIT": "1"},
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return f"it took more than {timeout:g} seconds."
    if done.returncode or not image_id(api, name):
        return done.stderr[-2000:].decode(errors="replace").strip() or "the engine did not get it."
    return None


def examine_image(name: str) -> tuple[str, dict[str, Any]]:
    """The id and the configuration of an image that the engine has."""
    with _faults(f"The image {name} cannot be examined", "image_unavailable"):
        about = connect().inspect_image(name)
        return str(about["Id"]), dict(about["Config"] or {})


def limit_processors(sandbox: Sandbox, cpus: float) -> bool:
    """False if it is no container of ours."""
    if not isinstance(sandbox, DockerSandbox):
        return False
    with _faults(f"The container cannot be limited to {cpus:g} processors"):
        quota = max(round(cpus * _PERIOD), 1000)
        connect().update_container(sandbox.container_id, cpu_period=_PERIOD, cpu_quota=quota)
    return True
