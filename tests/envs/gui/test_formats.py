"""What each format reads, with no browser."""

import json
import random

import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import (
    Response,
    ResponseComputerToolCall,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseReasoningItem,
)

import orchard_gym as og
from orchard_gym.core.calls import Call
from orchard_gym.core.tools import BadCall
from orchard_gym.envs.gui.formats import FORMATS, Screen

AT = [200, 100]
TO = [400, 300]
SPOT = {"type": "coordinate", "x": 200, "y": 100}


def read(name, action, *, viewport=(1280, 720), coordinates=None):
    screen = Screen(*viewport, coordinates or FORMATS[name].coordinates)
    return FORMATS[name].read(action if isinstance(action, str) else json.dumps(action), screen)


def own(name, **arguments):
    return [Call(name, arguments)]


def click(button="left", clicks=1, **more):
    return own("mouse_click", **{"point_2d": AT, "button": button, "clicks": clicks, **more})


def done(response):
    return own("done", response=response)


def qwen(action, **arguments):
    return f"<tool_call>\n{og.call('computer_use', action=action, **arguments)}\n</tool_call>"


def qwen_xml(**arguments):
    body = "".join(f"<parameter={name}>\n{value}\n</parameter>\n" for name, value in arguments.items())
    return f"<tool_call>\n<function=computer_use>\n{body}</function>\n</tool_call>"


def tool_use(name, toolset=None, id="toolu_1", **input):
    block = {"id": id, "caller": {"type": "direct"}, "input": input, "name": name}
    return block | {"type": "tool_use", "toolset_name": toolset}


def message(*content, stop_reason="tool_use"):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude"}
    return head | {"content": content, "stop_reason": stop_reason, "usage": {"output_tokens": 9}}


def text(words):
    return {"citations": None, "text": words, "type": "text"}


def computer_call(status="completed", **fields):
    return ResponseComputerToolCall(
        id="cu_1", call_id="call_1", pending_safety_checks=[], status=status, type="computer_call", **fields
    )


def said(words, phase=None):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return ResponseOutputMessage(
        id="msg_1", content=content, role="assistant", status="completed", type="message", phase=phase
    )


def response(*output, status="completed"):
    fixed = {"id": "resp_1", "created_at": 0, "model": "gpt", "object": "response", "tools": []}
    return Response(
        **fixed, output=output, parallel_tool_calls=False, tool_choice="auto", status=status
    ).model_dump_json()


def completion(content=None, *calls, finish_reason="stop", **more):
    listed = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for number, (name, given) in enumerate(calls, 1)
    ]
    reply = {"role": "assistant", "content": content, "tool_calls": listed or None, **more}
    choice = {"index": 0, "finish_reason": finish_reason, "message": reply}
    return ChatCompletion(id="c", created=0, model="m", object="chat.completion", choices=[choice])


THINKING = {"type": "thinking", "thinking": qwen("terminate"), "signature": "x"}
REASONING = ResponseReasoningItem(
    id="rs_1", type="reasoning", summary=[{"type": "summary_text", "text": qwen("terminate")}]
)

