import contextlib
import json
import os
import pickle
import re
import subprocess
import sys

import gymnasium as gym
import pydantic
import pytest

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift, EventNoise, ThinkingTime, ToolNoise, UserNoise
from orchard_gym.wrappers.base import Unsuited
from tests.helpers import Counter, add
from tests.wrappers.plays import play

LONG = "x" * 70


class Address(pydantic.BaseModel):
    """As find_order shows it."""

    path: str
    order_id: str


class Shop(Counter):
    """Tools whose names are English, foreign, alike or long."""

    system_prompt = "Write well, and wait for nobody. Call find_order first, then use `write`. Call wait."

    @og.tool
    def write(self, path: str, content: str = "", body: str = "") -> str:
        """Write a note at a path, such as "find_order", in `content`; up to 5 a day, as YYYY-MM-DD.

        Args:
            path: Not the `body`. Get one with find_order and its order_id.
        """
        raise og.ToolError(content)

    @og.tool
    def wait(self, reason: str = "") -> str:
        """The line must be open before you wait."""
        raise og.ToolError(ERRORS[reason][0])

    @og.tool
    def find_order(self, order_id: str, address: Address | None = None, orderId: int = 0) -> str:
        """One order, newest first, with its `status`."""
        return f"{order_id} {address and address.model_dump()}"

    @og.tool
    def search_order(self, größe: int = 0, 名前: str = "") -> None:
        pass

    @og.tool
    def findOrder(self) -> None: ...

    @og.tool
    def frobnicate(self, zork: int) -> None: ...

    @og.tool
    def frobnicate_v2(self, zorkValue: int) -> None: ...

    @og.tool
    def 検索(self) -> None: ...

    @og.tool
    def _(self, _: int) -> None: ...


for ending in "ab":

    def long_named(self, amount: int) -> None: ...

    long_named.__name__ = f"{LONG}{ending}{LONG}"
    setattr(Shop, long_named.__name__, og.tool(long_named))

# What a tool raises, and what the agent is to read.
ERRORS = {
    "cue": ("Use write to go on, or try find_order.", "Use {write} to go on, or try {find_order}."),
    "bare": ("find_order shows it.", "{find_order} shows it."),
    "marked": ("`reason` is odd. Pass reason=1.", "`{reason}` is odd. Pass {reason}=1."),
    "english": ("We cannot write or wait for that reason. Try to write later.",) * 2,
    "quoted": ("No note 'use find_order', \"find_order\" or “find_order”.",) * 2,
    "paths": ("See find_order.py, a/find_order and find_order@example.com.",) * 2,
    "listed": ("The notes are: find_order, write",) * 2,
}


def functions(env):
    return [schema["function"] for schema in og.get_tools(env)]


def renames(env):
    """Each old name, with the new one and its arguments' new names, going by the schemas alone."""
    return {
        old["name"]: (
            new["name"],
            dict(zip(old["parameters"]["properties"], new["parameters"]["properties"], strict=True)),
        )
        for old, new in zip(functions(env.env), functions(env), strict=True)
    }


def translated(table, tool, /, **arguments):
    name, names = table[tool]
    return og.call(name, **{names[key]: value for key, value in arguments.items()})


def answer(env, tool, /, **arguments):
    return env.step(translated(renames(env), tool, **arguments))[4]["messages"][0]["content"]


def drifted(env, seed=0, task_id=None, **options):
    env = ApiDrift(env, **{"rate": 1, "level": 3, **options})
    env.reset(seed=seed, options={"task_id": task_id})
    return env


def without_words(part):
    if isinstance(part, dict):
        return {key: without_words(item) for key, item in part.items() if key != "description"}
    return part


def old_names_in(text, table):
    """Those that no English word could be taken for, and any in backticks."""
    old = {*table, *(tool.rpartition("__")[2] for tool in table)}
    old |= {name for _, names in table.values() for name in names}
    return old & {*re.findall(r"\w+_\w+", text), *re.findall(r"`(\w+)`", text)}


@pytest.fixture(scope="module")
def make():
    with contextlib.ExitStack() as stack:
        envs = {}

        def shared(name):
            if name not in envs:
                options = {"runtime": "local"} if name == "SWE" else {}
                env = Shop() if name == "Shop" else gym.make(f"Orchard/{name}-v0", split="all", **options)
                envs[name] = stack.enter_context(env)
            return envs[name]

        yield shared


