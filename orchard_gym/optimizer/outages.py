"""Tell an outage, which stops the run, from a fault that a candidate may have caused, which must not."""

import contextlib
from typing import Any

from orchard_gym.core.errors import Fault
from orchard_gym.models.client import ContextFull, ModelClient, UnreadableCall
from orchard_gym.optimizer.episodes import Model
from orchard_gym.traces.format import Trace

_OF_THE_MACHINE = ("sandbox_unavailable", "browser_unavailable", "quota_full", "judge_missing")
_OF_A_MODEL = ("model_failed", "judge_failed")
_RETRIES, _SECONDS = 1, 600


class Outages:
    def __init__(self, model: Model, env_kwargs: dict[str, Any]) -> None:
        own = {"model": model.name, "base_url": model.base_url} | model.args
        # An env's judge and its simulated user are each given as a model's settings.
        others = [each for each in env_kwargs.values() if isinstance(each, dict) and "model" in each]
        self._servers = [own, *others]

    def __call__(self, trace: Trace) -> Fault | None:
        if trace.fault in _OF_THE_MACHINE:
            return Fault(trace.reason or trace.fault, code=trace.fault)
        # A server that hangs looks like a harness that does.
        ran_out_of_time = (trace.harness or {}).get("timed_out") and not trace.is_success
        if trace.fault in _OF_A_MODEL or ran_out_of_time:
            return next(filter(None, map(_fault_of, self._servers)), None)
        return None


def _fault_of(server: dict[str, Any]) -> Fault | None:
    """No candidate has a say in this request."""
    client = ModelClient(
        str(server["model"]),
        base_url=server.get("base_url"),
        api_key_env=server.get("api_key_env", "OPENAI_API_KEY"),
        retries=_RETRIES,
        timeout=server.get("timeout", _SECONDS),
        request={},
    )
    try:
        with contextlib.suppress(ContextFull, UnreadableCall):
            client.complete([{"role": "user", "content": "Say OK."}], [])
    except Fault as fault:
        return fault
    return None
