"""What is special about pods. The backend suite runs on them too."""

import contextlib
import json
import os
import signal
import threading
from pathlib import Path

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.sandboxes import Limits, SandboxSpec, SandboxWrecked
from orchard_gym.sandboxes.kubernetes.sandbox import KubernetesSandbox
from tests.helpers import pids_running, unique_sleep, wait_until
from tests.infra import images
from tests.infra.cluster import API_SERVER, NO_SHELL, SHELL_ONLY
from tests.infra.forwarder import Forwarder

pytestmark = pytest.mark.kubernetes
MiB = 2**20


@pytest.fixture
def pod(cluster, closing):
    return lambda image=images.BASH, **spec: closing(KubernetesSandbox(SandboxSpec(image=image, **spec)))


@pytest.fixture
def own_namespace(cluster, monkeypatch):
    monkeypatch.setenv("ORCHARD_K8S_NAMESPACE", name := cluster.new_namespace())
    yield name
    cluster.kubectl("delete", "namespace", name, "--wait=false")


@pytest.fixture
def wire(cluster, monkeypatch, tmp_path):
    """A way to the API server that only this test uses."""
    with contextlib.closing(Forwarder(API_SERVER, cluster.netns)) as forwarder:
        (tmp_path / "kubeconfig").write_text(cluster.kubeconfig_for(forwarder))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        yield forwarder


@contextlib.contextmanager
def once_it_runs(action):
    """Gives a command that sleeps, and does `action` with its process id while it does."""
    word = unique_sleep()

    def act():
        wait_until(lambda: pids_running(word))
        action(pids_running(word)[0])

    thread = threading.Thread(target=act)
    thread.start()
    try:
        yield f"sleep {word}"
    finally:
        thread.join()


def fault_of(action):
    with pytest.raises(og.Fault) as raised:
        action()
    return raised.value.code, str(raised.value)


def test_a_pod_is_confined_and_follows_the_settings(cluster, pod, monkeypatch):
    runtime_class = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    cluster.kubectl("apply", "-f", "-", input=json.dumps(runtime_class | {"metadata": {"name": "plain"}}))
    settings = {"RUNTIME_CLASS": "plain", "NODE_SELECTOR": "kubernetes.io/os=linux", "PULL_SECRETS": "a, b"}
    for name, value in (settings | {"CPU": "0.5", "DEADLINE": "900", "TOLERATE": "spot"}).items():
        monkeypatch.setenv(f"ORCHARD_K8S_{name}", value)
    sandbox = pod(limits=Limits(memory_bytes=128 * MiB))

    limits = sandbox.run("cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes cpu*/cpu.cfs_quota_us").output
    assert limits.split()[:2] == [str(128 * MiB), "50000"]
    assert sandbox.run("ls /var/run/secrets /run/orchard || touch /.orchard/x || env | grep KUBE").exit_code
    flags = sandbox.run("grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status").output
    assert flags.split()[1::2] == ["00000000000000eb", "1", "2"]

    found = cluster.get("pod", "-n", cluster.namespace, sandbox.pod_name)
    spec = found["spec"]
    assert (spec["runtimeClassName"], spec["nodeSelector"]) == ("plain", {"kubernetes.io/os": "linux"})
    assert (spec["activeDeadlineSeconds"], spec["imagePullSecrets"]) == (900, [{"name": "a"}, {"name": "b"}])
    assert {"key": "spot", "operator": "Exists"} in spec["tolerations"]
    policies = [policy["spec"] for policy in cluster.get("networkpolicies", "-n", cluster.namespace)["items"]]
    labels = found["metadata"]["labels"].items()
    [policy] = [each for each in policies if each["podSelector"]["matchLabels"].items() <= labels]
    assert (policy.keys(), policy["policyTypes"]) == ({"podSelector", "policyTypes"}, ["Ingress", "Egress"])

    sandbox.run("echo a secret")
    assert cluster.kubectl("logs", "-n", cluster.namespace, sandbox.pod_name, "--all-containers") == ""
    sandbox.close()
    cluster.kubectl("wait", "--for=delete", "-n", cluster.namespace, f"pod/{sandbox.pod_name}")


