"""`DockerSandbox`: a container per sandbox, with the supervisor as its only process."""

import contextlib
import datetime
import functools
import logging
import os
import shlex
from collections.abc import Iterator
from typing import Any

import docker
from docker.errors import DockerException, NotFound, StreamParseError
from docker.types import LogConfig, Ulimit
from urllib3.exceptions import HTTPError

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.docker_events import KillWatch, error_in
from orchard_gym.sandboxes.docker_stream import AttachedStream
from orchard_gym.sandboxes.protocol import CAPABILITIES, SandboxSpec, archive_identity, unpack_archives
from orchard_gym.sandboxes.shell import ANY_SUPERVISOR, ShellSandbox, supervisor_environment

OWNER_LABEL = "orchard-gym.owner"
CACHE_REPOSITORY = "orchard-gym-cache"

# The errors of `requests` are OSErrors. A stream of progress is read past it, with urllib3.
_ENGINE_ERRORS = (DockerException, OSError, HTTPError, StreamParseError)
_MAX_LAYERS = 100  # the engine refuses images of more than 125


@contextlib.contextmanager
def _faults(doing: str, code: str = "sandbox_unavailable") -> Iterator[None]:
    try:
        yield
    except _ENGINE_ERRORS as error:
        raise Fault(f"{doing}: {getattr(error, 'explanation', None) or error}", code=code) from error


def connect() -> docker.APIClient:
    return _connect(os.getpid(), os.environ.get("DOCKER_HOST"))


@functools.cache
def _connect(pid: int, host: str | None) -> docker.APIClient:
    """This process's client. Connecting clears what killed runs left on the engine."""
    try:
        api = docker.from_env(timeout=600, max_pool_size=64).api
        for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
            if storage.is_abandoned(container["Labels"][OWNER_LABEL]):
                _remove(api, container["Id"], None)
        for image in api.images(all=True, filters={"label": OWNER_LABEL}):
            if storage.is_abandoned(image["Labels"][OWNER_LABEL]):
                _remove(api, None, image["Id"])
    except _ENGINE_ERRORS as error:
        raise Fault(
            _why_no_engine(host or "the default socket", error), code="sandbox_unavailable"
        ) from error
    return api


def _why_no_engine(place: str, error: Exception) -> str:
    if "PermissionError" in str(error):  # three libraries have wrapped it by now
        return (
            f"You may not use the Docker engine at {place}. Run `sudo usermod -aG docker $USER` and log in "
            "again, or set DOCKER_HOST to a rootless engine."
        )
    if answer := getattr(error, "explanation", None):
        return f"The Docker engine at {place} refuses: {answer}"
    return f"No Docker engine answers at {place}. Install and start Docker, or set DOCKER_HOST."


@functools.cache
def _kill_watch(api: docker.APIClient) -> KillWatch:
    return KillWatch(api, f"{OWNER_LABEL}={storage.owner()}")


@functools.cache
def _pass_on(warning: str) -> None:
    """Once each. A limit that the engine drops, or an image for another processor, is only a warning."""
    logging.getLogger("orchard_gym").warning("Docker says: %s", warning)


def _remove(api: docker.APIClient, container: str | None, snapshot: str | None) -> None:
    if container:
        with contextlib.suppress(*_ENGINE_ERRORS):
            api.remove_container(container, force=True, v=True)
    if snapshot:
        # Refused while a fork's snapshot stands on it; removing the last of those then prunes it.
        with contextlib.suppress(*_ENGINE_ERRORS):
            api.remove_image(snapshot)


