"""The service itself."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from orchard_gym.sandboxes.requests import SERVICE_NAME
from orchard_gym.sandboxes.service.routes.common import fleet_of

VERSION = version("orchard-gym")

router = APIRouter(tags=["service"])


@router.get("/")
async def about(http: Request) -> dict[str, Any]:
    """Needs no key."""
    fleet = fleet_of(http)
    extras = {"runtime": fleet.runtime, "takes_archives": fleet.takes_archives}
    return {"service": SERVICE_NAME, "version": VERSION, "status": "running", **extras}


@router.get("/health")
async def health() -> dict[str, str]:
    """Needs no key."""
    return {"status": "healthy"}


@router.get("/metrics", response_class=Response)
async def metrics(http: Request) -> Response:
    """For Prometheus, which can send the key as a bearer token."""
    return Response(http.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/resources")
async def resources(http: Request) -> dict[str, Any]:
    """The machines, and the limits of this key's sandboxes. Limits may add up to more than there is."""

    def total(sizes: list[tuple[float, int]]) -> dict[str, float]:
        return {"cpu": sum(cpu for cpu, _ in sizes), "memory_bytes": sum(memory for _, memory in sizes)}

    fleet = fleet_of(http)
    nodes = await fleet.nodes()
    states = [state for state in await fleet.list(http.scope["owner"]) if not state.failure]
    sizes = [(state.wish.cpu or 0.0, state.wish.spec.limits.memory_bytes) for state in states]
    allocatable, requested = total([node.allocatable for node in nodes]), total(sizes)
    return {
        "status": "ok",
        "nodes": [
            {"name": node.name, "capacity": total([node.capacity]), "allocatable": total([node.allocatable])}
            for node in nodes
        ],
        "total_capacity": total([node.capacity for node in nodes]),
        "total_allocatable": allocatable,
        "total_requested": requested,
        "available": {name: max(allocatable[name] - requested[name], 0) for name in allocatable},
        "sandbox_pods": [
            {
                "name": state.pod_name or state.sandbox_id,
                "namespace": fleet.namespace,
                "phase": "Running" if state.is_ready else "Pending",
                "cpu_request": cpu,
                "memory_request_bytes": memory,
            }
            for state, (cpu, memory) in zip(states, sizes, strict=True)
        ],
    }
