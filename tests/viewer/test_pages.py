"""Looking at runs, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

import orchard_gym as og
from orchard_gym.optimizer.dag import Candidate, Dag, Score
from orchard_gym.optimizer.patches import Merge
from tests.viewer.stage import COUNTER, WAIT, Plays, counting_run, edit_traces, lines_of

pytestmark = pytest.mark.slow

MIXED = ["success", "failure", "success", "fault", "success", "failure"]
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def rows(page):
    return page.locator("tr.linked a")


def panel(page, name):
    page.locator(".side > header").get_by_role("button", name=name).click()
    return page.locator(".panel")


def test_from_the_runs_to_a_step_and_back(page, viewer):
    counting_run(viewer.folder / "first", MIXED)
    page.get_by_role("link", name="first").click()  # which appears by itself
    expect(page.locator(".stat").first).to_contain_text("60.0%")
    expect(page.locator(".stats")).to_contain_text("50.0% if they were failures")
    expect(page.locator(".overview tr", has_text="even").get_by_role("img")).to_have_attribute(
        "title", "100.0%, 95% interval 43.9% to 100.0%"
    )
    expect(page.locator("figcaption").last).to_contain_text("succeed within $")
    page.get_by_role("button", name="odd").click()
    expect(rows(page)).to_have_text(["count/1", "count/3", "count/5"])
    page.get_by_label("Search").fill("-7")
    expect(rows(page)).to_have_text(["count/1", "count/5"])
    rows(page).first.click()
    expect(page.locator(".verdict")).to_contain_text("Reward 0")
    for key, title in (("j", "Step 1 of 3"), ("End", "Step 3 of 3"), ("ArrowLeft", "Step 2 of 3")):
        page.keyboard.press(key)
        expect(page.locator(".detail h2")).to_have_text(title)
    page.reload()
    expect(page.locator(".detail .call")).to_contain_text("-7")
    page.keyboard.press("]")
    expect(page.locator("h1")).to_have_text("count/5")
    page.keyboard.press("u")
    expect(rows(page)).to_have_text(["count/1", "count/5"])


def test_a_run_is_followed_through_a_torn_line(page, viewer):
    counting_run(run := viewer.folder / "run", MIXED)
    whole = b"".join(lines_of(run))
    (run / "episodes.jsonl").write_bytes(whole[: (cut := len(lines_of(run)[0]) + 50)])
    page.visit("run?name=run")
    expect(page.locator(".notice")).to_contain_text("last line is incomplete")
    expect(rows(page)).to_have_count(1)
    with (run / "episodes.jsonl").open("ab") as file:
        file.write(whole[cut:])
    expect(rows(page)).to_have_count(6)
    expect(page.locator(".notice")).to_have_count(0)


def test_two_runs_side_by_side(page, viewer):
    counting_run(viewer.folder / "a", ["success", "failure", "failure"])
    counting_run(viewer.folder / "b", ["failure", "success", "success"])
    page.get_by_label("Compare a").check()
    page.get_by_label("Compare b").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".stats")).to_contain_text("+33.3")
    expect(page.locator(".card", has_text="Better in").locator("td.strong")).to_have_text(
        ["count/1", "count/2"]
    )
    page.locator(".card", has_text="Worse in").get_by_role("link", name="failure").click()
    expect(page.locator(".heading")).to_contain_text("b/count/0")


def test_swe_shows_its_terminal_and_diff(page, viewer):
    agent = Plays(
        og.call("write_file", path="notes.txt", content=f"-- {MARKUP}\n"), "```bash\necho $((6 * 7))\n```"
    )
    og.evaluate("swe", agent, task_id="gridcalc/1", out=viewer.folder / "run")
    page.visit("episode?run=run&task=gridcalc/1&step=2")
    expect(page.locator(".entry[aria-current=true] .text")).to_have_text(["echo $((6 * 7))", "42"])
    shown = panel(page, "Diff")
    expect(shown.locator("summary code")).to_have_text(["gridcalc/refs.py", "notes.txt"])
    expect(shown.locator(".added span").last).to_have_text(f"-- {MARKUP}")


def test_the_gui_shows_each_action_on_its_screenshot_or_a_notice(page, viewer):
    agent = Plays(og.call("click", point_2d=[250, 500]), og.call("done"))
    og.evaluate(
        "gui", agent, task_id="choose-option/311", coordinates="normalized", out=viewer.folder / "run"
    )
    page.visit("episode?run=run&task=choose-option/311&step=1")
    expect(page.locator(".shot img")).to_have_js_property("naturalWidth", 1280)
    shot, spot = (page.locator(name).bounding_box() for name in (".shot img", ".shot .spot"))
    assert (spot["x"] + spot["width"] / 2 - shot["x"]) / shot["width"] == pytest.approx(0.25, abs=0.005)
    assert (spot["y"] + spot["height"] / 2 - shot["y"]) / shot["height"] == pytest.approx(0.5, abs=0.005)
    page.keyboard.press("b")
    expect(page.locator(".shot .spot")).to_have_count(0)
    for image in (viewer.folder / "run" / "images").iterdir():
        image.write_bytes(b"no image")
    page.reload()
    expect(page.locator(".picture")).to_contain_text("is damaged")
    shutil.rmtree(viewer.folder / "run" / "images")
    page.reload()
    expect(page.locator(".picture")).to_contain_text("is missing")
    expect(page.locator(".detail .call")).to_contain_text("[250,500]")


def test_claw_shows_its_graph_timeline_and_apps(page, viewer):
    slips = [...] * 6 + [
        og.call(WAIT, timeout=90),
        og.call("Contacts__add_new_contact", first_name=MARKUP, last_name="X"),
    ]
    og.evaluate("claw", Plays(*slips), task_id="cab-after-the-signal/315", out=viewer.folder / "run")
    page.visit("episode?run=run&task=cab-after-the-signal/315")
    expect(page.locator(".node .badge")).to_have_text(["late", "matched", "extra"])
    expect(page.locator(".inspected > p")).to_contain_text(re.compile(r"It was \d+ s late"))
    page.locator(".node.extra").click()
    expect(page.locator(".detail h2")).to_contain_text("Step 8")
    expect(panel(page, "Timeline").locator(".moment[aria-current=true]")).to_contain_text(MARKUP)
    shown = panel(page, "Apps")
    shown.get_by_role("button", name="Contacts").click()
    expect(shown.locator("tr.added")).to_contain_text(MARKUP)
    page.keyboard.press("k")
    expect(shown.locator("tr.added")).to_have_count(0)


def test_noise_and_a_teams_lanes(page, viewer):
    og.evaluate("Orchard/Claw-A2A-v0", "oracle", task_id="cab-plan-b/315", out=viewer.folder / "team")
    [trace] = og.read_traces(viewer.folder / "team")
    page.visit("episode?run=team&task=cab-plan-b/315")
    expect(page.locator(".move")).to_have_count(len(trace.steps))
    heights = {name.inner_text(): name.bounding_box()["y"] for name in page.locator(".lane-name").all()}
    for step, move in zip(trace.steps, page.locator(".move").all(), strict=True):
        assert move.bounding_box()["y"] == pytest.approx(heights[step.role], abs=6)
    og.evaluate("claw", "oracle", task_id="cab-plan-b/315", noise="failure:1", out=viewer.folder / "noisy")
    page.visit("episode?run=noisy&task=cab-plan-b/315")
    expect(page.locator(".detail h2")).to_have_text("Start")
    page.keyboard.press("e")
    expect(page.locator(".detail .block.noise")).to_contain_text("tool failure")


def test_an_optimiser_run(page, viewer):
    def score(successes):
        return Score(successes=successes, faults=0, episodes=4)

    diff = f"--- a/rules.md\n+++ b/rules.md\n@@ -1 +1 @@\n--- old\n+{MARKUP}\n"
    merged = [Merge(candidate=1, paths=["rules.md"])]
    candidates = [
        Candidate(id=0, status="start", dev=score(1)),
        Candidate(id=1, status="rejected", phase="steering", parent=0, rejection="No gain.", intent=MARKUP),
        Candidate(
            id=2, status="accepted", phase="steering", parent=0, merged=merged, dev=score(3), diff=diff
        ),
    ]
    candidates[2].lessons = [MARKUP]
    (folder := viewer.folder / "search").mkdir()
    (folder / "optimize.json").write_text('{"version": 1}')
    page.get_by_role("link", name="search").click()
    expect(page.locator(".empty")).to_contain_text("not been scored yet")
    (folder / "evodag.json").write_text(Dag(candidates=candidates).model_dump_json())
    expect(page.locator(".node strong")).to_have_text(["dev 1/4", "not run", "dev 3/4"])
    expect(page.locator(".edges .merged")).to_have_count(1)
    expect(page.locator(".diff-line:is(.added, .removed) span")).to_have_text(["-- old", MARKUP])
    expect(page.locator(".pair li")).to_have_text(MARKUP)
    page.keyboard.press("k")
    expect(page.locator(".pair .notice")).to_have_text("No gain.")


@pytest.mark.parametrize("planted", [MARKUP, {"onclick": "alert(1)", "href": "x", "id": "planted"}])
def test_whatever_a_trace_holds_stays_text(page, viewer, planted):
    def plant(trace):
        trace.update(task_id=MARKUP, tags=[MARKUP], taskset=MARKUP, reason=MARKUP, system_prompt=MARKUP)
        trace["agent"] |= {"name": planted, "model": planted}
        trace["env"]["id"] = planted
        trace["tools"].append({"function": {"name": planted, "description": planted}})
        trace |= {
            "harness": {"output": planted},
            "nodes": [{"message": {"role": planted, "content": planted}}],
        }
        for step in trace["steps"]:
            step["messages"].append({"role": planted, "content": planted})
            step["info"] |= {
                "patch": planted,
                "url": planted,
                "noise": [{"source": planted, "kind": planted}],
            }

    agent = Plays(og.call("bash", command=planted), f"<think>{MARKUP}</think>{MARKUP}")
    og.evaluate(COUNTER, agent, limit=1, out=(run := viewer.folder / MARKUP.replace("/", "")))
    edit_traces(run, plant)

    def check():
        expect(page.locator("main")).to_contain_text("alert(1)")
        expect(
            page.locator("main :is(img, script, [onclick], [onerror], #planted, .notice.error)")
        ).to_have_count(0)

    for _ in range(2):
        expect(rows(page)).to_have_count(1)
        check()
        with page.expect_response(re.compile("api/(run|episode)")):
            rows(page).click()
        expect(page.locator(".crumb").first).to_be_visible()
    expect(page.locator("h1")).to_have_text(MARKUP)
    for key in "j12j345":
        page.keyboard.press(key)
        check()


def test_without_the_token_the_page_says_what_to_do(browser, viewer):
    with browser.new_context() as context:
        (page := context.new_page()).goto(viewer.address)
        expect(page.locator(".notice")).to_contain_text("Open the address")
        page.goto(viewer.server.url)
        expect(page.locator("h1")).to_have_text("runs")
        assert viewer.server.token not in json.dumps([page.url, context.cookies()])


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    light, dark = "rgb(245, 246, 243)", "rgb(16, 20, 18)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