QWEN = [
    (qwen("left_click", coordinate=AT), click()),
    ("Thought: it is there.\nAction: Click Save.\n" + qwen("left_click", coordinate=AT), click()),
    (f"<think>{qwen('terminate')}</think>\n{qwen('left_click', coordinate=AT)}", click()),
    (f"Or {qwen('terminate')}\n</think>\n\n{qwen('left_click', coordinate=AT)}<|im_end|>", click()),
    (og.call("computer_use", action="left_click", coordinate=AT, text=None, keys=[]), click()),
    ('```json\n{"action": "left_click", "coordinate": [200, 100]}\n```', click()),
    (qwen_xml(action="left_click", coordinate="[200, 100]"), click()),
    (qwen("left_click"), own("mouse_click", button="left", clicks=1)),
    (qwen("left_click", coordinate=AT, text="ctrl+shift"), click(keys=["ctrl", "shift"])),
    (qwen("right_click", coordinate=AT), click("right")),
    (qwen("middle_click", coordinate=AT), click("middle")),
    (qwen("double_click", coordinate=AT), click(clicks=2)),
    (qwen("triple_click", coordinate=AT), click(clicks=3)),
    (
        qwen("mouse_move", coordinate=AT) + "\n" + qwen("left_click_drag", coordinate=TO),
        own("hover", point_2d=AT) + own("mouse_drag", path=[TO], from_cursor=True),
    ),
    (qwen("type", text="你好 </tool_call>\n"), own("type_text", text="你好 </tool_call>\n")),
    (qwen_xml(action="type", text="007"), own("type_text", text="007")),
    (qwen("key", keys=["ctrl", "a"]), own("press_keys", keys=["ctrl", "a"], is_hotkey=True)),
    (qwen("key", keys=["Return"]), own("press_keys", keys=["Return"], is_hotkey=False)),
    (qwen_xml(action="key", keys='["ctrl", "]"]'), own("press_keys", keys=["ctrl", "]"], is_hotkey=True)),
    (qwen_xml(action="key", keys="ctrl++"), own("press_keys", keys=["ctrl", "+"], is_hotkey=True)),
    (qwen("scroll", pixels=-500), own("mouse_wheel", down=500)),
    (qwen("scroll", pixels=-5), own("mouse_wheel", down=500)),
    (qwen("scroll", pixels=120, coordinate=AT), own("mouse_wheel", down=-120, point_2d=AT)),
    (qwen_xml(action="scroll", pixels=-3), own("mouse_wheel", down=300)),
    (qwen("hscroll", pixels=200), own("mouse_wheel", right=200)),
    (qwen("wait", time=1.5), own("wait", seconds=1.5)),
    (qwen("answer", text="42 euros"), done("42 euros")),
    ("Perhaps 41 or 42.\n" + qwen("terminate", status="success"), done("")),
    (qwen("terminate", status="failure", text="No such order."), done("No such order.")),
    (qwen("screenshot") + f"<tool_call>{og.call('go_back')}</tool_call>", own("screenshot") + own("go_back")),
]

UI_TARS = [
    ("Thought: 点击保存。\nAction: click(start_box='(200,100)')", click()),
    ("Thought: Save.\nAction: click(start_box='<|box_start|>(200,100)<|box_end|>')<|im_end|>", click()),
    ("Thought: Save. Action: click(point='<point>200 100</point>')", click()),
    ('Reflection: No.\nAction_Summary: Retry.\nAction: click(start_box="[190, 80, 210, 120]")', click()),
    ("```\nThought: Save.\nAction: click(start_box='<bbox>190 80 210 120</bbox>')\n```", click()),
    ("click(start_box=(200, 100))", click()),
    ("Thought: Action: finished() can't be right yet.\nAction: click(start_box='(200,100)')", click()),
    (f"Thought: not {qwen('terminate')}\nAction: click(start_box='(200,100)')", click()),
    ("<think>\nAction: finished()\n</think>\nAction: click(start_box='(200,100)')", click()),
    ("Hm.\nAction: finished()\nNo.</think>click(start_box='(200,100)')", click()),
    (og.call("click", start_box=AT), click()),
    ("Action: left_double(start_box='(200,100)')", click(clicks=2)),
    ("Action: right_single(start_box='(200,100)')", click("right")),
    ("Action: drag(start_box='(200,100)', end_box='(400,300)')", own("mouse_drag", path=[AT, TO])),
    (
        "Action: drag(start_point='<point>200 100</point>', end_point='<point>400 300</point>')",
        own("mouse_drag", path=[AT, TO]),
    ),
    ("Action: mouse_down(point='(200,100)')", own("hover", point_2d=AT) + own("mouse_button", is_down=True)),
    ("Action: hotkey(key='ctrl c')", own("press_keys", keys=["ctrl", "c"], is_hotkey=True)),
    ("Action: hotkey(key='page down')", own("press_keys", keys=["pagedown"], is_hotkey=False)),
    (r"Action: type(content='it\'s \"ok\" C:\\dir\n')", own("type_text", text='it\'s "ok" C:\\dir\n')),
    (
        "Action: type(content='O'Brien's (new), 'a', 'b\n')",
        own("type_text", text="O'Brien's (new), 'a', 'b\n"),
    ),
    ("Action: type(content='a\nAction: wait()')", own("type_text", text="a\nAction: wait()")),
    ("Action: type(content='<think>a</think>')", own("type_text", text="<think>a</think>")),
    ("Action: click(point='(200,100)')\n\ntype(content='')", click() + own("type_text", text="")),
    ("Action: scroll(start_box='(200,100)', direction='down')", own("mouse_wheel", down=500, point_2d=AT)),
    ("Action: scroll(direction='up')", own("mouse_wheel", down=-500)),
    ("Action: scroll(start_box='', direction='left')", own("mouse_wheel", right=-500)),
    ("Action: wait()", own("wait", seconds=5)),
    ("Action: navigate(content='https://a.test/?q=1')", own("goto_url", url="https://a.test/?q=1")),
    ("Action: navigate_back()", own("go_back")),
    ("Action: switch_tab(tab_index=1)", own("switch_tab", tab_index=1)),
    ("Thought: It is 42.\nAction: finished(content='It's 42 (net).')", done("It's 42 (net).")),
    ("Thought: It is 42.\nAction: finished()", done("")),
    ("Action: call_user()", done("")),
    (f"Thought: Back.\nAction: <tool_call>{og.call('go_back')}</tool_call>", own("go_back")),
]