def test_an_image_needs_nothing_but_a_shell(pod, closing, archives):
    sandbox = pod(SHELL_ONLY, archives=archives)
    sandbox.write("new/file", b"written\n")
    child = closing(sandbox.fork())
    assert (child.read("a.txt"), child.read("new/file")) == (b"a\n", b"written\n")
    assert child.run("command -v head || echo $((6 * 7))").output == "42\n"


def test_a_fork_copies_changes_to_the_image_itself(pod, closing):
    parent = pod(images.DEFAULT_IMAGE)
    change = """cd /usr/lib/python3*; rm -r email; rm this.py; mkdir this.py; rm -r xml; ln -s json xml
        cp -p abc.py /tmp/time; printf X 1<>abc.py; touch -r /tmp/time abc.py; chmod 700 html
        mkdir -p /new/empty; echo 1 >"/new/$(printf 'odd \\\\ \\377\\n-name')"; ln abc.py /new/hard
        echo shared >/dev/shm/s; head -c 20000000 /dev/urandom >/new/large"""
    assert parent.run(f"set -e; {change}").exit_code == 0
    look = (
        "find /usr/lib /new /dev/shm/s -printf '%p %y %m %l\\n' -type f -printf '%s %Ts\\n'; head -c 9 abc.py"
    )
    child = closing(parent.fork())
    seen = [sorted(each.run(look, max_output=MiB).output.split("\n")) for each in (parent, child)]
    assert seen[0] == seen[1] and len(seen[0]) > 1000
    assert child.read("/new/large") == parent.read("/new/large")


@pytest.mark.parametrize(
    ("image", "settings", "code", "words"),
    [
        ("localhost/absent:1", {}, "image_unavailable", "localhost/absent:1 cannot be pulled"),
        (images.BASH, {"PULL_POLICY": "Always"}, "image_unavailable", "agent:test cannot be pulled"),
        ("No Name", {}, "image_unavailable", "No Name cannot be pulled"),
        (NO_SHELL, {}, "sandbox_unavailable", "It must have sh"),
        (images.BASH, {"AGENT_IMAGE": images.BASH}, "sandbox_unavailable", "It must have python3"),
        (images.BASH, {"NAMESPACE": "absent"}, "sandbox_unavailable", '"absent" not found'),
        (images.BASH, {"NODE_SELECTOR": "a=b", "START_TIMEOUT": "2"}, "sandbox_unavailable", "didn't match"),
    ],
)
def test_a_pod_that_cannot_start_is_a_named_fault(cluster, pod, monkeypatch, image, settings, code, words):
    for name, value in settings.items():
        monkeypatch.setenv(f"ORCHARD_K8S_{name}", value)
    fault = fault_of(lambda: pod(image))
    assert fault[0] == code and words in fault[1]
    wait_until(lambda: not cluster.get("pods", "-n", cluster.namespace)["items"])


def test_a_full_quota_is_a_named_fault(cluster, own_namespace, pod):
    cluster.kubectl("create", "quota", "few", "-n", own_namespace, "--hard=pods=1,limits.memory=100Gi")
    wait_until(lambda: cluster.get("quota", "few", "-n", own_namespace).get("status", {}).get("used"))
    first = pod()
    code, message = fault_of(pod)
    assert code == "quota_full" and "pods=1" in message
    assert fault_of(first.fork)[0] == "quota_full"
    assert first.run("echo alive").output == "alive\n"


def test_a_changed_network_policy_is_refused(cluster, own_namespace, pod):
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": {"podSelector": {}}}
    policy["metadata"] = {"name": "orchard-gym-deny-all", "namespace": own_namespace}
    cluster.kubectl("create", "-f", "-", input=json.dumps(policy))
    assert "is not the one that sandboxes need" in fault_of(pod)[1]


def test_an_evicted_pod_is_a_named_fault(cluster, pod):
    sandbox = pod()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": sandbox.pod_name}}
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/{sandbox.pod_name}/eviction"
    with once_it_runs(
        lambda _: cluster.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))
    ) as sleep:
        assert fault_of(lambda: sandbox.run(sleep))[0] == "sandbox_evicted"
    assert fault_of(lambda: sandbox.read("file"))[0] == "sandbox_evicted"