def one_of_each_family(env):
    return list({task_id.split("/")[0]: task_id for task_id in env.unwrapped._tasks().ids}.values())


# What is offered.


@pytest.mark.slow
@pytest.mark.parametrize("domain", ["Claw", "SWE", "GUI", "Shop"])
@pytest.mark.parametrize("level", [1, 2, 3])
def test_every_tool_drifts_and_keeps_its_meaning(make, domain, level):
    env = ApiDrift(UserNoise(make(domain), rate=0), rate=1, level=level)
    for seed in range({"Claw": 25, "Shop": 100}.get(domain, 2)):
        env.reset(seed=seed)
        table = renames(env)
        old_names = {*table, *(name for _, names in table.values() for name in names)}
        assert "ask_user" in table and len({name for name, _ in table.values()}) == len(table)
        assert not old_names_in(og.get_system_prompt(env), table)
        for old, new in zip(functions(env.env), functions(env), strict=True):
            name, arguments = table[old["name"]]
            for each in (name, *arguments.values()):
                assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each) and each not in old_names
            if "__" in old["name"]:
                assert old["name"].partition("__")[0].lower() in name.lower().replace("_", "")
            before, after = old["parameters"], new["parameters"]
            assert after.get("required", []) == [arguments[each] for each in before.get("required", [])]
            assert [*map(without_words, after["properties"].values())] == [
                *map(without_words, before["properties"].values())
            ]
            assert new["description"] != old["description"]
            texts, old_texts = (
                " ".join([each["description"], *(p.get("description", "") for p in parameters.values())])
                for each, parameters in ((new, after["properties"]), (old, before["properties"]))
            )
            for fact in re.findall(r"\b\d+\b|\b[A-Z][A-Z:-]+\b|\"\w+\"", old_texts):
                assert fact in texts
            # These are a result's field, and a quotation.
            data = {
                "Shopping__get_product_details": {"item_id"},
                "write": {"find_order"} if domain == "Shop" else set(),
            }
            assert old_names_in(texts, table) == data.get(old["name"], set()), texts


def test_prose_follows_and_english_stays(make):
    env = drifted(make("Shop"), kinds=["names", "arguments"])
    table = renames(env)
    (write, arguments), (find, of_find), wait = table["write"], table["find_order"], table["wait"][0]
    assert og.get_system_prompt(env) == (
        f"Write well, and wait for nobody. Call {find} first, then use `{write}`. Call {wait}."
    )
    offered = {each["name"]: each for each in functions(env)}
    assert offered[write]["description"] == (
        f'Write a note at a path, such as "find_order", in `{arguments["content"]}`; '
        "up to 5 a day, as YYYY-MM-DD."
    )
    assert offered[write]["parameters"]["properties"][arguments["path"]]["description"] == (
        f"Not the `{arguments['body']}`. Get one with {find} and its {of_find['order_id']}."
    )
    assert offered[wait]["description"] == "The line must be open before you wait."
    address = offered[find]["parameters"]["$defs"]["Address"]
    assert (address["description"], address["required"]) == (f"As {find} shows it.", ["path", "order_id"])
    nested = {"path": "find_order", "order_id": "write"}
    assert answer(env, "find_order", order_id="order_id", address=nested) == f"order_id {nested}"


def test_levels_add_synonyms_and_then_abbreviations():
    def seen(level):
        names = (renames(drifted(Counter(), seed, level=level))["add"][1]["amount"] for seed in range(30))
        return {re.search("amount|quantity|amt|qty", name.lower())[0] for name in names}

    assert (seen(1), seen(2), seen(3)) == ({"amount"}, {"quantity"}, {"amt", "qty"})


@pytest.mark.parametrize("kinds", [["names"], ["descriptions"], ["arguments"], None])
def test_a_tool_drifts_in_every_chosen_kind_and_info_lists_it(make, kinds):
    env = ApiDrift(make("Claw"), rate=0.3, kinds=kinds)
    listed = {(entry["tool"], entry["kind"]) for entry in env.reset(seed=1)[1]["noise"]}
    tools = {tool for tool, _ in listed}
    table = renames(env)
    assert 0.1 < len(tools) / len(table) < 0.5
    for old, new in zip(functions(env.env), functions(env), strict=True):
        tool, has = old["name"], {kind for kind in env.kinds if old["name"] in tools}
        has -= set() if table[tool][1] else {"arguments"}
        assert {kind for each, kind in listed if each == tool} == has
        assert (new["name"] != tool) == ("names" in has)
        assert any(old != new for old, new in table[tool][1].items()) == ("arguments" in has)
        assert "`" in old["description"] or (old["description"] != new["description"]) == (
            "descriptions" in has
        )
    assert env.step(og.oracle_action(env))[4]["noise"] == []