ANTHROPIC_COMPUTER = [
    ("left_click", {"coordinate": AT}, click()),
    ("left_click", {"coordinate": AT, "text": "shift"}, click(keys=["shift"])),
    ("triple_click", {"coordinate": AT, "key": "ctrl"}, click(clicks=3, keys=["ctrl"])),
    ("right_click", {}, own("mouse_click", button="right", clicks=1)),
    ("mouse_move", {"coordinate": AT}, own("hover", point_2d=AT)),
    ("left_click_drag", {"start_coordinate": AT, "coordinate": TO}, own("mouse_drag", path=[AT, TO])),
    ("left_click_drag", {"coordinate": TO}, own("mouse_drag", path=[TO], from_cursor=True)),
    ("left_mouse_down", {}, own("mouse_button", is_down=True)),
    ("left_mouse_up", {}, own("mouse_button", is_down=False)),
    ("type", {"text": "a\tb\n"}, own("type_text", text="a\tb\n")),
    ("key", {"text": "ctrl+s"}, own("press_keys", keys=["ctrl+s"], presses=1)),
    ("key", {"text": "Down Return", "repeat": 2}, own("press_keys", keys=["Down", "Return"], presses=2)),
    ("hold_key", {"text": "shift+Down", "duration": 2}, own("hold_keys", keys=["shift", "Down"], seconds=2)),
    (
        "scroll",
        {"coordinate": AT, "scroll_direction": "down", "scroll_amount": 3},
        own("mouse_wheel", down=300, point_2d=AT),
    ),
    ("scroll", {"scroll_direction": "up", "scroll_amount": 1}, own("mouse_wheel", down=-100)),
    ("scroll", {"scroll_direction": "left", "scroll_amount": 2}, own("mouse_wheel", right=-200)),
    ("wait", {"duration": 2}, own("wait", seconds=2)),
    ("screenshot", {}, own("screenshot")),
    ("cursor_position", {}, own("cursor_position")),
]

