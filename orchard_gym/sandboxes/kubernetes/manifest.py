"""The objects that a sandbox is made of."""

import contextlib
import dataclasses
import functools
import inspect
import json
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from orchard_gym.core import storage
from orchard_gym.sandboxes.kubernetes import bundle, layout
from orchard_gym.sandboxes.kubernetes.settings import Settings
from orchard_gym.sandboxes.protocol import CAPABILITIES, Limits, MiB, SandboxSpec
from orchard_gym.sandboxes.shell import ANY_SUPERVISOR, supervisor_environment

Object = dict[str, Any]
T = TypeVar("T")

OWNER_LABEL = "orchard-gym/owner"
_NETWORK_LABEL = "orchard-gym/network"
_ORDER = "orchard-gym/order"
_ORDER_VERSION = 1  # a release may add fields without changing it
_BOOT = "orchard-gym/boot"

CLUSTER_VARIABLES = (  # which every container gets
    *(
        f"KUBERNETES_PORT{end}"
        for end in ("", "_443_TCP", "_443_TCP_ADDR", "_443_TCP_PORT", "_443_TCP_PROTO")
    ),
    *(f"KUBERNETES_SERVICE_{end}" for end in ("HOST", "PORT", "PORT_HTTPS")),
)
_START = f"""until [ -e {layout.SHARED}/ready ]; do sleep 0.02; done 2>/dev/null
unset {" ".join(CLUSTER_VARIABLES)}
exec >{layout.SHARED}/out 2>{layout.SHARED}/control 5>{layout.SHARED}/errors <{layout.SHARED}/in
{ANY_SUPERVISOR[2]}"""

NETWORK_POLICIES: list[Object] = [
    {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name},
        "spec": {"podSelector": {"matchLabels": {_NETWORK_LABEL: network}}, "policyTypes": denied},
    }
    for name, network, denied in (
        ("orchard-gym-deny-all", "none", ["Ingress", "Egress"]),
        ("orchard-gym-deny-ingress", "outgoing", ["Ingress"]),
    )
]


@dataclass(frozen=True, kw_only=True)
class Order:
    """All that is known of a sandbox, which its pod carries as an annotation.

    Attributes:
        spec: Without archives; `archive_bytes` is the room that they need.
        idle_seconds: After so long without a request the agent ends the sandbox.
        start_seconds: How long its owner waits for it to start.
        is_served: Whether a running command counts as a request, since no host needs to wait for it.
        notes: The service's own.
    """

    spec: SandboxSpec
    cpu: float
    idle_seconds: float
    archive_bytes: int = 0
    start_seconds: float = math.inf
    is_served: bool = False
    is_fork: bool = False
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)


def is_sandbox(pod: Object) -> bool:
    """Whether any release made it. A pod of somebody else's may have our label."""
    return _ORDER in pod["metadata"].get("annotations", {})


def order_of(pod: Object) -> Order | None:
    """None if this release cannot read it."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        fields = json.loads(pod["metadata"]["annotations"][_ORDER])
        if fields["version"] == _ORDER_VERSION:
            spec = fields["spec"]
            limits, writable = _made_of(Limits, spec["limits"]), tuple(spec["writable"])
            spec = _made_of(SandboxSpec, spec | {"limits": limits, "writable": writable})
            return _made_of(Order, fields | {"spec": spec})
    return None


def _made_of(kind: Callable[..., T], fields: Object) -> T:
    return kind(**{name: fields[name] for name in inspect.signature(kind).parameters if name in fields})


def is_abandoned(pod: Object) -> bool:
    """Whether a process on this machine made it, and has ended. Other machines may have this one's name."""
    metadata = pod["metadata"]
    return metadata["annotations"].get(_BOOT) == _boot() and storage.is_abandoned(
        metadata["labels"][OWNER_LABEL]
    )


@functools.cache
def _boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return storage.digest_of(uuid.getnode())


def pod_manifest(name: str, owner: str, order: Order, settings: Settings) -> Object:
    spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": math.ceil(settings.deadline),
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostname": "sandbox",
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "imagePullSecrets": [{"name": secret} for secret in settings.pull_secrets],
        "nodeSelector": dict(settings.node_selector),
        "tolerations": [{"key": key, "operator": "Exists"} for key in settings.tolerate],
        "volumes": [{"name": volume, "emptyDir": {}} for volume in ("shared", "private")],
        "initContainers": [_agent(settings)],
        "containers": [_sandbox(order, settings)],
    }
    if settings.runtime_class:
        spec["runtimeClassName"] = settings.runtime_class
    if not order.spec.network:  # so that a lookup fails at once
        spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}
    plain = dataclasses.replace(order.spec, archives={}, variables=dict(order.spec.variables))
    order = dataclasses.replace(order, spec=plain, start_seconds=settings.start_timeout)
    stored = {"version": _ORDER_VERSION, **dataclasses.asdict(order)}
    metadata = {
        "name": name,
        "labels": {OWNER_LABEL: owner, _NETWORK_LABEL: "outgoing" if order.spec.network else "none"},
        "annotations": {
            _ORDER: json.dumps(stored),
            _BOOT: _boot(),
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
        },
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` and `$$` in a container's command and variables."""
    return text.replace("$", "$$")


def _agent(settings: Settings) -> Object:
    order = {"fieldRef": {"fieldPath": f"metadata.annotations['{_ORDER}']"}}
    return {
        "name": layout.AGENT,
        "image": settings.agent_image,
        "imagePullPolicy": settings.pull_policy,
        "restartPolicy": "Always",  # which keeps an init container running beside the others
        "command": ["python3", "-ISc", bundle.START_AGENT],
        "env": [
            {"name": "ORCHARD_AGENT", "value": bundle.bundle()},
            {"name": "ORCHARD_ORDER", "valueFrom": order},
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsUser": 65534,
            "runAsGroup": 65534,
            "runAsNonRoot": True,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
        "resources": {
            "limits": {"cpu": "1", "memory": "256Mi", "ephemeral-storage": "32Mi"},
            "requests": {"cpu": "10m", "memory": "32Mi", "ephemeral-storage": "4Mi"},
        },
        "volumeMounts": [
            {"name": "shared", "mountPath": layout.SHARED},
            {"name": "private", "mountPath": layout.PRIVATE},
        ],
    }


def _sandbox(order: Order, settings: Settings) -> Object:
    limits = order.spec.limits
    disk = 2 * (limits.disk_bytes + order.archive_bytes) + 64 * MiB  # a fork packs the files beside them

    def resources(share: float) -> Object:
        return {
            "cpu": f"{math.ceil(order.cpu * 1000 / share)}m",
            "memory": str(math.ceil(limits.memory_bytes / share)),
            "ephemeral-storage": str(math.ceil(disk / share)),
        }

    return {
        "name": layout.SANDBOX,
        "image": order.spec.image,
        "imagePullPolicy": settings.pull_policy,
        "command": ["sh", "-c", literal(_START), literal(f"{ANY_SUPERVISOR[3]}; exit {layout.AGENT_GONE}")],
        "env": [{"name": name, "value": literal(value)} for name, value in supervisor_environment().items()],
        "securityContext": {
            "runAsUser": 0,
            "runAsGroup": 0,
            "privileged": False,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"], "add": list(CAPABILITIES)},
        },
        "resources": {"limits": resources(1), "requests": resources(settings.overcommit)},
        "volumeMounts": [{"name": "shared", "mountPath": layout.SHARED, "readOnly": True}],
    }
