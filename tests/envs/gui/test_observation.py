import io

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import orchard_gym as og
from orchard_gym.core import png
from orchard_gym.core.messages import encode_png


def test_the_first_observation(task_file):
    tasks = task_file("<title>Red</title><body bgcolor=red><button>Go</button>")
    with gym.make("Orchard/GUI-v0", taskset=tasks, render_mode="rgb_array") as env:
        obs, info = env.reset(seed=0)
        assert obs in env.observation_space
        assert obs["image"].shape == (720, 1280, 3)
        assert obs["image"][719, 1279].tolist() == [255, 0, 0]
        assert np.array_equal(env.render(), obs["image"])
        assert [message["content"] for message in info["messages"]] == [
            "Do it.",
            'Tabs:\n0 (active): "Red" https://task.test/index.html',
        ]
        assert [set(element) for element in info["elements"]] == [{"id", "role", "name", "box"}]
        assert og.to_messages(obs, info)[0]["content"][1]["type"] == "image_url"


def test_screenshots_decode_as_pillow_decodes_them(visit):
    page = visit(
        "<body style='height: 100vh; background: conic-gradient(red, blue, lime)'>Text", viewport=(301, 157)
    )
    expected = Image.open(io.BytesIO(page.env.unwrapped._visit.sight.png)).convert("RGB")
    assert np.array_equal(page.obs["image"], expected)
    assert np.array_equal(png.decode(encode_png(page.obs["image"])), expected)


def test_roles_and_names(visit):
    page = visit("""<label>Name <input></label><label for=a>Age</label><input id=a type=number>
        <input placeholder=Find type=search><input type=submit value=Send><a href=#x><img alt=Logo width=9 height=9></a>
        <span id=l>Volume</span><input type=range aria-labelledby=l><div role=tab>Tab <b>one</b></div>
        <label><input type=checkbox style="display: none">Styled</label><span style="cursor: pointer"><b>Hand</b><i style="font-size: 0">9</i></span>
        <div id=outer><span id=inner>Handler</span></div><p>Plain text</p><a>No link</a>
        <script>for (const each of [outer, inner]) each.addEventListener("click", () => {})</script>""")
    assert [(element["role"], element["name"]) for element in page.info["elements"]] == [
        *[("textbox", "Name"), ("spinbutton", "Age"), ("searchbox", "Find"), ("button", "Send")],
        *[("link", "Logo"), ("slider", "Volume"), ("tab", "Tab one"), ("checkbox", "Styled")],
        *[("generic", "Hand"), ("generic", "Handler")],
    ]


@pytest.mark.parametrize("page_text", ["elements", "tree"])
def test_hidden_and_covered_things_are_left_out(visit, page_text):
    page = visit(
        """<button>Shown</button><button hidden>No 1</button><button style="visibility: hidden">No 2</button>
        <div style="opacity: 0"><button>No 3</button>No 4</div><button style="position: fixed; top: 900px">No 5</button>
        <div style="height: 5px; overflow: hidden"><br><button>No 6</button>No 7</div>
        <details><summary>Summary</summary><button>No 8</button>No 9</details>
        <div style="position: relative"><button>No 10</button>No 11<iframe srcdoc="<button>No 12</button>No 13"></iframe>
          <div style="position: absolute; inset: 0; background: white"></div></div>
        <div style="height: 0; overflow: hidden"><button style="position: fixed; bottom: 0">Escapes</button></div>""",
        page_text=page_text,
    )
    assert page.names == ["Shown", "Summary", "Escapes"]
    assert "No " not in page.obs["text"]


def test_a_half_covered_element_is_clicked_where_it_shows(visit):
    page = visit("""<button style="width: 200px" onclick="solved = true">Wide</button>
        <div style="position: fixed; inset: 0 0 0 60px; background: gray"></div>""")
    page.do("click", element=page.element("Wide")["id"])
    assert page.js("solved")


