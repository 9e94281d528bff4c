"""The loop between the policy and the env. It runs in verifiers' process, and asks through its recorder."""

import asyncio
import json
from typing import Any

import openai
import verifiers.v1 as vf
from verifiers.v1.envs.single_agent.env import SingleAgentEnvConfig

from orchard_gym.agents.react import _UNREADABLE, _for_history, _with_call_ids, _with_every_answer
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.messages import Message
from orchard_gym.models.causes import Cause, broken_off, cause_of, message_of
from orchard_gym.training.verifiers.play import Play, PlayState

_RETRIES = 3


class OrchardHarness(vf.Harness[vf.HarnessConfig]):
    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False  # in verifiers' runtime; the env has its own sandbox
    NEEDS_CONTAINER = False

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: Any, data: Any
    ) -> Any:
        if (play := _play_of(trace)) is None:
            raise InputError("This harness plays only the tasks of orchard-gym-verifiers.")
        # The history only grows, so that the whole episode is one training sample.
        prompt = "\n\n".join(filter(None, (play.system_prompt, data.system_prompt)))
        history: list[Message] = [{"role": "system", "content": prompt}]
        request = {"model": ctx.model, "messages": history, "tools": play.tools}
        async with await asyncio.to_thread(_client, endpoint, secret) as client:
            while play.ending is None:
                history += _with_every_answer(history[-1], await play.news())
                if (reply := await _ask(client, request, trace)) is None:
                    break
                reply = _with_call_ids(reply, len(history))
                history.append(_for_history(reply))
                is_plain = reply.keys() <= {"role", "content"} and isinstance(reply.get("content", ""), str)
                await play.step(reply.get("content", "") if is_plain else json.dumps(reply))
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def cleanup(self, trace: Any, runtime: Any) -> None:
        """The one hook that runs after every ending, also an error or a cancelled run."""
        if play := _play_of(trace):
            trace.state._play = None
            await play.env.close()


def _play_of(trace: Any) -> Play | None:
    return trace.state._play if isinstance(trace.state, PlayState) else None


def _client(endpoint: str, secret: str) -> openai.AsyncOpenAI:
    http = openai.DefaultAsyncHttpxClient(trust_env=False)  # the endpoint is on this machine
    return openai.AsyncOpenAI(
        base_url=endpoint, api_key=secret, max_retries=_RETRIES, timeout=None, http_client=http
    )


async def _ask(client: openai.AsyncOpenAI, request: dict[str, Any], trace: Any) -> Message | None:
    """The policy's next message, or `None` if it can write no more."""
    try:
        completion: Any = await client.post("/chat/completions", body=request, cast_to=object)
    except openai.APIStatusError as error:
        cause = cause_of(error.status_code, error.response.text)
        if trace.stop_condition is not None:  # one of verifiers' limits
            return None
        if cause is Cause.UNREADABLE_CALL:
            return {"role": "assistant", "content": _UNREADABLE}
        if cause is Cause.FILTERED and trace.num_turns:
            trace.stop("content_filter")
            return None
        if cause is not Cause.CONTEXT_FULL:
            raise
        if not trace.num_turns:
            raise Fault("The task alone overfills the model's context.", code="model_failed") from error
        trace.stop("context_length")
        return None
    choice = completion["choices"][0]
    if broken_off(completion) or (choice.get("finish_reason") == "stop" and _was_aborted(trace.calls[-1])):
        raise Fault("The model's server broke off its reply.", code="model_failed")
    message = message_of(choice)
    return {"role": "assistant"} | {name: value for name, value in message.items() if value not in (None, [])}


def _was_aborted(call: Any) -> bool:
    """verifiers' client for training passes on any unknown ending as `stop`, and records it as none.

    With `repetition_detection`, that may be the policy's own doing, which must not become a fault.
    """
    return call.finish_reason is None and not getattr(call.sampling, "repetition_detection", None)


class OrchardEnvConfig(SingleAgentEnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """The policy. Nothing runs in its runtime, so the default is no rented sandbox."""


class OrchardEnv(vf.Env[OrchardEnvConfig]):
    async def run(self, task: Any, agents: Any) -> None:
        await agents.agent.run(task)
