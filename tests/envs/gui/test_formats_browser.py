"""Each format's actions in the real browser."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.tools import tools_of
from orchard_gym.envs.gui.formats import FORMATS
from orchard_gym.envs.gui.formats.replies import ENV_TOOLS
from orchard_gym.envs.gui.raw_controls import RawControls
from tests.envs.gui.test_formats import computer_call, message, qwen, response, said, text, tool_use
from tests.infra.scripted_model import history_problem, says

pytestmark = pytest.mark.slow

VIEWPORT = (800, 500)  # resized, 812x504

# The page reports what happened to it in the name of a button.
PAGE = """<!doctype html><title>Probe</title>
<body style="margin:0;width:4000px;height:4000px;user-select:none">
<input id="field" value="ab" style="position:fixed;left:0;top:0;width:400px;height:100px;font-size:90px">
<button id="report" style="position:fixed;left:0;top:470px;width:30px;height:30px"></button>
<script>
const seen = {};
const note = (key, value) => {
  seen[key] = value;
  report.setAttribute("aria-label", JSON.stringify({[key]: value}));
};
let from;
onmousedown = e => from = [e.clientX, e.clientY];
onmouseup = e => {
  const to = [e.clientX, e.clientY];
  if (`${from}` != `${to}`) note("drag", [from, to]);
  else note(e.shiftKey ? "shift" : "click", [...to, e.button, e.detail]);
};
oncontextmenu = e => e.preventDefault();
onscroll = () => note("scroll", [scrollX, scrollY]);
field.oninput = () => note("value", field.value);
field.onkeydown = e => { if (e.key == "Enter") note("sent", field.value); };
</script>"""
CHECK = "seen.sent == 'Zoë' && seen.scroll[1] > 0 && seen.drag[1][0] == 600"
SOLUTION = [
    og.call("drag", start_point_2d=[200, 250], end_point_2d=[600, 375]),
    og.call("scroll", direction="down"),
    og.call("click", point_2d=[300, 50]),
    og.call("write", message="Zoë"),
    og.call("press_keys", keys=["Enter"]),
    og.call("done"),
]


@dataclass
class Model:
    """One model's words for the same actions. Clicks are at pixel (600, 375), drags from (200, 250) to it."""

    format: str
    click: Any
    right_click: Any
    double_click: Any
    drag: Any
    down_500: Any
    up_500: Any
    right_500: Any
    focus: Any
    type_c: Any
    select_all: Any
    send_name: Any
    answer_42: Any
    coordinates: str | None = None
    scrolled: tuple[int, int] = (500, 500)


def qwen_model(start, end, coordinates=None):
    return Model(
        "qwen",
        *(qwen(name, coordinate=end) for name in ("left_click", "right_click", "double_click")),
        qwen("mouse_move", coordinate=start) + qwen("left_click_drag", coordinate=end),
        qwen("scroll", pixels=-5),
        qwen("scroll", pixels=500, coordinate=end),
        qwen("hscroll", pixels=500),
        qwen("left_click", coordinate=[300, 50]),
        qwen("type", text="c"),
        qwen("key", keys=["ctrl", "a"]),
        qwen("type", text="Zoë\n"),
        qwen("answer", text="42"),
        coordinates,
    )


def ui_tars_model(name, start, end):
    actions = [
        *(f"{click}(start_box='{end}')" for click in ("click", "right_single", "left_double")),
        f"drag(start_box='{start}', end_box='{end}')",
        *(f"scroll(start_box='{end}', direction='{side}')" for side in ("down", "up", "right")),
        "click(point='<point>300 50</point>')",
        "type(content='c')",
        "hotkey(key='ctrl a')",
        r"type(content='Zoë\n')",
        "finished(content='42')",
    ]
    return Model(name, *(f"Thought: Next.\nAction: {action}" for action in actions), scrolled=(500, 350))


