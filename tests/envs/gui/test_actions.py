import pytest

import orchard_gym as og
from orchard_gym.core.errors import ToolError
from orchard_gym.envs.gui.browser.keys import chord

LOG = """<script>
log = [];
function record(types, describe) {
  for (const type of types.split(" ")) addEventListener(type, (event) => log.push(describe(event)));
}
</script>"""
FRUIT = """<select id=s aria-label=Fruit onchange="window.changes = (window.changes ?? 0) + 1">
<option>Apple<option value=p>Pear<option disabled>Fig<optgroup label=Stone><option>Plum</select>"""


def test_the_tools_are_orchard_guis_and_select_option(visit):
    names = [tool["function"]["name"] for tool in og.get_tools(visit().env)]
    assert sorted(names) == sorted(
        [
            "click",
            "hover",
            "drag",
            "write",
            "press_keys",
            "scroll",
            "wait",
            "goto_url",
            "go_back",
            "new_tab",
            "switch_tab",
            "close_tab",
            "done",
            "select_option",
        ]
    )


@pytest.mark.parametrize(
    ("arguments", "events"),
    [
        ({}, ["click"]),
        ({"clicks": 2}, ["click", "click", "dblclick"]),
        ({"button": "right"}, ["contextmenu", "auxclick"]),
        ({"button": "middle"}, ["auxclick"]),
    ],
)
def test_clicks_are_real_and_land_on_the_pixel(visit, arguments, events):
    page = visit(
        f"{LOG}<script>record('click dblclick contextmenu auxclick', e => [e.type, e.x, e.y, e.isTrusted])</script>"
    )
    page.do("click", point_2d=[31, 207], **arguments)
    assert page.js("log") == [[event, 31, 207, True] for event in events]


def test_normalized_points(visit):
    page = visit(f"{LOG}<script>record('click', e => [e.x, e.y])</script>", coordinates="normalized")
    page.step(og.call("click", point_2d=[250, 500]), og.call("click", point_2d=[1000, 1000]))
    assert page.js("log") == [[160, 200], [639, 399]]
    assert "from 0 to 1000" in og.get_system_prompt(page.env)


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("click", {"point_2d": [641, 5]}, "off the screen"),
        ("click", {"point_2d": [-1, 5]}, "off the screen"),
        ("click", {}, "Give point_2d"),
        ("click", {"point_2d": [1, 1], "element": 1}, "not both"),
        ("click", {"element": 99}, "no element 99"),
        ("drag", {"start_point_2d": [1, 1]}, "Give end_point_2d"),
        ("write", {"message": "x"}, "No field has the focus"),
        ("press_keys", {"keys": ["Enter", "Entre"]}, "no key 'Entre'"),
        ("press_keys", {"keys": []}, "from 1 to"),
        ("select_option", {"option": "x", "point_2d": [1, 1]}, "no drop-down list there"),
        ("switch_tab", {"tab_index": -1}, "no tab -1"),
        ("close_tab", {}, "only tab"),
        ("go_back", {}, "no earlier page"),
        ("wait", {"seconds": 1e9}, "seconds"),
    ],
)
def test_a_call_that_cannot_run_says_why_and_does_nothing(visit, name, arguments, error):
    page = visit(f"<button>Go</button>{LOG}<script>record('mousedown keydown', e => e.type)</script>")
    assert error in page.do(name, **arguments)
    assert page.info["messages"][0]["is_error"]
    assert (page.terminated, page.truncated, page.js("log")) == (False, False, [])


def test_hover_opens_a_menu_that_fades_in(visit):
    page = visit("""<style>ul { opacity: 0; transition: opacity 9s } div:hover ul { opacity: 1 }</style>
        <div><button>File</button><ul><button>Save</button></ul></div>""")
    assert page.names == ["File"]
    page.do("hover", element=page.element("File")["id"])
    assert page.names == ["File", "Save"]


@pytest.mark.parametrize(
    "text", ["Привет, 世界 😀 مرحبا é", "</script>\"'${x}`\\ \t.", "long " * 400 + "end", ""]
)
@pytest.mark.parametrize(
    "field", ["<input id=f aria-label=F value=old>", "<textarea id=f aria-label=F>old\nlines</textarea>"]
)
def test_write_replaces_the_text_exactly(visit, field, text):
    page = visit(field)
    page.step(og.call("click", point_2d=page.point("F")), og.call("write", message=text))
    assert page.js("f.value") == text