def test_the_tools_are_fixed_from_one_reset_to_the_next():
    env, own = ApiDrift(Counter(), rate=1), og.get_tools(Counter())
    assert og.get_tools(env) == own
    env.reset(seed=0)
    first = og.get_tools(env)
    env.rate = 0
    env.step(og.oracle_action(env))
    assert og.get_tools(env) == first != own == og.get_tools(env.env)
    env.reset(seed=0)
    assert og.get_tools(env) == own
    env.rate = 1
    assert len({env.reset(seed=seed) and json.dumps(og.get_tools(env)) for seed in range(20)}) > 10


def test_another_process_offers_the_same_tools(make):
    script = (
        "import json, gymnasium as gym, orchard_gym as og; from orchard_gym.wrappers import ApiDrift;"
        "env = ApiDrift(gym.make('Orchard/Claw-v0', split='all'), level=3); info = env.reset(seed=5)[1];"
        "print(json.dumps([og.get_tools(env), info['noise']]))"
    )
    env = ApiDrift(make("Claw"), level=3)
    info = env.reset(seed=5)[1]
    theirs = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert json.loads(theirs) == [og.get_tools(env), info["noise"]]


def test_a_tool_that_the_task_names_in_backticks_keeps_its_name():
    prompt = "Use `add` or `roll()`, and echo nothing."
    task = og.Task(id="t", prompt=prompt, data={"target": 1, "log": []}, solution=[add(1)])
    env = ApiDrift(Counter(taskset=og.Taskset([task])), rate=1)
    done, table = play(env), renames(env)
    assert (done.texts[0], done.reward) == (prompt, 1)
    assert [tool for tool, (name, _) in table.items() if name == tool] == ["add", "roll"]


@pytest.mark.parametrize("name", ["qwen", "ui-tars", "ui-tars-1.5", "anthropic", "openai"])
def test_a_models_own_format_cannot_drift(name):
    with pytest.raises(Unsuited, match="action format"):
        ApiDrift(gym.make("Orchard/GUI-v0", action_format=name))


# Calls and errors.


def test_old_names_are_refused_and_never_run():
    env = drifted(Counter())
    table = renames(env)
    name, amount = table["add"][0], table["add"][1]["amount"]
    tools = ", ".join(name for name, _ in table.values())
    for action, expected in [
        (og.call("add", **{amount: 1}), f"There is no tool 'add'. The tools are: {tools}."),
        ('{"name": "submit"}', f"There is no tool 'submit'. The tools are: {tools}."),
        (og.call("nothing"), f"There is no tool 'nothing'. The tools are: {tools}."),
        (og.call(name, amount=1), f"{name} has no argument 'amount'. It takes {amount}."),
        (og.call(name, amount=1, **{amount: 1}), f"{name} has no argument 'amount'. It takes {amount}."),
        (og.call(name), f"Bad arguments for {name}: {amount}: Field required."),
    ]:
        _, _, terminated, _, info = env.step(action)
        (message,) = info["messages"]
        assert (message["content"], message["name"]) == (f"Error: {expected}", json.loads(action)["name"])
        assert info["format_error"] and not terminated and env.unwrapped.total == 0
    assert answer(env, "fail", how="crash") == f"Error: {table['fail'][0]} failed with KeyError."


@pytest.mark.parametrize("domain", ["Claw", "SWE", "GUI", "Shop"])
def test_no_tools_format_error_has_an_old_name(make, domain):
    env = ApiDrift(UserNoise(make(domain), rate=0), rate=1, level=2)
    env.reset(seed=0)
    table = renames(env)
    for tool, (name, arguments) in list(table.items()):
        actions = [og.call(name, odd=1)]
        if arguments and tool != "Files__open":
            actions.append(translated(table, tool, **{key: [[None]] for key in arguments}))
        for message in env.step(f"[{','.join(actions)}]")[4]["messages"][: len(actions)]:
            text = message["content"]
            assert message["name"] == name and message["is_error"] and name in text
            assert not old_names_in(text, table), text
            assert set(re.findall(r"[:;] (\w+)[.:]", text)) <= set(arguments.values()), text
        if env.unwrapped._episode.steps == 40:  # short of every domain's limit
            env.reset(seed=0)


