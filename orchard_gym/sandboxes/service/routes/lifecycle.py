"""Make, look at, fork and delete sandboxes."""

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from orchard_gym.sandboxes.apptainer.images import is_path
from orchard_gym.sandboxes.protocol import Limits, MiB, SandboxSpec
from orchard_gym.sandboxes.requests import MAX_SECONDS, Refused, encode_error
from orchard_gym.sandboxes.service import archives, schemas
from orchard_gym.sandboxes.service.fleet import State, Wish
from orchard_gym.sandboxes.service.routes.common import (
    POLLABLE,
    REPEATABLE,
    SANDBOX,
    fleet_of,
    request_id,
    within_preference,
)

HOST_IMAGE = "host"
_QUICK_START = 1.0  # a sandbox that starts this soon saves its client a second request
_MAX_SPEC = 100_000  # a pod carries it in one variable, and Linux allows those 128 KiB

router = APIRouter(tags=["sandboxes"])


def _info(http: Request, state: State) -> dict[str, Any]:
    wish, memory = state.wish, state.wish.spec.limits.memory_bytes
    unit, size = next((u, s) for u, s in (("Gi", 2**30), ("Mi", 2**20), ("", 1)) if memory % s == 0)
    return {
        "sandbox_id": state.sandbox_id,
        "namespace": fleet_of(http).namespace,
        "image": wish.spec.image,
        "pod_name": state.pod_name,
        "block_network": not wish.spec.network,
        "cpu": f"{wish.cpu:g}" if wish.cpu else "",
        "memory": f"{memory // size}{unit}",
        "created_at": state.created_at,
        "ready": state.is_ready,
        "status": "failed" if state.failure else "ready" if state.is_ready else "pending",
        "status_message": str(state.failure or state.holdup),
        "idle_seconds": wish.idle_seconds,
        "error": encode_error(state.failure) if state.failure else None,
    }


def _spec(http: Request, body: schemas.CreateRequest) -> SandboxSpec:
    fleet = fleet_of(http)
    if fleet.runtime == "local" and body.image != HOST_IMAGE and body.image_required:
        raise Refused(f"This service runs no containers, so its only image is `host`, not {body.image}.")
    if fleet.runtime in ("docker", "apptainer", "kubernetes") and body.image == HOST_IMAGE:
        raise Refused(f"The image `host` needs the local runtime, and this service has {fleet.runtime}.")
    if fleet.runtime == "apptainer" and is_path(body.image):
        raise Refused(f"An image must be a registry's, not a file of the service's machine: {body.image}")
    if body.archives and not fleet.takes_archives:
        raise Refused("This service keeps no archives. Upload the files to the sandbox.")
    if schemas.amount(body.memory) < 16 * MiB or schemas.amount(body.disk) < MiB:
        raise Refused("A sandbox needs at least 16Mi of memory and 1Mi of disk.", status=422)
    if len(ascii((body.variables, body.writable))) > _MAX_SPEC:
        raise Refused(f"`variables` and `writable` are longer than {_MAX_SPEC} characters.", status=413)
    return SandboxSpec(
        image=body.image,
        image_required=body.image_required and body.image != HOST_IMAGE,
        python=body.python,
        workdir=body.workdir,
        archives={
            folder: archives.find(http.scope["owner"], digest) for folder, digest in body.archives.items()
        },
        writable=tuple(body.writable),
        variables=body.variables,
        network=not body.block_network,
        limits=Limits(
            memory_bytes=int(schemas.amount(body.memory)),
            disk_bytes=int(schemas.amount(body.disk)),
            processes=body.processes,
        ),
    )


def _token(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:24]


@router.post("/sandboxes", response_model=schemas.Created, openapi_extra=REPEATABLE)
async def create_sandbox(http: Request, body: schemas.CreateRequest) -> Any:
    """Start a sandbox. If it is still `pending`, wait for it."""
    fleet, owner, own_id = fleet_of(http), http.scope["owner"], request_id(http)
    idle_seconds = http.app.state.idle_seconds
    wish = Wish(
        spec=_spec(http, body),
        cpu=schemas.amount(body.cpu) if body.cpu else None,
        idle_seconds=min(body.idle_seconds or idle_seconds, idle_seconds),
        archive_bytes=body.archive_bytes,
        token=_token(own_id, body.model_dump_json()),
    )
    state = await fleet.create(owner, body.sandbox_id or own_id, wish)
    if fleet.runtime != "kubernetes":
        state = await fleet.describe(owner, state.sandbox_id, _QUICK_START)
    return _info(http, state) | {"timeout": body.timeout or 3600}


@router.get("/sandboxes", response_model=schemas.Sandboxes)
async def list_sandboxes(http: Request) -> Any:
    """This key's sandboxes, oldest first."""
    states = sorted(await fleet_of(http).list(http.scope["owner"]), key=lambda state: state.created_at)
    return {"sandboxes": [_info(http, state) for state in states]}


@router.get(SANDBOX, response_model=schemas.Info)
async def get_sandbox(http: Request, sandbox_id: str) -> Any:
    return _info(http, await fleet_of(http).describe(http.scope["owner"], sandbox_id))


@router.get(SANDBOX + "/wait", response_model=schemas.Info)
async def wait_for_sandbox(
    http: Request, sandbox_id: str, timeout: Annotated[float, Query(ge=0, le=MAX_SECONDS)] = 3600
) -> Any:
    """Answers when the sandbox is ready or has failed, or with 408."""
    state = await fleet_of(http).describe(http.scope["owner"], sandbox_id, timeout)
    if not state.is_ready and not state.failure:
        raise Refused(f"The sandbox is not ready after {timeout:g} s. {state.holdup}".strip(), status=408)
    return _info(http, state)


@router.post(SANDBOX + "/fork", response_model=schemas.Info, openapi_extra=POLLABLE)
async def fork_sandbox(http: Request, sandbox_id: str, body: schemas.ForkRequest | None = None) -> Any:
    """A new sandbox with the same files, and the directory and variables of `run`, but no processes."""
    own_id = request_id(http)
    child_id = (body and body.sandbox_id) or own_id
    forking = fleet_of(http).fork(http.scope["owner"], sandbox_id, child_id, _token(own_id, sandbox_id))
    return _info(http, await within_preference(http, forking))


@router.post(SANDBOX + "/heartbeat", response_model=schemas.Acknowledgement)
async def heartbeat(http: Request, sandbox_id: str) -> Any:
    """Start the sandbox's idle time anew, as any command or file request does."""
    await fleet_of(http).touch(http.scope["owner"], sandbox_id)
    return {"status": "ok", "sandbox_id": sandbox_id}


@router.delete(SANDBOX, response_model=schemas.Acknowledgement)
async def delete_sandbox(http: Request, sandbox_id: str) -> Any:
    await fleet_of(http).delete(http.scope["owner"], sandbox_id)
    return {"status": "deleted", "sandbox_id": sandbox_id}


@router.put("/archives/{digest}")
async def upload_archive(http: Request, digest: schemas.Digest) -> dict[str, str]:
    """Keep a tar file, the body, under its SHA-256. Sandboxes that name it share one unpacked copy."""
    if not fleet_of(http).takes_archives:
        raise Refused("This service keeps no archives. Upload the files to the sandbox.")
    await archives.keep(http.scope["owner"], digest, http.stream())
    return {"digest": digest}
