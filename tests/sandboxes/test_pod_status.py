"""Blame, for states that a real pod passes through too quickly to catch, or that need a second node."""

import pytest

from orchard_gym.sandboxes.kubernetes.status import ending

OWN_DISK = "Pod ephemeral local storage usage exceeds the total limit of containers 104Mi. "


def ended(code, reason="Error"):
    return {"state": {"terminated": {"exitCode": code, "reason": reason}}}


def blame(phase, agent, sandbox, **more):
    containers = {"initContainerStatuses": [{"name": "agent"} | agent]}
    containers["containerStatuses"] = [{"name": "sandbox"} | sandbox]
    error = ending({"metadata": {}, "status": {"phase": phase} | containers | more})
    return error and getattr(error, "code", "the agent's own")


@pytest.mark.parametrize(
    ("agent", "sandbox"),
    [(ended(5), {}), (ended(5), ended(6)), ({}, ended(137, "OOMKilled")), ({}, ended(137))],
)
def test_nobody_is_blamed_while_a_node_is_still_ending_the_pod(agent, sandbox):
    assert blame("Running", agent, sandbox) is None
    assert blame("Failed", agent, sandbox, reason="Evicted", message=OWN_DISK) == "the agent's own"
    assert blame("Failed", agent, sandbox, reason="Evicted", message="The node was low") == "sandbox_evicted"
    assert blame("Failed", agent, sandbox, reason="NodeLost") == "sandbox_lost"
    preempted = [{"type": "DisruptionTarget", "status": "True", "message": "preempting"}]
    assert blame("Running", agent, sandbox, conditions=preempted) == "sandbox_evicted"


def test_a_node_that_restarted_is_a_fault():
    assert blame("Failed", ended(255, "Unknown"), ended(255, "Unknown")) == "sandbox_lost"


def test_an_agent_that_keeps_crashing_is_a_fault():
    crashed = {"restartCount": 1, "lastState": ended(1)["state"]}
    assert blame("Running", crashed, {"state": {"running": {}}}) == "sandbox_lost"


def test_a_throttled_pull_is_waited_for():
    def waiting(message):
        return {"state": {"waiting": {"reason": "ErrImagePull", "message": message}}}

    assert blame("Pending", {}, waiting("pull QPS exceeded")) is None
    assert blame("Pending", {}, waiting("not found")) == "image_unavailable"