def test_an_errors_names_follow_and_its_data_stays(make):
    env = drifted(make("Shop"))
    table = renames(env)
    names = {tool: name for tool, (name, _) in table.items()} | table["wait"][1]
    for reason, (_, expected) in ERRORS.items():
        assert answer(env, "wait", reason=reason) == f"Error: {expected.format(**names)}"
    for sent in ("find_order", "Use find_order now", "`path` is odd", "path"):
        assert answer(env, "write", path="a", content=sent) == f"Error: {sent}"


def test_claws_hints_follow_and_its_data_stays(make):
    env = ApiDrift(make("Claw"), rate=1, level=2)
    needed = {"Messages__get_user_id", "Files__rm", "Notes__get_note"}
    next(seed for seed in range(200) if env.reset(seed=seed) and needed <= set(env.unwrapped._tools()))
    table, words = renames(env), "Try Messages__lookup_user_id, `path` and recursive=true"
    assert answer(env, "Messages__get_user_id", user_name="Messages__lookup_user_id") == (
        "Error: Nobody here is called exactly 'Messages__lookup_user_id'. "
        f"Try {table['Messages__lookup_user_id'][0]}."
    )
    answer(env, "Files__mkdir", path="/recursive")
    assert answer(env, "Files__rm", path="/recursive") == (
        f"Error: /recursive is a folder. Pass {table['Files__rm'][1]['recursive']}=true to delete it."
    )
    note = answer(env, "Notes__create_note", title="content", content=words)
    assert json.loads(answer(env, "Notes__get_note", note_id=note))["content"] == words


def test_plain_text_still_reaches_claws_user(make):
    env = drifted(make("Claw"), task_id="phone-of-my-guest/315")
    name = renames(env)["AgentUserInterface__send_message_to_user"][0]
    while (call := json.loads(action := og.oracle_action(env)))["name"] != name:
        env.step(action)
    _, reward, _, _, info = env.step(*call["arguments"].values())
    assert (reward, info["messages"][0]["name"]) == (1, name)


def test_swes_notices_follow_and_its_files_stay(make):
    env = drifted(make("SWE"))
    table = renames(env)
    old, start = table["edit_file"][1]["old"], table["view_file"][1]["start_line"]
    words = "Use write_file or bash: `old` path\n[... lines 1 to 2 cut; go on with start_line=1 ...]"
    assert answer(env, "write_file", path="write_file", content=words) == "Wrote write_file."
    assert answer(env, "bash", command="cat write_file") == words
    assert env.step("```bash\ncat write_file\n```")[4]["messages"][0] | {"tool_call_id": ""} == {
        "role": "tool",
        "content": words,
        "name": table["bash"][0],
        "tool_call_id": "",
        "is_error": False,
    }
    assert re.sub(r" +\d\t", "", answer(env, "view_file", path="write_file")) == words
    assert answer(env, "edit_file", path="write_file", old="", new="write_file") == (
        f"Error: `{old}` is empty. Use {table['write_file'][0]} to create a file."
    )
    assert answer(env, "edit_file", path="write_file", old="old one", new="").startswith(
        f"Error: `{old}` does not occur in write_file. "
    )
    for path in ("edit_file", "bash", "path", "start_line", "use edit_file here", "`path`"):
        assert answer(env, "view_file", path=path) == f"Error: {path}: No such file or directory."
    for shown in (
        answer(env, "edit_file", path="write_file", old="Use", new="line\n" * 3000),
        answer(env, "view_file", path="write_file"),
    ):
        assert re.search(rf"cut; go on with {start}=\d+ \.\.\.\]$", shown)