def test_write_types_keys_and_a_line_break_submits(visit):
    page = visit(
        f"""<form action=next.html><input name=q aria-label=Q></form><div contenteditable aria-label=E>old</div>
        {LOG}<script>record('keydown', e => [e.key, e.code, e.shiftKey])</script>""",
        {"next.html": "<title>Next</title>"},
    )
    page.click("E")
    page.do("write", message="a!")
    assert page.js("[document.querySelector('div').textContent, log.slice(-2)]") == [
        "a!",
        [["a", "KeyA", False], ["!", "Digit1", True]],
    ]
    page.click("Q")
    page.do("write", message="a b\n")
    assert page.info["url"] == "https://task.test/next.html?q=a+b"


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["ctrl+s"], ["Control", "s"]),
        (["A", "CTRL"], ["Control", "a"]),
        (["cmd", "Shift_L", "ArrowUp"], ["Meta", "Shift", "ArrowUp"]),
        (["ctrl++"], ["Control", "+"]),
        (["+"], ["+"]),
        (["A"], ["A"]),
        (["Page_Down"], ["PageDown"]),
        (["KP_Enter"], ["Enter"]),
        (["Left"], ["ArrowLeft"]),
        (["space"], [" "]),
    ],
)
def test_key_names(names, keys):
    assert [key.name for key in chord(names)] == keys


@pytest.mark.parametrize("name", ["", "hello", "\0", "ctrl+nothing"])
def test_unknown_key_names(name):
    with pytest.raises(ToolError, match="There is no key"):
        chord([name])


def test_hotkeys_reach_the_page_and_type_nothing(visit):
    page = visit(
        f"<input id=f autofocus>{LOG}<script>record('keydown', e => [e.key, e.ctrlKey, e.shiftKey])</script>"
    )
    page.press("Control", "Shift", "k", is_hotkey=True)
    page.press("x", "y", presses=2)
    assert page.js("[f.value, log[2]]") == ["xyxy", ["K", True, True]]


def test_each_episode_has_its_own_clipboard(visit):
    html = """<input id=a aria-label=A value=secret><input id=b aria-label=B>
        <button onclick="navigator.clipboard.writeText('code')">Copy</button>"""
    first, second = visit(html), visit(html)
    first.click("A")
    first.press("ctrl+a", "ctrl+x", "F5")
    for page in (second, first):
        page.click("B")
        page.press("ctrl+v")
    assert (first.js("b.value"), second.js("b.value")) == ("secret", "")
    second.step(*(og.call("click", point_2d=second.point(name)) for name in ("Copy", "B")))
    second.press("cmd+v")
    assert second.js("b.value") == "code"


@pytest.mark.parametrize(
    "around",
    [
        "{}",
        "<dialog id=d>{}</dialog><script>d.showModal()</script>",
        "<div style='height:30px;overflow:hidden'>{}</div>",
        "<style>select {{ appearance: none }}</style>{}",
    ],
)
def test_a_select_opens_on_the_screen_and_takes_a_click(visit, around):
    page = visit(around.format(FRUIT))
    closed = page.obs["image"]
    page.click("Fruit")
    assert page.names == ["Fruit", "Apple", "Pear", "Fig", "Plum"]
    assert (page.obs["image"] != closed).any(axis=2).sum() > 1000
    page.click("Fig")
    page.click("Plum")
    assert (page.names, page.js("[s.value, changes]")) == (["Fruit"], ["Plum", 1])


def test_a_select_takes_keys(visit):
    page = visit(FRUIT)
    page.click("Fruit")
    page.press("Down", "Down", "Escape")
    assert (page.names, page.js("s.value")) == (["Fruit"], "Apple")
    page.press("space")
    page.press("Down", "Down", "Enter")
    assert page.js("s.value") == "Plum"
    page.press("p", "e")
    assert page.js("s.value") == "p"


def test_a_long_select_scrolls_and_a_page_may_keep_it_shut(visit):
    options = "".join(f"<option>No. {number}" for number in range(200))
    page = visit(
        f"<select id=s aria-label=N>{options}</select><select aria-label=Shut onmousedown='return false'><option>A"
    )
    page.click("Shut")
    assert page.names == ["N", "Shut"]
    page.click("N")
    page.do("scroll", amount=50, point_2d=page.point("No. 3"))
    page.click("No. 199")
    assert page.js("s.value") == "No. 199"


def test_select_option(visit):
    page = visit(FRUIT + "<select id=m multiple aria-label=Many><option>X<option>Y</select>")
    assert page.do("select_option", option=" pear", point_2d=page.point("Fruit")) == "Selected 'Pear'."
    assert "['Apple', 'Pear', 'Plum']" in page.do("select_option", option="Fig")
    for option in "XY":
        page.do("select_option", option=option, element=page.element("Many")["id"])
    assert page.js("[s.value, changes, m.selectedOptions.length]") == ["p", 1, 2]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("date", "2031-02-03", "2031-02-03"),
        ("date", "02/03/2031", "2031-02-03"),
        ("date", "2031-02-30", ""),
        ("time", "2:30 PM", "14:30"),
        ("datetime-local", "2031-02-03 14:30", "2031-02-03T14:30"),
        ("month", "2031-02", "2031-02"),
        ("color", "#1A73E8", "#1a73e8"),
    ],
)
def test_write_into_a_field_with_a_picker(visit, kind, text, value):
    page = visit(f"<input id=f type={kind} aria-label=F oninput='window.heard = this.value'>")
    page.click("F")
    assert ("such as" in page.do("write", message=text)) == (not value)
    assert page.js("[f.value, window.heard ?? '']") == [value, value]


