"""The API server, through the official client. Objects are plain dicts, and errors are faults."""

import contextlib
import functools
import json
import math
import os
import ssl
import time
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import urllib3
import websocket
from kubernetes import client, config

from orchard_gym.core.errors import Fault, describe
from orchard_gym.sandboxes.kubernetes import status
from orchard_gym.sandboxes.kubernetes.manifest import (
    NETWORK_POLICIES,
    OWNER_LABEL,
    Object,
    is_abandoned,
    is_sandbox,
    order_of,
)
from orchard_gym.sandboxes.kubernetes.settings import Settings, read_settings

TIMEOUT = 20.0
_RETRY_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 32  # that the API server's own flow control asks for
_KEEP_ENDED = 600.0  # so that whoever used the pod can still learn why it ended
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class ApiError(Fault):
    status = 0
    may_pass = False


def connect() -> "Cluster":
    return _connect(os.getpid(), os.environ.get("KUBECONFIG") or "~/.kube/config", read_settings())


@functools.cache
def _connect(pid: int, files: str, settings: Settings) -> "Cluster":
    """This process's client. Connecting clears what killed runs left in the namespace."""
    configuration = client.Configuration()
    try:
        if any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep)):
            config.load_kube_config(files, client_configuration=configuration)
            namespace = config.list_kube_config_contexts(files)[1]["context"].get("namespace", "default")
        else:
            config.load_incluster_config(configuration)
            namespace = _OWN_NAMESPACE.read_text().strip()
    except Exception as error:  # whatever YAML, a certificate or a log-in plug-in raises
        raise Fault(
            f"No Kubernetes cluster is configured in {files}, and this is no pod. Set KUBECONFIG. ({error})",
            code="sandbox_unavailable",
        ) from error
    configuration.connection_pool_maxsize = 64
    configuration.retries = False
    cluster = Cluster(configuration, settings.namespace or namespace, settings)
    cluster.sweep()
    cluster.ensure_policies()
    return cluster


def _is_forgotten(pod: Object) -> bool:
    if is_abandoned(pod) or status.has_expired(pod):
        return True
    if (ended_at := status.ended_at(pod)) is not None:
        return time.time() - ended_at > _KEEP_ENDED
    if status.has_started(pod):
        return False
    # Its agent does not count idle time yet, and without a node its deadline does not run either.
    order = order_of(pod)
    patience = order.start_seconds + order.idle_seconds if order else math.inf
    age = time.time() - status.seconds_of(pod["metadata"]["creationTimestamp"])
    return bool(age > min(patience, pod["spec"].get("activeDeadlineSeconds", math.inf)))