def test_the_guis_errors_follow_and_its_english_stays(make):
    env = drifted(make("GUI"))
    table = renames(env)
    click, drag = table["click"][1], table["drag"][1]
    assert f"When the task is done, call {table['done'][0]}, with" in og.get_system_prompt(env)
    assert answer(env, "click") == f"Error: Give {click['point_2d']} as [x, y], or {click['element']}."
    assert answer(env, "click", point_2d=[1, 1], element=1) == (
        f"Error: Give {click['point_2d']} or {click['element']}, not both."
    )
    assert (
        answer(env, "drag") == f"Error: Give {drag['start_point_2d']} as [x, y], or {drag['start_element']}."
    )
    assert answer(env, "click", element=9999) == "Error: There is no element 9999 on the screen."
    assert answer(env, "press_keys", keys=[]) == "Error: Give from 1 to 500 key presses."
    assert answer(env, "write", message="press_keys") == (
        f"Error: No field has the focus. Click one first, or use {table['press_keys'][0]}."
    )


# Whole episodes.


@pytest.mark.slow
@pytest.mark.parametrize(("domain", "count"), [("Claw", None), ("SWE", 1), ("GUI", 2), ("Shop", 1)])
def test_the_reference_earns_1_and_blind_replay_0(make, domain, count):
    env = ApiDrift(make(domain), rate=1, level=3)
    for seed, task_id in enumerate(one_of_each_family(env)[:count]):
        clean, done = play(env.env, task_id, seed), play(env, task_id, seed)
        assert clean.reward == done.reward == 1, (task_id, done.reason)
        assert len(done.actions) == len(clean.actions) and done.texts[0] == clean.texts[0]
        assert play(env, task_id, seed, clean.actions).reward == 0


def test_near_misses_in_the_new_names_still_earn_0(make):
    env, tried = ApiDrift(make("Claw"), rate=1, level=3), 0
    for task_id in one_of_each_family(env)[::6]:
        env.reset(seed=0, options={"task_id": task_id})
        base, table = env.unwrapped, renames(env)
        for attempt in base._near_misses(base._episode.task).values():
            calls = base._read_actions(base._episode.task, attempt)
            done = play(env, task_id, 0, [translated(table, call.name, **call.arguments) for call in calls])
            assert done.reward == 0 and not any(info.get("format_error") for info in done.infos)
            tried += 1
    assert tried > 10


@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_reference_earns_1_in_a_stack(make, is_reversed):
    env = make("Claw")
    layers = [
        lambda env: ApiDrift(env, rate=0.5, kinds=["names"]),
        lambda env: ToolNoise(env, rate=0.5, level=3),
        lambda env: gym.wrappers.TimeLimit(env, 500),
        lambda env: ApiDrift(env, rate=0.8, level=3),
        lambda env: UserNoise(env, rate=1, level=3),
        lambda env: EventNoise(env),
        lambda env: ThinkingTime(env, 0),
    ]
    for layer in layers[:: -1 if is_reversed else 1]:
        env = layer(env)
    for seed, task_id in enumerate(one_of_each_family(env)[::3]):
        done = play(env, task_id, seed)
        assert done.reward == 1, (task_id, done.reason)
        assert {call["name"] for call in done.calls} <= {each["name"] for each in functions(env)}
        drifts = [(each["tool"], each["kind"]) for each in done.noise if each["source"] == "drift"]
        assert len(set(drifts)) == len(drifts) > 0
        true_names = {*env.unwrapped._tools(), "ask_user"}
        assert {each["tool"] for each in done.noise if "tool" in each} <= true_names


def test_a_fork_and_a_pickle_keep_the_names():
    env = drifted(Counter(), task_id="count/3")
    env.step(og.oracle_action(env))
    tools, branches = og.get_tools(env), [og.fork(env), pickle.loads(pickle.dumps(env))]
    env.reset(seed=1)
    for branch in branches:
        assert og.get_tools(branch) == tools != og.get_tools(env)
        assert [branch.step(og.oracle_action(branch))[1] for _ in range(3)] == [0, 0, 1]


def test_native_and_xml_calls():
    env = drifted(Counter())
    name, arguments = renames(env)["add"]
    function = {"name": name, "arguments": json.dumps({arguments["amount"]: 2})}
    calls = [{"id": "a", "function": function}, {"id": "b", "function": function | {"name": "add"}}]
    obs, *_, info = env.step(json.dumps({"role": "assistant", "tool_calls": calls}))
    first, second = og.to_messages(obs, info)
    assert (first["tool_call_id"], first["content"], second["tool_call_id"]) == ("a", "2", "b")
    xml = f"<tool_call><function={name}><parameter={arguments['amount']}>3</parameter></function></tool_call>"
    assert env.step(xml)[0]["text"] == "5"
    assert env.step(json.dumps({"name": renames(env)["submit"][0]}))[2]