ANTHROPIC_BROWSER = [
    ("left_click", {"target": SPOT, "modifiers": "cmd", "tab_id": None}, click(keys=["cmd"])),
    (
        "double_click",
        {"target": {"type": "ref", "ref": "ref_7"}},
        own("click", element=7, button="left", clicks=2),
    ),
    ("hover", {"target": SPOT}, own("hover", point_2d=AT)),
    (
        "left_click_drag",
        {"from": SPOT, "target": SPOT | {"x": 400, "y": 300}},
        own("mouse_drag", path=[AT, TO]),
    ),
    ("left_mouse_up", {"target": SPOT}, own("hover", point_2d=AT) + own("mouse_button", is_down=False)),
    ("scroll", {"target": SPOT, "scroll_direction": "right"}, own("mouse_wheel", right=300, point_2d=AT)),
    ("type", {"text": "a", "tab_id": "1"}, own("switch_tab", tab_index=1) + own("type_text", text="a")),
    ("navigate", {"url": "https://a.test/"}, own("goto_url", url="https://a.test/")),
    ("navigate", {"url": "back"}, own("go_back")),
    ("navigate", {"url": "forward"}, own("go_forward")),
    ("switch_tab", {"tab_id": "0"}, own("switch_tab", tab_index=0)),
    ("close_tab", {"tab_id": "2"}, own("switch_tab", tab_index=2) + own("close_tab")),
    ("new_tab", {}, own("new_tab")),
]

OPENAI = [
    ({"type": "click", "button": "left", "x": 200, "y": 100}, click()),
    ({"type": "click", "button": "wheel", "x": 200, "y": 100}, click("middle")),
    ({"type": "click", "button": "back", "x": 200, "y": 100}, click("back")),
    ({"type": "click", "button": "left", "x": 200, "y": 100, "keys": ["SHIFT"]}, click(keys=["SHIFT"])),
    ({"type": "double_click", "x": 200, "y": 100}, click(clicks=2)),
    ({"type": "move", "x": 200, "y": 100}, own("hover", point_2d=AT)),
    (
        {"type": "drag", "path": [{"x": 200, "y": 100}, {"x": 0, "y": 0}, {"x": 400, "y": 300}]},
        own("mouse_drag", path=[AT, [0, 0], TO]),
    ),
    (
        {"type": "scroll", "x": 200, "y": 100, "scroll_x": -20, "scroll_y": 5},
        own("mouse_wheel", right=-20, down=5, point_2d=AT),
    ),
    ({"type": "keypress", "keys": ["CTRL", "A"]}, own("press_keys", keys=["CTRL", "A"], is_hotkey=True)),
    ({"type": "keypress", "keys": ["TAB", "TAB", "ENTER"]}, own("press_keys", keys=["TAB", "TAB", "ENTER"])),
    ({"type": "keypress", "keys": ["SHIFT", "UP", "UP"]}, own("press_keys", keys=["SHIFT+UP", "SHIFT+UP"])),
    ({"type": "type", "text": "Zoë"}, own("type_text", text="Zoë")),
    ({"type": "wait"}, own("wait", seconds=1)),
    ({"type": "screenshot"}, own("screenshot")),
]


def check_shapes(name, shapes, expected, call_id):
    """Every shape gives the same calls, and the API's id is answered once, by the last of them."""
    for shape in shapes:
        calls = read(name, shape)
        assert calls == expected, shape
        assert [call.id for call in calls] == [None] * (len(calls) - 1) + [call_id], shape


def chat_shapes(name, arguments):
    whole = completion("I will act.", (name, arguments), finish_reason="tool_calls")
    choice = whole.choices[0]
    return [part.model_dump_json() for part in (whole, choice, choice.message)]


@pytest.mark.parametrize(("action", "expected"), QWEN)
def test_qwen(action, expected):
    check_shapes("qwen", [action, completion(action).model_dump_json()], expected, None)


def test_qwen_behind_a_server_that_parses_its_calls():
    check_shapes(
        "qwen", chat_shapes("computer_use", {"action": "left_click", "coordinate": AT}), click(), "call_1"
    )


@pytest.mark.parametrize("name", ["ui-tars", "ui-tars-1.5"])
@pytest.mark.parametrize(("action", "expected"), UI_TARS)
def test_ui_tars(name, action, expected):
    whole = completion(action, reasoning_content="Action: finished()")
    check_shapes(name, [action, whole.model_dump_json()], expected, None)


def test_ui_tars_scrolls_less_than_a_small_screen():
    assert read("ui-tars", "Action: scroll(direction='down')", viewport=(160, 210)) == own(
        "mouse_wheel", down=147
    )


