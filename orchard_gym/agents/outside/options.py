"""The model arguments of a `cmd:` agent."""

from pathlib import Path
from typing import Any, Literal

import pydantic

from orchard_gym.agents.proxy.upstream import Upstream
from orchard_gym.models.arguments import read_arguments

_UP_TO_THE_HARNESS = ("input", "retries", "tool_calls", "max_images")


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
        refusal = "`{}` is up to the harness; leave out that model argument."
        return read_arguments(cls, model_args, refusal=refusal, also_taken=_UP_TO_THE_HARNESS)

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
