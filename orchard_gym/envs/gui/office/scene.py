"""One episode: a Claw session behind the site."""

import functools
from collections.abc import Collection, Mapping

from orchard_gym.core.capabilities import Strike
from orchard_gym.core.tasks import Verdict
from orchard_gym.envs.claw import arrivals
from orchard_gym.envs.claw.clock import stamp, weekday
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER
from orchard_gym.envs.claw.session import Session
from orchard_gym.envs.gui.browser.web import Request, Response
from orchard_gym.envs.gui.office import attempts
from orchard_gym.envs.gui.office.desk import Desk
from orchard_gym.envs.gui.office.site import ORIGIN, Site
from orchard_gym.envs.gui.scene import Scene
from orchard_gym.envs.gui.steps import Page, Script

_STEPS_A_CALL = 9  # through the pages, for each of those that Claw's solution makes
_LONGEST = 220
_RULES = """\
Do all that is asked and change nothing else. Look facts up: names can be alike, and old messages outdated. \
Asked for a value, give `done` that value and no other candidates. If part of the request is ambiguous or \
impossible, do the rest, do not guess, and ask about that part in `done`; the user then replies. Otherwise \
do not ask.\
"""


class OfficeScene(Scene):
    url = f"{ORIGIN}/"

    def __init__(self, plan: Plan) -> None:
        self._plan, self._session = plan, Session(plan)
        self._desk = Desk(self._session)
        self._site = Site(self._desk)
        self.start_time = self._desk.now
        self._request = self._users_words()

    def respond(self, request: Request) -> Response:
        return self._site.respond(request)

    def begin(self, page: Page) -> str:
        return f"{self._request}\n\nIt is {weekday(self.start_time)}, {stamp(self.start_time)}. {_RULES}"

    def reply(self, page: Page, response: str) -> str | None:
        """After a right question the user answers it, as in Claw."""
        self._tell(response)
        return self._users_words() or None

    def verify(self, page: Page, response: str) -> Verdict:
        self._tell(response)
        return self._session.finish()

    def solution(self) -> Script:
        return attempts.solution(self._plan)

    def most_steps(self) -> int:
        return min(_STEPS_A_CALL * (self._oracle_length + 2), _LONGEST)

    @functools.cached_property
    def _oracle_length(self) -> int:
        return len(attempts.oracle_calls(self._plan))

    def arrival_kinds(self) -> Collection[str]:
        return arrivals.kinds_for(self._plan)

    def arrive(self, strike: Strike) -> None:
        if self._session.verdict is None:
            arrivals.arrive(self._session.world, strike)

    def near_misses(self) -> Mapping[str, Script]:
        return attempts.near_misses(self._plan)

    def cheats(self) -> Mapping[str, Script]:
        return attempts.cheats(self._plan)

    def _tell(self, response: str) -> None:
        if response and self._session.verdict is None:
            self._desk.call(ANSWER, content=response)

    def _users_words(self) -> str:
        world = self._session.world
        news, world.news = world.news, []
        return "\n".join(message["content"] for message in news if message["role"] == "user")