class DockerSandbox(ShellSandbox):
    """A sandbox on any image that has a shell."""

    def __init__(self, spec: SandboxSpec, *, _parent: "DockerSandbox | None" = None) -> None:
        super().__init__(spec)
        self._api = api = connect()
        try:
            self._image = _parent._snapshot() if _parent else _image_with_archives(api, spec)
            if _parent:
                self._held.callback(_remove, api, None, self._image)
            with _faults(f"A container of {spec.image} did not start"):
                self.container_id: str = self._create()
                self._held.callback(_remove, api, self.container_id, None)
                self._fate = _kill_watch(api).follow(self.container_id)
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                stream = AttachedStream(api.attach_socket(self.container_id, streams))
                self._held.callback(stream.close)
                api.start(self.container_id)
            setup = 'export LANG="${LANG:-C.UTF-8}" TZ=UTC'
            if spec.writable:
                setup += f"; mkdir -p {shlex.join(spec.writable)}"
            self._attach(stream, setup=setup, command_setup=":", state=_parent._state if _parent else b"")
        except BaseException:
            self.close()
            raise

    def _create(self) -> str:
        limits = self.spec.limits
        host_config = self._api.create_host_config(
            network_mode="default" if self.spec.network else "none",
            mem_limit=limits.memory_bytes,
            memswap_limit=limits.memory_bytes,
            pids_limit=limits.processes,
            ulimits=[
                Ulimit(name="fsize", soft=limits.disk_bytes, hard=limits.disk_bytes),
                Ulimit(name="core", soft=0, hard=0),
            ],
            cap_drop=["ALL"],
            cap_add=list(CAPABILITIES),
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="none"),  # or a flood of output fills the engine's disk
            init=False,
        )
        # Attached with stdin open, the engine closes stdin when we go away, and the supervisor exits.
        container = self._api.create_container(
            self._image,
            entrypoint=ANY_SUPERVISOR,
            command=[],
            environment=supervisor_environment(),
            stdin_open=True,
            user="0:0",
            hostname="sandbox",
            labels={OWNER_LABEL: storage.owner()},
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=host_config,
        )
        for warning in container.get("Warnings") or ():
            _pass_on(warning)
        return str(container["Id"])

    def fork(self) -> "DockerSandbox":
        self._check_usable()
        return DockerSandbox(self.spec, _parent=self)

    def _snapshot(self) -> str:
        with _faults("The container cannot be copied", "sandbox_lost"):
            if len(self._api.inspect_image(self._image)["RootFS"]["Layers"]) < _MAX_LAYERS:
                return str(self._api.commit(self.container_id)["Id"])
            flat: Any = self._api.import_image_from_data(
                self._api.export(self.container_id), changes=[f"LABEL {OWNER_LABEL}={storage.owner()}"]
            )
            return "sha256:" + str(flat).rpartition("sha256:")[2][:64]

    def _outside_cause(self) -> str | None:
        try:
            with contextlib.suppress(OSError):  # the stream ends a moment before the engine knows why
                self._api.wait(self.container_id, timeout=2)
            state = self._api.inspect_container(self.container_id)["State"]
            if state["Paused"] or state["Error"] or state["Dead"] or state["ExitCode"] == 255:
                return f"its container is {state['Status']}"
            # The watch may lag behind the log. A virtual or remote engine has a clock of its own.
            now = datetime.datetime.fromisoformat(self._api.info()["SystemTime"]).timestamp()
            filters = {"container": self.container_id, "event": "kill"}
            events = self._api.events(since=1, until=now, filters=filters)  # type: ignore[call-overload]
            return "its container was stopped from outside" if list(events) else self._fate.cause
        except NotFound:
            return "its container was removed"
        except _ENGINE_ERRORS as error:
            return f"the Docker engine does not answer ({error})"


def image_id(api: docker.APIClient, name: str) -> str | None:
    try:
        return str(api.inspect_image(name)["Id"])
    except NotFound:  # `ImageNotFound` goes by Docker's wording, which Podman does not share
        return None


def _pulled(api: docker.APIClient, name: str) -> str:
    with _faults(f"The image {name} cannot be pulled", "image_unavailable"):
        if found := image_id(api, name):
            return found
        if storage.is_offline():
            raise Fault(
                f"The engine lacks the image {name}, and ORCHARD_OFFLINE is set.", code="image_unavailable"
            )
        with progress.activity(f"Pulling {name}"):
            for event in api.pull(name, stream=True, decode=True):
                if error := error_in(event):
                    raise DockerException(error)
        return str(api.inspect_image(name)["Id"])


def _image_with_archives(api: docker.APIClient, spec: SandboxSpec) -> str:
    """The spec's image with its archives in place, kept on the engine for later sandboxes."""
    base = _pulled(api, spec.image)
    if not spec.archives:
        return base
    tag = storage.digest_of(
        base, sorted((folder, archive_identity(a)) for folder, a in spec.archives.items())
    )
    name = f"{CACHE_REPOSITORY}:{tag}"
    with _faults(f"The task's files cannot be added to {spec.image}"):
        if not image_id(api, name):
            with contextlib.closing(DockerSandbox(SandboxSpec(image=base, workdir=spec.workdir))) as builder:
                unpack_archives(builder, spec.archives)
                api.commit(
                    builder.container_id, CACHE_REPOSITORY, tag, changes=[f"LABEL {OWNER_LABEL}=cache"]
                )
    return name