def anthropic_model(toolset):
    def at(x, y, key=None):
        if toolset == "browser":
            return {"from" if key else "target": {"type": "coordinate", "x": x, "y": y}}
        return {key or "coordinate": [x, y]}

    def use(name, **given):
        block = tool_use(name, toolset, **given) if toolset else tool_use("computer", action=name, **given)
        return json.dumps(message(text("Next."), block))

    end = at(600, 375)
    return Model(
        "anthropic",
        *(use(name, **end) for name in ("left_click", "right_click", "double_click")),
        use("left_click_drag", **at(200, 250, "start_coordinate"), **end),
        *(use("scroll", **end, scroll_direction=side, scroll_amount=5) for side in ("down", "up", "right")),
        use("left_click", **at(300, 50)),
        use("type", text="c"),
        use("key", text="ctrl+a"),
        use("type", text="Zoë\n"),
        json.dumps(message(text("42"), stop_reason="end_turn")),
    )


def batch(*actions):
    return response(computer_call(actions=actions))


def openai_model():
    end = {"x": 600, "y": 375}
    return Model(
        "openai",
        *(batch({"type": "click", "button": button, **end}) for button in ("left", "right")),
        batch({"type": "double_click", **end}),
        batch({"type": "drag", "path": [{"x": 200, "y": 250}, {"x": 300, "y": 300}, end]}),
        *(
            batch({"type": "scroll", "scroll_x": x, "scroll_y": y, **end})
            for x, y in ((0, 500), (0, -500), (500, 0))
        ),
        batch({"type": "click", "button": "left", "x": 300, "y": 50}),
        batch({"type": "type", "text": "c"}),
        batch({"type": "keypress", "keys": ["CTRL", "A"]}),
        batch({"type": "type", "text": "Zoë"}, {"type": "keypress", "keys": ["ENTER"]}),
        response(said("42")),
    )


MODELS = {
    "qwen3": qwen_model([250, 500], [750, 750]),
    "qwen2.5": qwen_model([203, 252], [609, 378], "resized"),
    "ui-tars": ui_tars_model("ui-tars", "(250,500)", "(750,750)"),
    "ui-tars-1.5": ui_tars_model("ui-tars-1.5", "(203,252)", "(609,378)"),
    "anthropic tool": anthropic_model(None),
    "anthropic computer toolset": anthropic_model("computer"),
    "anthropic browser toolset": anthropic_model("browser"),
    "openai": openai_model(),
}


@pytest.fixture
def options(tmp_path):
    (tmp_path / "probe.html").write_text(PAGE, encoding="utf-8")
    row = {"id": "probe/0", "prompt": "Work the page.", "url": "probe.html", "check": CHECK}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row | {"solution": SOLUTION}))
    return {"taskset": str(tmp_path / "tasks.jsonl"), "viewport": VIEWPORT}


@pytest.fixture
def make(options):
    with contextlib.ExitStack() as envs:

        def make(name, **more):
            env = envs.enter_context(gym.make("Orchard/GUI-v0", action_format=name, **options, **more))
            env.reset(seed=0)
            return env

        yield make


def play(env, action):
    """What the page saw last."""
    obs, _, terminated, truncated, info = env.step(action if isinstance(action, str) else json.dumps(action))
    assert not (terminated or truncated)
    assert not any(said.get("is_error") for said in info["messages"]), obs["text"]
    names = [element["name"] for element in info["elements"] if element["role"] == "button"]
    return json.loads(names[0] or "{}")


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_model_works_the_page(make, model):
    env = make(model.format, coordinates=model.coordinates)
    right, down = model.scrolled
    assert play(env, model.click) == {"click": [600, 375, 0, 1]}
    assert play(env, model.right_click) == {"click": [600, 375, 2, 1]}
    assert play(env, model.double_click) == {"click": [600, 375, 0, 2]}
    assert play(env, model.drag) == {"drag": [[200, 250], [600, 375]]}
    assert play(env, model.down_500) == {"scroll": [0, down]}
    assert play(env, model.down_500) == {"scroll": [0, 2 * down]}
    assert play(env, model.up_500) == {"scroll": [0, down]}
    assert play(env, model.right_500) == {"scroll": [right, down]}
    play(env, model.focus)
    assert play(env, model.type_c) == {"value": "abc"}
    play(env, model.select_all)
    assert play(env, model.send_name) == {"sent": "Zoë"}
    _, reward, terminated, _, info = env.step(model.answer_42)
    assert (reward, terminated, info["messages"][0]["name"]) == (1, True, "done")


