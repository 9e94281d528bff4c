"""The model arguments of a `cmd:` agent."""

from pathlib import Path
from typing import Any, Literal

import pydantic

from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.core.errors import InputError
from orchard_gym.core.tools import explain


class ProxyOptions(pydantic.BaseModel):
    """All others are set in each request."""

    model_config = pydantic.ConfigDict(extra="allow", allow_inf_nan=False)

    max_requests: pydantic.PositiveInt = 500
    input_price: pydantic.NonNegativeFloat | None = None
    output_price: pydantic.NonNegativeFloat | None = None
    api_key_env: str = "OPENAI_API_KEY"
    timeout: pydantic.PositiveFloat = 600

    @classmethod
    def read(cls, model_args: dict[str, Any]) -> Any:
        try:
            options = cls.model_validate(model_args)
        except pydantic.ValidationError as error:
            raise InputError(f"Bad model argument: {explain(error)}.") from None
        request = options.model_extra or {}
        if "api_key" in request:
            raise InputError("Keys are not arguments. Put it in a variable, and name that with api_key_env.")
        taken = {
            "model",
            "base_url",
            "messages",
            "input",
            "tools",
            "stream",
            "retries",
            "tool_calls",
            "max_images",
        }
        if names := sorted(request.keys() & taken):
            raise InputError(f"`{names[0]}` is up to the harness; leave out that model argument.")
        return options

    def upstream(self, model: str | None, base_url: str | None) -> Upstream:
        return Upstream(
            model,
            base_url,
            api_key_env=self.api_key_env,
            timeout=self.timeout,
            request=self.model_extra or {},
            input_price=self.input_price,
            output_price=self.output_price,
        )


class HarnessOptions(ProxyOptions):
    where: Literal["host", "sandbox", "workspace"] = "host"
    runtime: str = "auto"
    files: Path | None = None
    install: str | list[str] = []
    time_limit: pydantic.PositiveFloat = 3600

    @property
    def requirements(self) -> tuple[str, ...]:
        return (self.install,) if isinstance(self.install, str) else tuple(self.install)