def test_a_date_field_takes_digits_and_has_a_calendar(visit):
    page = visit("<input id=f type=date aria-label=F max=2031-03-20>")
    x, y, width, _ = page.element("F")["box"]
    page.do("click", point_2d=[x + 8, y + 8])
    page.press(*"02032031")
    assert page.js("f.value") == "2031-02-03"
    page.do("click", point_2d=[x + width - 10, y + 8])
    for name in ("Next month", "March 21, 2031", "March 19, 2031"):
        page.click(name)
    assert (page.js("f.value"), page.names) == ("2031-03-19", ["F"])


@pytest.mark.parametrize(
    ("call", "actions", "answer"),
    [
        ("confirm('Sure?')", ["OK"], True),
        ("confirm('Sure?')", ["Cancel"], False),
        ("confirm('Sure?')", [og.call("press_keys", keys="Escape")], False),
        ("prompt('Sure?', '\"<b>')", ["OK"], '"<b>'),
        ("prompt('Sure?')", [og.call("write", message="Зоя\n")], "Зоя"),
        ("(alert('Sure?'), confirm('Again?'))", ["OK", "OK"], True),
    ],
)
@pytest.mark.parametrize("when", ["ask()", "setTimeout(ask, 100)"])
def test_dialogs_show_and_are_answered(visit, when, call, actions, answer):
    page = visit(f"<button onclick='{when}'>Ask</button><script>ask = () => window.answer = {call}</script>")
    before = page.obs["image"]
    page.click("Ask")
    assert '"Sure?"' in page.obs["text"]
    assert (page.obs["image"] != before).any()
    assert "dialog is open" in page.do("new_tab")
    for action in actions:
        page.step(action) if action.startswith("{") else page.click(action)
    assert (page.js("answer"), page.names) == (answer, ["Ask"])


def test_a_dialog_at_load_and_one_left_open_at_the_end(visit):
    visit()  # so that the next page takes the context that was started ahead
    page = visit(
        "<script>alert('<i>Hello'); window.solved = true; for (let n = 0; n < 3; n++) alert(n)</script>"
    )
    assert '"<i>Hello"' in page.obs["text"]
    page.do("done")
    assert page.reward == 1


@pytest.mark.parametrize(
    "opener",
    [
        "<a href=other.html target=_blank>Open</a>",
        "<a href=other.html target=_blank rel=noreferrer>Open</a>",
        "<button onclick=\"window.open('other.html', '', 'noopener')\">Open</button>",
        "<button onclick=\"window.open('other.html', 'w', 'width=200,height=200')\">Open</button>",
        "<button onclick=\"setTimeout(() => window.open('other.html'), 100)\">Open</button>",
    ],
)
def test_a_tab_that_a_page_opens_is_shown(visit, opener):
    other = """<title>Other</title><body bgcolor=red><button onclick="localStorage.seen = 1; window.close()"></button>
        <script>setTimeout(() => document.querySelector("button").textContent = `Close ${innerWidth}`, 50)</script>"""
    page = visit(opener, {"other.html": other}, row={"check": "localStorage.seen"})
    page.click("Open")
    assert '1 (active): "Other" https://task.test/other.html' in page.obs["text"]
    assert page.obs["image"][399, 639].tolist() == [255, 0, 0]
    page.click("Close 640")
    assert page.names == ["Open"]
    page.do("done")
    assert page.reward == 1


def with_the_middle_button(page):
    return page.click("Open", button="middle")


def with_keys(*keys):
    def press(page):
        page.do("press_keys", keys=["Tab"])
        return page.do("press_keys", keys=[*keys, "Enter"], is_hotkey=True)

    return press


@pytest.mark.parametrize("target", ["", "target=_blank"])
@pytest.mark.parametrize("open_it", [with_the_middle_button, with_keys("Control"), with_keys("Shift")])
def test_a_link_can_be_opened_in_a_new_tab(visit, open_it, target):
    page = visit(
        f"<a href=other.html {target}>Open</a>", {"other.html": "<title>Other</title><body bgcolor=red>"}
    )
    open_it(page)
    assert page.obs["text"].endswith('index.html\n1 (active): "Other" https://task.test/other.html')
    assert page.obs["image"][399, 639].tolist() == [255, 0, 0]
    page.do("close_tab")
    assert page.names == ["Open"]


