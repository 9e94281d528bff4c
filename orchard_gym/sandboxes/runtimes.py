"""From an env's `runtime` argument to a started sandbox."""

import functools

from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.loading import import_extra, load_object
from orchard_gym.core.platforms import refuse_windows
from orchard_gym.sandboxes.protocol import Backend, Sandbox, SandboxSpec

BUILT_IN = {
    "local": "orchard_gym.sandboxes.local.sandbox:LocalSandbox",
    "docker": "orchard_gym.sandboxes.docker:DockerSandbox",
    "apptainer": "orchard_gym.sandboxes.apptainer.sandbox:ApptainerSandbox",
    "kubernetes": "orchard_gym.sandboxes.kubernetes.sandbox:KubernetesSandbox",
}
AUTO = ("local", "docker", "apptainer")  # never a cluster that merely happens to be configured


def check_runtime(runtime: object) -> str:
    if not isinstance(runtime, str) or (runtime not in ("auto", *BUILT_IN) and ":" not in runtime):
        raise InputError(
            "runtime must be auto, local, docker, kubernetes, apptainer, a service's URL or module:Class, "
            f"not {runtime!r}."
        )
    if runtime == "kubernetes":
        from orchard_gym.sandboxes.kubernetes.settings import read_settings

        import_extra("kubernetes", "k8s", "The kubernetes runtime")
        read_settings()
    elif ":" in runtime:
        load_backend(runtime)
    return runtime


def check_platform() -> None:
    refuse_windows("A sandbox", "sandbox_unavailable")


def load_backend(name: str) -> Backend:
    if name in BUILT_IN or "://" in name:
        check_platform()
    if "://" in name:
        from orchard_gym.sandboxes.remote import check_url, start

        return functools.partial(start, check_url(name))
    if name == "kubernetes":
        import_extra("kubernetes", "k8s", "The kubernetes runtime")
    backend: Backend = load_object(BUILT_IN.get(name, name))
    if missing := [
        method for method in ("run", "read", "write", "fork", "close") if not hasattr(backend, method)
    ]:
        raise InputError(f"{name} is not a sandbox backend: it lacks {', '.join(missing)}.")
    return backend


def start_first(runtime: str, spec: SandboxSpec) -> tuple[str, Sandbox]:
    """Start a sandbox on `runtime`, or for `auto` on the first backend where one really starts."""
    if runtime != "auto":
        return runtime, load_backend(runtime)(spec)
    check_platform()
    reasons = []
    for name in AUTO:
        try:
            return name, load_backend(name)(spec)
        except Fault as fault:
            reasons.append(f"  {name}: {fault}")
    raise Fault(
        "No sandbox can run this task. Fix one of these:\n" + "\n".join(reasons), code="sandbox_unavailable"
    )
