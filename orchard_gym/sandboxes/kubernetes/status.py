"""Read a pod's status: whether its sandbox runs, and if it never will again, who is to blame."""

import datetime
import re

from orchard_gym.core.errors import Fault
from orchard_gym.sandboxes.kubernetes import layout
from orchard_gym.sandboxes.kubernetes.manifest import Object
from orchard_gym.sandboxes.protocol import SandboxWrecked

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_NO_CONTAINER = ("CreateContainerConfigError", "RunContainerError", "StartError", "ContainerCannotRun")
_OWN_DISK = re.compile(r"exceeded its local ephemeral storage limit|exceeds the total limit of containers")
_PASSING = re.compile(r"QPS exceeded")  # the node pulls only so many images a second


def _container(pod: Object, name: str) -> Object:
    status = pod.get("status", {})
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return next((container for container in containers if container["name"] == name), {})


def _end_of(pod: Object, name: str) -> Object:
    container = _container(pod, name)
    ends = (container.get(when, {}).get("terminated") for when in ("lastState", "state"))
    return next(filter(None, ends), {})


def is_running(pod: Object) -> bool:
    return "running" in _container(pod, layout.SANDBOX).get("state", {})


def has_started(pod: Object) -> bool:
    return is_running(pod) or bool(_end_of(pod, layout.SANDBOX))


def has_expired(pod: Object) -> bool:
    return _end_of(pod, layout.AGENT).get("exitCode") == layout.EXPIRED


def seconds_of(timestamp: str) -> float:
    return datetime.datetime.fromisoformat(timestamp).timestamp()


def ended_at(pod: Object) -> float | None:
    """When the sandbox ended, as nearly as the pod tells."""
    ends = [_end_of(pod, name).get("finishedAt") for name in (layout.SANDBOX, layout.AGENT)]
    if not any(ends) and pod.get("status", {}).get("phase") not in ("Failed", "Succeeded"):
        return None
    return seconds_of(next(filter(None, ends), pod["metadata"]["creationTimestamp"]))


def holdup(pod: Object) -> str:
    """What a pod that has not started waits for."""
    for condition in pod.get("status", {}).get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] != "True":
            return str(condition.get("message", "it has no node yet"))
    waiting = (
        _container(pod, name).get("state", {}).get("waiting") for name in (layout.AGENT, layout.SANDBOX)
    )
    said: Object = next(filter(None, waiting), {})
    return str(said.get("message") or said.get("reason") or "it has no node yet")


def ending(pod: Object | None) -> Exception | None:
    """The error for a pod that is of no more use."""
    if pod is None:
        return _lost("its pod was deleted")
    return _disruption(pod) or _failed_start(pod) or _exit(pod)


def _lost(cause: str) -> Fault:
    return Fault(f"The sandbox was lost: {cause.rstrip('.')}.", code="sandbox_lost")


def _disruption(pod: Object) -> Exception | None:
    status = pod.get("status", {})
    reason, message = status.get("reason"), status.get("message", "")
    if reason == "Evicted" and _OWN_DISK.search(message):
        return SandboxWrecked("The sandbox used more disk than it may.")
    targeted = [
        c for c in status.get("conditions", ()) if (c["type"], c["status"]) == ("DisruptionTarget", "True")
    ]
    if reason == "Evicted" or targeted:
        return Fault(
            f"The sandbox's pod was evicted: {message or targeted[0].get('message')}", code="sandbox_evicted"
        )
    if "deletionTimestamp" in pod["metadata"]:
        return _lost("its pod was deleted")
    if reason == "DeadlineExceeded":
        return _lost("its pod reached the deadline that ORCHARD_K8S_DEADLINE sets")
    return (
        _lost(f"its pod failed ({reason}: {message})") if reason and status.get("phase") == "Failed" else None
    )


def _failed_start(pod: Object) -> Exception | None:
    for name, advice in ((layout.AGENT, "It must have python3."), (layout.SANDBOX, "It must have sh.")):
        container = _container(pod, name)
        image = container.get("image")
        for state in (_end_of(pod, name), container.get("state", {}).get("waiting", {})):
            reason, message = state.get("reason"), state.get("message", "")
            if reason in _NO_IMAGE and not _PASSING.search(message):
                return Fault(f"The image {image} cannot be pulled: {message}", code="image_unavailable")
            if reason in _NO_CONTAINER:
                return Fault(
                    f"A container of {image} did not start. {advice} {message}", code="sandbox_unavailable"
                )
    return None


def _exit(pod: Object) -> Exception | None:
    sandbox, agent = _end_of(pod, layout.SANDBOX), _end_of(pod, layout.AGENT)
    if has_expired(pod):
        return _lost("nothing was heard from its owner for too long")
    if agent.get("exitCode") == layout.NOT_STARTED:
        return Fault(agent.get("message", "The sandbox did not start.").strip(), code="sandbox_unavailable")
    # While a node is ending a pod, the containers' ends show before its reason does.
    is_over = pod.get("status", {}).get("phase") in ("Failed", "Succeeded")
    if not is_over and not _container(pod, layout.AGENT).get("restartCount"):
        return None
    if any("Unknown" in end.get("reason", "") for end in (sandbox, agent)):
        return _lost("its node lost track of it")
    if agent.get("exitCode") and sandbox.get("exitCode") in (None, layout.AGENT_GONE):
        said = agent.get("message", "").strip()[-1000:] or agent.get("reason")
        return _lost(f"its pod's agent ended with code {agent['exitCode']} ({said})")
    if not is_over:
        return None
    if sandbox.get("reason") == "OOMKilled":
        return SandboxWrecked("The sandbox used more memory than it may.")
    guess = (
        ", most likely for lack of memory" if sandbox.get("exitCode") == 137 else ""
    )  # not always reported
    return SandboxWrecked(f"The sandbox's shell was killed because of what ran in it{guess}.")
