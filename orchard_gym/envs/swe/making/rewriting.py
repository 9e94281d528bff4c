"""A model's wording of a statement. It sees the rules' statement alone, so it knows neither place nor fix."""

import re

from orchard_gym.envs.swe.making.injecting import Bug
from orchard_gym.envs.swe.making.statements import Secrets
from orchard_gym.models.configured import ConfiguredModel

_INSTRUCTIONS = """\
Rewrite these notes as a short bug report from a user of the library. Keep every quoted value and error \
as it is. Do not guess at the cause, name a file or suggest a fix. Reply with the report alone.\
"""
_QUOTED = re.compile(r"`([^`]+)`")


class Reporter(ConfiguredModel):
    def write(self, project: str, bug: Bug) -> str:
        """Empty if the reply drops the facts, or happens on the bug's place."""
        text = self._reply(_INSTRUCTIONS, bug.statement)
        facts = [
            each for each in _QUOTED.findall(bug.statement) if each != project and not each.startswith("test")
        ]
        is_faithful = len(text) <= 3 * len(bug.statement) and all(fact in text for fact in facts)
        secrets = Secrets(project, bug.mutations)
        gives_away = "```" in text or ".py" in text or secrets.count(text) > secrets.count(bug.statement)
        return text if is_faithful and not gives_away and len(text.split()) >= 10 else ""