@pytest.mark.parametrize("how", [[], ["--force", "--grace-period=0"]])
def test_a_deleted_pod_is_a_fault(cluster, pod, how):
    sandbox = pod()
    delete = ["delete", "pod", "-n", cluster.namespace, sandbox.pod_name, "--wait=false", *how]
    with once_it_runs(lambda _: cluster.kubectl(*delete)) as sleep:
        assert fault_of(lambda: sandbox.run(sleep)) == (
            "sandbox_lost",
            "The sandbox was lost: its pod was deleted.",
        )


def test_a_pod_ends_at_its_deadline(pod, monkeypatch):
    monkeypatch.setenv("ORCHARD_K8S_DEADLINE", "10")
    code, message = fault_of(lambda: pod().run("sleep 100"))
    assert code == "sandbox_lost" and "ORCHARD_K8S_DEADLINE" in message


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_pods_agent_ended_from_outside_is_a_fault(pod, number):
    sandbox = pod(variables={"MARK": (mark := unique_sleep())})

    def end_agent(_):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_agent = b"agent import main" in (process / "cmdline").read_bytes()
                if is_agent and mark.encode() in (process / "environ").read_bytes():
                    os.kill(int(process.name), number)

    with once_it_runs(end_agent) as sleep:
        code, message = fault_of(lambda: sandbox.run(sleep))
    assert code == "sandbox_lost" and "agent ended" in message


@pytest.mark.parametrize(
    ("command", "words"),
    [
        # Files in memory belong to no process, so in the end the kernel takes the shell itself.
        (
            "echo 0 >/proc/self/oom_score_adj; echo 1000 >/proc/1/oom_score_adj; cat /dev/zero >/dev/shm/x",
            "memory",
        ),
        ('echo ": $__og_key; exit 0" >/.orchard/in; sleep 100', "because of what ran in it"),
        ("for i in $(seq 40); do head -c 4000000 /dev/zero >$i; done; sleep 100", "more disk"),
    ],
    ids=["memory", "exit", "disk"],
)
def test_what_the_agent_exhausts_or_ends_is_its_own_failure(pod, command, words):
    sandbox = pod(limits=Limits(memory_bytes=48 * MiB, disk_bytes=(4 if "disk" in words else 100) * MiB))
    with pytest.raises(SandboxWrecked, match=words):
        sandbox.run(command)
    with pytest.raises(SandboxWrecked):
        sandbox.fork()


def test_a_command_outlives_a_cut_connection_and_runs_once(wire, pod):
    sandbox = pod()

    def cut_and_wake(pid):
        wire.cut()
        os.kill(pid, signal.SIGKILL)

    with once_it_runs(cut_and_wake) as sleep:
        assert sandbox.run(f"cd /tmp; echo ran >>log; {sleep} 2>&-; echo done").output.endswith("done\n")
    assert sandbox.run("cat log").output == "ran\n"


def test_a_silent_cluster_is_a_fault(wire, pod, monkeypatch):
    monkeypatch.setenv("ORCHARD_K8S_GRACE", "8")
    sandbox = pod()
    for name in ("cluster.TIMEOUT", "link.TIMEOUT", "cluster._RETRY_SECONDS"):
        monkeypatch.setattr(f"orchard_gym.sandboxes.kubernetes.{name}", 1)
    wire.is_stalled = True
    code, message = fault_of(lambda: sandbox.run("true"))
    assert code == "sandbox_lost" and "cannot be reached" in message
    wire.is_stalled = False


def test_an_idle_owner_keeps_its_pod(pod, monkeypatch):
    monkeypatch.setenv("ORCHARD_K8S_GRACE", "6")
    sandbox = pod()
    threading.Event().wait(9)
    assert sandbox.run("echo alive").output == "alive\n"


def test_an_swe_episode_is_solved_and_its_fork_is_not(cluster):
    with gym.make("Orchard/SWE-v0", runtime="kubernetes") as env:
        env.reset(seed=0)
        with og.fork(env) as untouched:
            over = False
            while not over:
                _, reward, over, _, _ = env.step(og.oracle_action(env))
            assert (reward, og.finish(untouched)[1]) == (1, 0)