def test_frames_of_any_origin_and_shadow_dom(visit, serve):
    inner = """<button onclick="top.postMessage(this.textContent, '*')">{0}</button><input aria-label="{0} field">
        <select aria-label="{0} list" onchange="top.postMessage(this.value, '*')"><option>a<option>b</select>"""
    other = serve(
        {"/": inner.format("Far") + '<iframe src="/deep" height=70></iframe>', "/deep": inner.format("Deep")}
    )
    page = visit(
        f"""<div id=h><button slot=s>Slotted</button></div>
        <iframe src="{other.url}" width=400 style="margin: 30px; border: 9px solid; padding: 7px"></iframe><script>
        heard = []; onmessage = (event) => heard.push(event.data);
        h.attachShadow({{mode: "closed"}}).innerHTML = `<slot name=s></slot>{inner.format("Shadow")}`</script>""",
        row={"allow": [other.url]},
        page_text="elements",
    )
    assert "Slotted" in page.names
    for name in ("Shadow", "Far", "Deep"):
        page.click(name)
        page.do("click", element=page.element(f"{name} field")["id"])
        page.do("write", message=name)
        assert f'"{name} field" value="{name}" focused' in page.obs["text"]
        page.do("select_option", option="b", point_2d=page.point(f"{name} list"))
    assert page.js("heard") == ["Shadow", "b", "Far", "b", "Deep", "b"]


def test_ids_last_as_long_as_their_elements(visit):
    page = visit("""<button onclick="this.insertAdjacentHTML('beforebegin', '<button>New</button>'); b.remove()">A</button>
        <button id=b>B</button>""")
    page.step(og.call("click", element=1), og.call("click", element=2))
    assert "no longer on the screen" in page.info["messages"][1]["content"]
    assert [(element["id"], element["name"]) for element in page.info["elements"]] == [(3, "New"), (1, "A")]


def test_the_tree_holds_text_and_state(visit):
    page = visit(
        """<h1>Title</h1><form aria-label=Login><input type=password aria-label=Key value=abc>
        <label><input type=checkbox checked>Stay</label><button disabled>In</button></form><p>Line\n"two"</p>""",
        page_text="tree",
    )
    lines = [line.partition(" at [")[0] for line in page.obs["text"].partition("Screen:\n")[2].splitlines()]
    assert lines == [
        *["heading", '  text "Title"', 'form "Login"', '  [1] textbox "Key" value="•••"'],
        *[
            '  [2] checkbox "Stay" checked',
            '  text "Stay"',
            '  [3] button "In" disabled',
            'text "Line \\"two\\""',
        ],
    ]


def test_marks_are_drawn_on_the_elements_only(visit):
    html = "<button style='margin: 100px'>Go</button>"
    plain, marked = visit(html), visit(html, marks=True)
    x, y, width, height = plain.element("Go")["box"]
    rows, columns = np.nonzero((plain.obs["image"] != marked.obs["image"]).any(axis=2))
    assert (columns.min(), columns.max(), rows.max()) == (x, x + width - 1, y + height - 1)
    assert y - 14 <= rows.min() < y


def test_a_page_that_changes_built_ins_is_still_read(visit):
    page = visit("""<meta http-equiv=Content-Security-Policy content="default-src 'none'; script-src 'unsafe-inline'">
        <select aria-label=S><option>\\ud800</select><form><input name=children><input name=localName aria-label=L></form>
        <script>JSON.stringify = null; Array.prototype.toJSON = () => "x"; document.title = "\\ud800"</script>""")
    page.click("S")
    assert page.names == ["S", "", "L", "\\ud800"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"viewport": (10, 10)}, "viewport"),
        ({"viewport": "big"}, "viewport"),
        ({"coordinates": "relative"}, "coordinates"),
        ({"action_format": "claude"}, "action_format.*anthropic"),
        ({"page_text": True}, "page_text"),
        ({"marks": "yes"}, "marks"),
        ({"max_steps": 0}, "max_steps"),
        ({"judge": {"name": "x"}}, "judge"),
        ({"taskset": "startr"}, "neither a path nor a built-in taskset"),
    ],
)
def test_bad_arguments(options, error):
    with pytest.raises(og.InputError, match=error):
        gym.make("Orchard/GUI-v0", **options)
