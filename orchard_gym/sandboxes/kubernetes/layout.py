"""Names that a pod's manifest, its agent and its host agree on."""

SANDBOX, AGENT = "sandbox", "agent"  # the containers
SHARED = "/.orchard"  # in both; read-only in the sandbox
PRIVATE = "/run/orchard"  # in the agent's alone
SOCKET = f"{PRIVATE}/socket"

# The agent's exit codes.
EXPIRED, NOT_STARTED, STOPPED = 3, 4, 5
# The supervisor's, once its agent is gone. Not 0: a pod that succeeds loses the reason for its eviction.
AGENT_GONE = 6