class Cluster:
    def __init__(self, configuration: Any, namespace: str, settings: Settings) -> None:
        self.namespace = namespace
        self.settings = settings
        self._configuration = configuration
        api = client.ApiClient(configuration)
        self._core, self._networking = client.CoreV1Api(api), client.NetworkingV1Api(api)

    def create(self, manifest: Object) -> Object:
        """The new pod, or the one that has its name already."""
        try:
            return self._call("Making a pod", self._core.create_namespaced_pod, self.namespace, manifest)
        except ApiError as error:
            # Over quota, even a pod that exists is refused as a new one.
            if error.status in (403, 409) and (pod := self.get(manifest["metadata"]["name"])):
                return pod
            if error.status == 409 and "already exists" in str(error):  # and has gone since
                return self.create(manifest)
            if "exceeded quota" in str(error):
                raise Fault(str(error), code="quota_full") from None
            raise

    def get(self, name: str, uid: str | None = None) -> Object | None:
        try:
            pod = self._call("Reading a pod", self._core.read_namespaced_pod, name, self.namespace)
        except ApiError as error:
            if error.status != 404:
                raise
            return None
        return pod if uid in (None, pod["metadata"]["uid"]) else None

    def delete(self, name: str, uid: str | None = None) -> None:
        body = {"preconditions": {"uid": uid}} if uid else {}
        try:
            self._call("Deleting a pod", self._core.delete_namespaced_pod, name, self.namespace, body=body)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def pods(self, owner: str | None = None) -> list[Object]:
        found: list[Object] = []
        options = {"label_selector": f"{OWNER_LABEL}={owner}" if owner else OWNER_LABEL, "limit": 200}
        while True:
            page = self._call("Listing pods", self._core.list_namespaced_pod, self.namespace, **options)
            for pod in filter(is_sandbox, page["items"]):
                for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]):
                    container.pop("env", None)  # most of its size
                found.append(pod)
            if not page["metadata"].get("continue"):
                return found
            options["_continue"] = page["metadata"]["continue"]

    def nodes(self) -> list[Object]:
        """None without the right to list them."""
        try:
            return list(self._call("Listing nodes", self._core.list_node)["items"])
        except ApiError as error:
            if error.status != 403:
                raise
            return []

    def sweep(self) -> tuple[list[Object], list[Object]]:
        """Delete the pods that nobody will ask about again. Returns those kept and those deleted."""
        kept, swept = [], []
        for pod in self.pods():
            metadata = pod["metadata"]
            if "deletionTimestamp" not in metadata and _is_forgotten(pod):
                self.delete(metadata["name"], metadata["uid"])
                swept.append(pod)
            else:
                kept.append(pod)
        return kept, swept

    def ensure_policies(self) -> None:
        read = self._networking.read_namespaced_network_policy
        create = self._networking.create_namespaced_network_policy
        for wanted in NETWORK_POLICIES:
            name = wanted["metadata"]["name"]
            try:
                found = self._call(f"Reading the network policy {name}", read, name, self.namespace)
            except ApiError as error:
                if error.status != 404:
                    raise
                try:
                    self._call(f"Making the network policy {name}", create, self.namespace, wanted)
                except ApiError as second:
                    if second.status != 409:
                        raise
                continue
            if found["spec"] != wanted["spec"]:
                raise Fault(
                    f"The network policy {name} in {self.namespace} is not the one that sandboxes need. "
                    "Delete it, or apply deploy/ again.",
                    code="sandbox_unavailable",
                )

    def open_exec(self, name: str, container: str, command: Sequence[str], *, tty: bool = False) -> Any:
        """A websocket to a new process. The client's own `stream` is not thread-safe, and can hang."""
        settings = self._configuration
        query = [("container", container), ("stdin", "true"), ("stdout", "true")]
        query += [("tty" if tty else "stderr", "true"), *(("command", word) for word in command)]
        url = f"ws{settings.host.removeprefix('http').rstrip('/')}/api/v1/namespaces/{self.namespace}"
        tls = {
            "cert_reqs": ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE,
            "ca_certs": settings.ssl_ca_cert,
            "certfile": settings.cert_file,
            "keyfile": settings.key_file,
            "server_hostname": settings.tls_server_name,
        }
        # As in the client, only its own settings choose a proxy.
        route: dict[str, Any] = {"http_no_proxy": ["*"]}
        if settings.proxy:
            proxy = urllib.parse.urlsplit(settings.proxy)
            route = {
                "http_proxy_host": proxy.hostname,
                "http_proxy_port": proxy.port,
                "http_proxy_auth": (proxy.username, proxy.password) if proxy.username else None,
                "http_no_proxy": [host for host in (settings.no_proxy or "").split(",") if host],
            }
        return websocket.create_connection(
            f"{url}/pods/{name}/exec?{urllib.parse.urlencode(query)}",
            timeout=TIMEOUT,
            header={
                entry["key"]: entry["value"] for entry in settings.auth_settings().values() if entry["value"]
            },
            subprotocols=["v4.channel.k8s.io"],
            sslopt={option: value for option, value in tls.items() if value is not None},
            skip_utf8_validation=True,
            suppress_origin=True,
            **route,
        )

    def _call(self, doing: str, method: Callable[..., Any], *arguments: object, **options: object) -> Object:
        deadline, pause = time.monotonic() + _RETRY_SECONDS, 0.1
        while True:
            asked = ""
            try:
                response = method(
                    *arguments, **options, _preload_content=False, _request_timeout=(5, TIMEOUT)
                )
                return dict(json.loads(response.data))
            except client.ApiException as error:
                code, reason = error.status or 0, str(error.body or error.reason)
                asked = (error.headers or {}).get("Retry-After", "")
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    reason = json.loads(error.body)["message"]
            except (urllib3.exceptions.HTTPError, OSError) as error:
                code, reason = 0, f"{self._configuration.host} does not answer ({describe(error)})"
            except ValueError as error:
                code, reason = 400, describe(error)
            # A quota that many update at once answers 409 too.
            may_pass = code in (0, 429) or code >= 500 or (code == 409 and "resourcequotas" in reason)
            if not may_pass or time.monotonic() > deadline:
                failure = ApiError(
                    f"{doing} in {self.namespace} failed: {reason}", code="sandbox_unavailable"
                )
                failure.status, failure.may_pass = code, may_pass
                raise failure
            pause = min(pause * 2, 2)
            time.sleep(max(pause, min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else 0))