@pytest.mark.parametrize(("name", "arguments", "expected"), ANTHROPIC_COMPUTER)
def test_anthropic_computer(name, arguments, expected):
    for block in tool_use("computer", action=name, **arguments), tool_use(name, "computer", **arguments):
        content = [THINKING, text("I will act."), block]
        check_shapes("anthropic", [block, content, message(*content)], expected, "toolu_1")
    shapes = chat_shapes("computer", {"action": name, **arguments}) + chat_shapes(name, arguments)
    check_shapes("anthropic", shapes, expected, "call_1")


@pytest.mark.parametrize(("name", "arguments", "expected"), ANTHROPIC_BROWSER)
def test_anthropic_browser(name, arguments, expected):
    check_shapes("anthropic", [message(tool_use(name, "browser", **arguments))], expected, "toolu_1")
    check_shapes("anthropic", chat_shapes(name, arguments), expected, "call_1")


@pytest.mark.parametrize(("action", "expected"), OPENAI)
def test_openai(action, expected):
    function = ResponseFunctionToolCall(
        type="function_call", id="fc_1", call_id="call_1", name="computer", arguments=json.dumps(action)
    )
    for item in computer_call(action=action), computer_call(actions=[action]), function:
        output = [REASONING, said("I will act.", "commentary"), item]
        shapes = [item.model_dump_json(), [part.model_dump() for part in output], response(*output)]
        check_shapes("openai", shapes, expected, "call_1")
    flat = {"action" if key == "type" else key: value for key, value in action.items()}
    for arguments in action, flat, {"action": action}, {"actions": [action]}:
        check_shapes("openai", chat_shapes("computer", arguments), expected, "call_1")
    check_shapes("openai", [action, [action]], expected, None)


def test_an_openai_batch_runs_in_order():
    item = computer_call(actions=[action for action, _ in OPENAI])
    check_shapes("openai", [response(item)], [call for _, calls in OPENAI for call in calls], "call_1")


def test_openai_scroll_distances_follow_the_coordinates():
    action = {"type": "scroll", "x": 200, "y": 100, "scroll_x": 500, "scroll_y": 500}
    assert read("openai", action, coordinates="normalized") == own(
        "mouse_wheel", right=640, down=360, point_2d=AT
    )


def test_each_call_keeps_its_id_also_when_one_is_refused():
    calls = read(
        "anthropic",
        message(
            tool_use("zoom", "computer", id="a", region=[0, 0, 9, 9]),
            tool_use("go_back", id="b"),
            tool_use("left_mouse_down", "browser", id="c", target=SPOT),
        ),
    )
    assert [(call.id, bool(call.problem)) for call in calls] == [
        ("a", True),
        ("b", False),
        (None, False),
        ("c", False),
    ]


@pytest.mark.parametrize("name", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("action", "answer"),
    [
        ("It costs 42 euros.", "It costs 42 euros."),
        ("<think>41?</think>42", "42"),
        ('{"price": 42}', '{"price": 42}'),
        ("[1, 2]", "[1, 2]"),
        (message(THINKING, text("It costs "), text("42."), stop_reason="end_turn"), "It costs 42."),
        ([text("42")], "42"),
        (response(REASONING, said("Is it 41?", "commentary"), said("42", "final_answer")), "42"),
        (completion("42", reasoning_content="41?").model_dump_json(), "42"),
        (completion(refusal="I will not.").model_dump_json(), "I will not."),
    ],
)
def test_a_final_reply_is_the_answer(name, action, answer):
    assert read(name, action) == done(answer)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "action",
    [
        "",
        f"<think>{qwen('terminate')}\nAction: finished()",
        message(THINKING, stop_reason="end_turn"),
        message(text("I will now cl"), stop_reason="max_tokens"),
        message(text("Searching."), stop_reason="pause_turn"),
        response(REASONING),
        response(said("Next I will click.", "commentary")),
        response(said("I will now cl"), status="incomplete"),
        completion("I will now cl", finish_reason="length").model_dump_json(),
        {"error": {"message": "Overloaded."}},
        '{"output": [{"type": "computer_ca',
    ],
)
def test_what_holds_no_action_ends_nothing_and_shows_the_form(name, action):
    with pytest.raises(BadCall) as raised:
        read(name, action)
    assert FORMATS[name].example in str(raised.value)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("qwen", "I think it is done."),
        ("ui-tars", "Thought: I could finished() now."),
        ("ui-tars", f"Thought: I could <tool_call>{og.call('go_back')}</tool_call>"),
        ("ui-tars", "Thought: Save.\nAction: press the button"),
        ("openai", repr(computer_call(action={"type": "wait"}))),
    ],
)
def test_other_text_is_no_action(name, action):
    with pytest.raises(BadCall, match="Write an action like this"):
        read(name, action)