def test_held_keys_and_repeated_keys(make):
    env = make("openai")
    click = {"type": "click", "button": "left", "x": 300, "y": 50}
    assert play(env, batch(click | {"y": 200, "keys": ["SHIFT"]})) == {"shift": [300, 200, 0, 1]}
    keys = {"type": "keypress", "keys": ["ARROWLEFT", "ARROWLEFT"]}
    assert play(env, batch(click, keys, {"type": "type", "text": "c"})) == {"value": "cab"}


def test_the_mouse_button_stays_down_between_steps(make):
    env = make("anthropic")
    play(env, tool_use("left_mouse_down", "computer", coordinate=[200, 250]))
    play(env, tool_use("mouse_move", "computer", coordinate=[600, 375]))
    assert play(env, tool_use("left_mouse_up", "computer")) == {"drag": [[200, 250], [600, 375]]}
    assert "[600, 375]" in env.step(json.dumps(tool_use("cursor_position", "computer")))[0]["text"]


def test_a_call_for_a_missing_tab_closes_no_other(make):
    env = make("anthropic")
    env.step(json.dumps(tool_use("new_tab", "browser")))
    obs, *_ = env.step(json.dumps(tool_use("close_tab", "browser", tab_id="5")))
    assert "There is no tab 5" in obs["text"]
    assert "1 (active)" in obs["text"]


def test_each_api_call_is_answered_once(make):
    action = message(
        tool_use("left_mouse_down", "computer", id="a", coordinate=[200, 250]),
        tool_use("zoom", "computer", id="b", region=[0, 0, 9, 9]),
        tool_use("left_mouse_up", "computer", id="c"),
    )
    obs, *_, info = make("anthropic").step(json.dumps(action))
    chat = og.to_messages(obs, info)
    assert [said.get("tool_call_id") for said in chat] == ["a", "b", "c", None]
    assert "no action 'zoom'" in chat[1]["content"]
    assert chat[-1]["content"][-1]["type"] == "image_url"


def function(name, **arguments):
    return says(calls=[(name, json.dumps(arguments))])


TURNS = {
    "qwen": [
        function("computer_use", action="left_mouse_down", coordinate=[250, 500]),
        function("computer_use", action="swipe"),
        says(qwen("screenshot")),
        function("computer_use", action="answer", text="42"),
    ],
    "ui-tars": [
        says("Thought: Next.\nAction: mouse_down(start_box='(250,500)')"),
        says("Thought: I am not sure."),
        function("click", start_box=[250, 500]),
        says("Thought: Done.\nAction: finished(content='42')"),
    ],
    "anthropic": [
        function("computer", action="left_mouse_down", coordinate=[200, 250]),
        function("computer", action="zoom"),
        function("goto_url", url="probe.html"),
        says("42"),
    ],
    "openai": [
        function("computer", actions=[{"type": "move", "x": 1, "y": 1}, {"type": "wait"}]),
        function("computer", type="pinch"),
        function("computer", type="screenshot"),
        says("42"),
    ],
}


@pytest.mark.parametrize("name", TURNS)
def test_the_react_agent_keeps_a_valid_conversation(name, options, scripted_model):
    scripted_model.replies = list(TURNS[name])
    agent = {"model": "m", "base_url": scripted_model.url}
    og.evaluate("Orchard/GUI-v0", "react", **agent, action_format=name, **options)
    assert len(scripted_model.requests) == 4
    chat = scripted_model.requests[-1]["messages"]
    assert not history_problem(chat)
    (error,) = [said["content"] for said in chat if "Error: " in str(said["content"])]
    assert FORMATS[name].example in (error if isinstance(error, str) else error[0]["text"])


@pytest.mark.parametrize("name", FORMATS)
def test_the_oracle_works_and_random_calls_break_nothing(name, options):
    for agent, rate in ("oracle", 1), ("random", 0):
        summary = og.evaluate("Orchard/GUI-v0", agent, action_format=name, max_steps=8, **options)
        assert (summary["success_rate"], summary["faults"]) == (rate, 0)


def test_check_env_passes(options):
    og.check_env("Orchard/GUI-v0", action_format="anthropic", **options)


def test_formats_know_the_envs_tools():
    assert tools_of(RawControls).keys() == ENV_TOOLS
