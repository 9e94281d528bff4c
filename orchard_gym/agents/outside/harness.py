"""The `cmd:COMMAND` agent."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

from orchard_gym.agents.outside import installing
from orchard_gym.agents.outside.desk import Desk
from orchard_gym.agents.outside.endpoints import Endpoints
from orchard_gym.agents.outside.gateway import shared_gateway
from orchard_gym.agents.outside.in_sandbox import InSandbox
from orchard_gym.agents.outside.on_host import OnHost
from orchard_gym.agents.outside.options import HarnessOptions
from orchard_gym.agents.outside.place import Exit, Launch, Place, files_digest, packed
from orchard_gym.agents.protocol import FINISH, Guest
from orchard_gym.core import stopping
from orchard_gym.core.calls import call
from orchard_gym.core.capabilities import Workplace
from orchard_gym.core.errors import Fault, InputError
from orchard_gym.core.functions import base_of
from orchard_gym.core.messages import clip, to_text, well_formed
from orchard_gym.core.seam import AnyEnv, Info, Observation
from orchard_gym.sandboxes import runtimes
from orchard_gym.sandboxes.protocol import SandboxSpec
from orchard_gym.traces.format import Trace

_MAX_VARIABLE = 30_000  # characters, of the 128 KiB that Linux allows
_PARTING_SECONDS = 5.0
_NO_REPLY = "The model gave no reply within the harness's time_limit."
_SHORTEST_REAL_KEY = 20  # a harness's files may well hold a placeholder such as sk-no-key-required


class Harness(Guest):
    def __init__(
        self, command: str, model: str | None, base_url: str | None, model_args: dict[str, Any]
    ) -> None:
        if not command.strip() or "\0" in command:
            raise InputError("cmd: must be followed by a shell command.")
        self.command, self.model = command, model
        self.options: HarnessOptions = HarnessOptions.read(model_args)
        self.upstream = self.options.upstream(model, base_url)
        if len(self.upstream.key) >= 8 and self.upstream.key in command:
            raise InputError("The command holds the model's key. Write \\$OPENAI_API_KEY, for the proxy's.")
        if self.options.requirements and self.options.where == "host":
            raise InputError("install is for a harness in a sandbox. Add where=sandbox or where=workspace.")
        if "runtime" in model_args and self.options.where != "sandbox":
            raise InputError("The model argument runtime is for where=sandbox. The env's is --runtime.")
        runtimes.check_runtime(self.options.runtime)
        self.files = packed(self.options.files.expanduser()) if self.options.files else None
        if len(self.upstream.key) >= _SHORTEST_REAL_KEY and self.upstream.key.encode() in (self.files or b""):
            raise InputError(f"{self.options.files} holds the model's key, perhaps in .env. Take it out.")
        self.files_digest = files_digest(self.files) if self.files else None

    def change_since(self, trace: Trace) -> str | None:
        # Older traces have no digest.
        if (trace.harness or {}).get("files_digest") not in (None, self.files_digest):
            return f"the files in {self.options.files} have changed since"
        return None

    @contextlib.contextmanager
    def visit(self, env: AnyEnv, trace: Trace, store_image: Callable[[bytes], str]) -> Iterator["_Visit"]:
        with contextlib.ExitStack() as held:
            if self.options.where == "workspace":
                if not isinstance(base := base_of(env), Workplace):
                    raise InputError(
                        "where=workspace needs an env with a sandbox, such as swe. Use where=sandbox."
                    )
                base._furnish(
                    functools.partial(installing.with_harness, requirements=self.options.requirements)
                )
                held.callback(base._furnish, None)
            try:
                yield _Visit(self, env, trace, store_image, held)
            finally:
                with stopping.unheeded():
                    held.close()


class _Visit:
    """One episode. As an agent, it answers the harness's last call and returns its next."""

    def __init__(
        self,
        harness: Harness,
        env: AnyEnv,
        trace: Trace,
        store_image: Callable[[bytes], str],
        held: contextlib.ExitStack,
    ) -> None:
        self._harness, self._options, self._env = harness, harness.options, env
        self._trace, self._store_image, self._held = trace, store_image, held
        self._desk: Desk | None = None
        self._is_running = False
        self._said: str | None = None  # to the user, for a command that has exited

    def __call__(self, obs: Observation, info: Info) -> str:
        if (desk := self._desk) is None:
            desk = self._open(obs, info)
        else:
            desk.tell(obs, info)
            if self._said is not None:
                if info.get("format_error"):
                    return FINISH
                desk.prompt += f"\n\n[You answered]\n{self._said}\n\n[Then]\n{to_text(info['messages'])}"
        if not self._is_running:
            self._launch(desk)
        while time.monotonic() < self._deadline:
            if action := desk.take():
                return action
            stopping.check_not_stopped()
            if ended := self._place.wait(desk):
                return self._after(self._note(ended), desk)
        self._about["timed_out"] = True
        self._stop()
        self._raise_model_failure()
        if not self._endpoints.recording.has_heard_model and not desk.steps:
            if not self._endpoints.recording.is_settled:
                raise Fault(_NO_REPLY, code="model_failed")
            raise Fault(
                f"The harness did nothing within its time_limit. {self._about['output'][-500:]}",
                code="agent_failed",
            )
        return FINISH

    def part(self, obs: Observation, info: Info) -> None:
        """Tell it of the ending, and give it a moment to exit. It gets no more replies from the model."""
        assert self._desk is not None
        self._endpoints.end_recording()
        self._desk.tell(obs, info, is_over=True)
        deadline = time.monotonic() + _PARTING_SECONDS
        with contextlib.suppress(Fault):  # the env may have closed the sandbox
            while self._is_running and time.monotonic() < deadline and not self._desk.take():
                if ended := self._place.wait(self._desk):
                    self._note(ended)

    def _open(self, obs: Observation, info: Info) -> Desk:
        desk = self._desk = Desk(self._env, obs, info)
        self._about = self._trace.harness = {"where": self._options.where, "output": ""}
        if self._harness.files_digest:
            self._about["files_digest"] = self._harness.files_digest
        self._held.callback(desk.close)
        self._endpoints = Endpoints(
            shared_gateway(), desk, self._harness.upstream, self._options.max_requests
        )
        self._held.callback(self._endpoints.close, self._trace, self._store_image)
        self._place = self._find_place()
        self._held.callback(self._stop)
        self._deadline = min(time.monotonic() + self._options.time_limit, base_of(self._env)._task_deadline())
        return desk

    def _find_place(self) -> Place:
        options, files, gateway = self._options, self._harness.files, self._endpoints.gateway
        if options.where == "host":
            return OnHost(gateway.url, files, self._harness.upstream, self._held)
        if options.where == "sandbox":
            spec = installing.with_harness(options.runtime, SandboxSpec(), options.requirements)
            sandbox = self._held.enter_context(
                contextlib.closing(runtimes.start_first(options.runtime, spec)[1])
            )
        else:
            workplace: Any = base_of(self._env)
            sandbox = workplace._lend_sandbox()
        is_own, has_install = options.where == "sandbox", bool(options.requirements)
        return InSandbox(sandbox, gateway.port, files, is_own=is_own, has_install=has_install)

    def _launch(self, desk: Desk) -> None:
        texts = {
            "ORCHARD_PROMPT": desk.prompt,
            "ORCHARD_SYSTEM_PROMPT": desk.system_prompt,
            "ORCHARD_MODEL": self._harness.model or "",
        }
        variables = {name: _as_variable(text) for name, text in texts.items()} | self._endpoints.keys()
        self._said, self._requests_before = None, len(self._endpoints.recording.requests)
        self._place.start(Launch(self._harness.command, desk.prompt, variables, self._endpoints.addresses()))
        self._is_running = True

    def _note(self, ended: Exit) -> Exit:
        self._is_running = False
        output = well_formed("\n".join(filter(None, [ended.stdout.strip(), ended.stderr.strip()])))
        key = self._harness.upstream.key  # a harness on the host may have found it in a file
        self._about |= {
            "exit_code": ended.code,
            "output": output.replace(key, "[key]") if len(key) >= 8 else output,
        }
        return ended

    def _stop(self) -> None:
        if self._is_running:
            self._note(self._place.stop())

    def _raise_model_failure(self) -> None:
        if failure := self._endpoints.recording.failure:
            raise failure

    def _after(self, ended: Exit, desk: Desk) -> str:
        """Once a model has had a say, it may be what crashed the harness, so a crash is then no fault."""
        recording = self._endpoints.recording
        self._endpoints.settle()
        # It may have given up on a server that hangs. How its last request ends will tell.
        while ended.code and not recording.is_settled and time.monotonic() < self._deadline:
            stopping.check_not_stopped()
            time.sleep(0.05)
        self._raise_model_failure()
        if ended.code and not recording.has_heard_model and not desk.steps:
            if not recording.is_settled:
                raise Fault(_NO_REPLY, code="model_failed")
            said = self._about["output"][-500:]
            raise Fault(
                f"The harness exited with code {ended.code} before it did anything. {said}",
                code="agent_failed",
            )
        text = ended.stdout
        if len(recording.requests) > self._requests_before:
            reply = recording.last_reply or {}
            text = "" if reply.get("tool_calls") else _text_of(reply.get("content"))
        closing = next(iter(base_of(self._env)._talk.closing_tools.items()), None)
        if ended.code or not closing or not (text := well_formed(text).strip()):
            return FINISH
        self._said, (name, argument) = text, closing
        if any(tool["name"] == name and argument in tool["parameters"]["properties"] for tool in desk.tools):
            return call(name, **{argument: text})
        return text  # a wrapper has renamed the tool


def _as_variable(text: str) -> str:
    return (
        text.replace("\0", "")
        if len(text.encode()) < 4 * _MAX_VARIABLE
        else clip(text.replace("\0", ""), _MAX_VARIABLE)
    )


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
