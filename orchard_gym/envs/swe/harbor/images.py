"""Get a task's image onto a runtime, and learn how it is meant to start."""

import contextlib
import dataclasses
import functools
import json
import os
import posixpath
from collections.abc import Mapping
from typing import Any

from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe.harbor import dockerfile, files, layer
from orchard_gym.envs.swe.harbor.dockerfile import ImageFacts
from orchard_gym.envs.swe.harbor.folder import Folder
from orchard_gym.envs.swe.harbor.machine import Image
from orchard_gym.envs.swe.harbor.settings import granted, resolved
from orchard_gym.envs.swe.harbor.shell import spec_workdir
from orchard_gym.sandboxes import docker, docker_build, runtimes
from orchard_gym.sandboxes.protocol import Limits, MiB, SandboxSpec, archive_identity


def prepare(folder: Folder, runtime: str, limits: Mapping[Any, int]) -> Image:
    """`limits` are the user's, and hold over the task's."""
    environment, added = folder.settings.environment, None
    if runtime == "local":
        raise Fault(
            f"{folder.path.name} is a Harbor task, so it needs a runtime with images: docker, apptainer, "
            "kubernetes or a service.",
            code="sandbox_unavailable",
        )
    if name := environment.docker_image:
        runtime = _runtime_for(runtime, name)
        identity, facts = _examine(runtime, name) or (name, _guess(folder, runtime, name))
    elif runtime == "docker" or (runtime == "auto" and _has_engine()):
        runtime, context = "docker", folder.build_context()
        name = docker_build.built_image(
            files.digest(context),
            functools.partial(files.write_tar, context),
            title=folder.path.name,
            timeout=environment.build_timeout_sec,
            buildkit=dockerfile.needs_buildkit(folder.dockerfile),
        )
        identity, facts = _on_docker(name)
    else:
        name = layer.base_of(folder)
        runtime = _runtime_for(runtime, name)
        base, facts = _examine(runtime, name) or (name, ImageFacts(_first_directory(runtime, name)))
        added = layer.built(folder, runtime, name, facts)
        identity, facts = f"{base} {added.folder.name}", added.facts
    folder.check_user(facts.user)
    megabytes = {
        "memory_bytes": environment.memory_mb or environment.memory,
        "disk_bytes": environment.storage_mb or environment.storage,
    }
    workdir = posixpath.normpath(environment.workdir or facts.workdir)
    facts = dataclasses.replace(facts, workdir=workdir)
    spec = SandboxSpec(
        image=name,
        image_required=True,
        workdir=spec_workdir(workdir),
        variables=(added.variables if added else {}) | resolved(environment.env, granted()),
        network=folder.settings.network,
        limits=Limits(**{key: size * MiB for key, size in megabytes.items() if size} | dict(limits)),
    )
    return Image(folder, runtime, spec, facts, identity, added)


def _has_engine() -> bool:
    with contextlib.suppress(Fault):
        return bool(docker.connect())
    return False


def _runtime_for(runtime: str, image: str) -> str:
    return _first_to_start(runtime, image, os.environ.get("DOCKER_HOST"))


@functools.cache
def _first_to_start(runtime: str, image: str, engine: str | None) -> str:
    """Starting a sandbox also pulls the image."""
    runtime, sandbox = runtimes.start_first(runtime, SandboxSpec(image=image, image_required=True))
    sandbox.close()
    return runtime


def _facts(config: Mapping[str, Any]) -> ImageFacts:
    entrypoint = tuple(config.get("Entrypoint") or ())
    return ImageFacts(
        workdir=config.get("WorkingDir") or "/",
        user=config.get("User") or "",
        entrypoint=entrypoint if any(entrypoint) else (),
        has_volumes=bool(config.get("Volumes")),
    )


def _examine(runtime: str, name: str) -> tuple[str, ImageFacts] | None:
    """The image's identity and facts, on the runtimes that show them."""
    if runtime == "docker":
        return _on_docker(name)
    return _on_apptainer(name) if runtime == "apptainer" else None


def _on_docker(name: str) -> tuple[str, ImageFacts]:
    identity, config = docker_build.examine_image(name)
    return identity, _facts(config)


@functools.cache
def _on_apptainer(name: str) -> tuple[str, ImageFacts] | None:
    """A SIF file keeps the configuration of the image that it was made from, as its first generic JSON."""
    from orchard_gym.sandboxes.apptainer import images, program

    apptainer = program.find_apptainer()
    sif = images.sif_of(name, apptainer)
    for line in program.ask(apptainer, "sif", "list", str(sif)).splitlines():
        if "JSON.Generic" in line:
            with contextlib.suppress(ValueError):
                config = json.loads(program.ask(apptainer, "sif", "dump", line.split()[0], str(sif)))
                if "data" not in config:  # which is what Apptainer itself says of the image
                    return f"{name} {archive_identity(sif)[1]}", _facts(config)
    return None


def _guess(folder: Folder, runtime: str, name: str) -> ImageFacts:
    """From the Dockerfile that the image was made from, if the task has it."""
    facts = dockerfile.facts_of(folder.dockerfile)
    if folder.settings.environment.workdir or (facts.workdir and "$" not in facts.workdir):
        return facts
    return dataclasses.replace(facts, workdir=_first_directory(runtime, name))


@functools.cache
def _first_directory(runtime: str, name: str) -> str:
    """A container's shell starts in its image's WORKDIR, and this one is told to stay."""
    spec = SandboxSpec(image=name, image_required=True, workdir="/proc/self/cwd")
    with contextlib.closing(runtimes.load_backend(runtime)(spec)) as sandbox:
        if not (found := sandbox.run("pwd -P").output.removesuffix("\n")).startswith("/"):
            raise Fault(
                f"{runtime} cannot tell where {name} starts. Set environment.workdir.", code="setup_failed"
            )
        return found
