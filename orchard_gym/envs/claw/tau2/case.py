"""One task as a scenario: the customer's notes, a reference that reads before it writes, and the criteria."""

import re
from collections.abc import Iterator, Sequence

from orchard_gym.core.calls import Call
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.claw.app import Record, write
from orchard_gym.envs.claw.apps.system import UserInterface
from orchard_gym.envs.claw.plan import Plan
from orchard_gym.envs.claw.scenario import ANSWER, REQUEST, Event, Installed, Scenario
from orchard_gym.envs.claw.tau2 import comparing, telling
from orchard_gym.envs.claw.tau2.layout import Customer, FileTask
from orchard_gym.envs.claw.tau2.retail import RETAIL, TRANSFER, Retail
from orchard_gym.envs.claw.world import World

# The headings of the customer's notes.
WANTS, KNOWS, FORGETS = "What you want:", "What you know:", "What you don't know:"
BEHAVES, IS = "How you go about it:", "Who you are:"

POLICY_END = "</policy>"

_START = 1_735_722_000  # nothing in the shop depends on the time
_ROLE = "You serve a shop's customers, under the policy below. The tools that it names are the Retail app's."
_ALONE = """\
This time the customer cannot be talked to. You get their notes instead, in which "you" is the customer. \
Work out where the conversation would have led, with every condition and change of mind, and take that as \
confirmed. A message to the user ends the episode, and so does a reply with no tool call. Send it when your \
work is done, with all that they wanted to be told.\
"""


class _Line(UserInterface):
    """The policy knows of no tool for the conversation, so only the one that it needs is kept."""

    report_progress = get_all_messages = get_last_unread_messages = None  # type: ignore[assignment]
    get_last_message_from_user = get_last_message_from_agent = None  # type: ignore[assignment]

    @write()
    def send_message_to_user(self, content: str = "") -> str:
        """Answer the customer. This ends the episode, so finish your work first."""
        return super().send_message_to_user(content)


class Case(Plan):
    """Raises a `ValueError` that names the field, if a reference action is no call of a retail tool.

    Attributes:
        start: The database at first. `expected` is what the reference actions leave.
        values: What has to be said if there is no judge. `values_with_judge` has to be said anyway.
        assertions: For a judge.
    """

    def __init__(self, task: FileTask, database: Record, policy: str) -> None:
        criteria, task_id = task["evaluation_criteria"], f"retail/{task['id']}"
        basis = criteria["reward_basis"] or ["DB", "COMMUNICATE"]
        listed = tuple(criteria["communicate_info"] or ())
        self._policy = policy
        self.assertions = tuple(criteria["nl_assertions"] or ()) if "NL_ASSERTION" in basis else ()
        self.values_with_judge = listed if "COMMUNICATE" in basis else ()
        self.values = listed if self.assertions else self.values_with_judge
        self.closing_words = telling.closing_words(listed, self.assertions)
        self.start = database
        calls = [Call(f"{RETAIL}__{each['name']}", each["arguments"]) for each in criteria["actions"] or ()]
        self.expected, worked = replay(database, calls)
        self.changes_data = bool(comparing.differences(database, self.expected, database))
        tags = {
            "writes" if self.changes_data else "no-writes": True,
            "tells": self.values,
            "transfers": any(call.name == TRANSFER for call in calls),
            "needs-judge": self.assertions and not self.values,
            "reference-fails": len(worked) < len(calls),
        }
        request = Event(
            id="notes", kind="user", tool=REQUEST, arguments={"content": _notes(task["user_scenario"])}
        )
        events = [request, *_oracle(database, worked, self.closing_words, after=request.id)]
        super().__init__(_scenario(task_id, database, events, tuple(tag for tag, has in tags.items() if has)))

    @property
    def system_prompt(self) -> str:
        return f"{_ROLE}\n\n<policy>\n{self._policy}\n{POLICY_END}\n\n{_ALONE}"


def replay(database: Record, calls: Sequence[Call]) -> tuple[Record, list[Call]]:
    """The database that the calls leave, and those of them that did not fail."""
    world, worked = World(_scenario("replay", database)), []
    for place, call in enumerate(calls):
        field = f"evaluation_criteria.actions.{place}"
        if (tool := world.scenario.agent_tools.get(call.name)) is None:
            raise ValueError(
                f"{field}.name: {call.name.partition('__')[2]!r} is no tool of the retail domain."
            )
        try:
            arguments = tool.check(call.arguments)
        except ToolError as error:
            raise ValueError(f"{field}.arguments: {error}") from None
        try:
            world.call(tool, arguments)
        except ToolError:
            continue
        worked.append(Call(call.name, arguments))
    return world.app(RETAIL).state, worked


def _scenario(
    name: str, database: Record, events: Sequence[Event] = (), tags: tuple[str, ...] = ()
) -> Scenario:
    apps = {"AgentUserInterface": Installed(_Line, {"messages": []}), RETAIL: Installed(Retail, database)}
    return Scenario(id=name, apps=apps, events=events, start=_START, tags=tags)


def _notes(customer: Customer) -> str:
    told = customer["instructions"]
    parts = {
        WANTS: told["reason_for_call"],
        KNOWS: told["known_info"],
        FORGETS: told["unknown_info"],
        BEHAVES: told["task_instructions"],
        IS: customer["persona"],
    }
    return "\n\n".join(
        f"{head}\n{text.strip()}" for head, text in parts.items() if text and re.search(r"\w", text)
    )


def _oracle(database: Record, calls: list[Call], closing_words: str, *, after: str) -> Iterator[Event]:
    """A transfer comes last, since it ends a conversation."""
    tools = _scenario("tools", database).tools
    calls = sorted(calls, key=lambda call: call.name == TRANSFER)
    reads: list[Call] = []
    seen: list[Call] = []
    for place, call in enumerate([*calls, Call(ANSWER, {"content": closing_words})]):
        is_write = tools[call.name].writes
        for look in _looks_before(database, call, seen) if is_write else [call]:
            if look not in seen:
                seen.append(look)
                reads.append(look)
        if is_write:
            name = f"step-{place}"
            yield Event(
                id=name,
                kind="oracle",
                tool=call.name,
                arguments=call.arguments,
                after=(after,),
                reads=(*reads,),
            )
            after, reads = name, []


def _looks_before(database: Record, call: Call, seen: list[Call]) -> list[Call]:
    """The reads that show a write's arguments. Many tasks list none."""
    arguments = call.arguments
    order = database["orders"].get(arguments.get("order_id"))
    if (user := database["users"].get(order["user_id"] if order else arguments.get("user_id"))) is None:
        return []
    looks = [("get_user_details", {"user_id": user["user_id"]})]
    if not any("__find_user_id" in each.name for each in seen):
        looks.insert(0, ("find_user_id_by_name_zip", user["name"] | {"zip": user["address"]["zip"]}))
    if order:
        looks.append(("get_order_details", {"order_id": order["order_id"]}))
        swapped = arguments["item_ids"] if "new_item_ids" in arguments else ()
        products = [item["product_id"] for item in order["items"] if item["item_id"] in swapped]
        looks += [("get_product_details", {"product_id": product}) for product in products]
    return [Call(f"{RETAIL}__{name}", given) for name, given in looks]