@pytest.mark.parametrize(
    ("control", "tabs", "said"),
    [
        ("<form action=other.html><button name=a value=1>Go</button></form>", 2, "other.html?a=1"),
        ("<form action=other.html method=post><button>Go</button></form>", 1, "cannot be sent in a new tab"),
        ("<a href=https://elsewhere.invalid>Go</a>", 1, "outside this task's sites"),
        ("<a href='javascript:void 0'>Go</a>", 1, ""),
    ],
)
def test_other_things_that_ask_for_a_new_tab(visit, control, tabs, said):
    page = visit(control, {"other.html": ""})
    with_keys("Shift")(page)
    assert "fault" not in page.info and said in page.obs["text"]
    assert len(page.obs["text"].partition("Tabs:\n")[2].splitlines()) == tabs


def test_a_double_middle_click_opens_two_tabs(visit):
    page = visit("<a href=other.html>Open</a>", {"other.html": ""})
    page.click("Open", button="middle", clicks=2)
    assert page.obs["text"].count("task.test/other.html") == 2


def test_tabs_and_history(visit):
    page = visit("<title>One</title><a href=two.html>Next</a>", {"two.html": "<title>Two</title>"})
    page.click("Next")
    page.do("new_tab")
    assert page.info["url"] == "about:blank"
    page.do("goto_url", url="task.test/index.html")
    page.do("switch_tab", tab_index=0)
    assert '0 (active): "Two" https://task.test/two.html\n1: "One"' in page.obs["text"]
    page.do("go_back")
    assert page.names == ["Next"]
    page.press("alt+right")
    assert page.info["url"].endswith("two.html")
    page.do("close_tab")
    page.click("Next")
    assert page.obs["text"].endswith('Tabs:\n0 (active): "Two" https://task.test/two.html')


def test_back_to_the_answer_to_a_form(visit):
    two = "<a href=index.html>On</a>"
    page = visit("<form method=post action=two.html><button>Send</button></form>", {"two.html": two})
    page.click("Send")
    page.click("On")
    page.do("go_back")
    page.do("go_back")
    assert page.names == ["Send"]
    page.click("Send")
    page.press("F5")
    assert page.names == ["On"]


def test_html_drag_and_drop(visit):
    page = visit("""<p draggable=true ondragstart="event.dataTransfer.setData('text/plain', 'card')">Card</p>
        <button id=bin style="margin: 90px" ondragover="event.preventDefault()"
          ondrop="window.got = event.dataTransfer.getData('text/plain')">Bin</button>""")
    page.do("drag", start_point_2d=page.point("Card"), end_point_2d=page.point("Bin"), steps=1)
    assert page.js("got") == "card"


def test_dragging_a_slider_and_a_pointer(visit):
    page = visit(f"""<input id=r type=range aria-label=R style="width: 416px; margin: 0">
        {LOG}<script>record('pointermove', e => e.buttons)</script>""")
    x, y, *_ = page.element("R")["box"]
    page.do("drag", start_point_2d=page.point("R"), end_point_2d=[x + 8 + 300, y + 8], steps=4)
    assert page.js("[r.value, log.slice(0, 5)]") == ["75", [0, 1, 1, 1, 1]]


def test_scrolling_moves_what_is_under_the_point_then_what_is_around_it(visit):
    page = visit(
        """<body style="margin: 0; height: 3000px"><iframe id=f src=inner.html style="border: 0"></iframe>""",
        {"inner.html": '<!doctype html><body style="margin: 0"><div id=d style="height: 100px; overflow: auto">'
         '<div style="height: 300px; width: 900px"></div></div><div style="height: 250px"></div>'},
    )  # fmt: skip
    where = "[f.contentWindow.d.scrollTop, f.contentWindow.scrollY, scrollY].map(Boolean)"
    for expected in ([True, False, False], [True, True, False], [True, True, True]):
        assert page.do("scroll", amount=1, point_2d=[50, 50]) == "Scrolled."
        assert page.js(where) == expected
    page.do("scroll", direction="up", amount=0.25)
    assert page.js("scrollY") == 300
    assert "Nothing there scrolls" in page.do("scroll", direction="left")


def test_scrolling_loads_more(visit):
    page = visit(
        """<div style="height: 900px"></div><p id=end>.</p><script>new IntersectionObserver(async ([seen]) => {
          if (seen.isIntersecting) end.innerHTML = await (await fetch("more.html")).text();
        }).observe(end)</script>""",
        {"more.html": "<button>More</button>"},
    )
    page.do("scroll", amount=3)
    assert page.names == ["More"]


def test_wait_passes_the_pages_time(visit):
    page = visit("<script>setTimeout(() => document.write('<button>Late</button>'), 30450)</script>")
    page.do("wait", seconds=29)
    assert page.names == []
    page.do("wait", seconds=1)
    assert page.names == ["Late"]