@pytest.mark.parametrize(
    ("name", "action", "problem"),
    [
        ("qwen", qwen("swipe"), "no action 'swipe'. The actions are: left_click"),
        ("qwen", og.call("computer_use"), "names no action"),
        ("qwen", qwen(["left_click"]), "no action"),
        ("qwen", qwen("left_click", point=AT), "no argument 'point'"),
        ("qwen", qwen("left_click", coordinate=[200]), "coordinate"),
        ("qwen", qwen("left_click", coordinate=[True, 5]), "coordinate"),
        ("qwen", qwen("left_click", coordinate=[]), "coordinate"),
        ("qwen", qwen("scroll", pixels=5, direction="down"), "no argument 'direction'"),
        ("qwen", qwen("scroll", pixels=10**400), "pixels"),
        ("qwen", qwen("key", keys=[]), "No key"),
        ("qwen", qwen("answer"), "text"),
        ("qwen", qwen("type", text="abc")[:-18], "cannot be read"),
        ("ui-tars", "Action: long_press(point='(1,2)')", "no action 'long_press'"),
        ("ui-tars", "Action: click(start_box='')", "start_box"),
        ("ui-tars", "Action: click(start_box='(1,2,3)')", "must be a point"),
        ("ui-tars", "Action: click(start_box='(x1,y1)')", "must be a point"),
        ("ui-tars", "Action: click(start_box='(1,2)', point='(3,4)')", "already given"),
        ("ui-tars", "Action: click(point='(1,2)', point='(3,4)')", "twice"),
        ("ui-tars", "Action: click(200, 100)", "name='value'"),
        ("ui-tars", "Action: type(content='a' * 3)", "name='value'"),
        ("ui-tars", "Action: type(content='cut\nAction: finished()", "name='value'"),
        ("ui-tars", "Action: scroll(direction='in')", "direction"),
        ("ui-tars", "Thought: After Action: finished() I would", "Nothing may follow"),
        ("ui-tars", "Action: wait()\nThought: Saved.\nAction: finished()", "one Action"),
        ("ui-tars", "Action: click(point='(1001,2)')\n\nfinished()", "off the screen"),
        ("anthropic", tool_use("zoom", "computer", region=[0, 0, 9, 9]), "no action 'zoom'"),
        ("anthropic", tool_use("javascript_exec", "browser", text="1"), "no action 'javascript_exec'"),
        ("anthropic", tool_use("close_tab", "browser", tab_id="main"), "tab_id"),
        ("anthropic", tool_use("left_mouse_down", "browser", target=SPOT | {"y": 900}), "off the screen"),
        (
            "anthropic",
            tool_use("scroll", "computer", scroll_direction="up", scroll_amount=-1),
            "scroll_amount",
        ),
        ("anthropic", message(tool_use("left_click", "computer"), stop_reason="max_tokens"), "cut off"),
        ("anthropic", {"role": "user", "content": "Do the task."}, "another role"),
        ("anthropic", str(tool_use("left_click", "computer")), "not valid JSON"),
        ("openai", computer_call().model_dump_json(), "names no action"),
        ("openai", computer_call("incomplete", action={"type": "wait"}).model_dump_json(), "cut off"),
        ("openai", [{"type": "shell_call", "call_id": "call_1"}, said("Ran.").model_dump()], "shell_call"),
        ("openai", {"actions": [{"type": "wait"}, {"type": "pinch"}]}, "no action 'pinch'"),
        ("openai", {"actions": [{"type": "move", "x": 5000, "y": 1}, {"type": "wait"}]}, "off the screen"),
        ("openai", {"type": "drag", "path": [{"x": 1, "y": 1}]}, "path"),
        ("openai", {"type": "click", "button": "side", "x": 1, "y": 1}, "button"),
    ],
)
def test_a_broken_call_is_refused_whole(name, action, problem):
    (call,) = read(name, action)
    assert problem in call.problem


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "action",
    [
        og.call("click", point_2d=AT),
        og.call("scroll", direction="down", amount=0.5),
        og.call("wait"),
        og.call("wait", seconds=1),
        og.call("switch_tab", tab_index=1),
        og.call("hover", element=3),
        og.call("write", message="a\nAction: finished()"),
        og.call("done", response=qwen("terminate")),
        og.call("no_such_tool"),
        '{"name": "go_back"}',
        f"Back.\n<tool_call>{og.call('write', message='Action: wait()')}</tool_call>",
    ],
)
def test_the_envs_own_calls_are_left_to_it(name, action):
    assert read(name, action) is None


@pytest.mark.parametrize("name", FORMATS)
def test_the_model_is_told_the_screen_and_an_example_that_works(name):
    format = FORMATS[name]
    screen = Screen(1280, 720, format.coordinates)
    size = {"pixels": "1280x720", "normalized": "1000x1000", "resized": "1288x728"}[format.coordinates]
    assert size in format.instructions(screen)
    assert read(name, format.example.replace("X", "200").replace("Y", "100")) == click()


@pytest.mark.parametrize("name", FORMATS)
def test_the_first_tool_reaches_wrappers_with_no_arguments_as_check_env_needs(name):
    first = FORMATS[name].tools(Screen(1280, 720))[0]["function"]["name"]
    assert read(name, og.call(first)) is None


SAMPLES = [
    *(action for action, _ in QWEN + UI_TARS),
    *(json.dumps(message(tool_use(name, "computer", **given))) for name, given, _ in ANTHROPIC_COMPUTER),
    *(json.dumps(tool_use(name, "browser", **given)) for name, given, _ in ANTHROPIC_BROWSER),
    *(response(REASONING, computer_call(action=action)) for action, _ in OPENAI),
    *(shape for action, _ in OPENAI for shape in chat_shapes("computer", action)),
]
ODD_VALUES = [
    None,
    True,
    -1,
    1e308,
    10**400,
    "",
    "\ud800",
    "type",
    "message",
    [],
    [[]],
    [None],
    {},
    {"x": {}},
]


def with_odd_value(value, draw):
    if not isinstance(value, dict | list) or not value or draw.random() < 0.15:
        return draw.choice(ODD_VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(value[key], draw)
    return value


@pytest.mark.parametrize("name", FORMATS)
def test_no_text_raises(name):
    draw = random.Random(name)
    actions = [
        "[" * 100_000,
        '{"message":' * 400 + "1" + "}" * 400,
        "Action: a(" * 20_000,
        "Action:\n" * 20_000,
    ]
    for _ in range(2000):
        first, second = draw.choices(SAMPLES, k=2)
        actions.append(first[: draw.randint(0, len(first))] + second[draw.randint(0, len(second)) :])
        if first.startswith("{"):
            actions.append(json.dumps(with_odd_value(json.loads(first), draw)))
    outcomes = set()
    for action in actions:
        try:
            calls = read(name, action)
        except BadCall:
            outcomes.add("nothing")
            continue
        assert calls != []
        for call in calls or ():
            json.dumps(call.arguments, allow_nan=False)
            assert isinstance(call.name, str) and isinstance(call.id, str | None)
            outcomes.add("refused" if call.problem else "run")
    assert outcomes == {"nothing", "refused", "run"}
